//! A progress bar on stderr, once a run has proved long, and only on a terminal.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

pub(super) struct Progress {
    start: Instant,
    next: Instant,
    visible: bool,
}

impl Progress {
    const WIDTH: usize = 40;

    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            next: Instant::now() + Duration::from_millis(700),
            visible: stderr().is_terminal(),
        }
    }

    /// `done` is from 0 to 1.
    pub fn show(&mut self, done: f64) {
        if self.visible && Instant::now() >= self.next {
            self.next = Instant::now() + Duration::from_millis(200);
            let (bar, percent) = ("#".repeat((done.clamp(0.0, 1.0) * Self::WIDTH as f64) as usize), 100.0 * done);
            let _ = write!(
                stderr(),
                "\r[{bar:.<width$}] {percent:3.0}% after {} s",
                self.start.elapsed().as_secs(),
                width = Self::WIDTH
            );
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.visible {
            let _ = write!(stderr(), "\r{:70}\r", "");
        }
    }
}
