//! An app as its host has it: what is published, and what stays on the host.

mod builder;
pub(crate) mod file;
pub(crate) mod inputs;
mod local;
pub(crate) mod outputs;
mod registry;

use std::path::Path;
use std::time::Duration;

use sage_overlay::{AppFiles, FileError, NoFiles};
use serde::{Deserialize, Serialize};

pub use self::builder::{Action, AppBuilder};
pub(crate) use self::local::Local;
pub(crate) use self::registry::Registry;

/// A checked app, with its defaults filled in. It serializes as `sage-node check` prints it, less pages and outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct App {
    pub(crate) published: sage_overlay::App,
    #[serde(skip)]
    pub(crate) local: Local,
}

impl App {
    /// Reads the contents of an app file.
    pub fn from_toml(contents: impl AsRef<[u8]>) -> Result<Self, FileError> {
        Self::read(contents.as_ref(), Path::new(""), &NoFiles)
    }

    /// What sources and frames call the app.
    pub fn name(&self) -> &str {
        self.published.name()
    }

    /// The time between the app's frames.
    pub fn period(&self) -> Duration {
        self.published.period()
    }

    /// Whether any action is a ballot, which a host must store.
    pub fn has_ballots(&self) -> bool {
        self.published.has_ballots()
    }

    /// The code that sources must present, if the app has one.
    pub fn join_code(&self) -> Option<&str> {
        self.published.join_code()
    }

    /// How many tickets the app admits, if it asks for them.
    pub fn tickets(&self) -> Option<u32> {
        self.published.tickets()
    }

    /// The names of the app's ballots. A name that several groups have may come more than once.
    pub fn ballots(&self) -> impl Iterator<Item = &str> {
        self.published.ballots()
    }

    /// What looks wrong, but must not stop a show: mistyped or repeated choices, and pages that are missing.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let missing = [&self.local.screen, &self.local.controller].into_iter().flatten().filter(|page| !page.is_file());
        let missing = missing.map(|page| format!("there is no page {page:?}; the built-in one stands in for it"));
        self.published.doubts().into_iter().chain(self.local.repeats.iter().cloned()).chain(missing).collect()
    }

    pub(crate) fn log_doubts(&self) {
        for doubt in self.doubts() {
            tracing::warn!("{doubt}");
        }
    }

    /// An app with no pages and no outputs.
    pub(crate) fn new(published: sage_overlay::App) -> Self {
        Self { published, local: Local::default() }
    }

    fn read(contents: &[u8], folder: &Path, files: &dyn AppFiles) -> Result<Self, FileError> {
        local::read(contents, folder, files).map(|(published, local)| Self { published, local })
    }
}
