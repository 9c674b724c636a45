//! `/play`, `/frames` and `/status`, as any program uses them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::json;
use tungstenite::Message;

use crate::harness::{GAME, PATIENCE, Socket, Stage, get, outcome, until};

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

#[test]
fn a_plain_request_reads_frames_as_lines() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let mut stream = TcpStream::connect(host.http()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(b"GET /frames?app=game HTTP/1.0\r\n\r\n").unwrap();
    let lines = BufReader::new(stream).lines().map(Result::unwrap).skip_while(|line| !line.is_empty()).skip(1);
    let ticks = lines.take(2).map(|line| serde_json::from_str::<serde_json::Value>(&line).unwrap()["tick"].as_u64());
    assert!(matches!(Vec::from_iter(ticks)[..], [Some(first), Some(second)] if first < second));
}

#[test]
fn a_connection_that_stops_at_any_stage_is_closed() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let session = crate::harness::request(host.http(), "POST /play", "", "").body;
    let half_a_body = format!("POST {session} HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{{");
    let stops: [&[u8]; 5] = [b"", b"\x16\x03", b"GET / HT", half_a_body.as_bytes(), b"GET /apps HTTP/1.1\r\n\r\n"];
    let streams = stops.map(|sent| {
        let mut stream = TcpStream::connect(host.http()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).and(stream.write_all(sent)).unwrap();
        stream
    });
    // This one asks for ever more, and reads none of it. Its writes fail once the node has given it up.
    let mut deaf = TcpStream::connect(host.http()).unwrap();
    deaf.set_write_timeout(Some(PATIENCE)).unwrap();
    let failure = std::iter::repeat_with(|| deaf.write_all(b"GET /sage.js HTTP/1.1\r\n\r\n")).find_map(Result::err);
    assert_ne!(failure.unwrap().kind(), std::io::ErrorKind::WouldBlock);
    for (mut stream, sent) in streams.into_iter().zip(stops) {
        assert!(stream.read_to_end(&mut Vec::new()).is_ok(), "held after {}", sent.escape_ascii());
    }
}
