//! One-per-person tickets. A ticket is its holder's identity, so it weighs 1 however often it is used.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::identity::hash;
use crate::limits;

/// Crockford's alphabet: none of its letters looks like another.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/// A ticket has 60 bits. Any server can see the hashes, and try guesses against them at leisure.
const LENGTH: usize = 12;

/// The tickets that a secret makes, as they are printed. The first ones stay the same however many are taken.
pub fn tickets(secret: &[u8; 32]) -> impl Iterator<Item = String> {
    (0_u64..).map(|number| {
        let bits = hash(&[b"ticket", secret, &number.to_be_bytes()]);
        let letters: String =
            (0..LENGTH).map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize % 32])).collect();
        [&letters[..4], &letters[4..8], &letters[8..]].join("-")
    })
}

/// A ticket as somebody typed it, in its one true spelling.
pub(crate) fn normalize(typed: &str) -> String {
    let letter = |typed: char| match typed.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        letter => letter,
    };
    typed.chars().map(super::typed::plain).filter(char::is_ascii_alphanumeric).take(LENGTH + 1).map(letter).collect()
}

/// What servers know tickets by: their hashes, in order, eight bytes each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TicketHashes(ByteBuf);

impl TicketHashes {
    /// The hashes of the first `count` tickets of each secret.
    pub fn of(count: Option<u32>, secrets: &[[u8; 32]]) -> Self {
        Self::new(secrets.iter().flat_map(|secret| tickets(secret).take(count.unwrap_or(0) as usize)))
    }

    /// How many sets of `count` tickets fit in an app's settings.
    pub fn most_secrets(count: Option<u32>) -> usize {
        count.and_then(|count| (2 * limits::TICKETS).checked_div(count)).unwrap_or(0) as usize
    }

    fn new(tickets: impl Iterator<Item = String>) -> Self {
        let mut hashes: Vec<[u8; 8]> = tickets.map(|ticket| ticket_hash(&normalize(&ticket))).collect();
        hashes.sort_unstable();
        Self(hashes.concat().into())
    }

    pub fn contains(&self, normalized: &str) -> bool {
        self.0.as_chunks().0.binary_search(&ticket_hash(normalized)).is_ok()
    }
}

fn ticket_hash(normalized: &str) -> [u8; 8] {
    hash(&[b"stub", normalized.as_bytes()]).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_known_however_it_is_typed() {
        let hashes = TicketHashes::new(["10AB-CDEF-GH23".to_owned()].into_iter());
        assert!(hashes.contains(&normalize(" lOab cdef–gh23\n")));
        assert!(!hashes.contains(&normalize("10AB-CDEF-GH24")));
        assert!(!hashes.contains(&normalize("10AB-CDEF-GH23-4")));
    }

    /// Tickets are on paper, so they can never change.
    #[test]
    fn tickets_are_stable() {
        assert_eq!(tickets(&[7; 32]).take(2).collect::<Vec<_>>(), ["ZGV2-GKSQ-RN55", "MXW3-GZM9-TX4M"]);
    }
}
