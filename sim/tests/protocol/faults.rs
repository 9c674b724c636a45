//! Every promise under seeded faults; and that each checker can fail.

use std::sync::Arc;

use sage_aggregation::{Frame, Outcome, Time};
use sage_overlay::Order;
use sage_sim::faults::{
    Answer, EmittedFrame, FINDINGS, GivenOrder, History, HostLoss, SHOW_CHECKS, STANDBY_FINDINGS, Tab, check_all,
    checks, run_seed, run_seed_with_standby, run_seed_with_successors,
};

use crate::room::{ms, secs};

/// Seeds with two hosts that have found a fault with scenes or with undoing, which [`STANDBY_FINDINGS`] are run without.
const SHOW_FINDINGS: [u64; 6] = [353, 1231, 2353, 3505, 4152, 4219];
/// Further seeds that have found a fault, with one host or with two.
const LATER_FINDINGS: [u64; 34] = [
    132, 280, 371, 580, 623, 705, 831, 845, 898, 908, 1068, 1232, 1983, 2139, 2464, 2598, 3096, 3717, 4269, 4927, 5204,
    5323, 5343, 6221, 6697, 6744, 7359, 7517, 7565, 8491, 8733, 9188, 9301, 9781,
];
/// Seeds that have found a fault with plain servers as successors.
const SUCCESSOR_FINDINGS: [u64; 31] = [
    18, 42, 92, 122, 133, 165, 198, 206, 268, 334, 366, 377, 415, 437, 503, 562, 674, 793, 1161, 1284, 1550, 1667,
    1815, 2505, 3025, 3342, 3969, 4471, 6972, 7659, 9178,
];

type Break<'a> = &'a dyn Fn(&mut History);

