//! The delay that a link has however little is sent: a slow path, a jittery one, or a radio that sleeps.
//!
//! A queue that sources give way to is often empty. So a delay that every echo has had, for half a minute or more, is
//! the network's own. `node/web/client/floor.js` is the same in JavaScript.

use std::time::Duration;

use sage_aggregation::Time;

/// The least time, and the fewest echoes, in a window.
const WINDOW: Duration = Duration::from_secs(30);
const WINDOW_ECHOES: u32 = 8;
/// A delay below this shows an empty queue, and so many in a row show that there is no floor.
const NO_DELAY: Duration = Duration::from_millis(25);
const NO_DELAY_ECHOES: u32 = 3;
/// A longer delay is a jam, or a lost packet.
const HIGHEST: Duration = Duration::from_millis(320);

#[derive(Default)]
pub(super) struct DelayFloor {
    floor: Duration,
    /// Echoes in a row that had no delay.
    undelayed: u32,
    window: Option<Window>,
}

struct Window {
    since: Time,
    echoes: u32,
    undelayed: u32,
    longest: Duration,
}

impl DelayFloor {
    pub fn get(&self) -> Duration {
        self.floor
    }

    /// Whether half of the echoes that would show a floor have come. The rest are then worth asking for sooner.
    pub fn is_suspected(&self) -> bool {
        self.floor.is_zero() && self.window.as_ref().is_some_and(|window| 2 * window.echoes >= WINDOW_ECHOES)
    }

    pub fn on_delay(&mut self, now: Time, delay: Duration) {
        self.undelayed = if delay < NO_DELAY { self.undelayed.saturating_add(1) } else { 0 };
        if self.undelayed >= NO_DELAY_ECHOES {
            self.floor = Duration::ZERO;
        }
        if delay > HIGHEST {
            return;
        }
        let window = self.window.get_or_insert(Window { since: now, echoes: 0, undelayed: 0, longest: Duration::ZERO });
        window.echoes += 1;
        window.undelayed += u32::from(delay < NO_DELAY);
        window.longest = window.longest.max(delay);
        // Jitter may spare one echo. A queue that comes and goes spares more.
        if self.floor.is_zero() && window.undelayed > 1 {
            self.window = None;
        } else if window.echoes >= WINDOW_ECHOES && now - window.since >= WINDOW {
            // A floor that has been found stands until more than one echo in five has no delay.
            self.floor = if 5 * window.undelayed <= window.echoes { window.longest * 5 / 4 } else { Duration::ZERO };
            self.window = None;
        }
    }
}
