//! Reads app files from disk.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sage_overlay::{Beside, limits};

use crate::{App, Error};

/// Reads an app file. An error gives the file, the line, the cause and the cure.
pub fn load(path: impl AsRef<Path>) -> Result<App, Error> {
    let app = load_noting(path.as_ref(), &mut Vec::new())?;
    // The show can go on without it.
    for page in [&app.local().screen, &app.local().controller].into_iter().flatten().filter(|page| !page.is_file()) {
        tracing::warn!("there is no page {page:?}; the built-in one stands in for it");
    }
    Ok(app)
}

/// Adds to `scripts` the other files that it has tried to read, whatever comes of it.
pub(crate) fn load_noting(path: &Path, scripts: &mut Vec<PathBuf>) -> Result<App, Error> {
    let (name, bytes) = read(path, "an app file")?;
    App::from_toml_beside(bytes, &Neighbours(path, RefCell::new(scripts)))
        .map_err(|error| Error::Usage(format!("{name}:{error}")))
}

/// The name of a small file as messages show it, and its contents. `kind` is what it should be.
#[doc(hidden)]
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

/// The files beside this one, and those that were asked for.
struct Neighbours<'a>(&'a Path, RefCell<&'a mut Vec<PathBuf>>);

impl Beside for Neighbours<'_> {
    fn locate(&self, name: &Path) -> PathBuf {
        self.0.parent().unwrap_or(self.0).join(name)
    }

    fn read(&self, name: &Path) -> Result<Vec<u8>, String> {
        self.1.borrow_mut().push(self.locate(name));
        read_capped(&self.locate(name)).map_err(|error| error.to_string())
    }

    fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into()
    }
}
