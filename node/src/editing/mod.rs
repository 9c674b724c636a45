//! Edits of the hosted app files. One that is saved on disk and one that comes from the desk are applied alike.

pub(crate) mod changes;
mod comments;
mod file;
pub(crate) mod form;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sage_overlay::FileError;

use self::file::HostedFile;
pub(crate) use self::file::Source;
use crate::system::runtime;
use crate::system::warnings::Warnings;
use crate::{App, Error};

/// The interval between checks. Contents are compared, which works however an editor saves and on any file system.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Gives the running host a new version of an app.
type Apply = dyn Fn(App) -> Result<(), Error> + Send;

/// The files that a node hosts. Clones share them. Every method may wait for the disk.
#[derive(Clone, Default)]
pub(crate) struct Editor(Arc<Mutex<Option<Files>>>);

struct Files {
    all: Vec<HostedFile>,
    apply: Box<Apply>,
    warnings: Warnings,
}

/// Where an edit comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    OwnMachine,
    Elsewhere,
}

/// Why an edit is not taken. Nothing has changed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EditError {
    #[error("this node has no file of that app; edit it on the node that hosts the file")]
    NoFile,
    #[error("{file}:{error}")]
    Broken { file: String, error: FileError },
    #[error("only the host's own machine may {0}\n  open the desk there, or edit the file")]
    NotFromElsewhere(&'static str),
    #[error("somebody else has changed the file since this copy was read")]
    Conflict,
    #[error(transparent)]
    Other(#[from] Error),
}

impl Editor {
    /// Applies each of these files whenever it is saved, until the editor is dropped.
    pub fn watch(
        &self,
        paths: &[PathBuf],
        apps: &[App],
        warnings: Warnings,
        apply: impl Fn(App) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        // A pipe can be read only once.
        let files = paths.iter().zip(apps).filter(|(path, _)| path.is_file());
        let all = files.map(|(path, app)| HostedFile::new(path, app)).collect();
        *self.0.lock() = Some(Files { all, apply: Box::new(apply), warnings });
        let shared = Arc::downgrade(&self.0);
        let check = move || {
            while let Some(shared) = shared.upgrade() {
                if let Some(Files { all, apply, warnings }) = &mut *shared.lock() {
                    all.iter_mut().for_each(|file| file.apply_if_saved(apply, warnings));
                }
                drop(shared);
                std::thread::sleep(CHECK_INTERVAL);
            }
        };
        runtime::thread("sage-reload", check).map(drop)
    }

    /// The file of `app`, as it is on disk.
    pub fn read(&self, app: &str) -> Result<Source, EditError> {
        self.with_file(app, |file, _| file.read())
    }

    /// Says whether [`Editor::save`] would take these contents, as far as that shows without applying them.
    pub fn check(&self, app: &str, contents: &[u8], origin: Origin) -> Result<(), EditError> {
        self.with_file(app, |file, _| file.check(contents, origin).map(drop))
    }

    /// Checks, applies and saves new contents. With a `base`, the file must still be of that version.
    pub fn save(&self, app: &str, contents: &[u8], base: Option<&str>, origin: Origin) -> Result<Source, EditError> {
        self.with_file(app, |file, apply| file.save(contents, base, origin, apply))
    }

    fn with_file<T>(
        &self,
        app: &str,
        work: impl FnOnce(&mut HostedFile, &Apply) -> Result<T, EditError>,
    ) -> Result<T, EditError> {
        let mut files = self.0.lock();
        let Files { all, apply, .. } = files.as_mut().ok_or(EditError::NoFile)?;
        work(all.iter_mut().find(|file| file.app() == app).ok_or(EditError::NoFile)?, apply)
    }
}
