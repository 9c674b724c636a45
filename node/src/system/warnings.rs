//! What is wrong at the moment, for the operator's desk.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// The current warnings, by subject.
#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<BTreeMap<String, String>>>);

impl Warnings {
    /// Sets the warning about `subject`, and logs it if it is new; `None` clears it. Returns whether anything changed.
    pub fn set(&self, subject: &str, warning: Option<String>) -> bool {
        let Some(warning) = warning else { return self.0.lock().remove(subject).is_some() };
        let is_new = self.0.lock().insert(subject.into(), warning.clone()).as_ref() != Some(&warning);
        if is_new {
            tracing::warn!("{warning}");
        }
        is_new
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().values().cloned().collect()
    }
}
