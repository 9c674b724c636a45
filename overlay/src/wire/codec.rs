//! A message as bytes: CBOR, as the list `[version, body]`.

use sage_aggregation::quoted;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The version of the format between nodes.
const VERSION: u8 = 10;

/// Why a message was not read. Nothing has changed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum WireError {
    #[error("it speaks version {0} of the protocol and this node speaks {VERSION}; run the same release everywhere")]
    Version(u8),
    /// A message that a later release has added is unreadable too.
    #[error("it sent a message that this node cannot read: {0}")]
    Unreadable(String),
}

const LIST_OF_TWO: u8 = 0x82;

pub(crate) fn encode(body: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    ciborium::into_writer(&(VERSION, body), &mut bytes).expect("a Vec takes any number of bytes");
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    match *bytes {
        [LIST_OF_TWO, VERSION, ref body @ ..] => {
            // The buffer is for names and ids. The default one takes longer to clear than a value takes to read.
            ciborium::from_reader_with_buffer(body, &mut [0; 256])
                .map_err(|error| WireError::Unreadable(quoted(&error.to_string())))
        }
        // CBOR writes a number below 24 as one byte.
        [LIST_OF_TWO, version @ 0..24, ..] => Err(WireError::Version(version)),
        _ => Err(WireError::Unreadable("it has no version".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Hello, Message};

    #[test]
    fn a_message_starts_with_its_version() {
        let mut bytes = encode(&Message::AskStatus);
        assert_eq!(bytes, b"\x82\x0a\x69AskStatus");
        bytes[1] = 1;
        assert_eq!(decode::<Message>(&bytes).unwrap_err(), WireError::Version(1));
    }

    #[test]
    fn fields_from_a_later_release_are_ignored() {
        // [10, {"Hello": {"serves": true, "proof": null, "colour": [1, null]}}]
        let later = b"\x82\x0a\xa1\x65Hello\xa3\x66serves\xf5\x65proof\xf6\x66colour\x82\x01\xf6";
        assert!(matches!(decode(later), Ok(Message::Hello(Hello { serves: true, proof: None }))));
    }

    #[test]
    fn a_claim_of_a_huge_list_is_refused_without_allocating_it() {
        let bytes = b"\x82\x0a\xa1\x6cHostRequests\x82\x01\x9b\x7f\xff\xff\xff\xff\xff\xff\xff";
        assert!(matches!(decode::<Message>(bytes), Err(WireError::Unreadable(_))));
    }
}
