//! Two builds work together. `SAGE_OTHER_BUILD` is the command that runs one for another platform.

use serde_json::{Value as Json, json};

use crate::harness::{BINARY, Process, Socket, Stage, outcome, until};

const APP: &str = r#"
name = "game"
presence_ms = 600000
adaptation = "none"
action = [
    { name = "move", choices = ["left", "middle", "right"], ttl_ms = 600000 },
    { name = "mean", range = [-1, 1], axes = 2, ttl_ms = 600000 },
    { name = "median", range = [-1, 1], aggregate = "median", ttl_ms = 600000 },
    { name = "poll", kind = "ballot", choices = ["yes", "no"] },
]
"#;
const CROWD: u32 = 60;

fn start(stage: &Stage, is_other: bool, words: &str) -> Process {
    let line = std::env::var("SAGE_OTHER_BUILD").ok().filter(|_| is_other);
    let line = line.as_ref().map_or(vec![BINARY], |line| line.split_whitespace().collect());
    let mut command = stage.command(line[0]);
    command.args(&line[1..]);
    Process::start(&mut stage.local_with(command, words))
}

/// The host's results, once a crowd at `server` is in them.
fn results(host: &Process, server: &Process) -> Json {
    let join = |index: u32| {
        let (mut socket, angle) = (Socket::join(server.http(), &format!("source {index}")), f64::from(index));
        for (action, value) in [
            ("move", json!(["left", "middle", "right"][(index % 5 % 3) as usize])),
            ("mean", json!([angle.sin(), angle.cos()])),
            ("median", json!(angle.sin())),
            ("poll", json!(["yes", "no"][usize::from(index.is_multiple_of(3))])),
        ] {
            socket.send(json!({"action": action, "value": value}));
        }
        socket
    };
    let _crowd: Vec<Socket> = (0..CROWD).map(join).collect();
    until(|| server.status(), |status| status["tasks"][0]["aggregating"] == CROWD);
    let is_whole = |frame: &Json| {
        ["move", "mean", "median", "poll"].iter().all(|action| outcome(frame, action)["weight"] == CROWD)
    };
    host.shows(is_whole)["groups"].take()
}

#[test]
fn either_build_folds_for_the_other_and_gives_the_frames_of_a_lone_host() {
    let stage = Stage::new().with("game.toml", APP);
    let alone = start(&stage, false, "host game.toml --state-dir alone");
    let expected = results(&alone, &alone);
    for other_hosts in [false, true] {
        let host = start(&stage, other_hosts, &format!("host game.toml --capacity 0 --state-dir {other_hosts}"));
        let server = start(&stage, !other_hosts, &format!("serve --class high --peer {}", host.listen()));
        assert_eq!(results(&host, &server), expected, "the other build hosts: {other_hosts}");
    }
}
