//! What is made from the desk's token. Hosts that share a journal have each other's hash, and never the token.

use crate::identity::{NodeId, ShowId, digest, hash};

pub(crate) fn token_hash(desk_token: &str) -> [u8; 32] {
    digest(&[b"desk", desk_token.as_bytes()])
}

/// A token that can only send cues, for a game on the projector.
pub fn cue_token(desk_token: &str) -> String {
    cue_token_of(&token_hash(desk_token))
}

pub(crate) fn cue_token_of(token_hash: &[u8; 32]) -> String {
    hex(&digest(&[b"cue", token_hash])[..8])
}

/// What a guest knows a token by. Unlike the token's hash, it does not give the token for cues.
pub(crate) fn token_check(token_hash: &[u8; 32]) -> [u8; 32] {
    digest(&[b"check", token_hash])
}

/// The token with which a desk follows `show` to `standby`. It tells nothing of any other, for that device or another.
pub(crate) fn standby_token(token_hash: &[u8; 32], show: ShowId, standby: NodeId) -> String {
    hex(&digest(&[b"standby", token_hash, show.to_string().as_bytes(), standby.bytes()])[..16])
}

/// The code of a device's offer. The device cannot choose it, so it cannot take another's.
pub(crate) fn offer_code(token_hash: &[u8; 32], device: NodeId) -> u32 {
    (hash(&[b"offer", token_hash, device.bytes()]) % 1_000_000) as u32
}

pub(crate) fn spell_code(code: u32) -> String {
    format!("{:03}-{:03}", code / 1000, code % 1000)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
