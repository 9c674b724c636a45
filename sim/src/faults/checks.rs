//! One checker for each promise. They know nothing of the protocol: only what people did, and the frames.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Action, Outcome, Summary, Time};
use sage_overlay::Order;

use super::history::{CONCURRENT, RECOVERY, seconds};
use super::quiz::QUESTIONS;
use super::standby_check::the_host_may_die;
use super::stranger_check::strangers_wait;
use super::{Cast, Comparison, EmittedFrame, GivenOrder, History, Person};

/// Says how a run broke a promise.
pub type Check = fn(&History) -> Result<(), String>;

/// By their numbers in `docs/guarantees.md`. The twelfth promise is checked against a model, in the tests.
pub const ALL: [(u8, &str, Check); 12] = [
    (1, "cadence", cadence),
    (2, "exact", exact),
    (3, "never twice", never_twice),
    (4, "presses count once", presses_count_once),
    (5, "ballots last", ballots_last),
    (6, "fresh", fresh),
    (7, "copies hide a death", replicas_hide_a_death),
    (8, "settles", settles),
    (9, "bounded", bounded),
    (10, "a second node only helps", a_second_device_only_helps),
    (11, "the host may die", the_host_may_die),
    (13, "strangers wait", strangers_wait),
];

macro_rules! ensure {
    ($holds:expr, $at:expr, $($words:tt)+) => {
        if !$holds {
            return Err(format!("at {}, {}", seconds($at), format!($($words)+)));
        }
    };
}
pub(super) use ensure;

fn cadence(history: &History) -> Result<(), String> {
    // The host's own work, and its clock's drift against the world's.
    let slack = |shown: &EmittedFrame| Duration::from_millis(20) + (shown.at - shown.run) / 2000;
    let mut last = BTreeMap::new();
    // With two hosts, ticks do not count from a host's start, and the last checker follows them.
    for shown in history.frames.iter().filter(|_| history.pairings.is_empty()) {
        let tick = shown.frame.tick;
        let (before, then) = last.insert(shown.run, (tick, shown.at)).unwrap_or((0, shown.run));
        ensure!(tick > before, shown.at, "tick {tick} follows tick {before}");
        if !history.host_stalls.iter().any(|stall| stall.start <= shown.at && then <= stall.end) {
            let due = shown.run + history.app.period() * tick as u32;
            ensure!(tick == before + 1, shown.at, "tick {tick} follows tick {before}");
            ensure!(
                (shown.at - due).max(due - shown.at) <= slack(shown),
                shown.at,
                "tick {tick} was due at {}",
                seconds(due)
            );
        }
    }
    let end = history.healthy.last().map_or(Time::ZERO, |calm| calm.end);
    let latest = history.frames.last();
    ensure!(
        latest.is_some_and(|shown| end - shown.at <= history.app.period() + slack(shown)),
        end,
        "frames have stopped"
    );
    Ok(())
}

fn exact(history: &History) -> Result<(), String> {
    let outline = history.app.outline();
    let mut compared = 0;
    for shown in calm(history) {
        let unsettled = |person: &Person| {
            let recent = |time: Time, lasts: Duration| {
                time <= shown.at && shown.at - time <= lasts + 2 * period(history, shown) + shown.budgets
            };
            person.held.iter().any(|held| recent(held.since, Duration::ZERO))
                || person.gone_since(shown.at).is_some_and(|left| recent(left, shown.lifetime_for(person)))
        };
        if history.people.iter().any(unsettled) {
            continue;
        }
        compared += 1;
        for group in &outline.groups {
            let members = history.people.iter().enumerate().filter(|(_, person)| {
                person.group_at(shown.at) == Some(&group.look.name) && person.holds_throughout(shown.at..shown.at)
            });
            let last = |(index, person): (usize, &Person)| {
                person.held.iter().rfind(|held| held.since <= shown.at).map(|held| (index, held.side, held.tilt))
            };
            let held: Vec<_> = members.filter_map(last).collect();
            for spec in group.actions.iter().filter(|spec| spec.ttl_ms.is_some()) {
                let action = Action::new(spec.clone()).map_err(|error| error.to_string())?;
                let mut flat = Summary::default();
                for &(index, side, tilt) in &held {
                    let datum = spec
                        .choices
                        .as_ref()
                        .map_or(tilt.into(), |choices| choices[2 * index + usize::from(side)].as_str().into());
                    flat.add(&action, action.read(&datum).ok().flatten().ok_or("the crowd held a bad value")?);
                }
                let got = shown.frame.outcome(&group.look.name, &spec.name);
                let wanted = flat.outcome(&action, 0);
                let wanted = wanted.as_ref();
                ensure!(
                    got == wanted,
                    shown.at,
                    "{} is {}, and a flat fold gives {}",
                    spec.name,
                    brief(got),
                    brief(wanted)
                );
            }
            // Once more by plain arithmetic, in case the summaries themselves are wrong.
            let mean = held.iter().map(|held| held.2).sum::<f64>() / held.len() as f64;
            let got = shown.frame.outcome(&group.look.name, "tilt").and_then(|outcome| outcome.value.as_f64());
            let close = got.map_or(held.is_empty(), |got| (got - mean).abs() < 1e-4);
            ensure!(close, shown.at, "the mean is {got:?}, and should be {mean}");
        }
    }
    ensure!(compared > 0, history.settled, "the input was never steady");
    Ok(())
}

