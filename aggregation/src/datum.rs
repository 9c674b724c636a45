//! A value as people and programs write it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::quoted;

/// A value as it appears in JSON: what a source sends, and what a frame shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Datum {
    /// Nothing: a withdrawal, or a result with no contributors.
    #[default]
    Null,
    /// A quorum that fired.
    Flag(bool),
    /// A number of presses.
    Count(u64),
    /// A point on a range.
    Number(f64),
    /// A choice.
    Text(String),
    /// A point on a range with several axes.
    List(Vec<f64>),
}

impl Datum {
    /// The number, if this is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Count(count) => Some(count as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The choice, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether this is [`Datum::Null`].
    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<f64> for Datum {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl<const AXES: usize> From<[f64; AXES]> for Datum {
    fn from(point: [f64; AXES]) -> Self {
        Self::List(point.into())
    }
}

/// Safe for a terminal, and of bounded length.
impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(&quoted(text)),
            Self::List(list) if list.len() <= crate::MAX_AXES => write!(f, "{list:?}"),
            Self::List(list) => write!(f, "a list of {} numbers", list.len()),
        }
    }
}
