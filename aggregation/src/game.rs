//! A game's own state, which Sage keeps and passes on without reading it.

use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// Bytes in a game's state, as JSON.
pub const MAX_GAME_BYTES: usize = 16 * 1024;

/// A game's state: one JSON value of up to 16 kB.
///
/// It is kept as the text that the game wrote, so keys stay in their order and numbers keep all their digits. In JSON it
/// is written as itself, and in a binary format as that text.
#[derive(Clone, Debug)]
pub struct GameState(Arc<RawValue>);

/// Why something cannot be a game's state.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GameStateError {
    /// The text is longer than [`MAX_GAME_BYTES`].
    #[error("the game's state has {0} bytes, and the limit is {MAX_GAME_BYTES}")]
    TooLarge(usize),
    /// The text is not one JSON value, or the value cannot be written as JSON.
    #[error("the game's state is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
}

impl GameState {
    /// The state that `value` is written as.
    pub fn new(value: &impl Serialize) -> Result<Self, GameStateError> {
        Self::from_json(&serde_json::to_string(value)?)
    }

    /// The state with this JSON text.
    pub fn from_json(json: &str) -> Result<Self, GameStateError> {
        if json.len() > MAX_GAME_BYTES {
            return Err(GameStateError::TooLarge(json.len()));
        }
        let checked: &RawValue = serde_json::from_str(json)?;
        // A frame is one line. In valid JSON a line break can only be space between two tokens.
        Ok(Self(RawValue::from_string(checked.get().replace(['\n', '\r'], ""))?.into()))
    }

    /// The state as one line of JSON.
    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    /// Reads the state as a type of the game's.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_json())
    }

    /// Whether the state is JSON's `null`, which stands for no game.
    pub fn is_null(&self) -> bool {
        self.as_json() == "null"
    }
}

impl PartialEq for GameState {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.as_json() == other.as_json()
    }
}

impl Serialize for GameState {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { self.0.serialize(to) } else { to.serialize_str(self.as_json()) }
    }
}

impl<'de> Deserialize<'de> for GameState {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let state = if from.is_human_readable() {
            Self::from_json(Box::<RawValue>::deserialize(from)?.get())
        } else {
            Self::from_json(&String::deserialize(from)?)
        };
        state.map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Frame;

    #[test]
    fn a_state_comes_through_a_frame_as_it_was_written_but_on_one_line() {
        let written = "{\r\n\"z\": 123456789012345678901234567890,\n\"a\": \"two\\nlines\"}\n";
        let frame = Frame { game: Some(GameState::from_json(written).unwrap()), ..Frame::default() };
        let line = serde_json::to_string(&frame).unwrap();
        assert!(line.contains(r#""game":{"z": 123456789012345678901234567890,"a": "two\nlines"}"#), "{line}");
        assert_eq!(serde_json::from_str::<Frame>(&line).unwrap(), frame);
    }

    #[test]
    fn only_one_json_value_within_the_limit_is_a_state() {
        for bad in ["", "{", "1\n2", r#"1,"tick":7"#, "\"a\nb\"", "NaN"] {
            assert!(matches!(GameState::from_json(bad), Err(GameStateError::NotJson(_))), "{bad}");
        }
        let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
        assert!(GameState::from_json(&nested(MAX_GAME_BYTES / 2)).is_ok());
        assert!(matches!(GameState::from_json(&nested(MAX_GAME_BYTES / 2 + 1)), Err(GameStateError::TooLarge(_))));
    }
}
