//! No order destroys: each remedy reaches only what it should, and can be taken back.

use sage_overlay::{App, Command, HostRole, Order};
use sage_sim::DeviceId;
use serde_json::{Value as Json, json};

use crate::room::{Room, game, ms, secs, weight};
use crate::scenes::{SHOW, show};
use crate::standby;

const POLL: &str = r#"
    name = "game"
    action = [{ name = "poll", kind = "ballot", label = "Which?", choices = ["Pyhton", "Pythia", "Go"] }]"#;

fn vote(room: &mut Room, server: DeviceId, ids: std::ops::Range<usize>, value: Json) -> Vec<DeviceId> {
    let phones = Vec::from_iter(ids.map(|id| room.socket(server, json!({"id": id.to_string(), "ballots": true}))));
    room.run(ms(400));
    for &phone in &phones {
        room.world.send_text(phone, json!({"action": "poll", "value": value}));
    }
    room.run(ms(600));
    assert!(phones.iter().all(|&phone| room.received(phone, "confirmed").len() == 1));
    phones
}

fn tally(room: &Room) -> Json {
    json!(room.frame().outcome("all", "poll").unwrap().tally)
}

/// Cuts the standby off from the other servers, and waits until it has taken over on its side.
fn part(room: &mut Room, standby: DeviceId) {
    for &server in room.servers.iter().chain([&room.host]) {
        room.world.cut(server, standby);
    }
    room.run(secs(4));
}

/// Ends the partition, and makes whichever host goes on the room's.
fn rejoin(room: &mut Room, hosts: [DeviceId; 2]) {
    room.world.heal();
    room.run(secs(6));
    let is_active = |&host: &DeviceId| room.world.server(host).hosted()[0].1.hosting.role == HostRole::Active;
    room.host = hosts.into_iter().find(is_active).unwrap();
}

fn undo(room: &mut Room) -> usize {
    let restored = room.world.command(room.host, Command::new(Order::Undo)).unwrap().restored;
    room.run(secs(1));
    restored
}

#[test]
fn resetting_a_reworded_question_takes_only_the_votes_from_before_and_can_be_undone() {
    let mut room = Room::new(0, App::from_toml(POLL).unwrap(), 0);
    let host = room.host;
    let earlier = vote(&mut room, host, 0..9, json!("Go"));
    room.edit(&POLL.replace("Which?", "Which not?"));
    vote(&mut room, host, 9..13, json!("Pythia"));
    assert!(room.desk().notices.iter().any(|notice| notice.text.contains("has kept 9 votes")));

    room.take_remedy("game/reworded/poll", |command| command);
    assert_eq!(
        (tally(&room), room.last(earlier[1], "ballots")),
        (json!({"Pyhton": 0, "Pythia": 4, "Go": 0}), json!({}))
    );
    room.say(earlier[0], json!({"action": "poll", "value": "Pyhton"}));
    room.take_remedy("game/order", |command| command);
    assert_eq!(tally(&room), json!({"Pyhton": 1, "Pythia": 4, "Go": 8}));
    assert_eq!(room.last(earlier[1], "ballots"), json!({"poll": "Go"}));
}

