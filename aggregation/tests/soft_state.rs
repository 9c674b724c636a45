//! How values are sent, ordered and forgotten.

mod common;

use std::time::Duration;

use common::*;
use sage_aggregation::AggregateKind::Mean;
use sage_aggregation::{Datum, Gate, History, Mark, Slot, SourceKey, Stamp, Time, Update};

/// One source's history; each message renews its presence for 5 s, and a value lasts 1 s.
#[derive(Default)]
struct One(History);

impl One {
    fn say(&mut self, when: i64, via: u32, stamp: Option<Stamp>, slot: Slot, number: Option<f64>) {
        let mark = Mark { stamp, via, at: at(when) };
        let value = number.map(|number| value(&action(Mean, |_| {}), number));
        let present = if slot == Slot::Presence { value } else { Some(Default::default()) };
        let record = self.0.record(SourceKey(1));
        record.apply(Slot::Presence, Update { value: present, mark, until: at(when + 5000) });
        if slot != Slot::Presence {
            record.apply(slot, Update { value, mark, until: at(when + 1000) });
        }
    }

    fn seen(&self, when: i64) -> (u32, Datum) {
        let mean = [action(Mean, |_| {})];
        let folded = self.0.fold(at(when), &mean);
        (
            folded.population,
            folded.actions.first().map(|summary| summary.outcome(&mean[0], 1).unwrap().value).unwrap_or_default(),
        )
    }
}

const TILT: Slot = Slot::Action(0);

#[test]
fn a_value_lasts_until_its_ttl_and_a_member_until_its_presence() {
    let mut one = One::default();
    one.say(0, 0, None, TILT, Some(3.0));
    assert_eq!([999, 1000, 5000].map(|when| one.seen(when)), [(1, 3.0.into()), (1, Datum::Null), (0, Datum::Null)]);
    one.0.sweep(at(7000));
    assert_eq!(one.0.sources().len(), 0);
}

#[test]
fn within_a_run_the_highest_seq_wins_even_over_a_withdrawal_or_a_leave() {
    let mut one = One::default();
    one.say(0, 1, Some(Stamp { run: 7, seq: 2 }), TILT, Some(2.0));
    one.say(10, 2, Some(Stamp { run: 7, seq: 1 }), TILT, Some(1.0));
    assert_eq!(one.seen(20), (1, 2.0.into()));
    one.say(30, 1, Some(Stamp { run: 7, seq: 3 }), TILT, None);
    one.say(40, 2, Some(Stamp { run: 7, seq: 2 }), TILT, Some(2.0));
    assert_eq!(one.seen(50), (1, Datum::Null));
    one.say(60, 1, Some(Stamp { run: 7, seq: 5 }), Slot::Presence, None);
    one.say(70, 2, Some(Stamp { run: 7, seq: 4 }), TILT, Some(4.0));
    assert_eq!(one.seen(80), (0, Datum::Null));
}

#[test]
fn across_runs_the_later_value_wins_even_if_a_replay_brings_the_earlier_last() {
    let mut one = One::default();
    one.say(100, 1, Some(Stamp { run: 8, seq: 1 }), TILT, Some(8.0));
    one.say(50, 2, Some(Stamp { run: 7, seq: 900 }), TILT, Some(7.0));
    assert_eq!(one.seen(200), (1, 8.0.into()));
}

/// The times at which a source sends with a granularity of 5°, given a hand's position at each millisecond.
fn sends(hand: impl Fn(i64) -> f64) -> Vec<i64> {
    let tilt = action(Mean, |spec| (spec.granularity, spec.ttl_ms) = (Some(5.0), Some(3000)));
    let mut gate = Gate::default();
    let mut send = |&now: &i64| {
        gate.hold(Some(value(&tilt, hand(now))));
        gate.due(&tilt, Duration::from_millis(200), Duration::from_secs(1)) <= at(now)
            && gate.send(at(now), &tilt).is_some()
    };
    (0..1100).filter(|now| send(now)).collect()
}

#[test]
fn a_source_sends_on_crossing_a_boundary_at_most_once_a_period_and_renews() {
    assert_eq!(sends(|now| 1.0 + now as f64 / 400.0), [0, 1000], "within a step, only the renewal");
    assert_eq!(sends(|now| if now < 450 { 4.0 } else { 6.0 }), [0, 450]);
    assert_eq!(sends(|now| if now % 2 == 0 { 4.9 } else { 5.1 }), [0, 1000], "a tremble on the boundary");
    assert_eq!(sends(|now| (now % 7) as f64 * 6.0), [0, 200, 400, 600, 800, 1000]);
    assert_eq!(Gate::default().due(&action(Mean, |_| {}), Duration::ZERO, Duration::ZERO), Time::NEVER);
}
