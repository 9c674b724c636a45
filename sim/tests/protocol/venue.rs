//! Situations from real venues.

use sage_sim::World;
use serde_json::json;

use crate::room::{Room, game, ms, population, secs, value, weight};

#[test]
fn a_restarted_host_has_its_tally_at_once_and_its_crowd_within_three_seconds() {
    for (seed, silent) in [(0, false), (1, true), (2, true)] {
        let mut room = Room::new(seed, game(""), 2);
        room.admit(30);
        room.crowd.clone().into_iter().for_each(|source| room.world.act(source, "poll", Some("no".into())).unwrap());
        room.all_hold_left();
        if silent {
            room.world.unplug(room.host);
        }
        room.world.kill(room.host);
        room.run(secs(10 * seed + 1));
        room.world.heal();
        room.world.restart(room.host, |_| {});
        assert!(room.run(secs(3)).iter().all(|(_, frame)| weight(frame, "poll") == 30), "seed {seed}");
        assert_eq!(weight(&room.frame(), "move"), 30, "seed {seed}");
    }
}

#[test]
fn a_reset_clears_the_ballots_for_good_and_tells_the_phones() {
    let mut room = Room::new(0, game(""), 1);
    let voter = room.socket(room.servers[0], json!({"id": "ada"}));
    room.world.send_text(voter, json!({"action": "poll", "value": "yes"}));
    room.run(secs(1));
    assert_eq!(room.reset(), 1);
    room.run(secs(1));
    let rounds = room.received(voter, "joined").pop().unwrap()["rounds"].clone();
    assert!(rounds["poll"].is_u64());
    room.world.restart(room.host, |_| {});
    assert!(room.run(secs(3)).iter().all(|(_, frame)| weight(frame, "poll") == 0));
    assert_eq!(room.received(voter, "joined").pop().unwrap()["rounds"], rounds);
}

#[test]
fn a_hundred_of_four_hundred_phones_lock_while_holding_left() {
    let mut room = Room::new(0, game(""), 1);
    let phones: Vec<_> = (0..400).map(|id| room.socket(room.servers[0], json!({"id": id.to_string()}))).collect();
    phones.iter().for_each(|&phone| room.world.send_text(phone, json!({"action": "poll", "value": "yes"})));
    let mut hold = |awake: usize, periods: u32| {
        for _ in 0..periods {
            phones[..awake]
                .iter()
                .for_each(|&phone| room.world.send_text(phone, json!({"action": "move", "value": "left"})));
            room.run(ms(200));
        }
        (weight(&room.frame(), "move"), population(&room.frame()), weight(&room.frame(), "poll"))
    };
    assert_eq!([hold(400, 5), hold(300, 3), hold(300, 25)], [(400, 400, 400), (300, 400, 400), (300, 300, 400)]);
    assert_eq!(room.clients()[1], 400);
}

#[test]
fn after_a_twenty_minute_interval_the_first_input_is_in_the_next_frame() {
    let mut room = Room::with(World::new(0), game(""), &[sage_qos::Class::Low; 2]);
    let phone = room.socket(room.servers[0], json!({"id": "ada"}));
    room.admit(1);
    room.world.multicast = false;
    room.run(secs(20 * 60));
    room.world.send_text(phone, json!({"action": "move", "value": "left"}));
    room.world.act(room.crowd[0], "tilt", Some(5.0.into())).unwrap();
    room.run(ms(200 + 40));
    assert_eq!((value(&room.frame(), "move"), value(&room.frame(), "tilt")), ("left".into(), 5.0.into()));
    assert!(
        ![room.host, room.servers[0], room.servers[1], room.crowd[0]]
            .iter()
            .any(|&device| room.has_logged(device, "lost"))
    );
}

#[test]
fn phones_are_told_their_result_at_a_rate_that_the_room_can_afford() {
    let mut room = Room::new(0, game(""), 1);
    let phones: Vec<_> =
        (0..500).map(|id| room.socket(room.servers[0], json!({"id": id.to_string(), "results": true}))).collect();
    room.run(secs(1));
    let before = room.received(phones[0], "result").len();
    room.world.send_text(phones[1], json!({"action": "fire"}));
    for step in 0..20 {
        room.world.send_text(phones[1], json!({"action": "tilt", "value": step}));
        room.run(ms(200));
    }
    let results = room.received(phones[0], "result").split_off(before);
    assert!((3..=4).contains(&results.len()), "{} results in 4 s", results.len());
    assert_eq!(results.iter().filter(|result| result["actions"]["fire"]["value"] == 1).count(), 1);
}

#[test]
fn a_ballot_from_before_a_reset_does_not_come_back() {
    let mut room = Room::new(0, game(""), 1);
    room.reset();
    let [repeater, stranded] =
        [(room.host, "ada"), (room.servers[0], "bob")].map(|(server, id)| room.socket(server, json!({"id": id})));
    let vote = json!({"action": "poll", "value": "yes", "seq": 1});
    room.world.send_text(repeater, &vote);
    room.run(secs(1));
    room.world.cut(room.host, room.servers[0]);
    room.world.send_text(stranded, &vote);
    room.run(secs(1));
    assert_eq!(room.reset(), 1);
    room.world.heal();
    room.run(secs(1));
    room.world.send_text(repeater, &vote);
    assert!(room.run(secs(4)).iter().all(|(_, frame)| weight(frame, "poll") == 0));
    room.world.send_text(repeater, json!({"action": "poll", "value": "no", "seq": 2}));
    room.run(secs(1));
    assert_eq!(value(&room.frame(), "poll"), "no".into());
}

#[test]
fn an_older_ballot_that_was_held_up_does_not_replace_a_stored_one() {
    let mut room = Room::without_standby(0, game(""), 1);
    let old_tab = room.socket(room.servers[0], json!({"id": "ada", "run": "old"}));
    room.run(secs(1));
    room.world.kill(room.host);
    room.world.send_text(old_tab, json!({"action": "poll", "value": "yes", "seq": 1}));
    room.run(secs(1));
    room.world.freeze(room.servers[0]);
    room.world.restart(room.host, |_| {});
    room.run(secs(1));
    let new_tab = room.socket(room.host, json!({"id": "ada", "run": "new"}));
    room.world.send_text(new_tab, json!({"action": "poll", "value": "no", "seq": 1}));
    room.run(secs(1));
    room.world.restart(room.host, |_| {});
    room.world.thaw(room.servers[0]);
    assert!(room.run(secs(8)).iter().all(|(_, frame)| value(frame, "poll") == "no".into()));
    assert!(room.has_logged(room.servers[0], "is back"));
    assert_eq!(room.received(old_tab, "error")[0]["code"], "superseded", "or a careful source would send it again");
}