#[test]
fn every_promise_holds_under_seeded_faults() {
    let seeds: Vec<u64> = (2000..2060).chain(FINDINGS).chain(LATER_FINDINGS).collect();
    let broken = sage_sim::parallel::map(
        &seeds,
        |&seed| check_all(&run_seed(seed)).err().map(|broken| broken.to_string()),
        drop,
    );
    assert_eq!(broken.into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_promise_holds_with_two_hosts_among_the_victims() {
    let seeds: Vec<u64> = (2000..2040).chain(STANDBY_FINDINGS).chain(SHOW_FINDINGS).chain(LATER_FINDINGS).collect();
    let check = |&seed: &u64| check_all(&run_seed_with_standby(seed)).err().map(|broken| broken.to_string());
    assert_eq!(sage_sim::parallel::map(&seeds, check, drop).into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_promise_holds_with_plain_successors_guests_and_a_second_show() {
    let seeds: Vec<u64> = (2000..2030).chain(SUCCESSOR_FINDINGS).collect();
    let check = |&seed: &u64| check_all(&run_seed_with_successors(seed)).err().map(|broken| broken.to_string());
    assert_eq!(sage_sim::parallel::map(&seeds, check, drop).into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_checker_of_the_game_can_fail() {
    let good = (2000..).map(run_seed_with_standby).find(|run| !run.game.is_empty()).unwrap();
    check_all(&good).unwrap();
    let takeover = good.game.windows(2).position(|pair| pair[0].run != pair[1].run).unwrap() + 1;
    let breaks: [(&str, Break); 3] = [
        ("has gone back", &|run| run.game[takeover - 1].step = run.game[takeover - 2].step - 1),
        ("has gone back", &|run| run.game[takeover].step = 0),
        ("stands still", &|run| run.game.iter_mut().for_each(|own| own.step = 1)),
    ];
    for (words, spoil) in breaks {
        let mut broken = good.clone();
        spoil(&mut broken);
        assert!(check_all(&broken).is_err_and(|broken| broken.how.contains(words)), "{words}");
    }
}

#[test]
fn the_checkers_of_successors_and_strangers_can_fail() {
    let good = run_seed_with_successors(2000);
    check_all(&good).unwrap();
    let voter = good.secrets.iter().find(|(name, _)| name.contains("voter")).unwrap().1.clone();
    fn last_of_other_show(run: &mut History) -> &mut sage_aggregation::GroupFrame {
        &mut Arc::make_mut(&mut run.other_show.as_mut().unwrap().frames.last_mut().unwrap().1).groups[0]
    }
    let breaks: [(&str, Break); 7] = [
        ("sent \"open sesame", &|run| run.guests_heard[5].1.extend(b"open sesame")),
        ("sent \"the voter", &|run| run.guests_heard[5].1.extend(&voter)),
        ("nothing is checked", &|run| run.guests_heard.clear()),
        ("the other show counts 9", &|run| last_of_other_show(run).population = 9),
        ("the other show counts 0", &|run| last_of_other_show(run).actions.clear()),
        ("has driven outputs", &|run| run.stray_outputs = 1),
        ("not taken the show back", &|run| run.host_return.as_mut().unwrap().start = Time::ZERO),
    ];
    for (words, spoil) in breaks {
        let mut broken = good.clone();
        spoil(&mut broken);
        let how = check_all(&broken).unwrap_err().how;
        assert!(how.contains(words), "{how}");
    }
}

#[test]
fn a_seed_replays_its_run() {
    let [first, second] = [7, 7].map(|seed| format!("{:?}", run_seed(seed)));
    assert!(first == second);
}

/// Changes person 0's tally of `action` in the first frame from `time` on.
fn tamper(history: &mut History, time: Time, action: &str, change: impl Fn(&mut [u64; 2])) {
    let shown = history.frames.iter_mut().find(|shown| shown.at >= time).unwrap();
    let frame: &mut Frame = Arc::make_mut(&mut shown.frame);
    for group in frame.groups.values_mut() {
        let blank =
            group.actions["pick"].tally.clone().map(|tally| tally.into_keys().map(|choice| (choice, 0)).collect());
        let outcome = group.actions.entry(action.into()).or_insert_with(Outcome::default);
        let tally = outcome.tally.get_or_insert(blank.unwrap());
        let mut counts = [tally[0], tally[1]];
        change(&mut counts);
        (tally[0], tally[1]) = counts.into();
    }
}

/// Adds an order that was saved at `time`, and that the run never obeyed.
fn give(history: &mut History, order: GivenOrder, time: Time) {
    history.orders.push(GivenOrder { during: time..time, is_saved: true, ..order });
}

/// Takes "tilt" out of the frames and out of the app, so that a flat fold agrees that there is no mean.
fn lose_the_mean(history: &mut History) {
    let mut app = serde_json::to_value(&history.app).unwrap();
    app["actions"].as_array_mut().unwrap().retain(|action| action["name"] != "tilt");
    history.app = serde_json::from_value(app).unwrap();
    for group in history.frames.iter_mut().flat_map(|shown| Arc::make_mut(&mut shown.frame).groups.values_mut()) {
        group.actions.shift_remove("tilt");
    }
}

#[test]
fn each_checker_fails_a_run_that_breaks_its_promise() {
    let suits = |history: &History| {
        let one_run = history.frames.iter().all(|shown| shown.run == Time::ZERO);
        one_run
            && history.host_stalls.is_empty()
            && history.death.as_ref().is_some_and(|death| death.hidden[0])
            && history.given(Order::Reset).chain(history.given(Order::Afresh)).next().is_none()
            && !history.people[0].confirmed.is_empty()
    };
    let good = History { comparison: run_seed(31).comparison, ..(0..).map(run_seed).find(suits).unwrap() };
    check_all(&good).unwrap();
    let (settled, death, end) =
        (good.settled, good.death.clone().unwrap().during.start, good.frames.last().unwrap().at);

    const SECOND: &str = "a second node only helps";
    let breaks: [(&str, Break); 26] = [
        ("cadence", &|run| drop(run.frames.remove(20))),
        ("cadence", &|run| run.frames[20].at = run.frames[20].at + ms(40)),
        ("cadence", &|run| run.frames.truncate(run.frames.len() - 3)),
        ("exact", &|run| run.people[0].held.last_mut().unwrap().tilt += 0.01),
        ("exact", &lose_the_mean),
        ("never twice", &|run| tamper(run, death, "pick", |counts| *counts = [1, 1])),
        ("never twice", &|run| tamper(run, death, "poll", |counts| counts[0] = 2)),
        ("presses count once", &|run| tamper(run, end, "press", |counts| counts[0] += 1)),
        ("presses count once", &|run| run.people[0].pressed.push(end)),
        ("ballots last", &|run| tamper(run, end, "poll", |counts| *counts = [0, 0])),
        ("ballots last", &|run| run.people[0].tabs[0].shown = None),
        ("ballots last", &|run| run.people[0].cast.iter_mut().for_each(|cast| cast.is_answered = false)),
        ("ballots last", &|run| give(run, GivenOrder::new(Order::Reset), end - ms(1))),
        ("ballots last", &|run| give(run, GivenOrder::new(Order::Afresh), end - ms(1))),
        ("ballots last", &|run| run.people[0].tabs.push(Tab { opened: end, is_locked_out: true, ..Tab::default() })),
        ("fresh", &|run| tamper(run, end, "pick", |counts| counts.reverse())),
        ("fresh", &|run| run.people[0].left = Some(settled - secs(30))),
        ("copies hide a death", &|run| tamper(run, death, "pick", |counts| *counts = [0, 0])),
        ("settles", &|run| tamper(run, settled, "pick", |counts| *counts = [0, 0])),
        ("settles", &|run| run.placements.last_mut().unwrap().1[0].clear()),
        ("bounded", &|run| run.tables[0].1.used = usize::MAX),
        (SECOND, &|run| run.air_levels.last_mut().unwrap().1 = 2),
        (SECOND, &|run| run.air_levels.iter_mut().rfind(|(at, _)| *at < end - secs(1) / 2).unwrap().1 = 1),
        (SECOND, &|run| run.people[0].slowed_at = Some(run.faults_ended + secs(30))),
        (SECOND, &|run| run.comparison.as_mut().unwrap().together.counted -= 0.02),
        (SECOND, &|run| run.comparison.as_mut().unwrap().together.median_ms += 100.0),
    ];
    for (index, (promise, spoil)) in breaks.into_iter().enumerate() {
        let (mut broken, (_, _, check)) =
            (good.clone(), checks::ALL.into_iter().find(|&(_, name, _)| name == promise).unwrap());
        spoil(&mut broken);
        assert!(check(&broken).is_err(), "break {index} passes for {promise}");
        assert!(check_all(&broken).unwrap_err().to_string().contains(&format!("--seed {}", good.seed)));
    }
}

#[test]
fn the_standby_checker_fails_a_run_that_breaks_its_promise() {
    let is_crash =
        |history: &History| history.takeovers.first().is_some_and(|takeover| takeover.loss == HostLoss::PowerCut);
    let good = (0..).map(run_seed_with_standby).find(is_crash).unwrap();
    check_all(&good).unwrap();
    let during = good.takeovers[0].during.clone();
    let first = good.frames.iter().position(|shown| shown.at >= during.start).unwrap();
    let breaks: [(&str, Break); 9] = [
        ("no frame within", &|run| {
            run.frames.retain(|shown| !(during.start..during.start + ms(2001)).contains(&shown.at))
        }),
        ("follows the other host's tick", &|run| Arc::make_mut(&mut run.frames[first].frame).tick = 1),
        ("the handover took", &|run| run.takeovers[0].loss = HostLoss::Stop),
        ("order is lost", &|run| run.takeovers[0].kept_order = false),
        ("is missing", &|run| tamper(run, during.start + secs(5), "pick", |counts| *counts = [0, 0])),
        ("are counted", &|run| tamper(run, during.start, "press", |counts| counts[0] += 20)),
        ("the other host drives", &|run| run.frames[first + 3].host ^= 1),
        ("no standby in step", &|run| run.pairings[1].end = run.pairings[1].start + secs(8)),
        ("different ballots", &|run| run.disks_agree = false),
    ];
    for (words, spoil) in breaks {
        let mut broken = good.clone();
        spoil(&mut broken);
        let how = checks::ALL[10].2(&broken).unwrap_err();
        assert!(how.contains(words), "{how}");
    }
}

#[test]
fn somebody_behind_a_relay_must_count() {
    let mut run = (0..).map(run_seed).find(|history| history.people[0].is_far).unwrap();
    check_all(&run).unwrap();
    let settled = run.settled;
    tamper(&mut run, settled, "pick", |counts| *counts = [0, 0]);
    let how = check_all(&run).unwrap_err().how;
    assert!(how.contains("person 0") || how.contains("flat fold"), "{how}");
}

/// Changes every frame of a scene.
fn in_scene(history: &mut History, scene: &str, change: impl Fn(&mut Frame)) {
    for shown in history.frames.iter_mut().filter(|shown| shown.frame.scene.as_deref() == Some(scene)) {
        change(Arc::make_mut(&mut shown.frame));
    }
}

/// Changes every outcome of a question.
fn in_question(history: &mut History, question: &str, change: impl Fn(&mut Outcome)) {
    in_scene(history, question, |frame| {
        for group in frame.groups.values_mut() {
            change(&mut group.actions[question]);
        }
    });
}

/// Takes the nicknames that leaderboards show out of the session: each is removed as soon as it is chosen.
fn remove_nicknames(history: &mut History) {
    for chosen in Vec::from_iter(history.people.iter().flat_map(|person| person.nicknames.clone())) {
        give(history, GivenOrder::about(Order::Unname, &chosen.text), chosen.at);
    }
    for person in &mut history.people {
        person.tabs.clear();
    }
}

/// Has person 0 answer the timed question long after its last start, and be told that it counts.
fn answer_late(history: &mut History) {
    let at = history.frames.last().unwrap().at;
    history.people[0].answers = vec![Answer { at, question: "timed", is_right: true, confirmed: Some(at) }];
}

fn shows_first_revealed(history: &History, shown: &EmittedFrame) -> bool {
    let reveal = history.given(Order::Reveal).next();
    shown.frame.scene.as_deref() == Some("first")
        && reveal.is_some_and(|order| (order.during.start..order.during.end + ms(100)).contains(&shown.at))
}

#[test]
fn each_show_checker_fails_a_run_that_breaks_its_rule() {
    let suits = |history: &History| {
        let frames = || history.frames.iter().map(|shown| &shown.frame);
        let is_named = |frame: &Arc<Frame>| frame.leaderboard.iter().flatten().any(|leader| leader.nickname.is_some());
        let runs_out = |shown: &[EmittedFrame]| {
            shown[0].frame.remaining_ms.is_some_and(|left| left <= 200)
                && shown[1..].iter().all(|own| own.is_closed("timed"))
        };
        !history.archives.is_empty()
            && history.given(Order::Undo).next().is_none()
            && frames().any(is_named)
            && history.frames.iter().any(|shown| shows_first_revealed(history, shown))
            && history.frames.windows(6).any(runs_out)
            && history.people[0].nicknames.iter().any(|chosen| chosen.is_confirmed)
    };
    // The search starts at a seed that suits, and goes on if a change to the runs makes it unsuitable.
    let good = (323..).map(run_seed).find(suits).unwrap();
    println!("seed {} suits", good.seed);
    check_all(&good).unwrap();
    let end = good.frames.last().unwrap().at;
    let first_reveal = good.given(Order::Reveal).next().unwrap().during.clone();
    let other_scene = if good.people[0].tabs[0].scene.as_deref() == Some("last") { "title" } else { "last" };
    let close_early = |frame: &mut Frame| {
        if frame.remaining_ms.is_some_and(|left| left < 1000) {
            frame.closed.push("timed".into());
        }
    };
    let add_point = |frame: &mut Frame| {
        for leader in frame.leaderboard.iter_mut().flatten() {
            leader.score += 1;
        }
    };

    // Each break is given with the words of the one assertion that must catch it.
    let breaks: [(&str, &str, Break); 21] = [
        ("orders last", "the poll has", &|run| give(run, GivenOrder::about(Order::Close, "poll"), end)),
        ("orders last", "the scene is", &|run| give(run, GivenOrder::about(Order::Go, other_scene), end)),
        ("orders last", "hidden again", &|run| {
            give(run, GivenOrder::about(Order::Reveal, "first"), first_reveal.start - ms(500))
        }),
        ("phones follow", "has the scene", &|run| run.people[0].tabs[0].scene = Some(other_scene.into())),
        ("phones follow", "has the cue", &|run| give(run, GivenOrder::about(Order::Cue, "unseen"), end)),
        ("phones follow", "two cues", &|run| {
            run.orders.push(GivenOrder { during: end..end, ..GivenOrder::about(Order::Cue, "unanswered") });
            let tab = Tab { cue: Some("unanswered".into()), ..run.people[0].tabs[0].clone() };
            run.people[0].tabs.push(tab);
        }),
        ("answers stay", "a frame gives", &|run| {
            in_question(run, "first", |outcome| outcome.correct = Some("1".into()))
        }),
        ("answers stay", "is told of", &|run| {
            run.people[0].told_answers.push((first_reveal.start - ms(1), "first".into()))
        }),
        ("answers count", "first counts 0", &|run| in_question(run, "first", |outcome| outcome.weight = 0)),
        ("answers count", "first counts", &|run| {
            give(run, GivenOrder::new(Order::Afresh), first_reveal.start - ms(25))
        }),
        ("answers count", "in first", &|run| {
            in_question(run, "first", |outcome| {
                outcome.hidden = false;
                outcome.tally = None;
            })
        }),
        ("scores add up", "points", &|run| run.people[0].tabs[0].standing.score += 4),
        ("scores add up", "points", &|run| in_scene(run, "leaderboard", add_point)),
        ("nicknames last", "has the nickname", &|run| {
            let mut chosen = run.people[0].nicknames[0].clone();
            chosen.at = end - ms(1);
            chosen.answered = Some(end);
            chosen.is_confirmed = true;
            run.people[0].nicknames.push(chosen);
            run.people[0].tabs[0].standing = Default::default();
            give(run, GivenOrder::new(Order::Afresh), end - ms(2));
        }),
        ("nicknames last", "was removed", &remove_nicknames),
        ("nicknames last", "told of a removal", &|run| {
            give(run, GivenOrder::new(Order::Afresh), end);
            in_scene(run, "leaderboard", |frame| frame.leaderboard = None);
            run.people[0].tabs[0].standing = serde_json::from_str(r#"{"removed": true}"#).unwrap();
        }),
        ("archives are whole", "no archive has", &|run| run.archives.clear()),
        ("archives are whole", "no archive has poll", &|run| {
            for (_, archive) in &mut run.archives {
                archive.actions.retain(|results| results.action != "poll");
            }
        }),
        ("questions close", "still open", &|run| {
            run.host_stalls.clear();
            in_scene(run, "timed", |frame| frame.closed.clear());
        }),
        ("questions close", "closes early", &|run| in_scene(run, "timed", close_early)),
        ("questions close", "too late", &answer_late),
    ];
    let mut missed = Vec::new();
    for (index, (rule, words, spoil)) in breaks.into_iter().enumerate() {
        let (_, check) = SHOW_CHECKS.into_iter().find(|(name, _)| name.starts_with(rule)).unwrap();
        let mut broken = good.clone();
        spoil(&mut broken);
        let verdict = check(&broken);
        if !verdict.as_ref().is_err_and(|how| how.contains(words)) || check_all(&broken).is_ok() {
            missed.push(format!("break {index} of seed {} gives {verdict:?}", good.seed));
        }
    }
    assert_eq!(missed, [""; 0]);
}
