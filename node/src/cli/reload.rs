//! Applies an app file, or a script beside it, when it is saved.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::quoted;

use crate::app::file::{load_tracking, read_capped};
use crate::system::runtime;
use crate::{App, Error, Node};

/// The interval between checks. Contents are compared, which works however an editor saves and on any file system.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

type Contents = Vec<Option<Vec<u8>>>;

struct Watched {
    path: PathBuf,
    running: App,
    scripts: Vec<PathBuf>,
    /// The files' contents at the last check.
    seen: Contents,
    /// The files' contents when they were last loaded.
    tried: Contents,
}

/// Watches the app files until the node is gone.
pub(super) fn watch(paths: &[PathBuf], apps: &[App], node: &Arc<Node>) -> Result<(), Error> {
    // A pipe can be read only once.
    let files = paths.iter().zip(apps).filter(|(path, _)| path.is_file());
    let mut watched = Vec::from_iter(files.map(|(path, app)| Watched::new(path, app)));
    let node = Arc::downgrade(node);
    let check = move || {
        while let Some(node) = node.upgrade() {
            for file in &mut watched {
                file.check(&node);
            }
            drop(node);
            std::thread::sleep(CHECK_INTERVAL);
        }
    };
    runtime::thread("sage-reload", check).map(drop)
}

impl Watched {
    fn new(path: &Path, app: &App) -> Self {
        Self { path: path.into(), running: app.clone(), scripts: Vec::new(), seen: Vec::new(), tried: Vec::new() }
    }

    /// Applies the app's new version, if there is one.
    fn check(&mut self, node: &Node) {
        let read = |path: &PathBuf| match read_capped(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some).map_err(|error| format!("cannot read {path:?} to see if it is edited: {error}")),
        };
        let contents: Result<Contents, String> = [&self.path].into_iter().chain(&self.scripts).map(read).collect();
        node.warnings.set(&format!("reading {:?}", self.path), contents.as_ref().err().cloned());
        let Ok(contents) = contents else { return };
        // An editor may be half way through saving.
        let is_steady = contents == self.seen;
        self.seen = contents;
        if !is_steady || self.seen == self.tried {
            return;
        }
        self.tried = self.seen.clone();
        self.scripts.clear();
        let result = load_tracking(&self.path, &mut self.scripts).and_then(|app| self.apply(node, app));
        let name = quoted(self.running.name());
        let refusal = |error| format!("{name} goes on as it was, because the edit is refused: {error}");
        let warning = result.as_ref().err().map(refusal);
        if node.warnings.set(&self.path.to_string_lossy(), warning) && result.is_ok() {
            tracing::info!("the file of {name} is in order again");
        }
    }

    fn apply(&mut self, node: &Node, app: App) -> Result<(), Error> {
        if app == self.running {
            return Ok(());
        } else if app.name() != self.running.name() {
            let cure = "put it back, or start the host again";
            return Err(Error::Usage(format!("a running app cannot change its `name`\n  {cure}")));
        }
        node.update(app.clone())?;
        tracing::info!("applied the edit of {}", quoted(app.name()));
        app.log_doubts();
        self.running = app;
        Ok(())
    }
}
