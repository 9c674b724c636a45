//! What is wrong at the moment, for the operator's desk.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// By what each is about.
#[derive(Clone, Default)]
pub(crate) struct Troubles(Arc<Mutex<BTreeMap<String, String>>>);

impl Troubles {
    /// A new one is logged too. With none, `subject` is well again. It says whether that is news.
    pub fn set(&self, subject: &str, trouble: Option<String>) -> bool {
        let Some(trouble) = trouble else { return self.0.lock().remove(subject).is_some() };
        let is_new = self.0.lock().insert(subject.into(), trouble.clone()).as_ref() != Some(&trouble);
        if is_new {
            tracing::warn!("{trouble}");
        }
        is_new
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().values().cloned().collect()
    }
}
