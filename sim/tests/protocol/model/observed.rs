//! What can be seen of the real show, in the shapes that the model gives.

use std::collections::BTreeMap;

use sage_aggregation::Frame;
use sage_overlay::SessionResults;
use sage_sim::{DeviceId, World};
use serde_json::{Value as Json, json};

use super::expected::sorted;
use super::file::{GROUPS, POLL, PRESS};

pub fn frame(frame: &Frame) -> Json {
    let mut outcomes = BTreeMap::new();
    let mut totals = BTreeMap::new();
    for (group, results) in &frame.groups {
        for (action, own) in results.actions.iter().filter(|(action, _)| *action != PRESS) {
            let outcome = json!({
                "weight": own.weight,
                "hidden": own.hidden,
                "value": own.value,
                "tally": own.tally,
                "correct": own.correct,
            });
            outcomes.insert(format!("{group}/{action}"), outcome);
        }
        if let Some(total) = frame.totals.get(group).and_then(|totals| totals.get(PRESS)) {
            totals.insert(group, &total.value);
        }
    }
    let leaders =
        frame.leaderboard.as_ref().map(|all| all.iter().map(|own| json!([own.rank, own.score, own.nickname])));
    json!({
        "scene": frame.scene,
        "closed": sorted(frame.closed.iter().map(|name| json!(name))),
        "outcomes": [outcomes],
        "totals": [totals],
        "leaderboard": leaders.map(sorted),
    })
}

pub fn desk(world: &World, host: DeviceId) -> Json {
    let (app, view) = world.server(host).hosted().remove(0);
    let controls = &view.controls;
    let is_current = |name: &&String| *name == POLL || Some(*name) == view.scene.as_ref();
    let is_in_file = |name: &str| name == POLL || name == PRESS || app.scene_names().any(|scene| scene == name);
    let held = controls.forced.iter().filter(|forced| is_in_file(&forced.action));
    json!({
        "scene": view.scene,
        "scenes": Vec::from_iter(view.scenes.iter().map(|own| json!([own.outline.name, own.votes, own.is_revealed]))),
        "locked": controls.locked,
        "featured": controls.featured > 0,
        "armed": controls.armed,
        "closed": Vec::from_iter(controls.closed.iter().filter(is_current)),
        "hidden": Vec::from_iter(controls.hidden.iter().filter(is_current)),
        "held": sorted(held.map(|forced| json!([forced.group, forced.action]))),
        "cues": GROUPS.map(|group| view.cues.get(group).map(|cue| &cue.text)),
        "nicknames": sorted(view.players.iter().map(|player| json!(player.nickname))),
        "notices": sorted(view.notices.iter().map(|notice| json!(notice.id))),
        "archives": Vec::from_iter(world.log(host).archives.iter().map(archive)),
        "undo": Vec::from_iter(view.undo.iter().map(|removal| removal.order)),
        "resumable": view.session.resumable.as_ref().map(|last| last.votes),
    })
}

pub fn phone(world: &World, socket: DeviceId) -> Json {
    let last = |key| last_received(world, socket, key).cloned().unwrap_or_default();
    let terms = last("joined");
    json!({
        "group": terms["group"],
        "scene": terms["scene"],
        "cue": last("cue")["text"],
        "ballots": [last("ballots")],
        "standing": last("standing"),
    })
}

pub fn last_received<'a>(world: &'a World, socket: DeviceId, key: &str) -> Option<&'a Json> {
    world.log(socket).messages.iter().rev().find_map(|message| message.get(key))
}

fn archive(session: &SessionResults) -> Json {
    json!({
        "ballots": session.votes(),
        "players": sorted(session.players.players.iter().map(|own| json!([own.nickname, own.answers.len()]))),
        "scores": sorted(session.scores.iter().map(|player| json!([player.score, player.nickname]))),
    })
}

/// Checks each key that the model gives. Inside a list, an object must also have no other keys.
pub fn compare(place: &str, expected: &Json, seen: &Json) {
    match expected {
        Json::Object(keys) => {
            for (key, value) in keys {
                compare(&format!("{place}.{key}"), value, &seen[key]);
            }
        }
        _ => assert!(is_same(expected, seen), "{place}\n  expected {expected}\n  seen     {seen}"),
    }
}

/// A mean is right only to a millionth of its range.
fn is_same(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 0.001,
        (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}
