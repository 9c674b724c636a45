//! Who somebody is, and how they prove it: ids, shows, the network key, tickets, join codes and the desk's token.

mod desk_token;
mod id;
mod key;
mod show;
pub(crate) mod tickets;
pub(crate) mod typed;

pub use self::desk_token::cue_token;
pub(crate) use self::desk_token::{cue_token_of, token_hash};
pub use self::id::{Identity, LinkId, NodeId, from_peer_id, to_peer_id};
pub(crate) use self::id::{digest, hash};
pub use self::key::NetworkKey;
pub(crate) use self::key::Proof;
pub(crate) use self::show::AppId;
pub use self::show::{NotAShowId, ShowId};
