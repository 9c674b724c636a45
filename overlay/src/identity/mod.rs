//! Who somebody is, and how they prove it: ids, shows, mandates, the network key, tickets, join codes and the desk's token.

mod desk_token;
mod id;
mod key;
mod mandate;
mod show;
pub(crate) mod tickets;
pub(crate) mod typed;

pub use self::desk_token::cue_token;
pub(crate) use self::desk_token::{cue_token_of, offer_code, spell_code, standby_token, token_check, token_hash};
pub use self::id::{Identity, LinkId, NodeId, from_peer_id, to_peer_id};
pub(crate) use self::id::{digest, hash};
pub use self::key::NetworkKey;
pub(crate) use self::key::Proof;
pub(crate) use self::mandate::Credential;
pub use self::mandate::Mandate;
pub(crate) use self::show::AppId;
pub use self::show::{NotAShowId, ShowId};
