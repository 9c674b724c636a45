//! A second process that lets the keys go if the host is killed or hangs. No system does that by itself.
//!
//! The host writes it a line with the names of the keys that are down, before each change and in between.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::desktop::Desktop;
use super::keyboard::Keyboard;
use crate::app::outputs::Key;

/// The subcommand of `sage-node` that calls [`watch`].
pub(crate) const WATCHDOG_COMMAND: &str = "release-keys";
/// After this much silence the watchdog lets the keys go.
pub(super) const SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Watchdog {
    child: Child,
    told: (BTreeSet<Key>, Instant),
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(WATCHDOG_COMMAND).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Ctrl-C and Ctrl-Z are for the host alone.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, /* DETACHED_PROCESS */ 8);
        Ok(Self { child: command.spawn()?, told: (BTreeSet::new(), Instant::now()) })
    }

    pub fn tell(&mut self, down: &BTreeSet<Key>) {
        if *down != self.told.0 || (!down.is_empty() && self.told.1.elapsed() >= SILENCE / 5) {
            let line = down.iter().flat_map(|key| [key.name, " "]).chain(["\n"]).collect::<String>();
            // A watchdog that has been ended must not end the show.
            let _ = self.child.stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes()));
            self.told = (down.clone(), Instant::now());
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // That closes its input first.
        let _ = self.child.wait();
    }
}

/// Follows a host on stdin, until that ends.
pub(crate) fn watch() {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut down = Vec::new();
    loop {
        let line = lines.recv_timeout(SILENCE);
        match &line {
            Ok(names) => down = names.split(' ').filter_map(Key::named).collect(),
            Err(_) if down.is_empty() => {}
            Err(_) => {
                if let Ok(mut keyboard) = Keyboard::<Desktop>::open() {
                    down.drain(..).for_each(|key| _ = keyboard.set(key, false, Instant::now()));
                }
            }
        }
        if line == Err(RecvTimeoutError::Disconnected) {
            return;
        }
    }
}
