//! Presses keys in whichever window has the focus on the host.

#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(any(windows, target_os = "macos")), path = "x11.rs")]
mod desktop;
mod keyboard;
mod plan;
mod watchdog;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use sage_overlay::KeyControls;
use tokio::sync::watch;

use self::desktop::Desktop;
use self::keyboard::{Keyboard, System};
use self::plan::KeyPlan;
use self::watchdog::Watchdog;
pub(crate) use self::watchdog::{WATCHDOG_COMMAND, watch as watch_keys};
use super::{Config, Permits};
use crate::Frames;
use crate::app::outputs::Key;
use crate::system::warnings::Warnings;

/// While any key is down, the time between two looks at whether it may be.
const STEP: Duration = Duration::from_millis(10);
/// The interval between attempts to open the keyboard.
const RETRY: Duration = Duration::from_secs(2);
/// Keys come up if frames stop for three periods, or this if it is longer.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(1);

/// The system's keyboard, and the keys that are down on it. Dropping it lets them go.
pub(super) struct Presser {
    subject: String,
    warnings: Warnings,
    keyboard: Option<Keyboard<Desktop>>,
    watchdog: Option<Watchdog>,
    down: BTreeSet<Key>,
    next_attempt: Instant,
}

/// Follows the frames until the output ends. The system's calls block, so this needs a thread to itself.
pub(super) async fn press(
    mut configs: watch::Receiver<Config>,
    mut frames: Frames,
    permits: Permits,
    mut presser: Presser,
) {
    let (mut output, mut app) = configs.borrow_and_update().clone();
    let (mut plan, mut controls) = (KeyPlan::default(), KeyControls::default());
    let (mut framed, mut stepped) = (Instant::now(), Instant::now());
    loop {
        let frame = tokio::select! {
            biased;
            changed = configs.changed() => {
                if changed.is_err() {
                    return;
                }
                (output, app) = configs.borrow_and_update().clone();
                plan.release_all();
                None
            }
            frame = frames.recv() => match frame {
                Some(frame) => Some(frame).filter(|frame| frame.app == app.name()),
                None => return,
            },
            () = tokio::time::sleep(STEP), if !plan.is_idle() => None,
        };
        let (now, Some(keys)) = (Instant::now(), output.keys()) else { return };
        // After a stall the watchdog has let the keys go.
        let has_stalled = now - std::mem::replace(&mut stepped, now) >= watchdog::SILENCE / 2 && !plan.is_idle();
        if let Some(frame) = frame {
            plan.on_frame(keys, &frame);
            framed = now;
        }
        match permits.key_controls(app.name()).filter(|allowed| keys.is_armed(allowed.armed)) {
            Some(allowed) if !has_stalled && now - framed < SHORTEST_PATIENCE.max(3 * app.period()) => {
                plan.on_freeze(keys, &controls, &allowed);
                controls = allowed;
            }
            _ => plan.release_all(),
        }
        presser.hold(plan.step(now, keys, &controls));
    }
}

impl Presser {
    pub fn new(app: &str, has_watchdog: bool, warnings: Warnings) -> Self {
        let warn = |error: &std::io::Error| tracing::warn!("keys may stay down if this host is killed: {error}");
        let watchdog = has_watchdog.then(|| Watchdog::start().inspect_err(warn).ok()).flatten();
        let (subject, down, next_attempt) = (format!("keys of {app}"), BTreeSet::new(), Instant::now());
        Self { subject, warnings, keyboard: None, watchdog, down, next_attempt }
    }

    /// Has exactly these keys down. The keyboard is opened even for none, so that the desk names a fault before the show.
    fn hold(&mut self, wanted: BTreeSet<Key>) {
        if self.keyboard.is_none() && Instant::now() >= self.next_attempt {
            self.next_attempt = Instant::now() + RETRY;
            let opened = Keyboard::open();
            self.report(opened.as_ref().err().map(ToString::to_string));
            self.keyboard = opened.ok();
        }
        let Some(keyboard) = &mut self.keyboard else { return };
        self.watchdog.iter_mut().for_each(|watchdog| watchdog.tell(&(&self.down | &wanted)));
        let changes = (self.down.difference(&wanted).map(|&key| (key, false)))
            .chain(wanted.difference(&self.down).map(|&key| (key, true)));
        // One key that fails must not leave the others down.
        let now = Instant::now();
        let failure = changes.fold(None, |failure, (key, is_down)| keyboard.set(key, is_down, now).err().or(failure));
        let failure = failure.or_else(|| keyboard.repeat(now).err());
        self.down = wanted;
        self.watchdog.iter_mut().for_each(|watchdog| watchdog.tell(&self.down));
        if let Some(failure) = failure {
            self.report(Some(failure.to_string()));
            self.keyboard = Keyboard::open().ok();
        }
    }

    fn report(&self, cause: Option<String>) {
        let warning = |cause| format!("cannot press keys: {cause}; {}", Desktop::CURE);
        self.warnings.set(&self.subject, cause.map(warning));
    }
}

impl Drop for Presser {
    fn drop(&mut self) {
        if !self.down.is_empty() {
            self.hold(BTreeSet::new());
        }
        self.report(None);
    }
}
