//! Questions, scores, nicknames, and the end of a session.

use sage_overlay::{App, Command, Order};
use sage_sim::DeviceId;
use serde_json::{Value as Json, json};

use crate::room::{Room, secs, weight};
use crate::scenes::{SHOW, show};
use crate::standby;

fn answer(room: &mut Room, phone: DeviceId, value: Json) {
    let scene = room.frame().scene.clone();
    room.say(phone, json!({"action": scene, "value": value}));
}

/// Three people, of whom the first answers first. Each gets one question of two right, but for the last, who gets both.
fn play(room: &mut Room) -> [DeviceId; 3] {
    let phones = ["quick", "slow", "best"].map(|id| {
        let phone = room.phone(id);
        room.say(phone, json!({"nickname": id}));
        phone
    });
    for (scene, answers) in [("prime", json!(["No", "No", "No"])), ("keys", json!([84.5, 200, 91]))] {
        room.go(scene);
        phones.iter().enumerate().for_each(|(index, &phone)| answer(room, phone, answers[index].clone()));
        room.order(Command::new(Order::Reveal));
    }
    phones
}

fn leaders(room: &mut Room) -> Json {
    room.go("leaderboard");
    json!(Vec::from_iter(room.frame().leaderboard.iter().flatten().map(|own| json!([
        own.rank,
        own.score,
        own.nickname
    ]))))
}

#[test]
fn nothing_tells_the_answer_before_it_is_revealed() {
    let mut room = Room::new(1, show(), 1);
    let (watcher, [right, wrong]) = (room.world.add_watcher("game"), ["right", "wrong"].map(|id| room.phone(id)));
    room.go("prime");
    answer(&mut room, right, json!("No"));
    answer(&mut room, wrong, json!("Yes"));
    room.run(secs(25));
    assert_eq!(leaders(&mut room), json!([]));
    room.go("prime");
    assert_eq!(room.received(right, "standing"), room.received(wrong, "standing"));
    let public = json!([
        room.world.log(right).messages,
        room.world.server(room.servers[0]).outlines(room.world.server(room.servers[0]).own_show()),
        Vec::from_iter(room.world.take_frames(watcher).into_iter().map(|(_, frame)| frame))
    ]);
    assert!(!public.to_string().contains("correct") && !public.to_string().contains("How many keys"));

    room.order(Command::new(Order::Reveal));
    assert_eq!(room.last(wrong, "joined")["correct"], "No");
    assert_eq!(room.frame().outcome("all", "prime").unwrap().correct, Some("No".into()));
    assert_eq!(
        room.last(right, "standing"),
        json!({"question": "prime", "right": true, "score": 1, "rank": 1, "players": 2})
    );
    assert_eq!(
        room.last(wrong, "standing"),
        json!({"question": "prime", "right": false, "score": 0, "rank": 2, "players": 2})
    );
    room.go("keys");
    assert!(room.frame().outcome("all", "keys").unwrap().hidden, "a reveal is for the current scene alone");
}

#[test]
fn a_revealed_question_takes_no_answer_and_opening_it_hides_it_again() {
    let mut room = Room::new(2, show(), 0);
    let [quick, ..] = play(&mut room);
    answer(&mut room, quick, json!(88));
    assert_eq!(room.last(quick, "error")["code"], "closed");
    room.order(Command::new(Order::Open));
    answer(&mut room, quick, json!(88));
    assert_eq!((room.last(quick, "joined").get("correct"), &room.last(quick, "standing")["score"]), (None, &json!(1)));
    room.order(Command::new(Order::Reveal));
    assert_eq!(
        (&room.last(quick, "standing")["right"], &room.last(quick, "standing")["score"]),
        (&json!(true), &json!(2))
    );
}

#[test]
fn a_right_answer_is_a_point_and_speed_only_breaks_ties() {
    let mut room = Room::new(3, show(), 1);
    play(&mut room);
    let histogram = json!(room.frame().outcome("all", "keys").unwrap().histogram);
    assert_eq!(histogram, json!({"from": 80.0, "step": 20.0, "counts": [2, 0, 0, 0, 0, 0, 1], "below": 0, "above": 0}));
    let expected = json!([[1, 2, "best"], [2, 1, "quick"], [3, 1, "slow"]]);
    assert_eq!(leaders(&mut room), expected);
    room.world.restart(room.host, |_| {});
    room.run(secs(3));
    assert_eq!(leaders(&mut room), expected);
    let tab = room.phone("slow");
    assert_eq!(room.last(tab, "standing"), json!({"score": 1, "rank": 3, "players": 3, "nickname": "slow"}));
}

