//! Each command, as a user or a script meets it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::harness::{GAME, PONG, Socket, Stage, list, outcome, until};

#[test]
fn check_prints_the_settings_or_the_place_cause_and_cure() {
    let stage = Stage::new().with("pong.toml", PONG).with("typo.toml", PONG.replace("period_ms", "periodms"));
    let mut good = stage.start("check pong.toml");
    assert_eq!(good.finish(), 0);
    assert_eq!(serde_json::from_str::<Json>(&good.stdout()).unwrap()["presence_ms"], 5000);

    for command in ["check", "host"] {
        let mut bad = stage.start(&format!("{command} typo.toml"));
        assert_eq!((bad.finish(), bad.stdout().as_str()), (2, ""));
        assert_eq!(bad.stderr(), "typo.toml:3:1: unknown key \"periodms\"\n  did you mean `period_ms`?");
    }
}

#[test]
fn bad_usage_exits_with_2_and_names_the_cause() {
    let stage = Stage::new().with("pong.toml", PONG);
    for (words, cause) in [
        ("host missing.toml", "missing.toml"),
        ("host pong.toml pong.toml", "two apps are named"),
        ("serve --class huge", "high, medium and low"),
        ("serve --capacity 9999", "0 to 256"),
        ("serve --replication-limit 0", "1 to 100"),
        ("serve --peer ftp://stage", "not a node's address"),
        ("serve --key=", "the key is empty"),
        ("serve --advertise 0.0.0.0", "own addresses"),
        ("play", "no --peer"),
    ] {
        let mut process = stage.start(words);
        assert_eq!(process.finish(), 2, "{words}");
        assert!(process.stderr().contains(cause), "{words}: {}", process.stderr());
    }
}

#[test]
fn ticks_stops_after_that_many_frames_of_each_app() {
    let stage = Stage::new().with("pong.toml", PONG).with("game.toml", GAME);
    let mut host = stage.start("host pong.toml game.toml --ticks 3");
    assert_eq!(host.finish(), 0);
    let count = |app: &str| host.frames().iter().filter(|frame| frame["app"] == app).count();
    assert_eq!((count("pong"), count("game")), (3, 3));
}

#[test]
fn a_port_or_a_state_folder_that_is_taken_is_an_error() {
    let stage = Stage::new().with("game.toml", GAME);
    let first = stage.start("host game.toml");
    for (words, cause) in [
        (format!("serve --listen {}", first.listen()), "another address with --listen"),
        (format!("serve --http {}", first.http()), "another address with --http"),
        ("host game.toml".into(), "in use by another node"),
    ] {
        let mut second = stage.start(&words);
        assert_eq!(second.finish(), 1, "{words}");
        second.says(cause);
    }
}

#[test]
fn a_closed_stdout_ends_a_host_quietly() {
    let stage = Stage::new().with("game.toml", GAME);
    let mut host = stage.local("host game.toml --quiet").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(host.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let output = host.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), b"".as_slice()));
}

#[test]
#[cfg(unix)]
fn ctrl_c_leaves_cleanly() {
    use rustix::process::Signal;
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let (mut server, mut player) = (stage.join(&host, "serve"), stage.join(&host, "play"));
    host.says("found node");
    host.shows(|frame| frame["groups"]["all"]["population"] == 1);

    // Presence lasts ten minutes here, so only a goodbye can end it.
    player.signal(Signal::INT);
    host.shows(|frame| frame["groups"]["all"]["population"] == 0);
    server.signal(Signal::TERM);
    host.says("it has stopped");
    assert_eq!((player.finish(), server.finish()), (0, 0));
}

#[test]
fn play_sends_its_input_and_leaves_once_it_is_acknowledged() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let mut player = stage.join(&host, "play game --id ada");
    player.write("\u{feff}{\"action\":\"move\",\"value\":\"left\"}\r\n\nnonsense");
    (0..40).for_each(|seq| player.write(json!({"action": "fire", "seq": seq / 2})));
    player.write(json!({"action": "poll", "value": "no", "seq": 77}));
    player.write(json!({"action": "poll", "value": "yes", "seq": 76}));
    assert_eq!((player.finish(), &player.frame()["seq"]), (0, &json!(77)));
    player.says("line 3: not JSON");

    host.shows(|frame| frame["groups"]["all"]["population"] == 0 && outcome(frame, "poll")["value"] == "no");
    let frames = host.frames();
    assert_eq!(frames.iter().filter_map(|frame| outcome(frame, "fire")["value"].as_u64()).sum::<u64>(), 20);
    assert!(frames.iter().any(|frame| outcome(frame, "move")["value"] == "left"));
}