/// An outcome without the choices that nobody holds.
fn brief(outcome: Option<&Outcome>) -> String {
    let mut outcome = outcome.cloned();
    if let Some(tally) = outcome.as_mut().and_then(|outcome| outcome.tally.as_mut()) {
        tally.retain(|_, count| *count > 0);
    }
    serde_json::json!(outcome).to_string()
}

fn never_twice(history: &History) -> Result<(), String> {
    for shown in &history.frames {
        let arrived = history.people.iter().filter(|person| person.arrived.is_some_and(|at| at <= shown.at)).count();
        for (name, group) in &shown.frame.groups {
            let heaviest = group.actions.values().map(|outcome| outcome.weight).fold(group.population, u32::max);
            ensure!(heaviest as usize <= arrived, shown.at, "group {name} counts {heaviest} of {arrived} people");
        }
        for person in 0..history.people.len() {
            ensure!(
                shown.counts("pick", person).all(|[a, b]| a + b <= 1),
                shown.at,
                "person {person} holds two values"
            );
            ensure!(
                shown.counts("poll", person).flatten().sum::<u64>() <= 1,
                shown.at,
                "person {person} has two ballots"
            );
        }
    }
    Ok(())
}

fn presses_count_once(history: &History) -> Result<(), String> {
    let one_run = history.frames.iter().all(|shown| (shown.host, shown.run) == (0, history.frames[0].run));
    for (index, person) in history.people.iter().enumerate() {
        let mut by_run = BTreeMap::<(usize, Time), usize>::new();
        let mut since_settled = 0;
        for shown in &history.frames {
            let count = shown.counts("press", index).flatten().sum::<u64>() as usize;
            let counted = by_run.entry((shown.host, shown.run)).or_default();
            let made = person.pressed.partition_point(|&at| at <= shown.at);
            *counted += count;
            since_settled += if shown.at >= history.settled { count } else { 0 };
            ensure!(*counted <= made, shown.at, "person {index} has pressed {made} times, and {counted} are counted");
        }
        // A crash voids what is unacknowledged, and may take an acknowledged press before its frame.
        let (counted, owed) = match (one_run, person.left) {
            (true, None) => (by_run.values().sum(), person.pressed.len()),
            (true, Some(_)) => (by_run.values().sum(), person.acked),
            (false, None) => (since_settled, person.pressed.iter().filter(|&&at| at >= history.settled).count()),
            (false, Some(_)) => (0, 0),
        };
        ensure!(counted >= owed, history.settled, "person {index} is owed {owed} presses, and {counted} are counted");
    }
    Ok(())
}

