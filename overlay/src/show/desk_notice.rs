//! Something that stays on the operator's desk until it is mended or dismissed.

use serde::Serialize;

/// A line on the desk.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeskNotice {
    /// The value for [`crate::Order::Dismiss`].
    pub id: String,
    /// Whole sentences.
    pub text: String,
    /// Whether the operator may need to act.
    pub warning: bool,
    /// An order that the desk offers beside the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

/// An order that would mend what a [`DeskNotice`] is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "order", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Remedy {
    /// [`crate::Order::Reset`].
    Reset {
        /// The app's name.
        app: String,
        /// The ballot's name.
        action: String,
    },
    /// [`crate::Order::Move`].
    Move {
        /// The app's name.
        app: String,
        /// The ballot's name.
        action: String,
        /// The choice that is gone.
        from: String,
        /// The choices that there are, the most alike first.
        choices: Vec<String>,
    },
}

impl DeskNotice {
    pub(crate) fn info(id: String, text: String) -> Self {
        Self { id, text, warning: false, remedy: None }
    }

    pub(crate) fn warning(id: String, text: String) -> Self {
        Self { warning: true, ..Self::info(id, text) }
    }
}
