//! The apps that a node hosts.

use std::sync::Arc;

use parking_lot::Mutex;

use super::App;

/// The hosted apps, as they were last edited. Clones share one list.
#[derive(Clone)]
pub(crate) struct Registry(Arc<Mutex<Vec<Arc<App>>>>);

impl Registry {
    pub fn new(apps: Vec<App>) -> Self {
        Self(Arc::new(Mutex::new(apps.into_iter().map(Arc::new).collect())))
    }

    pub fn all(&self) -> Vec<Arc<App>> {
        self.0.lock().clone()
    }

    pub fn get(&self, name: &str) -> Option<Arc<App>> {
        self.0.lock().iter().find(|app| app.name() == name).cloned()
    }

    /// Puts `edited` in the place of the app that has its name.
    pub fn replace(&self, edited: App) {
        if let Some(app) = self.0.lock().iter_mut().find(|app| app.name() == edited.name()) {
            *app = Arc::new(edited);
        }
    }
}
