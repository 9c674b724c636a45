//! Reads app files from disk.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sage_overlay::{Beside, limits};

use crate::{App, Error};

/// Reads an app file. An error gives the file, the line, the cause and the cure.
pub fn load(path: impl AsRef<Path>) -> Result<App, Error> {
    let path = path.as_ref();
    let name = path.display().to_string().replace(char::is_control, "?");
    let mut bytes = Vec::new();
    // One byte more than the limit is enough to refuse a file, however large or endless.
    let read = File::open(path).and_then(|file| file.take(limits::APP_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| Error::Usage(format!("{name}: {error}\n  give the path of an app file")))?;
    let app = App::from_toml_beside(bytes, &Folder(path.parent().unwrap_or(path)))
        .map_err(|error| Error::Usage(format!("{name}:{error}")))?;
    // The show can go on without it.
    for page in [&app.local().screen, &app.local().controller].into_iter().flatten().filter(|page| !page.is_file()) {
        tracing::warn!("{name}: there is no page {page:?}; the built-in one stands in for it");
    }
    Ok(app)
}

struct Folder<'a>(&'a Path);

impl Beside for Folder<'_> {
    fn locate(&self, name: &Path) -> PathBuf {
        self.0.join(name)
    }
}
