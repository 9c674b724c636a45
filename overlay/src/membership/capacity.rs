//! A server that is persistently slower than its class offers less, and so does one that is short of power or has no way to a host.

use std::time::Duration;

use sage_aggregation::Time;
use sage_qos::{Class, Proposal};

use crate::machine::Outbox;
use crate::timeouts::{OVERLOAD_PROBATION, SUSTAINED_OVERLOAD};

pub(super) struct Capacity {
    /// The class and capacity that the server started with.
    class: Class,
    capacity: u32,
    /// How many steps the server has gone down. The step below low is to hold nothing.
    shed: usize,
    /// When the current overload began, and when it was last seen.
    overload: Option<(Time, Time)>,
    probation: Duration,
    /// Since when the server has had no overload and no change.
    calm: Time,
    warned: bool,
    low_battery: bool,
    is_cut_off: bool,
}

impl Capacity {
    pub fn new(now: Time, own: &Proposal) -> Self {
        Self {
            class: own.class,
            capacity: own.capacity,
            shed: 0,
            overload: None,
            probation: OVERLOAD_PROBATION,
            calm: now,
            warned: false,
            low_battery: false,
            is_cut_off: false,
        }
    }

    /// Says whether `own` has changed. With no `others` to take the work, shedding it would not help.
    pub fn follow_load(
        &mut self,
        now: Time,
        overloaded: bool,
        others: bool,
        own: &mut Proposal,
        out: &mut Outbox,
    ) -> bool {
        let classes = &Class::ALL[self.class as usize..];
        if overloaded {
            let first =
                self.overload.filter(|&(_, last)| now - last < SUSTAINED_OVERLOAD).map_or(now, |(first, _)| first);
            (self.overload, self.calm) = (Some((first, now)), now);
            if now - first < SUSTAINED_OVERLOAD {
                return false;
            }
            self.overload = None;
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
            false => out.info(format!("this device has kept up for a while, and is {offer} again")),
        }
        true
    }

    /// Says whether `own` has changed.
    pub fn set_low_battery(&mut self, is_low: bool, own: &mut Proposal, out: &mut Outbox) -> bool {
        let is_news = std::mem::replace(&mut self.low_battery, is_low) != is_low;
        if is_news {
            self.limit(own);
            let state = if is_low { "low" } else { "no longer low" };
            out.info(format!("the battery is {state}, so this device's capacity is now {}", own.capacity));
        }
        is_news
    }

    /// Says whether `own` has changed.
    pub fn set_cut_off(&mut self, is_cut_off: bool, own: &mut Proposal) -> bool {
        let is_news = std::mem::replace(&mut self.is_cut_off, is_cut_off) != is_cut_off;
        self.limit(own);
        is_news
    }

    /// Sets what the server offers.
    fn limit(&self, own: &mut Proposal) {
        let classes = &Class::ALL[self.class as usize..];
        own.class = classes.get(self.shed).copied().unwrap_or(Class::Low);
        own.capacity = match classes.get(self.shed) {
            _ if self.is_cut_off => 0,
            _ if self.shed == 0 => self.capacity,
            class => class.map_or(0, |class| class.capacity().min(self.capacity)),
        };
        if self.low_battery {
            own.capacity /= 2;
        }
    }
}