fn ballots_last(history: &History) -> Result<(), String> {
    let resets = Vec::from_iter(history.orders.iter().filter(|own| matches!(own.order, Order::Reset | Order::Afresh)));
    // While both hosts are active, each has only the ballots of its own side.
    let is_whole = |shown: &&EmittedFrame| history.has_poll_at(shown.at) && history.division_at(shown.at).is_none();
    for (index, person) in history.people.iter().enumerate() {
        let is_voided = |reset: &GivenOrder, ballot: usize| {
            let start = reset.during.start;
            if history.division_at(start).is_some() {
                // A host that has not heard of a new round takes a ballot that was held up, and the ballot then stays.
                person.confirmed_at(ballot).is_some_and(|at| at <= start)
            } else {
                person.cast[ballot].at < start
            }
        };
        for shown in history.frames.iter().filter(is_whole) {
            let values = shown.values("poll", index);
            let is_shown = |(ballot, cast): (usize, &Cast)| {
                let is_in_force = |reset: &&&GivenOrder| reset.undo_began.is_none_or(|undo| shown.at < undo);
                let mut saved =
                    resets.iter().filter(|reset| reset.is_saved && reset.during.end < shown.at).filter(is_in_force);
                cast.at <= shown.at && values == [cast.side] && !saved.any(|reset| is_voided(reset, ballot))
            };
            ensure!(
                values.is_empty() || person.cast.iter().enumerate().any(is_shown),
                shown.at,
                "person {index} has cast no {values:?} in this round"
            );

            let known = person.confirmed.iter().filter(|(at, _)| *at < shown.at);
            let Some(confirmed) = known.map(|&(_, ballot)| ballot).max() else { continue };
            let last = person.cast[confirmed];
            let may_stand = |&(ballot, cast): &(usize, &Cast)| {
                ballot >= confirmed || (cast.tab != last.tab && last.at - cast.at <= CONCURRENT)
            };
            let mut not_undone = resets.iter().filter(|reset| reset.undo_saved.is_none_or(|undo| shown.at <= undo));
            let is_reset = not_undone.any(|reset| reset.during.start <= shown.at && last.at <= reset.during.end);
            let stands = is_reset || person.cast.iter().enumerate().filter(may_stand).any(is_shown);
            ensure!(stands, shown.at, "person {index}'s ballot {confirmed} is confirmed, and the frame has {values:?}");
        }
        tabs_show_the_ledger(history, index, person)?;
    }
    Ok(())
}

/// When the run ends, each tab has had an answer to its last ballot, and shows the ballot and group that frames have.
fn tabs_show_the_ledger(history: &History, index: usize, person: &Person) -> Result<(), String> {
    let Some(end) = history.frames.last() else { return Ok(()) };
    for (place, tab) in person.tabs.iter().enumerate() {
        let was_in = person.confirmed.first().is_some_and(|&(at, _)| at < tab.opened);
        ensure!(!tab.is_locked_out || !was_in, tab.opened, "person {index} had voted, and is locked out");
        if person.left.is_some() || tab.is_locked_out {
            continue;
        }
        let is_answered = person.cast.iter().rfind(|cast| cast.tab == place).is_none_or(|cast| cast.is_answered);
        ensure!(is_answered, end.at, "the last ballot on tab {place} of person {index} was never answered");
        let shown = Vec::from_iter(tab.shown);
        let held = end.values("poll", index);
        ensure!(shown == held, end.at, "tab {place} of person {index} shows {shown:?}, and the host holds {held:?}");
        ensure!(tab.group == person.tabs[0].group, end.at, "the tabs of person {index} are in two groups");
    }
    Ok(())
}

fn fresh(history: &History) -> Result<(), String> {
    for shown in calm(history) {
        let period = period(history, shown);
        for (index, person) in history.people.iter().enumerate() {
            let values = shown.values("pick", index);
            if let Some(left) = person.gone_since(shown.at) {
                let overdue = shown.at - left > shown.lifetime_for(person) + period + shown.budgets;
                ensure!(
                    values.is_empty() || !overdue,
                    shown.at,
                    "person {index} went at {}, and still counts",
                    seconds(left)
                );
                continue;
            }
            let is_due = |change: usize| {
                let after_quiet = change > 0 && person.held[change].since - person.held[change - 1].since >= 2 * period;
                person.held[change].since + period * if after_quiet { 1 } else { 2 } + shown.budgets <= shown.at
            };
            let Some(due) = (0..person.held.len()).rfind(|&change| is_due(change)) else { continue };
            let is_current =
                person.held[due..].iter().any(|held| held.since <= shown.at && values.contains(&held.side));
            ensure!(
                is_current,
                shown.at,
                "person {index}'s change at {} is not in {values:?}",
                seconds(person.held[due].since)
            );
        }
    }
    Ok(())
}

