//! Reads app files from disk.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sage_overlay::{AppFiles, limits};

use super::App;
use crate::Error;

/// Reads an app file. An error gives the file, the line, the cause and the cure.
pub fn load(path: impl AsRef<Path>) -> Result<App, Error> {
    let app = load_tracking(path.as_ref(), &mut Vec::new())?;
    app.log_doubts();
    Ok(app)
}

/// Reads an app file, and adds to `scripts` each file that it names, even one that cannot be read.
pub(crate) fn load_tracking(path: &Path, scripts: &mut Vec<PathBuf>) -> Result<App, Error> {
    let (name, bytes) = read(path, "an app file")?;
    let files = DiskFiles { app_file: path, folder: path.parent().unwrap_or(path), requested: RefCell::new(scripts) };
    App::read(&bytes, files.folder, &files).map_err(|error| Error::Usage(format!("{name}:{error}")))
}

/// The name of a small file as messages show it, and its contents. `kind` is what the file should be.
pub fn read(path: &Path, kind: &str) -> Result<(String, Vec<u8>), Error> {
    let name = path.display().to_string().replace(char::is_control, "?");
    let bytes =
        read_capped(path).map_err(|error| Error::Usage(format!("{name}: {error}\n  give the path of {kind}")))?;
    Ok((name, bytes))
}

/// One byte more than the limit is enough to refuse a file, however large or endless.
pub(crate) fn read_capped(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::APP_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// The files in an app file's folder.
struct DiskFiles<'a> {
    app_file: &'a Path,
    folder: &'a Path,
    requested: RefCell<&'a mut Vec<PathBuf>>,
}

impl AppFiles for DiskFiles<'_> {
    fn read(&self, name: &Path) -> Result<Vec<u8>, String> {
        let path = self.folder.join(name);
        self.requested.borrow_mut().push(path.clone());
        read_capped(&path).map_err(|error| error.to_string())
    }

    fn app_file_name(&self) -> String {
        self.app_file.file_name().unwrap_or_default().to_string_lossy().into()
    }
}
