//! What passes between a demo's simulated people and its page.
//!
//! Simulated people cannot see the projector. So the page may say on `/frames` what a person watching would do, as
//! `{"aim":{"GROUP":{"ACTION":VALUE}}}`. Nothing else on a node reads that.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sage_aggregation::Datum;
use serde::Deserialize;

/// How long advice holds. Meanwhile other pages, which are in games of their own, are not heard.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct DemoState {
    people: AtomicU32,
    advice: Mutex<Option<Received>>,
}

struct Received {
    advice: Advice,
    /// The reader of frames that sent the advice.
    reader: u64,
    at: Instant,
}

#[derive(Deserialize)]
struct Advice {
    aim: BTreeMap<String, BTreeMap<String, Datum>>,
}

impl DemoState {
    /// How many of the crowd are simulated.
    pub fn people(&self) -> u32 {
        self.people.load(Ordering::Relaxed)
    }

    pub fn set_people(&self, count: u32) {
        self.people.store(count, Ordering::Relaxed);
    }

    pub fn aim(&self, group: &str, action: &str) -> Option<Datum> {
        let held = self.advice.lock();
        held.as_ref().filter(|held| held.at.elapsed() < FRESH)?.advice.aim.get(group)?.get(action).cloned()
    }

    pub(super) fn receive_advice(&self, reader: u64, text: &str) {
        let mut held = self.advice.lock();
        if self.people() > 0 && held.as_ref().is_none_or(|held| held.reader == reader || held.at.elapsed() >= FRESH) {
            *held = serde_json::from_str(text).ok().map(|advice| Received { advice, reader, at: Instant::now() });
        }
    }
}
