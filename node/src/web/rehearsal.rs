//! What passes between a demo's simulated people and its page.
//!
//! They cannot see the projector. So the page may say on `/frames` what a person watching would do, as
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
pub(crate) struct Rehearsal {
    people: AtomicU32,
    /// Which reader gave it, and when.
    advice: Mutex<Option<(u64, Instant, Advice)>>,
}

#[derive(Deserialize)]
struct Advice {
    aim: BTreeMap<String, BTreeMap<String, Datum>>,
}

impl Rehearsal {
    /// How many of the crowd are simulated.
    pub fn people(&self) -> u32 {
        self.people.load(Ordering::Relaxed)
    }

    pub fn set_people(&self, count: u32) {
        self.people.store(count, Ordering::Relaxed);
    }

    pub fn aim(&self, group: &str, action: &str) -> Option<Datum> {
        let held = self.advice.lock();
        let (.., advice) = held.as_ref().filter(|(_, at, _)| at.elapsed() < FRESH)?;
        advice.aim.get(group)?.get(action).cloned()
    }

    pub(super) fn overhear(&self, reader: u64, text: &str) {
        let mut held = self.advice.lock();
        if self.people() > 0 && held.as_ref().is_none_or(|(from, at, _)| *from == reader || at.elapsed() >= FRESH) {
            *held = serde_json::from_str(text).ok().map(|advice| (reader, Instant::now(), advice));
        }
    }
}
