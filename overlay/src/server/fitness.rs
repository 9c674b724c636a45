//! A server that is persistently slower than its class offers less, and so does one that is short of power.

use std::time::Duration;

use sage_aggregation::Time;
use sage_qos::{Class, Proposal};

use crate::outbox::Outbox;

/// Overloads less than this apart are one spell, and a spell this long is not a passing rush.
const SPELL: Duration = Duration::from_secs(20);
/// Without overload, before a class is taken back. It doubles each time, so a server that only copes
/// because it has shed work tries ever more rarely.
const FIRST_PROBATION: Duration = Duration::from_secs(60);

pub(super) struct Fitness {
    /// What it started with.
    class: Class,
    capacity: u32,
    /// How many steps it has gone down. The step below low is to hold nothing.
    shed: usize,
    /// The first and the last overload of this spell.
    spell: Option<(Time, Time)>,
    probation: Duration,
    /// Since when it has had no overload and no change.
    calm: Time,
    warned: bool,
    pub low_battery: bool,
}

impl Fitness {
    pub fn new(now: Time, own: &Proposal) -> Self {
        Self {
            class: own.class,
            capacity: own.capacity,
            shed: 0,
            spell: None,
            probation: FIRST_PROBATION,
            calm: now,
            warned: false,
            low_battery: false,
        }
    }

    /// Says whether it has changed `own`. With no `others` to take the work, shedding it would not help.
    pub fn tend(&mut self, now: Time, overloaded: bool, others: bool, own: &mut Proposal, out: &mut Outbox) -> bool {
        let classes = &Class::ALL[self.class as usize..];
        if overloaded {
            let first = self.spell.filter(|&(_, last)| now - last < SPELL).map_or(now, |(first, _)| first);
            (self.spell, self.calm) = (Some((first, now)), now);
            if now - first < SPELL {
                return false;
            }
            self.spell = None;
            if !others || self.shed == classes.len() {
                if !std::mem::replace(&mut self.warned, true) {
                    out.warn(
                        "this device cannot keep up; close other programs on it, or start sage-node on another".into(),
                    );
                }
                return false;
            }
            self.shed += 1;
        } else if self.shed > 0 && now - self.calm >= self.probation {
            (self.shed, self.calm, self.probation) = (self.shed - 1, now, self.probation.saturating_mul(2));
        } else {
            return false;
        }

        let before = own.class;
        self.limit(own);
        let offer = format!("class {}, capacity {}", own.class, own.capacity);
        match overloaded {
            true => out.warn(format!("this device is slower than class {before}; it sheds work, and is now {offer}")),
            false => out.tell(format!("this device has kept up for a while, and is {offer} again")),
        }
        true
    }

    /// Sets what the server offers.
    pub fn limit(&self, own: &mut Proposal) {
        let classes = &Class::ALL[self.class as usize..];
        own.class = classes.get(self.shed).copied().unwrap_or(Class::Low);
        own.capacity = match classes.get(self.shed) {
            _ if self.shed == 0 => self.capacity,
            class => class.map_or(0, |class| class.capacity().min(self.capacity)),
        };
        if self.low_battery {
            own.capacity /= 2;
        }
    }
}
