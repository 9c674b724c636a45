//! A game's state, by HTTP and from Rust.

use sage_node::{App, Node, Options};
use serde_json::{Value as Json, json};

use crate::harness::{Answer, GAME, Process, Stage, eventually, request, until};

fn post(node: &Process, token: &str, path: &str, body: &str) -> Answer {
    request(node.http(), &format!("POST /desk/{path}"), &format!("Authorization: Bearer {token}\r\n"), body)
}

fn status_is(wanted: u16, mut attempt: impl FnMut() -> Answer) -> Answer {
    eventually(|| {
        let answer = attempt();
        if answer.status == wanted { Ok(answer) } else { Err(format!("{} {}", answer.status, answer.body)) }
    })
}

#[test]
fn a_state_reaches_every_reader_and_outlasts_a_restart_and_a_recording() {
    let stage = Stage::new().with("game.toml", GAME);
    let mut host = stage.start("host game.toml --record night.sage");
    let watcher = stage.join(&host, "watch game");
    let written = "\u{feff}{\r\n  \"z\": \"<b>é</b>\",\r\n  \"a\": [1, 2.5]\r\n}\r\n";
    let state = json!({"z": "<b>é</b>", "a": [1, 2.5]});
    assert_eq!(post(&host, &host.token(), "game?app=game", written).body, "{}");
    for reader in [&host, &watcher] {
        reader.shows(|frame| frame["game"] == state);
    }
    // By then the state is in the journal.
    host.shows(|frame| frame["game"] == state && frame["game_running"].is_null());
    assert_eq!(host.order("lock").status, 200);
    host.kill();
    assert_eq!(stage.start("host game.toml").shows(|_| true)["game"], state);

    let replay = stage.start("replay night.sage --loop");
    replay.shows(|frame| frame["game"] == state);
    assert_eq!(post(&replay, &replay.token(), "game?runner=a", "").body, r#"{"game":null}"#);
    assert_eq!(post(&replay, &replay.token(), "game?runner=a", "7").status, 200);
    replay.shows(|frame| frame["game"] == 7);
    assert!(replay.frames().iter().all(|frame| frame["game"] != state || frame["game_running"].is_null()));
}

#[test]
fn a_bad_state_is_refused_with_its_cause_and_changes_nothing() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let token = host.token();
    let largest = json!("x".repeat(16 * 1024 - 2));
    assert_eq!(post(&host, &token, "game", &largest.to_string()).status, 200);
    for (path, body, status, cause) in [
        ("game", "{score: 1}", 400, "not JSON: key must be a string at line 1 column 2"),
        ("game", &format!("{largest} "), 413, "over the limit of 16384 bytes"),
        ("game", "", 400, "as JSON in the body"),
        ("game?app=other", "1", 400, "it hosts: \"game\""),
        ("game?runer=a", "1", 400, "runer"),
        ("game?runner=", "", 400, "1 to 64 bytes"),
        ("game?runner=a", "1", 409, "claim it again"),
    ] {
        let answer = post(&host, &token, path, body);
        assert!(answer.status == status && answer.body.contains(cause), "{path}: {} {}", answer.status, answer.body);
    }
    assert_eq!(post(&host, "0123456789abcdef", "game", "1").status, 401);
    let claim = status_is(200, || post(&host, &token, "game?runner=a", ""));
    assert_eq!(serde_json::from_str::<Json>(&claim.body).unwrap(), json!({"game": largest}));
}

#[test]
fn any_crew_node_passes_orders_and_the_game_on_before_and_after_a_takeover() {
    let stage = Stage::new().with("game.toml", format!("screen = 'game.html'\n{GAME}")).with("game.html", "");
    let mut host = stage.start("host game.toml");
    let (token, projectors) = (host.token(), host.says("/screen#cue="));
    let standby = stage.join(&host, "serve");
    let plain = stage.join(&host, "serve --no-standby");
    let watcher = stage.join(&plain, "watch game");
    until(|| standby.status(), |status| status["hosting"][0]["in_step"] == true);

    status_is(200, || post(&plain, &projectors, "game", "7"));
    status_is(200, || post(&plain, &projectors, "cue?text=Goal", ""));
    assert_eq!(post(&plain, &projectors, "close", "").status, 401);
    status_is(200, || post(&plain, &token, "close", ""));
    watcher.shows(|frame| frame["game"] == 7 && frame["closed"] == json!(["poll"]));
    let desk = request(plain.http(), "GET /desk/state", &format!("Authorization: Bearer {token}\r\n"), "");
    assert!(desk.status == 401 && desk.body.contains("only passes orders on"), "{}", desk.body);

    let others = request(plain.http(), "GET /desk/others", &format!("Authorization: Bearer {projectors}\r\n"), "");
    assert!(others.status == 200 && others.body.contains(&host.http().to_string()), "{}", others.body);

    host.kill();
    status_is(200, || post(&plain, &token, "open", ""));
    watcher.shows(|frame| frame["game"] == 7 && frame["closed"].is_null());
}

#[test]
fn a_rust_program_steps_its_game_and_goes_on_after_a_restart() {
    let stage = Stage::new();
    let mut options = Options::loopback();
    options.state_dir = Some(stage.path("state"));
    let start = || Node::host(&options, [App::from_toml(GAME).unwrap()]).unwrap();
    let shows = |node: &Node, wanted: &str| {
        node.frames().take(1000).any(|frame| frame.game.as_ref().is_some_and(|state| state.as_json() == wanted))
    };
    for wanted in ["[1,1]", "[1,1,1,1]"] {
        let node = start();
        for _ in 0..2 {
            assert!(node.step_game("game", |moves: &mut Vec<u8>| moves.push(1)).unwrap());
        }
        assert!(shows(&node, wanted));
    }
    let node = start();
    let error = node.step_game("game", |_: &mut String| {}).unwrap_err();
    assert!(error.to_string().contains("a state of another type"), "{error}");
    assert!(node.set_game("game", &"x".repeat(20_000)).unwrap_err().to_string().contains("limit is 16384"));
    node.set_game("game", &"over").unwrap();
    assert!(shows(&node, "\"over\""));
}