#[test]
fn a_ballot_of_several_choices_counts_for_each() {
    let mut room = Room::new(4, show(), 1);
    let [first, second] = ["first", "second"].map(|id| room.phone(id));
    room.go("Which have you used?");
    answer(&mut room, first, json!(["C", "Rust"]));
    for value in [json!("C"), json!(["Go", "Go"]), json!(["Go", "C", "Rust"]), json!(["Zig"]), json!(["Go", 1])] {
        answer(&mut room, second, value);
    }
    assert_eq!(Vec::from_iter(room.received(second, "error").iter().map(|error| &error["code"])), ["bad_value"; 4]);
    let outcome = |room: &Room| json!(room.frame().outcome("all", "Which have you used?"));
    assert_eq!(outcome(&room), json!({"value": "C", "weight": 2, "tally": {"Rust": 1, "Go": 0, "C": 2}}));
    answer(&mut room, second, json!([]));
    assert_eq!(
        outcome(&room),
        json!({"value": "Rust", "weight": 1, "tally": {"Rust": 1, "Go": 0, "C": 1}, "tie": true})
    );
}

#[test]
fn a_nickname_is_one_short_line_and_stays_removed() {
    let mut room = Room::new(5, show(), 1);
    let [quick, ..] = play(&mut room);
    room.say(quick, json!({"nickname": " \u{202e}<b>\u{1b}[2J\n Zoë ", "seq": 7}));
    assert_eq!(
        (room.last(quick, "acked"), &room.last(quick, "standing")["nickname"]),
        (json!([7]), &json!("<b>[2J Zoë"))
    );
    room.say(quick, json!({"nickname": "x".repeat(25)}));
    assert_eq!(room.last(quick, "error")["code"], "bad_value");

    room.order(Command::new(Order::Unname).value("<b>[2J Zoë"));
    room.say(quick, json!({"nickname": "again"}));
    assert_eq!(
        (&room.last(quick, "error")["code"], &room.last(quick, "standing")["removed"]),
        (&json!("closed"), &json!(true))
    );
    assert_eq!(leaders(&mut room)[1], json!([2, 1, null]));
}

#[test]
fn without_a_leaderboard_nobody_is_named() {
    let mut room = Room::new(6, App::from_toml(SHOW.replace("{ leaderboard = true },", "")).unwrap(), 0);
    let [quick, ..] = play(&mut room);
    assert_eq!(
        (&room.received(quick, "error")[0]["code"], room.last(quick, "joined").get("nicknames")),
        (&json!("bad_message"), None)
    );
    assert!(
        !json!(room.world.server(room.host).snapshots(room.world.server(room.host).own_show())[0].results())
            .to_string()
            .contains("quick")
    );
}

#[test]
fn starting_afresh_clears_votes_names_and_switches_and_the_standby_keeps_it_so() {
    let (mut room, standby) = standby::pair(&[show()]);
    let [quick, ..] = play(&mut room);
    let round = room.last(quick, "joined")["rounds"]["keys"].clone();
    room.order(Command::new(Order::Lock));
    assert_eq!(room.world.command(room.host, Command::new(Order::Afresh)).unwrap().cleared, 6);
    room.run(secs(1));
    for host in [room.host, standby] {
        assert_eq!(
            room.world.log(host).archives.iter().map(|session| session.scores[0].score).collect::<Vec<_>>(),
            [2]
        );
    }
    assert_eq!(room.last(quick, "standing"), json!({"score": 0, "players": 0}));

    room.world.kill(std::mem::replace(&mut room.host, standby));
    room.run(secs(4));
    assert_eq!((room.frame().scene.as_deref(), room.world.status(standby).apps[0].locked), (Some("play"), false));
    room.go("keys");
    room.say(quick, json!({"action": "keys", "value": 88, "round": round}));
    assert_eq!((weight(&room.frame(), "keys"), room.frame().outcome("all", "keys").unwrap().hidden), (0, true));
    answer(&mut room, quick, json!(88));
    assert_eq!(weight(&room.frame(), "keys"), 1);
}

