//! Names for a show, and for one app of it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{NetworkKey, NodeId, hash};

/// Tells a show from every other on the network, whatever their apps are called. It is written as 16 hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShowId(u64);

/// One app of one show. It outlasts edits, restarts and takeovers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct AppId(pub u64);

/// Some text is not a [`ShowId`].
#[derive(Debug, thiserror::Error)]
#[error("a show's id is 16 hex digits, as `sage-node status` prints it")]
pub struct NotAShowId;

impl ShowId {
    /// The hosts of a network that has a `key` share one show. Any other follows from its founder's key, so nobody can
    /// publish under it without a [`super::Mandate`].
    pub(crate) fn of(founder: NodeId, key: Option<&NetworkKey>) -> Self {
        Self(match key {
            Some(key) => hash(&[b"show", &key.label().to_be_bytes()]),
            None => hash(&[b"show", founder.bytes()]),
        })
    }

    pub(crate) fn app(self, name: &str) -> AppId {
        AppId(hash(&[&self.0.to_be_bytes(), name.as_bytes()]))
    }
}

impl fmt::Display for ShowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for ShowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ShowId {
    type Err = NotAShowId;

    fn from_str(text: &str) -> Result<Self, NotAShowId> {
        let is_whole = text.len() == 16 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        u64::from_str_radix(text, 16).ok().filter(|_| is_whole).map(Self).ok_or(NotAShowId)
    }
}

/// An id is text in JSON, and a number in CBOR.
impl Serialize for ShowId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_u64(self.0) }
    }
}

impl<'de> Deserialize<'de> for ShowId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
        } else {
            u64::deserialize(from).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Printed QR codes may have an id, so it can never change.
    #[test]
    fn an_id_is_stable_and_only_its_own_text_reads_as_it() {
        let id = ShowId::of(NodeId::NOBODY, None);
        assert_eq!(id.to_string(), "89659d9a8b2c847a");
        assert_eq!(id.to_string().to_uppercase().parse::<ShowId>().unwrap(), id);
        for other in ["", "quiz", "+123456789abcdef", "123456789abcdef", "0123456789abcdef0"] {
            assert!(other.parse::<ShowId>().is_err(), "{other}");
        }
    }
}
