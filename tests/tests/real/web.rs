//! `/play`, `/frames` and `/status`, as any program uses them.

use serde_json::json;
use tungstenite::Message;

use crate::harness::{GAME, Socket, Stage, get, outcome, until};

#[test]
fn a_program_plays_on_one_node_and_reads_frames_from_another() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let server = stage.join(&host, "serve");
    let mut frames = Socket::open(server.http(), "/frames");
    let mut source = Socket::join(host.http(), "ada");

    source.send(json!({"action": "tilt", "value": 12.5}));
    let frame = frames.until(|frame| outcome(frame, "tilt")["value"] == 12.5);
    host.shows(|latest| latest["tick"].as_u64() >= frame["tick"].as_u64());
    assert!(host.frames().contains(&frame));

    source.send(json!({"action": "fire", "seq": 4}));
    assert_eq!(source.expect("acked"), json!([4]));
    frames.until(|frame| *outcome(frame, "fire") == json!({"value": 1, "weight": 1}));
    source.send(json!({"action": "poll", "value": "yes"}));
    assert_eq!(source.expect("confirmed"), json!({"action": "poll", "value": "yes"}));

    source.send(json!({"leave": true}));
    let frame = frames.until(|frame| frame["groups"]["all"]["population"] == 0);
    assert_eq!(outcome(&frame, "poll")["value"], "yes");
}

#[test]
fn a_bad_message_of_any_size_gets_an_error_and_leaves_the_link_open() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let mut source = Socket::join(host.http(), "ada");
    for (message, code) in [
        (Message::text("left"), "bad_message"),
        (Message::binary(vec![0xff, 0xfe]), "bad_message"),
        (Message::text(json!({"action": "move", "value": "x".repeat(5_000_000)}).to_string()), "bad_message"),
        (Message::text(r#"{"action":"move","value":"up"}"#), "bad_value"),
        (Message::text(r#"{"action":"jump"}"#), "unknown_action"),
    ] {
        source.0.send(message).unwrap();
        assert_eq!(source.expect("error")["code"], code);
    }
    source.send(json!({"action": "move", "value": "left"}));
    host.shows(|frame| outcome(frame, "move")["value"] == "left");
}

#[test]
fn a_socket_answers_pings_and_its_close_frees_its_place() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let mut source = Socket::join(host.http(), "ada");
    assert_eq!(host.status()["clients"], 1);
    source.0.send(Message::Ping("hi".into())).unwrap();
    while source.0.read().unwrap() != Message::Pong("hi".into()) {}
    source.0.close(None).unwrap();
    while !source.0.read().unwrap().is_close() {}
    until(|| host.status(), |status| status["clients"] == 0);
}

#[test]
fn a_wrong_path_or_a_plain_request_is_told_what_is_wrong() {
    let stage = Stage::new();
    let server = stage.start("serve");
    assert_eq!(get(server.http(), "/nothing").status, 404);
    let plain = get(server.http(), "/play");
    assert_eq!((plain.status, plain.body.contains("WebSocket")), (426, true));
}
