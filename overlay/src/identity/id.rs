//! Names for nodes, links and sources.

use std::fmt;

use libp2p_identity::{Keypair, PeerId, ed25519};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteArray;
use sha2::{Digest, Sha256};

/// A node's Ed25519 public key. It is shown as the libp2p peer id of that key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeId([u8; 32]);

/// Ids are in the order of their bytes, without a call to `memcmp` for what the first few decide.
impl Ord for NodeId {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let words = |id: &Self| [0, 1, 2, 3].map(|word| u64::from_be_bytes(id.0.as_chunks().0[word]));
        words(self).cmp(&words(other))
    }
}

impl PartialOrd for NodeId {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl NodeId {
    /// An identity multihash of 36 bytes, holding a protobuf of an Ed25519 key of 32.
    const PEER_ID_PREFIX: [u8; 6] = [0x00, 0x24, 0x08, 0x01, 0x12, 0x20];

    pub(crate) const NOBODY: Self = Self([0; 32]);

    /// The last six characters of the id, which is enough for people: every id starts the same.
    pub fn short(&self) -> String {
        let whole = self.to_string();
        whole[whole.len() - 6..].to_owned()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        ed25519::PublicKey::try_from_bytes(&self.0).is_ok_and(|key| key.verify(message, signature))
    }
}

/// The node with this peer id, if it has an Ed25519 key as every Sage node does.
///
/// This and [`to_peer_id`] are not methods, because [`NodeId`] is stable API and libp2p's types are not.
pub fn from_peer_id(peer: &PeerId) -> Option<NodeId> {
    Some(NodeId(peer.to_bytes().strip_prefix(&NodeId::PEER_ID_PREFIX)?.try_into().ok()?))
}

/// What libp2p calls `node`.
pub fn to_peer_id(node: NodeId) -> PeerId {
    PeerId::from_bytes(&[&NodeId::PEER_ID_PREFIX[..], &node.0].concat()).expect("any 32 bytes fit the prefix")
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        to_peer_id(*self).fmt(f)
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

/// An id is text in JSON, bytes in CBOR.
impl Serialize for NodeId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_bytes(&self.0) }
    }
}

impl<'de> Deserialize<'de> for NodeId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return Ok(Self(ByteArray::deserialize(from)?.into_array()));
        }
        // Inside an untagged enum, such as a record, serde calls every format human-readable.
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Bytes(ByteArray<32>),
            Text(String),
        }
        let id = match Written::deserialize(from)? {
            Written::Bytes(bytes) => Some(Self(bytes.into_array())),
            Written::Text(text) => text.parse().ok().as_ref().and_then(from_peer_id),
        };
        id.ok_or_else(|| serde::de::Error::custom("not a node id"))
    }
}

/// A node's secret key.
#[derive(Clone)]
pub struct Identity(ed25519::Keypair);

impl Identity {
    /// The identity that 32 secret random bytes make.
    pub fn from_secret(secret: [u8; 32]) -> Self {
        Self(ed25519::SecretKey::try_from_bytes(secret).expect("any 32 bytes are a key").into())
    }

    /// The public key.
    pub fn id(&self) -> NodeId {
        NodeId(self.0.public().to_bytes())
    }

    /// Another identity, which follows from this one and `label`.
    pub fn derive(&self, label: &[u8]) -> Self {
        Self::from_secret(digest(&[b"derived", self.0.secret().as_ref(), label]))
    }

    /// The secret key, as libp2p takes it.
    pub fn keypair(&self) -> Keypair {
        self.0.clone().into()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message)
    }
}

/// One reliable, ordered stream of messages, until it closes. Its id is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

impl LinkId {
    /// The link from a node to itself, so that a host is its own server by the same code as any other's.
    pub(crate) const LOCAL: Self = Self(0);

    /// The id for the `count`th link that the driver accepted. Machines name the links that they dial.
    pub const fn inbound(count: u64) -> Self {
        Self(2 * count + 1)
    }

    pub(crate) const fn outbound(count: u64) -> Self {
        Self(2 * count + 2)
    }
}

/// The first 64 bits of a SHA-256 of `parts`.
pub(crate) fn hash(parts: &[&[u8]]) -> u64 {
    let digest = digest(parts);
    u64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

/// Each part follows its length, so no two lists of parts run together the same way.
pub(crate) fn digest(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_id_is_the_peer_id_of_its_key() {
        let identity = Identity::from_secret([7; 32]);
        let peer = identity.keypair().public().to_peer_id();
        assert_eq!(identity.id().to_string(), peer.to_string());
        assert_eq!(from_peer_id(&peer), Some(identity.id()));
    }

    /// Journals store source keys, so this hash can never change.
    #[test]
    fn the_hash_is_stable() {
        assert_eq!(hash(&[b"poll", b"ada"]), 0x9021_a64a_11b1_9593);
    }
}
