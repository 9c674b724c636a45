//! What is made from the desk's token. Hosts that share a journal have each other's hash, and never the token.

use crate::identity::digest;

pub(crate) fn token_hash(desk_token: &str) -> [u8; 32] {
    digest(&[b"desk", desk_token.as_bytes()])
}

/// A token that can only send cues, for a game on the projector.
pub fn cue_token(desk_token: &str) -> String {
    cue_token_of(&token_hash(desk_token))
}

pub(crate) fn cue_token_of(token_hash: &[u8; 32]) -> String {
    digest(&[b"cue", token_hash])[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
