//! The keys of an app file that are the host's own business, and are never published.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::fields::Fields;
use super::output::{self, Output};
use super::{App, FileError};

/// What a host does with an app besides publishing it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Local {
    /// The app's own page for the projector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen: Option<PathBuf>,
    /// The app's own page for phones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<PathBuf>,
    /// Where its frames go, besides stdout.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Output>,
}

/// What lies beside an app file. This crate does no I/O, so the caller supplies it.
pub trait Beside {
    /// Where the file with this relative name is.
    fn locate(&self, name: &Path) -> PathBuf;

    /// What it holds. One byte past [`crate::limits::APP_FILE_BYTES`] is enough.
    fn read(&self, name: &Path) -> Result<Vec<u8>, String>;

    /// The app file's own name, without its folder.
    fn name(&self) -> String;
}

/// For text that came from no file. Names are left as they are.
pub(super) struct Nowhere;

impl Beside for Nowhere {
    fn locate(&self, name: &Path) -> PathBuf {
        name.into()
    }

    fn read(&self, _: &Path) -> Result<Vec<u8>, String> {
        Err("the app did not come from a file".into())
    }

    fn name(&self) -> String {
        "app".into()
    }
}

/// The app file may have been written on Windows.
pub(super) fn relative(name: &str) -> PathBuf {
    name.replace('\\', "/").into()
}

impl Local {
    pub(super) fn read(top: Fields<'_>, app: &App, beside: &dyn Beside) -> Result<Self, FileError> {
        let page = |key| Ok::<_, FileError>(top.text(key)?.map(|name| beside.locate(&relative(&name))));
        Ok(Self { screen: page("screen")?, controller: page("controller")?, outputs: output::read(top, app)? })
    }
}
