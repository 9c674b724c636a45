//! The files that an app file names.

use std::path::{Path, PathBuf};

/// The folder of an app file. This crate does no I/O, so the caller supplies it.
pub trait AppFiles {
    /// The contents of the file with this relative name. One byte past [`crate::limits::APP_FILE_BYTES`] is enough.
    fn read(&self, name: &Path) -> Result<Vec<u8>, String>;

    /// The app file's own name, without its folder.
    fn app_file_name(&self) -> String;
}

/// The [`AppFiles`] of an app that came from no file.
pub struct NoFiles;

impl AppFiles for NoFiles {
    fn read(&self, _: &Path) -> Result<Vec<u8>, String> {
        Err("the app did not come from a file".into())
    }

    fn app_file_name(&self) -> String {
        "app".into()
    }
}

/// The path that a name in an app file means. The file may have been written on Windows.
pub fn portable_path(name: &str) -> PathBuf {
    name.replace('\\', "/").into()
}
