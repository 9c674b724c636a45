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
use crate::app::Registry;
use crate::system::runtime;
use crate::system::warnings::Warnings;
use crate::{App, Error, Frame, Frames};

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

#[derive(Serialize)]
struct Timed<'a> {
    at_ms: u64,
    #[serde(flatten)]
    frame: &'a Frame,
}

impl RecordingFile {
    /// A file that holds anything is never written over.
    pub fn create(path: &Path) -> Result<Self, Error> {
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            let cure = "give the recording another name, or remove that file";
            return Err(Error::Usage(format!("{path:?} exists already\n  {cure}")));
        }
        Ok(Self { path: path.into(), file: File::create(path).map_err(Error::file(path))? })
    }
}

/// The thread that writes a recording.
struct Recorder {
    file: File,
    frames: Frames,
    apps: Registry,
    warnings: Warnings,
    /// The version of each app that the file has last.
    written: Vec<Arc<App>>,
    first_frame_at: Option<Instant>,
}

impl Recorder {
    /// Writes frames until they end or `stop` is cancelled.
    fn run(mut self, mut stop: oneshot::Receiver<()>) -> io::Result<()> {
        loop {
            let next = match futures::executor::block_on(select(&mut stop, pin!(self.frames.recv()))) {
                Either::Left(_) => None,
                Either::Right((frame, _)) => frame,
            };
            let Some(frame) = next else { break };
            self.write(&frame)?;
        }
        // Only the frames that were waiting at the stop: later ones could keep a slow disk busy for ever.
        let waiting = Vec::from_iter(std::iter::from_fn(|| self.frames.ready()));
        waiting.iter().try_for_each(|frame| self.write(frame))
    }

    /// Each version of an app goes before its first frame.
    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        if self.frames.take_dropped() > 0 {
            self.warnings.set("recording gaps", Some("the disk is too slow, and the recording has gaps".into()));
        }
        let mut lines = Vec::new();
        // A file stays empty until it has a frame, so that a failed start does not use up its name.
        if self.first_frame_at.is_none() {
            writeln!(lines, "{KIND}{VERSION}")?;
        }
        let apps = self.apps.all();
        for app in apps.iter().filter(|app| !self.written.iter().any(|old| Arc::ptr_eq(old, app))) {
            serde_json::to_writer(&mut lines, &Settings { settings: App::new(app.published.without_secrets()) })?;
            lines.push(b'\n');
        }
        self.written = apps;
        let at_ms = self.first_frame_at.get_or_insert_with(Instant::now).elapsed().as_millis() as u64;
        serde_json::to_writer(&mut lines, &Timed { at_ms, frame })?;
        lines.push(b'\n');
        self.file.write_all(&lines)
    }
}

impl Recording {
    pub(crate) fn start(
        file: RecordingFile,
        frames: Frames,
        apps: Registry,
        warnings: Warnings,
    ) -> Result<Self, Error> {
        let RecordingFile { path, file } = file;
        let recorder =
            Recorder { file, frames, apps, warnings: warnings.clone(), written: Vec::new(), first_frame_at: None };
        let (running, stop) = oneshot::channel();
        let record = move || {
            let result = recorder.run(stop);
            let warning = |error| format!("the recording {path:?} has stopped: {error}");
            warnings.set("recording", result.as_ref().err().map(warning));
            result.map_err(Error::file(&path))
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
