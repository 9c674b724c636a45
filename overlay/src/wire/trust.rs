//! What servers say to each other about who they are, and about their place in a show.

use serde::{Deserialize, Serialize};

use super::settings::OwnPages;
use crate::identity::{Credential, Mandate, Proof, ShowId};

/// A server's first message after the hello.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Introduction {
    pub credential: Credential,
    /// A proof of the secret that one user's nodes on one machine share.
    pub user: Option<Proof>,
}

/// From an active host: the receiver is a guest, and has no part in the show until it is accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Exclusion {
    /// The sender's.
    pub mandate: Mandate,
    pub apps: Vec<String>,
    /// The code beside the receiver's offer on the desk. None if a guest relays its link, so that it has no offer.
    pub code: Option<u32>,
}

/// From an active host to a host of another show: the operator has accepted it as a second host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enlistment {
    /// The receiver's.
    pub mandate: Mandate,
    /// A hash of each app that the show's hosts have, with the receiver's id.
    pub apps: Vec<u64>,
    /// Whether anybody is in the show.
    pub has_people: bool,
    /// How long the sender has been in the show.
    pub age_ms: u32,
}

/// From an active host: the receiver should be the standby of an app. It has what a takeover needs besides the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commission {
    pub show: ShowId,
    pub app: String,
    /// The receiver's. There is none on a network with a key.
    pub mandate: Option<Mandate>,
    /// The token with which a desk follows the show to the receiver. It opens no other desk.
    pub token: String,
    /// What the receiver knows the hosts' own tokens by.
    pub token_checks: Vec<[u8; 32]>,
    /// The names of the outputs and inputs that stop while a plain server carries the show.
    pub rig: Vec<String>,
    pub pages: PageList,
}

/// An app's own pages, and the files that they use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PageList {
    pub paths: OwnPages,
    pub files: Vec<ListedFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ListedFile {
    pub name: String,
    pub hash: u64,
    pub length: u32,
}
