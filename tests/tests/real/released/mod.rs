//! What version 0.1.0 promised still holds: its files open, and programs written for it work.

mod api;
mod formats;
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
