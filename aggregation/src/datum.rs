//! A value as people and programs write it.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::quoted;

/// A value as it appears in JSON: what a source sends, and what a frame shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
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
    /// Several choices, of a ballot with `pick`.
    Choices(Vec<String>),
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

    /// The choices, if this is one or several.
    pub fn choices(&self) -> &[String] {
        match self {
            Self::Text(choice) => std::slice::from_ref(choice),
            Self::Choices(choices) => choices,
            _ => &[],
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

impl From<bool> for Datum {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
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

/// The text is safe for a terminal, and of bounded length.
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
            Self::Choices(choices) => write!(f, "[{}]", crate::listed(choices)),
        }
    }
}

/// An untagged derive would try each variant in turn, which costs more than all the rest of an event.
impl<'de> Deserialize<'de> for Datum {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(DatumVisitor)
    }
}

struct DatumVisitor;

impl<'de> Visitor<'de> for DatumVisitor {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a number, a list of either, or null")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Datum, E> {
        Ok(Datum::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Datum, E> {
        Ok(Datum::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Datum, E> {
        Ok(flag.into())
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Datum, E> {
        Ok(Datum::Count(count))
    }

    fn visit_i64<E: de::Error>(self, whole: i64) -> Result<Datum, E> {
        Ok(u64::try_from(whole).map_or(Datum::Number(whole as f64), Datum::Count))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Datum, E> {
        Ok(number.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Datum, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Datum, A::Error> {
        let (mut numbers, mut choices) = (Vec::new(), Vec::new());
        while let Some(item) = items.next_element::<Datum>()? {
            match (item.as_f64(), item) {
                (Some(number), _) if choices.is_empty() => numbers.push(number),
                (_, Datum::Text(choice)) if numbers.is_empty() => choices.push(choice),
                _ => return Err(de::Error::custom("a list may hold only numbers, or only strings")),
            }
        }
        Ok(if choices.is_empty() { Datum::List(numbers) } else { Datum::Choices(choices) })
    }
}