fn replicas_hide_a_death(history: &History) -> Result<(), String> {
    let Some(death) = &history.death else { return Ok(()) };
    for shown in history.frames.iter().filter(|shown| death.during.contains(&shown.at)) {
        let overdue = shown.at - death.during.start > Duration::from_secs(3);
        for (index, person) in
            history.people.iter().enumerate().filter(|&(index, _)| overdue || death.hidden.get(index) == Some(&true))
        {
            let counts = !shown.values("pick", index).is_empty();
            ensure!(counts || !person.holds_throughout(death.during.clone()), shown.at, "person {index} is missing");
        }
    }
    Ok(())
}

fn settles(history: &History) -> Result<(), String> {
    for shown in history.frames.iter().filter(|shown| shown.at >= history.settled) {
        for (index, person) in
            history.people.iter().enumerate().filter(|(_, person)| person.arrived.is_some() && person.left.is_none())
        {
            let had_time = person
                .held
                .first()
                .is_none_or(|first| shown.at - first.since > 2 * period(history, shown) + shown.budgets);
            let is_told = person.held.first().is_some_and(|first| first.since <= history.settled);
            ensure!(
                is_told && (!had_time || !shown.values("pick", index).is_empty()),
                shown.at,
                "person {index} does not count"
            );
        }
    }
    // A server that an overload has cost its class takes it back a minute later, and with it some work.
    let regained =
        history.capacities.windows(2).find(|pair| pair[1].1 > pair[0].1).map_or(Time::NEVER, |pair| pair[1].0);
    let mut views = history.placements.iter().filter(|(at, _)| (history.settled..regained).contains(at));
    let first = views.next().ok_or("placement was never looked at")?;
    match views.find(|view| view.1 != first.1) {
        Some((at, other)) => {
            Err(format!("at {}, tasks are held by {other:?}, and were by {:?}", seconds(*at), first.1))
        }
        None => Ok(()),
    }
}

fn bounded(history: &History) -> Result<(), String> {
    let end = history.tables.last().map_or(Time::ZERO, |(at, _)| *at);
    let groups = history.app.outline().groups.len();
    let questions = if history.has_scenes() { QUESTIONS.len() } else { 0 };
    for (at, table) in &history.tables {
        // Limits are far off in so small a show, so a leak shows as what is left at the end.
        let most = match table.name.as_str() {
            // A press that TCP has only now delivered may be on its way.
            "host requests" if *at == end => history.people.len(),
            "sources" | "sources in a cell" => history.people.len() * groups,
            "ballots" => history.people.len() * (groups + questions),
            _ => table.limit,
        };
        ensure!(table.used <= most, *at, "a node has {} {}", table.used, table.name);
    }
    Ok(())
}

fn a_second_device_only_helps(history: &History) -> Result<(), String> {
    let levels = &history.air_levels;
    let late = levels.iter().find(|&&(at, level)| at - history.faults_ended >= RECOVERY && level > 0);
    if let Some((at, level)) = late.or(levels.last().filter(|(_, level)| *level > 0)) {
        return Err(format!("at {}, the app is still at level {level}", seconds(*at)));
    }
    for pair in levels.windows(2).filter(|pair| pair[0].0 >= history.settled) {
        ensure!(pair[1].1 <= pair[0].1, pair[1].0, "the level rises again, to {}", pair[1].1);
    }
    for (index, person) in history.people.iter().enumerate() {
        if let Some(at) = person.slowed_at {
            ensure!(at - history.faults_ended < RECOVERY, at, "person {index} is still slowed");
        }
    }
    let Some(comparison @ Comparison { alone, together, .. }) = &history.comparison else { return Ok(()) };
    let helps = together.counted >= alone.counted - 0.01 && together.median_ms <= alone.median_ms + 40.0;
    if helps && alone.counted >= 0.95 { Ok(()) } else { Err(format!("{comparison:?}")) }
}

fn calm(history: &History) -> impl Iterator<Item = &EmittedFrame> {
    history.frames.iter().filter(|shown| history.healthy.iter().any(|calm| calm.contains(&shown.at)))
}

/// The period in force.
fn period(history: &History, shown: &EmittedFrame) -> Duration {
    history.app.period() * shown.stretch
}
