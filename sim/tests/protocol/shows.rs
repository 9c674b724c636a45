//! Two shows on one network, whose apps have one name.

use sage_overlay::{Command, Hosting, Order, ShowId};
use sage_qos::Class::Medium;
use sage_sim::DeviceId;
use serde_json::json;

use crate::room::*;

fn add_host(room: &mut Room) -> DeviceId {
    let host = room.world.add_server(Medium, |config| config.hosting = vec![Hosting::new(game(""))]);
    room.run(secs(2));
    host
}

fn show_of(room: &Room, host: DeviceId) -> ShowId {
    room.world.status(host).show.unwrap()
}

fn weight_at(room: &Room, host: DeviceId, action: &str) -> usize {
    weight(&room.world.log(host).frames.last().unwrap().1, action)
}

fn vote(room: &mut Room, server: DeviceId, join: serde_json::Value) -> DeviceId {
    let socket = room.socket(server, join);
    room.world.send_text(socket, json!({"action": "poll", "value": "yes"}));
    room.run(secs(1));
    socket
}

#[test]
fn two_shows_share_their_servers_and_never_their_people() {
    for seed in 0..6 {
        let mut room = Room::new(seed, game(""), 2);
        room.admit(10);
        room.all_hold_left();
        let other = add_host(&mut room);
        let show = show_of(&room, other);
        assert_ne!(show, show_of(&room, room.host));
        // These have the ids of the first room's people.
        let others =
            (0..4).map(|n| room.world.add_source(&format!("source {n}"), |config| config.client.show = Some(show)));
        let others = Vec::from_iter(others);
        room.run(secs(2));
        others.iter().for_each(|&source| room.world.act(source, "move", Some("right".into())).unwrap());
        assert!(room.run(secs(40)).iter().all(|(_, frame)| weight(frame, "move") == 10), "seed {seed}");
        assert_eq!(weight_at(&room, other, "move"), 4, "seed {seed}");
        let tasks = room.world.status(room.servers[0]).tasks;
        assert!(tasks.len() == 2 && tasks.iter().all(|task| !task.holders.is_empty()), "seed {seed}");

        if seed % 2 == 0 {
            room.world.stop(room.host)
        } else {
            room.world.kill(room.host)
        }
        room.world.take_frames(other);
        room.run(secs(60));
        assert!(room.world.take_frames(other).iter().all(|(_, frame)| population(frame) == 4), "seed {seed}");
        room.world.restart(room.host, |_| {});
        room.run(secs(5));
        assert_eq!((weight(&room.frame(), "move"), weight_at(&room, other, "move")), (10, 4), "seed {seed}");
    }
}

#[test]
fn a_hosts_address_means_its_show_and_elsewhere_an_ambiguous_name_lists_the_shows() {
    let mut room = Room::new(0, game(""), 1);
    let (first, server) = (room.host, room.servers[0]);
    let early = vote(&mut room, server, json!({"id": "early"}));
    assert_ne!(room.received(early, "joined").last().unwrap()["servers"], json!([]));
    let second = add_host(&mut room);
    let shows = [first, second].map(|host| show_of(&room, host));

    let at_second = vote(&mut room, second, json!({"id": "ada"}));
    assert_eq!(room.received(at_second, "joined")[0]["show"], json!(shows[1]));
    vote(&mut room, second, json!({"id": "bob", "show": shows[0]}));
    vote(&mut room, server, json!({"id": "cy", "show": shows[0]}));
    let unsure = vote(&mut room, server, json!({"id": "di"}));
    assert_eq!([first, second].map(|host| weight_at(&room, host, "poll")), [3, 1]);

    let error = &room.received(unsure, "error")[0];
    assert_eq!((&error["code"], error["shows"].as_array().unwrap().len()), (&json!("ambiguous_app"), 2));
    assert!(shows.iter().all(|show| error["message"].as_str().unwrap().contains(&show.to_string())), "{error}");
    let native = room.world.add_source("ed", |config| config.client.app = Some("game".into()));
    room.run(secs(1));
    let refusal = room.world.log(native).exit_result.clone().unwrap().unwrap_err();
    assert!(refusal.contains("--show") && shows.iter().all(|show| refusal.contains(&show.to_string())), "{refusal}");

    // A source that names no show stays in its own, and is sent to no server at which its join means the other.
    room.world.send_text(early, json!({"join": "game", "id": "early"}));
    room.run(secs(1));
    let terms = room.received(early, "joined").pop().unwrap();
    assert_eq!((&terms["show"], &terms["servers"]), (&json!(shows[0]), &json!([])));
}

