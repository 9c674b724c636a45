//! A room full of strangers.

use sage_overlay::{App, Hosting, tickets};
use sage_qos::Class;
use serde_json::json;

use crate::room::{Room, game, ms, population, secs, weight};

#[test]
fn guessing_is_slowed_and_a_neighbour_with_the_code_still_gets_in() {
    let mut room = Room::new(0, game("join_code = 'Sesame'"), 0);
    let guesser = room.world.add_socket(room.host);
    for guess in 0..1000 {
        room.world.send_text(guesser, json!({"join": "game", "id": "eve", "code": guess}));
        room.run(ms(10));
    }
    let answered = room.received(guesser, "error").iter().filter(|error| error["code"] == "bad_code").count();
    assert!((20..=42).contains(&answered), "{answered} guesses in 10 s");

    room.run(secs(1));
    room.world.send_text(guesser, json!({"join": "game", "id": "eve", "code": " sesame"}));
    room.run(secs(1));
    assert_eq!(room.received(guesser, "joined").len(), 1);
}

#[test]
fn a_ticket_weighs_one_whatever_ids_come_with_it() {
    let mut room = Room::new(0, game("tickets = 2"), 1);
    let printed: Vec<String> = tickets(&[0; 32]).take(3).collect();
    let sockets = [(room.host, 0), (room.servers[0], 0), (room.host, 1), (room.host, 2)].map(|(server, ticket)| {
        let socket = room.socket(server, json!({"id": format!("{server:?}{ticket}"), "code": printed[ticket]}));
        room.world.send_text(socket, json!({"action": "poll", "value": "yes"}));
        socket
    });
    room.run(secs(1));
    assert_eq!((population(&room.frame()), weight(&room.frame(), "poll")), (2, 2));
    assert_eq!(room.received(sockets[3], "error")[0]["code"], "bad_code");
}

#[test]
fn an_address_can_be_held_to_a_few_links_and_a_link_to_a_few_identities() {
    let mut room = Room::new(0, game("max_clients_per_address = 1"), 0);
    let socket = room.world.add_socket(room.host);
    for id in 0..40 {
        room.world.send_text(socket, json!({"join": "game", "id": id.to_string()}));
    }
    room.run(ms(300));
    assert_eq!(
        (room.received(socket, "joined").len(), &room.received(socket, "error")[0]["code"]),
        (20, &json!("too_fast"))
    );
}

#[test]
fn a_newcomer_cannot_take_or_end_a_running_app() {
    let mut room = Room::new(0, game(""), 2);
    room.admit(10);
    room.all_hold_left();
    room.run(secs(6));
    let rival = App::from_toml("name = 'game'\naction = [{ name = 'other' }]").unwrap();
    let stranger = room.world.add_server(Class::High, |config| config.hosting = vec![Hosting::new(rival)]);
    let mut frames = room.run(secs(10));
    assert!(room.has_logged(stranger, "That is another show"));
    room.world.stop(stranger);
    frames.extend(room.run(secs(40)));
    assert!(frames.iter().all(|(_, frame)| weight(frame, "move") == 10));
}

#[test]
fn a_server_that_floods_loses_its_link_and_the_frames_go_on() {
    let mut room = Room::new(0, game(""), 2);
    room.admit(10);
    room.all_hold_left();
    (0..30_000).for_each(|_| room.world.inject(room.servers[0], room.host, b"\x82\x04\x69AskStatus"));
    let (mut frames, mut cut_off) = (Vec::new(), false);
    let links = |room: &Room| room.world.linked(room.host).len();
    let before = links(&room);
    for _ in 0..3000 {
        frames.extend(room.run(ms(1)));
        cut_off |= links(&room) < before;
    }
    assert!(cut_off);
    assert!(frames.iter().all(|(_, frame)| weight(frame, "move") == 10));
}

#[test]
fn a_message_of_another_version_is_named_once_and_changes_nothing() {
    let mut room = Room::new(0, game(""), 1);
    (0..3).for_each(|_| room.world.inject(room.servers[0], room.host, b"\x82\x01\x00"));
    assert_eq!(room.run(secs(1)).len(), 5);
    assert_eq!(room.world.log(room.host).notices.iter().filter(|line| line.contains("speaks version 1")).count(), 1);
}
