//! The secret of a closed network, and proofs of holding it.

use hmac::{Hmac, KeyInit, Mac};
use serde_bytes::ByteArray;
use sha2::Sha256;

use crate::identity::{digest, hash};

/// The `--key` that servers and hosts must hold. It has no `Debug`, so it cannot be logged.
#[derive(Clone)]
pub struct NetworkKey([u8; 32]);

pub(crate) type Proof = ByteArray<32>;

impl NetworkKey {
    /// Anyone who connects sees a proof, and can try guesses against it at leisure. This many rounds make each guess slow.
    const ROUNDS: u32 = 100_000;

    /// The key for a passphrase.
    pub fn new(secret: &str) -> Self {
        Self(pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(secret.as_bytes(), b"sage network key", Self::ROUNDS))
    }

    /// The key that 32 secret random bytes make.
    pub(crate) fn from_secret(secret: [u8; 32]) -> Self {
        Self(secret)
    }

    /// A public name for the network, which tells nothing about the key that a proof does not.
    pub fn label(&self) -> u64 {
        hash(&[&*self.prove(&[b"label"])])
    }

    pub(crate) fn prove(&self, parts: &[&[u8]]) -> Proof {
        Proof::new(self.mac(parts).finalize().into_bytes().into())
    }

    /// Checks the `proof` that came with `parts`. Two nodes agree if they have the same key, or none.
    pub(crate) fn check(key: Option<&Self>, parts: &[&[u8]], proof: Option<&Proof>) -> Result<(), &'static str> {
        match (key, proof) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err("it requires a --key, and this node has none"),
            (Some(_), None) => Err("it has no --key, and this node requires one"),
            (Some(key), Some(proof)) => key.mac(parts).verify_slice(&**proof).map_err(|_| "it has another --key"),
        }
    }

    fn mac(&self, parts: &[&[u8]]) -> Hmac<Sha256> {
        let mut mac = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.update(&digest(parts));
        mac
    }
}
