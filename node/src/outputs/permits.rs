//! What the protocol and the operator allow each app's outputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sage_overlay::{KeyControls, Lease};
use uuid::Uuid;

use crate::system::clock;

#[derive(Clone, Default)]
pub(crate) struct Permits {
    leases: Arc<Mutex<BTreeMap<String, Lease>>>,
    keys: Arc<Mutex<BTreeMap<String, KeyControls>>>,
    /// What the ids of sACN sources are made from.
    sender: Arc<Mutex<String>>,
}

impl Permits {
    pub fn set_lease(&self, app: String, lease: Lease) {
        self.leases.lock().insert(app, lease);
    }

    /// Receivers see one source for a show, through a restart and through a takeover.
    pub fn set_sender(&self, sender: String) {
        *self.sender.lock() = sender;
    }

    /// The id of the sACN source with this `index` among those of `app` in one universe.
    pub(super) fn source_id(&self, app: &str, index: usize) -> Uuid {
        let first = Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("sage {} {app}", self.sender.lock()).as_bytes());
        if index == 0 { first } else { Uuid::new_v5(&first, index.to_string().as_bytes()) }
    }

    pub fn set_key_controls(&self, app: String, controls: KeyControls) {
        self.keys.lock().insert(app, controls);
    }

    /// The lease of `app`, unless it has run out.
    pub(super) fn lease(&self, app: &str) -> Option<Lease> {
        self.leases.lock().get(app).copied().filter(|lease| clock::now() < lease.until)
    }

    /// What the operator allows the keys of `app`, while this host may drive its outputs.
    pub(super) fn key_controls(&self, app: &str) -> Option<KeyControls> {
        self.lease(app).and_then(|_| self.keys.lock().get(app).cloned())
    }
}
