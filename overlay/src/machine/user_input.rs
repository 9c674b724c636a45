//! What a person, or a program that stands in for many, tells a source to do.

use sage_aggregation::Datum;

/// An input from a source's user. Replies echo its `number`, and the value with the highest number wins.
#[derive(Clone, Debug)]
pub enum UserInput {
    /// Hold a value, cast a ballot or press.
    Act {
        /// The action's name.
        action: String,
        /// [`Datum::Null`] withdraws. A plain press has no value.
        value: Option<Datum>,
        /// The user's own number for the input.
        number: Option<u64>,
    },
    /// Choose what the leaderboard calls the source.
    Nickname {
        /// The nickname as it was typed.
        nickname: String,
        /// The user's own number for the input.
        number: Option<u64>,
    },
}

/// An input for one slot of a crowd.
#[derive(Clone, Debug)]
pub enum SlotInput {
    /// Put a new source in the slot. A source that was there leaves.
    Join {
        /// The source's secret name for itself.
        id: String,
        /// The app's join code.
        code: Option<String>,
    },
    /// Give the slot's source an input, and ignore a refusal.
    User(UserInput),
}
