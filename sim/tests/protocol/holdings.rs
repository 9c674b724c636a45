//! What a server keeps of a source's ballots and group, and when it tells the source.

use sage_overlay::{App, Command, Order};
use serde_json::json;

use crate::room::{Room, game, secs};
use crate::scenes::{SHOW, show};

#[test]
fn a_reset_or_an_edit_that_leaves_a_phones_ballots_alone_is_no_news_to_it() {
    let mut room = Room::new(1, show(), 1);
    let phone = room.socket(room.servers[0], json!({"id": "ada", "ballots": true}));
    for (scene, value) in [("keys", json!(84.5)), ("Which have you used?", json!(["Rust", "C"]))] {
        room.go(scene);
        room.say(phone, json!({"action": scene, "value": value}));
    }
    room.order(Command::new(Order::Reset).action("prime"));
    let edited = SHOW.replace("scene = [", "scene = [{ question = 'New?', choices = ['a', 'b'] },");
    room.world.edit(room.host, App::from_toml(edited).unwrap()).unwrap();
    room.run(secs(2));
    assert_eq!(room.received(phone, "ballots"), [json!({})]);

    room.order(Command::new(Order::Reset).action("Which have you used?"));
    assert_eq!(room.last(phone, "ballots"), json!({"keys": 84.5}));
}

#[test]
fn a_phone_hears_of_a_ballot_that_counts_in_another_form_than_it_was_sent() {
    let mut room = Room::new(2, show(), 1);
    let phone = room.phone("ada");
    room.go("keys");
    room.say(phone, json!({"action": "keys", "value": 999}));
    assert_eq!(room.last(phone, "ballots"), json!({"keys": 200.0}));
}

#[test]
fn groups_may_have_different_ballots_of_one_name() {
    let file = "name = 'game'\ngroup = [{ name = 'red' }, { name = 'blue' }]\naction = [
        { name = 'poll', kind = 'ballot', range = [0, 10], groups = ['red'] },
        { name = 'poll', kind = 'ballot', range = [0, 99], groups = ['blue'] }]";
    let mut room = Room::new(3, App::from_toml(file).unwrap(), 0);
    let join = json!({"id": "ada", "group": "blue", "ballots": true});
    let [first, second] = [(); 2].map(|()| room.socket(room.host, join.clone()));
    room.say(first, json!({"action": "poll", "value": 50}));
    assert_eq!(room.last(second, "ballots"), json!({"poll": 50.0}));
}

#[test]
fn a_remembered_group_gives_way_to_the_hosts_whatever_a_source_asks_to_hear() {
    let mut room = Room::new(4, game("group = [{ name = 'red' }, { name = 'blue' }]"), 1);
    room.socket(room.host, json!({"id": "ada", "group": "blue"}));
    room.run(secs(1));
    let reloaded = room.socket(room.servers[0], json!({"id": "ada", "group": "red", "resume": true}));
    room.run(secs(1));
    assert_eq!(Vec::from_iter(room.received(reloaded, "joined").iter().map(|terms| &terms["group"])), ["blue"]);
}

#[test]
fn a_known_key_of_the_wrong_type_is_refused_by_name() {
    let mut room = Room::new(5, show(), 0);
    let phone = room.phone("ada");
    let join = json!({"join": "game", "id": "ada"});
    let press = json!({"action": "fire"});
    for (message, keys) in [
        (join, &["quiet", "ballots", "rounds", "scenes"][..]),
        (press, &["round", "epoch", "age_ms"]),
        (json!({}), &["values", "nickname"]),
    ] {
        for key in keys {
            let mut message = message.clone();
            message[key] = json!([1]);
            room.say(phone, message);
            let error = room.last(phone, "error");
            assert!(error["code"] == "bad_message" && error["message"].to_string().contains(key), "{key}: {error}");
        }
    }
}
