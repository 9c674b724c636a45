//! App files, scenarios, recordings and the source protocol.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::{assert_keeps, recorded_frames};
use crate::harness::{BINARY, Process, Socket, Stage, eventually, fixture, get, list, outcome};

fn parse(text: &str) -> Json {
    serde_json::from_str(text).unwrap()
}

/// The path of every key, with the items of a list taken as one.
fn keys(json: &Json, path: &str) -> BTreeSet<String> {
    match json {
        Json::Object(object) => object.iter().flat_map(|(key, inner)| keys(inner, &format!("{path}/{key}"))).collect(),
        Json::Array(items) => items.iter().flat_map(|item| keys(item, path)).collect(),
        _ => [path.into()].into(),
    }
}

#[test]
fn every_key_of_an_app_file_means_what_it_did() {
    let stage = Stage::new().with_fixtures("v1/apps", "");
    for app in ["auction", "game", "least", "poll", "quiz", "show"] {
        let mut check = Process::start(stage.command(BINARY).args(["check", &format!("{app}.toml")]));
        assert_eq!(check.finish(), 0, "{app}");
        assert_keeps(&parse(&check.stdout()), &parse(&fixture(&format!("v1/apps/{app}.json"))), app);
    }
}

#[test]
fn a_scenario_runs_what_it_describes_and_its_report_keeps_its_keys() {
    let stage = Stage::new().with_fixtures("v1/apps", "apps").with("scenario.toml", fixture("v1/scenario.toml"));
    let report = crate::sim::report(&stage, "run scenario.toml");
    let described = json!({
        "seed": 7,
        "seconds": 16,
        "network": "wired",
        "tasks": [{"app": "least", "group": "all", "sources": 12 - 2}, {"app": "quiz", "group": "all", "sources": 5 + 4}],
        "agents": [
            {"agent": 1, "class": "high", "running": true, "tasks": 0},
            {"agent": 2, "class": "medium", "running": true},
            {"agent": 3, "class": "medium", "running": true},
            {"agent": 4, "class": "low", "running": true},
            {"agent": 5, "class": "low", "running": false},
        ],
    });
    assert_keeps(&report, &described, "report");
    assert_eq!(list(&report["timeline"]).len(), 16);
    let (new, old) = (keys(&report, ""), keys(&parse(&fixture("v1/scenario.json")), ""));
    assert!(new.is_superset(&old), "gone: {:?}", old.difference(&new));
}

#[test]
fn a_recording_replays_every_frame_and_its_edit() {
    let recording = fixture("v1/night.sage");
    let recorded = recorded_frames(&recording);
    assert_eq!(outcome(recorded.last().unwrap(), "again")["hidden"], true);

    let stage = Stage::new().with("night.sage", recording);
    let mut replay = stage.start("replay night.sage");
    assert_eq!(replay.finish(), 0);
    assert_keeps(&replay.frames().into(), &recorded.into(), "frames");
    assert!(!replay.stderr().contains("skipped"));

    let replay = stage.start("replay night.sage --loop");
    eventually(|| {
        let apps = get(replay.http(), "/apps").body;
        if apps.contains("Encore") && apps.contains("again") { Ok(()) } else { Err(apps) }
    });
}

#[test]
fn a_source_gets_the_replies_that_it_did() {
    /// These differ from run to run, or are prose. Only their types must stay.
    const VARYING: [&str; 6] = [
        "/joined/epoch",
        "/joined/rounds/poll",
        "/offer/servers/0/id",
        "/offer/servers/0/listen/0",
        "/offer/servers/0/http",
        "/error/message",
    ];
    let steady = |mut reply: Json| {
        for pointer in VARYING {
            if let Some(value) = reply.pointer_mut(pointer) {
                *value = json!({"is_text": value.is_string(), "is_count": value.is_u64()});
            }
        }
        reply
    };
    let stage = Stage::new().with_fixtures("v1/apps", "");
    let host = stage.start("host game.toml --class high");
    host.shows(|_| true);
    let mut source = Socket::open(host.http(), "/play");
    for line in fixture("v1/transcript.txt").lines() {
        let (direction, message) = line.split_once(' ').unwrap();
        if direction == ">" {
            source.send(message);
            continue;
        }
        let old = parse(message);
        // Results come unasked, so those from before the last value are passed over.
        let is_awaited = |reply: &Json| {
            old.as_object().unwrap().keys().all(|key| reply.get(key).is_some())
                && reply["result"]["actions"]["move"]["value"] == old["result"]["actions"]["move"]["value"]
        };
        assert_keeps(&steady(source.until(is_awaited)), &steady(old), "reply");
    }
}