#[test]
fn a_mended_pick_leaves_the_other_picks_and_can_be_moved_to_the_choice_that_the_edit_added() {
    let file = POLL.replace("label", "pick = 2, label");
    let mut room = Room::new(0, App::from_toml(&file).unwrap(), 0);
    let host = room.host;
    let phones = vote(&mut room, host, 0..3, json!(["Pyhton", "Go"]));
    vote(&mut room, host, 3..4, json!(["Pyhton"]));
    room.edit(&file.replace("Pyhton", "CPython 3"));
    assert_eq!(tally(&room), json!({"CPython 3": 0, "Pythia": 0, "Go": 3}));
    let notice = room.desk().notices.into_iter().find(|notice| notice.warning).unwrap();
    assert!(notice.text.starts_with(r#"4 votes for "Pyhton" no longer count"#), "{}", notice.text);
    assert_eq!(json!(notice.remedy)["choices"], json!(["CPython 3", "Pythia", "Go"]));

    room.take_remedy(&notice.id, |command| command.value("CPython 3"));
    assert_eq!(tally(&room), json!({"CPython 3": 4, "Pythia": 0, "Go": 3}));
    assert_eq!(room.last(phones[0], "ballots"), json!({"poll": ["CPython 3", "Go"]}));
    assert_eq!((undo(&mut room), tally(&room)), (4, json!({"CPython 3": 0, "Pythia": 0, "Go": 3})));
}

#[test]
fn what_was_cast_after_a_reset_on_the_other_side_of_a_partition_counts_and_the_rest_can_come_back() {
    for (order, side) in [(Order::Reset, 0), (Order::Reset, 1), (Order::Afresh, 0), (Order::Afresh, 1)] {
        let (mut room, standby) = standby::pair(&[game("")]);
        let hosts = [room.host, standby];
        vote(&mut room, hosts[0], 0..2, json!("no"));
        room.world.cut(hosts[0], hosts[1]);
        room.run(secs(3));
        vote(&mut room, hosts[1 - side], 2..5, json!("no"));
        room.world.command(hosts[side], Command::new(order)).unwrap();
        vote(&mut room, hosts[1 - side], 5..179, json!("yes"));
        // The larger audience decides which host goes on.
        vote(&mut room, hosts[0], 200..400, json!(null));
        room.world.heal();
        room.run(secs(6));
        assert!(room.desk().hosting.in_step);
        assert_eq!(tally(&room), json!({"yes": 174, "no": 0}), "{order:?} on side {side}");
        for host in hosts.into_iter().filter(|_| order == Order::Afresh) {
            assert_eq!(room.world.log(host).archives.last().unwrap().votes(), 5, "side {side}");
        }
        assert_eq!((undo(&mut room), tally(&room)), (5, json!({"yes": 174, "no": 5})), "{order:?} on side {side}");
    }
}

#[test]
fn an_undo_on_one_side_of_a_partition_stands() {
    for side in 0..2 {
        let (mut room, standby) = standby::pair(&[show()]);
        let hosts = [room.host, standby];
        room.play_prime(&[("Ada", "No")]);
        room.order(Command::new(Order::Afresh));
        room.order(Command::new(Order::Close).action("keys"));
        room.world.cut(hosts[0], hosts[1]);
        room.run(secs(3));
        room.world.command(hosts[side], Command::new(Order::Undo)).unwrap();
        room.world.heal();
        room.run(secs(6));
        assert_eq!((room.leaders(), room.desk().undo.len()), (json!([["Ada", 1]]), 0), "side {side}");
        assert_eq!(Vec::from_iter(room.desk().controls.closed), ["prime"]);
    }
}

#[test]
fn a_new_session_that_is_undone_in_a_partition_voids_none_of_the_other_sides_votes() {
    for side in 0..2 {
        let (mut room, standby) = standby::pair(&[App::from_toml(POLL).unwrap()]);
        let hosts = [room.host, standby];
        vote(&mut room, hosts[0], 0..1, json!("Pythia"));
        part(&mut room, standby);
        room.world.command(hosts[side], Command::new(Order::Afresh)).unwrap();
        vote(&mut room, hosts[side], 1..2, json!("Go"));
        vote(&mut room, hosts[1 - side], 2..4, json!("Go"));
        room.world.command(hosts[side], Command::new(Order::Afresh)).unwrap();
        room.run(secs(1));
        room.world.command(hosts[side], Command::new(Order::Undo)).unwrap();
        rejoin(&mut room, hosts);
        assert_eq!(tally(&room), json!({"Pyhton": 0, "Pythia": 0, "Go": 3}), "side {side}");
    }
}

#[test]
fn a_reset_in_a_partition_stands_though_a_later_one_is_undone() {
    for (first, second) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let (mut room, standby) = standby::pair(&[App::from_toml(POLL).unwrap()]);
        let hosts = [room.host, standby];
        vote(&mut room, hosts[0], 0..2, json!("Pythia"));
        part(&mut room, standby);
        room.world.command(hosts[first], Command::new(Order::Reset)).unwrap();
        vote(&mut room, hosts[second], 2..3, json!("Go"));
        room.world.command(hosts[second], Command::new(Order::Reset)).unwrap();
        room.run(secs(1));
        room.world.command(hosts[second], Command::new(Order::Undo)).unwrap();
        rejoin(&mut room, hosts);
        assert_eq!(tally(&room), json!({"Pyhton": 0, "Pythia": 0, "Go": 1}), "sides {first} and {second}");
    }
}

#[test]
fn orders_are_undone_in_turn_on_a_standby_that_has_only_had_a_copy_and_has_restarted() {
    let (mut room, standby) = standby::pair(&[show()]);
    room.servers.clear();
    room.world.kill(standby);
    room.world.wipe_disk(standby);
    room.play_prime(&[("Ada", "No"), ("Bob", "No")]);
    room.order(Command::new(Order::Unname).value("Bob"));
    room.order(Command::new(Order::Reset));
    room.order(Command::new(Order::Afresh));
    room.world.restart(standby, |_| {});
    room.run(secs(4));
    room.world.kill(room.host);
    room.host = standby;
    room.restart_after(0, SHOW);
    assert_eq!(room.desk().hosting.role, HostRole::Active);

    for expected in [json!([]), json!([["Ada", 1], [null, 1]]), json!([["Ada", 1], ["Bob", 1]])] {
        undo(&mut room);
        assert_eq!((room.frame().scene.as_deref(), room.leaders()), (Some("leaderboard"), expected));
    }
    assert_eq!(room.world.command(standby, Command::new(Order::Undo)).unwrap_err(), "there is nothing to undo");
}

#[test]
fn a_double_undo_takes_back_one_order_and_idle_resets_push_none_out() {
    let mut room = Room::new(0, game(""), 0);
    let host = room.host;
    for id in 0..2 {
        vote(&mut room, host, id..id + 1, json!("yes"));
        room.reset();
    }
    let ids = Vec::from_iter(room.desk().undo.into_iter().map(|order| order.id));
    for _ in 0..300 {
        room.reset();
    }
    let mut undo = |id: &str| room.world.command(host, Command::new(Order::Undo).value(id)).map(|own| own.restored);
    assert!(undo(&ids[1]).unwrap_err().starts_with("undo this later order first"));
    assert_eq!(undo(&ids[0]), Ok(1));
    assert!(undo(&ids[0]).unwrap_err().contains("undone already"));
    room.run(secs(1));
    assert_eq!(weight(&room.frame(), "poll"), 1);
}

#[test]
fn of_two_kims_one_loses_the_nickname_and_can_be_let_back() {
    let mut room = Room::new(0, show(), 0);
    let phones = ["first", "second"].map(|id| room.phone(id));
    for phone in phones {
        room.say(phone, json!({"nickname": "Kim"}));
    }
    let nicknames = |room: &Room| phones.map(|phone| room.last(phone, "standing")["nickname"].clone());
    let first = room.desk().players.remove(1).id;
    for (command, expected) in [
        (Command::new(Order::Unname).player(&first), [json!(null), json!("Kim")]),
        (Command::new(Order::Unname).value("Kim"), [json!(null), json!("Kim")]),
    ] {
        room.order(command);
        assert_eq!(nicknames(&room), expected);
        undo(&mut room);
        assert_eq!(nicknames(&room), ["Kim"; 2]);
    }
    room.say(phones[0], json!({"nickname": "Kimberly"}));
    assert_eq!(nicknames(&room), ["Kimberly", "Kim"]);
}
