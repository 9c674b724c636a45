//! Reads app files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sage_overlay::limits;

use crate::{App, Error};

pub(super) fn load(path: &Path) -> Result<App, Error> {
    let name = path.display().to_string().replace(char::is_control, "?");
    let mut bytes = Vec::new();
    // One byte more than the limit is enough to refuse a file, however large or endless.
    let read = File::open(path).and_then(|file| file.take(limits::APP_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        Error::Usage(format!("{name}: {error}\n  give the path of an app file, such as apps/pong.toml"))
    })?;
    App::from_toml(bytes).map_err(|error| Error::Usage(format!("{name}:{error}")))
}
