//! Granularity: when a source's value is worth sending.

use std::time::Duration;

use crate::{Action, Time, Value};

/// The time between two renewals of a value on one link.
///
/// A link has three tries within a TTL if the period allows, and never waits for more than two thirds of it. Two links
/// that renew `in_turn` cover for each other, so each waits until a quarter is left, or the time of one retransmission.
pub fn renewal_interval(ttl: Duration, period: Duration, in_turn: bool) -> Duration {
    let alone = (ttl / 3).max(period.min(ttl * 2 / 3));
    if in_turn { alone.max(ttl.saturating_sub((ttl / 4).max(Duration::from_millis(250)))) } else { alone }
}

/// Paces one continuous action at its source.
///
/// A change is sent when it crosses a granularity boundary, at most once a period. Whatever is
/// held is renewed before its TTL ends, and a renewal carries the latest value, so a change too
/// small to send by itself still arrives.
#[derive(Clone, Debug)]
pub struct Gate {
    held: Option<Value>,
    sent: Option<Value>,
    /// The value that the last message withdrew, if it did.
    withdrawn: Option<Value>,
    sent_at: Time,
    changed_at: Time,
}

impl Default for Gate {
    fn default() -> Self {
        Self { held: None, sent: None, withdrawn: None, sent_at: Time::LONG_AGO, changed_at: Time::LONG_AGO }
    }
}

impl Gate {
    /// A gate that sends `held` at once, to a server that lacks what this one has sent. That is a renewal, so it holds
    /// back no change. A withdrawal is sent too, unless its value has run out by itself, after `lifetime`.
    pub fn repeating(&self, now: Time, lifetime: Duration, held: Option<Value>) -> Self {
        let withdrawn = self.withdrawn.filter(|_| now - self.sent_at < lifetime);
        let sent = if self.held.is_some() { held } else { self.sent.or(withdrawn) };
        Self { held, sent, ..Self::default() }
    }

    /// Holds `value` from now on; `None` withdraws.
    pub fn hold(&mut self, value: Option<Value>) {
        self.held = value;
    }

    /// The value that the source holds.
    pub fn held(&self) -> Option<Value> {
        self.held
    }

    /// Whether the source holds a value, or has yet to withdraw one.
    pub fn has_value_to_send(&self) -> bool {
        self.held.or(self.sent).is_some()
    }

    /// Whether every server lacks the held value. Otherwise sending it is only a renewal.
    pub fn is_news(&self, action: &Action) -> bool {
        self.sent_at == Time::LONG_AGO || self.has_changed(action)
    }

    /// When the held value should next be sent, if it is renewed at this interval.
    pub fn due(&self, action: &Action, period: Duration, renewal: Duration) -> Time {
        let renew_at = if self.held.is_some() { self.sent_at + renewal } else { Time::NEVER };
        if self.has_changed(action) { renew_at.min(self.changed_at + period) } else { renew_at }
    }

    /// Notes that the held value is being sent, and returns it.
    pub fn send(&mut self, now: Time, action: &Action) -> Option<Value> {
        // Renewals do not hold back a change: that would cost a period after a quiet moment.
        if self.has_changed(action) {
            self.changed_at = now;
        }
        (self.withdrawn, self.sent, self.sent_at) = (self.sent.filter(|_| self.held.is_none()), self.held, now);
        self.held
    }

    fn has_changed(&self, action: &Action) -> bool {
        let (Some(held), Some(sent)) = (self.held, self.sent) else { return self.held != self.sent };
        let (step, phase) = (i64::from(action.step()), i64::from(action.phase()));
        let crossed = |(held, sent): (u32, u32)| {
            let floor = (i64::from(sent) - phase).div_euclid(step) * step + phase;
            // A hand that trembles on a boundary must not send on every period.
            let (held, hysteresis) = (i64::from(held), step / 10);
            let left_the_step = held < floor || held >= floor + step;
            left_the_step && (held - i64::from(sent)).abs() > hysteresis
        };
        held.0.into_iter().zip(sent.0).any(crossed)
    }
}
