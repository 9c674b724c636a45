//! What a release stored still opens, and means what it did. `tests/fixtures/README.md` describes the files.

mod formats;
mod quiz;
mod state;

use serde_json::Value as Json;

/// Fails unless `new` has all that `old` has. An object may have gained keys.
#[track_caller]
pub fn assert_keeps(new: &Json, old: &Json, path: &str) {
    match (new, old) {
        (Json::Object(new), Json::Object(old)) => {
            for (key, old) in old {
                let new = new.get(key).unwrap_or_else(|| panic!("{path}/{key} is gone"));
                assert_keeps(new, old, &format!("{path}/{key}"));
            }
        }
        (Json::Array(new), Json::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_keeps(new, old, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(new, old, "at {path}"),
    }
}

/// The frames of a recording, without their times.
fn recorded_frames(recording: &str) -> Vec<Json> {
    let mut lines: Vec<Json> = recording.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.retain_mut(|line| line.as_object_mut().unwrap().remove("at_ms").is_some());
    lines
}
