//! `sage-node init`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::Error;

pub(super) fn init(path: &Path) -> Result<(), Error> {
    let path = if path.extension().is_none() { path.with_extension("toml") } else { path.into() };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = serde_json::json!(if sage_aggregation::check_name(&stem).is_ok() { &stem } else { "app" });
    let text = include_str!("init.toml").replacen("\"app\"", &name.to_string(), 1);
    match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Error::Usage(format!("{path:?} exists already\n  give another name")))
        }
        written => written.map_err(Error::file(&path)),
    }?;
    tracing::info!("wrote {path:?}; run it with: sage-node host {path:?}");
    Ok(())
}
