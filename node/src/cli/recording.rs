//! Frames in a file.
//!
//! The first line is `sage recording 1`. Each other line is JSON: `{"settings":…}` for an app or an edit of it,
//! and otherwise a frame, with `at_ms` since the first frame.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use sage_overlay::limits;
use serde::{Deserialize, Serialize};

use crate::warnings::Warnings;
use crate::{App, Error, Frame, Frames, Node, runtime};

const KIND: &str = "sage recording ";
const VERSION: &str = "1";
/// The longest line, which has room for the largest settings, escaped.
const LINE_BYTES: u64 = 4 * limits::MESSAGE_BYTES as u64;

pub(super) struct Recorder {
    edits: mpsc::Sender<App>,
    thread: JoinHandle<()>,
}

/// Reads a recording, or the frames that `host` or `watch` has printed, line by line.
pub(super) struct Playback {
    path: PathBuf,
    file: BufReader<File>,
    line: u64,
}

pub(super) enum Entry {
    Settings(Box<App>),
    /// A frame with its time, if that was recorded.
    Frame(Option<Duration>, Frame),
}

#[derive(Serialize, Deserialize)]
struct Settings {
    settings: App,
}

#[derive(Serialize, Deserialize)]
struct Timed<F> {
    at_ms: Option<u64>,
    #[serde(flatten)]
    frame: F,
}

/// Creates the file for a recording. A file that holds anything is never written over.
pub(super) fn create(path: &Path) -> Result<(PathBuf, File), Error> {
    if path.metadata().is_ok_and(|file| file.len() > 0) {
        return Err(Error::Usage(format!(
            "{path:?} exists already\n  give --record another name, or remove that file"
        )));
    }
    Ok((path.into(), File::create(path).map_err(Error::file(path))?))
}

impl Recorder {
    pub fn start(
        (path, mut file): (PathBuf, File),
        apps: &[App],
        mut frames: Frames,
        node: &Node,
    ) -> Result<Self, Error> {
        let ((edits, edited), warnings) = (mpsc::channel::<App>(), node.frontend.desk.warnings.clone());
        apps.iter().for_each(|app| drop(edits.send(app.clone())));
        let mut record = move |warnings: &Warnings| {
            let (mut lines, mut start) = (format!("{KIND}{VERSION}\n").into_bytes(), None);
            while let Some(frame) = frames.next() {
                if frames.take_dropped() > 0 {
                    warnings.set("recording gaps", Some("the disk is too slow, and the recording has gaps".into()));
                }
                for app in edited.try_iter() {
                    serde_json::to_writer(&mut lines, &Settings { settings: App::new(app.published.without_codes()) })?;
                    lines.push(b'\n');
                }
                let at_ms = Some(start.get_or_insert_with(Instant::now).elapsed().as_millis() as u64);
                serde_json::to_writer(&mut lines, &Timed { at_ms, frame })?;
                lines.push(b'\n');
                file.write_all(&std::mem::take(&mut lines))?;
            }
            io::Result::Ok(())
        };
        let work = move || {
            _ = warnings.set(
                "recording",
                record(&warnings).err().map(|error| format!("the recording {path:?} has stopped: {error}")),
            )
        };
        Ok(Self { edits, thread: runtime::thread("sage-record", work)? })
    }

    pub fn edits(&self) -> mpsc::Sender<App> {
        self.edits.clone()
    }

    /// Waits for the last frames of a node that has stopped.
    pub fn finish(self) {
        let _ = self.thread.join();
    }
}

impl Playback {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)
            .map_err(|error| Error::Usage(format!("{path:?}: {error}\n  give the path of a recording")))?;
        Ok(Self { path: path.into(), file: BufReader::new(file), line: 0 })
    }

    /// The next entry. A damaged line is reported and skipped, unless it is the first.
    pub fn next(&mut self) -> Result<Option<Entry>, Error> {
        loop {
            let mut bytes = Vec::new();
            let length =
                (&mut self.file).take(LINE_BYTES).read_until(b'\n', &mut bytes).map_err(Error::file(&self.path))?;
            let (text, path) = (String::from_utf8_lossy(&bytes), &self.path);
            let text = text.trim_start_matches('\u{feff}').trim();
            self.line += 1;
            let entry = match text.strip_prefix(KIND) {
                _ if length == 0 => return Ok(None),
                None if text.is_empty() => continue,
                Some(VERSION) => continue,
                Some(_) => {
                    return Err(Error::Usage(format!(
                        "{path:?} is of a later format than {VERSION}\n  use a newer release of Sage"
                    )));
                }
                None if text.starts_with(r#"{"settings""#) => {
                    serde_json::from_str(text).map(|Settings { settings }| Entry::Settings(Box::new(settings)))
                }
                None => serde_json::from_str(text)
                    .map(|Timed { at_ms, frame }| Entry::Frame(at_ms.map(Duration::from_millis), frame)),
            };
            match entry {
                Ok(entry) => return Ok(Some(entry)),
                Err(_) if self.line == 1 => {
                    return Err(Error::Usage(format!(
                        "{path:?} is not a recording\n  make one with `sage-node host APP.toml --record FILE`"
                    )));
                }
                Err(error) => tracing::warn!(
                    "skipped line {} of {path:?}: {}",
                    self.line,
                    sage_aggregation::plain_line(&error.to_string())
                ),
            }
        }
    }
}
