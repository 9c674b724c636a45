//! What a show keeps of a game that is played with it.

use sage_aggregation::GameState;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A game's state, and who runs the game.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Game {
    /// None before the game has begun.
    #[serde(serialize_with = "write_as_text", deserialize_with = "read_from_text")]
    pub state: Option<GameState>,
    /// The id of the page or program that last claimed the game.
    pub runner: Option<String>,
}

/// Sets a game's state or, with no state, claims the game for the `runner`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GameUpdate {
    pub state: Option<GameState>,
    pub runner: Option<String>,
}

/// A record has the state as a string in every format. Records are untagged, and serde cannot buffer raw JSON.
fn write_as_text<S: Serializer>(state: &Option<GameState>, to: S) -> Result<S::Ok, S::Error> {
    state.as_ref().map(GameState::as_json).serialize(to)
}

fn read_from_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<GameState>, D::Error> {
    let text = Option::<String>::deserialize(from)?;
    text.as_deref().map(GameState::from_json).transpose().map_err(D::Error::custom)
}