#[test]
fn one_operators_choice_of_app_moves_no_other_rooms_phones() {
    let mut room = Room::new(0, game(""), 1);
    let socket = room.socket(room.servers[0], json!({"id": "ada"}));
    let other = add_host(&mut room);
    room.world.command(other, Command::new(Order::Show).app("game")).unwrap();
    room.run(secs(1));
    room.world.send_text(socket, json!({"look": true}));
    let theirs = room.socket(room.servers[0], json!({"id": "bob", "show": show_of(&room, other)}));
    room.run(secs(1));
    assert_eq!(room.received(theirs, "joined")[0]["featured"], "game");
    let mut news = [room.received(socket, "joined"), room.received(socket, "offer")].concat();
    assert!(news.iter().all(|news| news["featured"].is_null()));
    assert_eq!(news.pop().unwrap()["show"], json!(show_of(&room, room.host)));
}

#[test]
fn a_show_that_begins_after_another_has_ended_takes_only_those_who_named_none() {
    let mut room = Room::new(0, game(""), 1);
    let (server, show) = (room.servers[0], show_of(&room, room.host));
    room.admit(1);
    room.crowd.push(room.world.add_source("fixed", |config| config.client.show = Some(show)));
    let watcher = room.world.add_watcher("game");
    let sockets = [json!({"id": "free"}), json!({"id": "bound", "show": show})].map(|join| room.socket(server, join));
    room.run(secs(1));
    room.all_hold_left();
    room.world.stop(room.host);
    room.run(secs(1));

    room.host = add_host(&mut room);
    room.run(secs(3));
    assert_eq!(weight(&room.frame(), "move"), 1);
    let joined = sockets.map(|socket| room.received(socket, "joined").pop().unwrap()["show"].clone());
    assert_eq!(joined, [json!(show_of(&room, room.host)), json!(show)]);
    room.world.take_frames(watcher);
    room.run(secs(1));
    assert!(!room.world.take_frames(watcher).is_empty());
}

#[test]
fn a_link_that_repeats_its_join_stays_out_of_the_other_room_when_its_own_show_ends() {
    let mut room = Room::new(0, game(""), 1);
    let socket = room.socket(room.servers[0], json!({"id": "ada"}));
    let other = add_host(&mut room);
    let looker = room.world.add_socket(other);
    room.world.send_text(looker, json!({"look": "game"}));
    room.run(secs(1));
    let servers = room.received(looker, "offer")[0]["servers"].as_array().unwrap().clone();
    assert!(servers.len() == 1 && servers[0]["here"] == true, "elsewhere the name may mean the other show");

    room.world.stop(room.host);
    let retry = |room: &mut Room, seconds| {
        for _ in 0..seconds {
            room.world.send_text(socket, json!({"join": "game", "id": "ada"}));
            room.run(secs(1));
        }
    };
    retry(&mut room, 40);
    assert!(room.world.log(other).frames.iter().all(|(_, frame)| population(frame) == 0));
    room.host = add_host(&mut room);
    retry(&mut room, 2);
    assert_eq!(population(&room.frame()), 1);
}

#[test]
fn a_show_that_is_not_running_or_no_id_is_named_as_the_cause() {
    let mut room = Room::new(0, game(""), 0);
    let sockets = ["0123456789abcdef", "game"].map(|show| room.socket(room.host, json!({"id": "ada", "show": show})));
    room.run(secs(1));
    let [unknown, malformed] = sockets.map(|socket| room.received(socket, "error").remove(0));
    assert_eq!((&unknown["code"], &malformed["code"]), (&json!("unknown_app"), &json!("bad_message")));
    assert!(unknown["message"].as_str().unwrap().contains("in the show 0123456789abcdef"));
    assert_eq!(population(&room.frame()), 0);
}
