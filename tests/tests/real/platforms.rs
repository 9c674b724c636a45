//! Every build gives the stored frame, to the bit. `SAGE_OTHER_BUILD` is a command that runs a build for another
//! platform. Without it, this build plays both parts.

use serde_json::{Value as Json, json};

use crate::harness::{BINARY, Process, Socket, Stage, fixture, outcome, until};
use crate::released::assert_keeps;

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
        let mut socket = Socket::join(server.http(), &format!("source {index}"));
        // A division rounds the same on every platform, which a sine does not.
        let [x, y] = [37, 59].map(|step| (f64::from(index * step % 101) - 50.0) / 53.0);
        for (action, value) in [
            ("move", json!(["left", "middle", "right"][(index % 5 % 3) as usize])),
            ("mean", json!([x, y])),
            ("median", json!(x)),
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
fn a_lone_host_and_a_host_with_a_holder_give_the_stored_frame() {
    let stage = Stage::new().with("game.toml", fixture("v1/apps/game.toml"));
    let stored = serde_json::from_str::<Json>(&fixture("v1/frame.json")).unwrap()["groups"].take();
    let alone = start(&stage, false, "host game.toml --state-dir alone");
    assert_keeps(&results(&alone, &alone), &stored, "alone");
    for other_hosts in [false, true] {
        let host = start(&stage, other_hosts, &format!("host game.toml --capacity 0 --state-dir {other_hosts}"));
        let server = start(&stage, !other_hosts, &format!("serve --class high --peer {}", host.listen()));
        assert_keeps(&results(&host, &server), &stored, if other_hosts { "other host" } else { "other holder" });
    }
}