#[test]
fn a_partition_does_not_bring_a_session_back() {
    for order_on_first in [false, true] {
        let (mut room, standby) = standby::pair(&[show()]);
        play(&mut room);
        room.world.cut(room.host, standby);
        room.run(secs(5));
        room.world.command(if order_on_first { room.host } else { standby }, Command::new(Order::Afresh)).unwrap();
        room.world.heal();
        room.run(secs(15));
        for host in [room.host, standby] {
            let ledger = room.world.show(host, "game").unwrap();
            assert_eq!((ledger.ballots().count(), ledger.controls().disclosed.len()), (0, 0));
            assert_eq!(room.world.log(host).frames.last().unwrap().1.scene.as_deref(), Some("play"));
        }
    }
}

#[test]
fn an_edit_that_changes_a_revealed_question_makes_its_answer_a_secret_again() {
    let unscored = SHOW.replace(r#"correct = "No", "#, "");
    for (before, after) in [(unscored, SHOW.to_owned()), (SHOW.to_owned(), SHOW.replace("Is 9 prime?", "Is 15 prime?"))]
    {
        let mut room = Room::new(7, App::from_toml(before).unwrap(), 1);
        let phone = room.phone("ada");
        room.go("prime");
        answer(&mut room, phone, json!("No"));
        room.order(Command::new(Order::Reveal));
        room.world.edit(room.host, App::from_toml(after).unwrap()).unwrap();
        assert!(room.run(secs(1)).iter().all(|(_, frame)| frame.outcome("all", "prime").unwrap().hidden));
        assert_eq!(
            (room.last(phone, "joined").get("correct"), &room.last(phone, "standing")["score"]),
            (None, &json!(0))
        );
    }
}

#[test]
fn votes_that_the_file_has_no_place_for_are_archived_too() {
    let mut room = Room::new(8, show(), 0);
    play(&mut room);
    room.world.edit(room.host, App::from_toml(SHOW.replace(r#"name = "prime", "#, "")).unwrap()).unwrap();
    assert!(room.world.server(room.host).hosted()[0].1.notices[0].text.contains(r#"add `name = "prime"`"#));
    room.order(Command::new(Order::Afresh));
    let first = &room.world.log(room.host).archives[0].actions[0];
    assert_eq!((&*first.action, &first.answers[1].value, first.answers[1].votes), ("prime", &"No".into(), 3));
}

#[test]
fn an_archive_has_the_right_number_though_nobody_gave_it() {
    let mut room = Room::new(8, show(), 0);
    let phone = room.phone("ada");
    room.go("keys");
    answer(&mut room, phone, json!(52));
    room.order(Command::new(Order::Afresh));
    let keys = room.world.log(room.host).archives[0].actions.iter().find(|own| own.action == "keys").unwrap();
    let rows = Vec::from_iter(keys.answers.iter().map(|own| json!([own.label, own.votes, own.is_correct])));
    assert_eq!(rows, [json!([null, 1, false]), json!(["85 to 91", 0, true])]);
}

#[test]
fn a_host_that_missed_the_start_of_a_session_keeps_what_was_cast_after_it() {
    let (mut room, standby) = standby::pair(&[show()]);
    let first = room.host;
    play(&mut room);
    room.world.kill(standby);
    room.run(secs(3));
    room.order(Command::new(Order::Afresh));
    room.world.kill(first);
    room.world.restart(standby, |_| {});
    room.host = standby;
    room.run(secs(5));
    let phone = room.phone("late");
    room.go("prime");
    room.order(Command::new(Order::Open));
    answer(&mut room, phone, json!("No"));
    room.order(Command::new(Order::Reveal));
    room.world.restart(first, |_| {});
    room.run(secs(10));
    assert_eq!(leaders(&mut room), json!([[1, 1, null]]));
    assert_eq!([first, standby].map(|host| room.world.show(host, "game").unwrap().ballots().count()), [1, 1]);
}

#[test]
fn a_number_outside_the_range_does_not_become_right_by_counting_as_the_nearer_end() {
    let file = "name = 'game'\nscene = [{ question = 'q', range = [0, 100], correct = 100 }]";
    let mut room = Room::new(0, sage_overlay::App::from_toml(file).unwrap(), 0);
    let phone = room.phone("ada");
    room.say(phone, json!({"action": "q", "value": 250}));
    room.order(Command::new(Order::Reveal));
    assert_eq!(room.last(phone, "standing")["right"], false);
    assert_eq!(room.frame().outcome("all", "q").unwrap().value.as_f64(), Some(100.0));
}
