//! Data, on stdout.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};

use crate::Frames;
use crate::driver::frames::to_json;
use crate::text::printable;

/// Why stdout took no more.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to stdout: {0}")]
pub(super) struct StdoutError(io::Error);

impl StdoutError {
    /// Whether the reader has had enough, as `head` does. That is no failure.
    pub fn is_closed_pipe(&self) -> bool {
        self.0.kind() == io::ErrorKind::BrokenPipe
    }
}

/// Prints text or JSON.
pub(super) fn line(text: &str) -> Result<(), StdoutError> {
    write(printable(text) + "\n")
}

/// Prints the contents of a file, such as a table. Only a terminal gets them escaped.
pub(super) fn file(contents: &str) -> Result<(), StdoutError> {
    if io::stdout().is_terminal() { line(&contents.replace('\r', "")) } else { write(format!("{contents}\n")) }
}

fn write(text: String) -> Result<(), StdoutError> {
    io::stdout().write_all(text.as_bytes()).map_err(StdoutError)
}

/// Prints frames until they end, or until there have been `ticks` of each of so many `apps`.
pub(super) fn frames(frames: &mut Frames, apps: usize, ticks: Option<u64>) -> Result<(), StdoutError> {
    let (mut countdown, mut warned) = (Countdown::new(apps, ticks), false);
    while let Some(frame) = frames.next() {
        let dropped = frames.take_dropped();
        if dropped > 0 && !std::mem::replace(&mut warned, true) {
            tracing::warn!("stdout is not being read fast enough: dropped the oldest {dropped} frames");
        }
        if countdown.admits(&frame.app) {
            line(&to_json(&frame, None, dropped))?;
        }
        if countdown.is_over() {
            break;
        }
    }
    Ok(())
}

/// Counts the frames of `--ticks`.
pub(super) struct Countdown {
    ticks: u64,
    unfinished: usize,
    counts: BTreeMap<String, u64>,
}

impl Countdown {
    pub fn new(apps: usize, ticks: Option<u64>) -> Self {
        Self { ticks: ticks.unwrap_or(u64::MAX), unfinished: apps, counts: BTreeMap::new() }
    }

    /// Counts a frame, and says whether it is still wanted.
    pub fn admits(&mut self, app: &str) -> bool {
        let count = self.counts.entry(app.into()).or_default();
        *count += 1;
        self.unfinished -= usize::from(*count == self.ticks);
        *count <= self.ticks
    }

    pub fn is_over(&self) -> bool {
        self.unfinished == 0
    }
}
