//! Reads a recording.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sage_overlay::limits;
use serde::Deserialize;

use super::{KIND, Settings, VERSION};
use crate::{App, Error, Frame};

/// The longest line, which has room for the largest settings, escaped.
const LINE_BYTES: u64 = 4 * limits::MESSAGE_BYTES as u64;

/// Damaged lines beyond these are only counted.
const REPORTED_LINES: u64 = 5;

/// Reads a recording, or the frames that `host` or `watch` has printed, line by line.
pub(crate) struct Playback {
    path: PathBuf,
    file: BufReader<File>,
    line: u64,
    damaged: u64,
}

pub(crate) enum Entry {
    Settings(Box<App>),
    /// A frame with its time, if that was recorded.
    Frame(Option<Duration>, Arc<Frame>),
}

impl Playback {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)
            .map_err(|error| Error::Usage(format!("{path:?}: {error}\n  give the path of a recording")))?;
        Ok(Self { path: path.into(), file: BufReader::new(file), line: 0, damaged: 0 })
    }

    /// The next entry. A damaged line is reported and skipped, unless it is the first.
    pub fn next(&mut self) -> Result<Option<Entry>, Error> {
        loop {
            let mut bytes = Vec::new();
            let length =
                (&mut self.file).take(LINE_BYTES).read_until(b'\n', &mut bytes).map_err(Error::file(&self.path))?;
            let path = &self.path;
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}').trim();
            self.line += 1;
            let entry = match text.strip_prefix(KIND) {
                _ if length == 0 => {
                    if self.damaged > REPORTED_LINES {
                        tracing::warn!("skipped {} damaged lines of {path:?} in all", self.damaged);
                    }
                    return Ok(None);
                }
                None if text.is_empty() => continue,
                Some(VERSION) => continue,
                Some(_) => {
                    let cure = "use a newer release of Sage";
                    return Err(Error::Usage(format!("{path:?} is of a later format than {VERSION}\n  {cure}")));
                }
                None if text.starts_with(r#"{"settings""#) => {
                    serde_json::from_str(text).map(|Settings { settings }| Entry::Settings(Box::new(settings)))
                }
                None => read_frame(text),
            };
            match entry {
                Ok(entry) => return Ok(Some(entry)),
                Err(_) if self.line == 1 => {
                    let cure = "make one with `sage-node host APP.toml --record FILE`";
                    return Err(Error::Usage(format!("{path:?} is not a recording\n  {cure}")));
                }
                Err(error) => {
                    self.damaged += 1;
                    if self.damaged <= REPORTED_LINES {
                        let cause = sage_aggregation::plain_line(&error.to_string());
                        tracing::warn!("skipped line {} of {path:?}: {cause}", self.line);
                    }
                }
            }
        }
    }
}

/// The line is read twice, since serde cannot read a game's raw state through `flatten`.
fn read_frame(line: &str) -> serde_json::Result<Entry> {
    #[derive(Deserialize)]
    struct Timing {
        at_ms: Option<u64>,
    }
    let Timing { at_ms } = serde_json::from_str(line)?;
    Ok(Entry::Frame(at_ms.map(Duration::from_millis), serde_json::from_str(line)?))
}