#[test]
fn play_can_serve_as_well_and_is_told_of_a_wrong_group() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml --capacity 0");
    let _player = stage.join(&host, "play --serve");
    until(
        || host.status(),
        |status| status["tasks"][0]["tree"][0]["aggregating"] == 1 && list(&status["nodes"]).len() == 2,
    );

    let mut lost = stage.join(&host, "play --group red");
    assert_eq!(lost.finish(), 1);
    lost.says("has no group \"red\"; it has: \"all\"");
}

#[test]
fn watch_and_status_work_through_any_node() {
    let stage = Stage::new().with("pong.toml", PONG);
    let host = stage.start("host pong.toml --capacity 0");
    let server = stage.join(&host, "serve --class high --replication-limit 20 --name balcony");
    let mut watcher = stage.join(&server, "watch pong --ticks 2");
    assert_eq!((watcher.finish(), watcher.frames().len()), (0, 2));

    until(|| host.status(), |status| status["tasks"][1]["tree"][0]["id"] == server.status()["id"]);
    for flags in ["", "--details"] {
        let mut status = stage.join(&host, &format!("status {flags}"));
        assert_eq!((status.finish(), status.stdout().contains("64 cells")), (0, !flags.is_empty()));
        for words in [
            "\"Racket 2\" misses some people for up to 3 s if a node fails",
            "efficiency 0.5, reliability 0.2, availability 0.3; held 1, needed 2",
            "copy 1 counts 0 sources\n    └─ 0 on balcony",
            "balcony: class high, utility 3.40",
            "holds 2 of 5 tasks\n    \"pong: Racket 1\": μ 0, u 1.70, π 1.00\n",
            "is the best-ranked holder of 2 tasks",
            "mismatch: --replication-limit",
        ] {
            assert!(status.stdout().contains(words), "no {words:?} in:\n{}", status.stdout());
        }
    }
}

#[test]
fn a_node_without_the_key_is_refused_and_keeps_running() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml --key sesame");
    let (friend, stranger) = (stage.join(&host, "serve --key sesame"), stage.join(&host, "serve --key guess"));
    stranger.says("it has another --key");
    Socket::join(friend.http(), "ada");
    assert_eq!((list(&host.status()["nodes"]).len(), list(&stranger.status()["apps"]).len()), (2, 0));
    assert!(![&host, &friend, &stranger].iter().any(|node| node.stderr().contains("sesame")));
}

#[test]
fn a_confirmed_ballot_outlasts_a_killed_host() {
    let stage = Stage::new().with("game.toml", GAME);
    let mut host = stage.start("host game.toml");
    let mut voter = Socket::join(host.http(), "ada");
    voter.send(json!({"action": "poll", "value": "no"}));
    voter.expect("confirmed");
    let id = host.status()["id"].clone();
    host.kill();

    let host = stage.start("host game.toml");
    host.says("resumed 1 ballot");
    assert_eq!(outcome(&host.shows(|_| true), "poll")["tally"], json!({"yes": 0, "no": 1}));
    assert_eq!(host.status()["id"], id);

    drop(host);
    let stage = stage.with("game.toml", GAME.replace(r#""no"]"#, r#""nay"]"#));
    stage.start("host game.toml").says(r#"1 stored ballots, such as "no" for "poll", no longer fit"#);
}

#[test]
fn play_fails_rather_than_hang_or_lose_presses_quietly() {
    let stage = Stage::new().with("game.toml", GAME);
    let mut host = stage.start("host game.toml");
    let server = stage.join(&host, "serve --no-standby");
    let mut players = [stage.join(&server, "play"), stage.join(&host, "play --quiet")];
    until(|| server.status(), |status| status["clients"] == 2);
    host.kill();
    (0..600).for_each(|_| players[1].write(json!({"action": "fire"})));
    players[0].write(json!({"action": "fire"}));
    assert_eq!(players[1].finish(), 1);
    players[1].says("the host does not answer");

    let _host = stage.join(&server, "host game.toml");
    players[0].says("may not have counted");
    assert_eq!(players[0].finish(), 1);
}

#[test]
fn every_peer_is_tried_and_one_that_is_not_a_node_is_reported() {
    let stage = Stage::new();
    let first = stage.start("serve");
    let second = stage.start(&format!("--peer {} serve --peer {}", first.listen(), first.http()));
    second.says("found node");
    second.says(&format!("{} is unreachable", first.http()));
}
