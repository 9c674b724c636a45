//! Frames in a file.
//!
//! The first line is `sage recording 1`. Each other line is JSON: `{"settings":…}` for an app or an edit of it,
//! and otherwise a frame, with `at_ms` since the first frame.

mod playback;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use futures::channel::oneshot;
use futures::future::{Either, select};
use serde::{Deserialize, Serialize};

pub(crate) use self::playback::{Entry, Playback};
use crate::system::runtime;
use crate::web::Frontend;
use crate::{App, Error, Frames};

const KIND: &str = "sage recording ";
const VERSION: &str = "1";

/// A recording that is under way, from [`crate::Node::record`]. Dropping it ends the recording.
#[must_use = "dropping it ends the recording"]
pub struct Recording {
    /// Dropping this sender tells the thread to write the frames that have come, and end.
    running: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

/// An empty file to record in.
pub(crate) struct RecordingFile {
    path: PathBuf,
    file: File,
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

impl RecordingFile {
    /// A file that holds anything is never written over.
    pub fn create(path: &Path) -> Result<Self, Error> {
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Error::Usage(format!(
                "{path:?} exists already\n  give the recording another name, or remove that file"
            )));
        }
        Ok(Self { path: path.into(), file: File::create(path).map_err(Error::file(path))? })
    }

    /// Writes `frames` until they end or `stop` is cancelled. Each version of an app goes before its first frame.
    fn write(&mut self, mut frames: Frames, frontend: &Frontend, mut stop: oneshot::Receiver<()>) -> io::Result<()> {
        let (mut lines, mut start) = (format!("{KIND}{VERSION}\n").into_bytes(), None);
        let mut written: Vec<Arc<App>> = Vec::new();
        // The frames that were waiting at the stop. Later ones could keep a slow disk busy for ever.
        let mut last = None;
        loop {
            if last.is_none() && stop.try_recv().is_err() {
                last = Some(Vec::from_iter(std::iter::from_fn(|| frames.ready())).into_iter());
            }
            let frame = match &mut last {
                Some(last) => last.next(),
                None => match futures::executor::block_on(select(pin!(frames.recv()), &mut stop)) {
                    Either::Left((frame, _)) => frame,
                    Either::Right(_) => continue,
                },
            };
            let Some(frame) = frame else { return Ok(()) };
            if frames.take_dropped() > 0 {
                let warning = "the disk is too slow, and the recording has gaps";
                frontend.desk.warnings.set("recording gaps", Some(warning.into()));
            }
            let apps = frontend.apps.lock().clone();
            for app in apps.iter().filter(|app| !written.iter().any(|old| Arc::ptr_eq(old, app))) {
                serde_json::to_writer(&mut lines, &Settings { settings: App::new(app.published.without_secrets()) })?;
                lines.push(b'\n');
            }
            written = apps;
            let at_ms = Some(start.get_or_insert_with(Instant::now).elapsed().as_millis() as u64);
            serde_json::to_writer(&mut lines, &Timed { at_ms, frame })?;
            lines.push(b'\n');
            self.file.write_all(&std::mem::take(&mut lines))?;
        }
    }
}

impl Recording {
    pub(crate) fn start(mut file: RecordingFile, frames: Frames, frontend: Arc<Frontend>) -> Result<Self, Error> {
        let (running, stop) = oneshot::channel();
        let record = move || {
            let result = file.write(frames, &frontend, stop);
            let warning = |error| format!("the recording {:?} has stopped: {error}", file.path);
            frontend.desk.warnings.set("recording", result.as_ref().err().map(warning));
            result.map_err(Error::file(&file.path))
        };
        Ok(Self { running: Some(running), thread: Some(runtime::thread("sage-record", record)?) })
    }

    /// Ends the recording, once the frames so far are in its file. It fails if a write has.
    pub fn finish(mut self) -> Result<(), Error> {
        self.join()
    }

    fn join(&mut self) -> Result<(), Error> {
        self.running = None;
        self.thread.take().map_or(Ok(()), |thread| thread.join().unwrap_or(Err(Error::Stopped)))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.join();
    }
}
