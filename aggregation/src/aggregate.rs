//! The built-in aggregates.
//!
//! Every one keeps its state as integer terms under integer keys. Two terms under one key combine
//! by a rule that is associative and commutative, which is all that merging needs.

use crate::exact::Exact;
use crate::{Action, AggregateKind, Datum, Summary, Value};

/// One way to turn many values into one.
pub(crate) trait Aggregate {
    /// Calls `term` with each (key, term) that one value contributes.
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64));

    /// Combines two terms under `key`.
    fn combine(&self, _key: u64, a: u64, b: u64) -> u64 {
        a.saturating_add(b)
    }

    /// The result for a summary of one or more sources.
    fn decide(&self, action: &Action, summary: &Summary) -> Datum;
}

pub(crate) fn of(action: &Action) -> &'static dyn Aggregate {
    match action.spec().aggregate {
        AggregateKind::Script => &Scripted,
        _ if action.spec().is_exact() => &Exact,
        AggregateKind::Vote => &Vote,
        AggregateKind::Mean => &Total { mean: true },
        AggregateKind::Sum => &Total { mean: false },
        AggregateKind::Min => &Extreme(u64::min),
        AggregateKind::Max => &Extreme(u64::max),
        AggregateKind::Median => &Median,
        AggregateKind::Count => &Count,
        AggregateKind::Quorum => &Quorum,
    }
}

/// Counts votes by choice.
struct Vote;

impl Aggregate for Vote {
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        match action.spec().pick {
            Some(_) => action.chosen(value).for_each(|choice| term(choice.into(), 1)),
            None => term(value.0[0].into(), 1),
        }
    }

    fn decide(&self, action: &Action, summary: &Summary) -> Datum {
        let votes = || (0..action.choices().len() as u32).map(|choice| (choice, summary.term(choice.into())));
        let most = votes().map(|(_, count)| count).max();
        let mut leaders = votes().filter(|&(_, count)| Some(count) == most).map(|(choice, _)| choice);
        let (first, tied) = (leaders.next(), leaders.next().is_some());
        let winner = action.rest().filter(|_| tied).map(|rest| rest.0[0]).or(first);
        winner.map_or(Datum::Null, |winner| action.choices()[winner as usize].as_str().into())
    }
}

/// The sum of the points on each axis.
struct Total {
    mean: bool,
}

impl Aggregate for Total {
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        points(action, value).for_each(|(axis, point)| term(axis, point.into()));
    }

    fn decide(&self, action: &Action, summary: &Summary) -> Datum {
        let divisor = if self.mean { summary.weight() } else { 1 };
        action.numbers(|axis, scale| scale.number(summary.term(axis as u64), summary.weight(), divisor))
    }
}

/// The lowest or highest point on each axis.
struct Extreme(fn(u64, u64) -> u64);

impl Aggregate for Extreme {
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        points(action, value).for_each(|(axis, point)| term(axis, point.into()));
    }

    fn combine(&self, _: u64, a: u64, b: u64) -> u64 {
        self.0(a, b)
    }

    fn decide(&self, action: &Action, summary: &Summary) -> Datum {
        action.numbers(|axis, scale| scale.number(summary.term(axis as u64), 1, 1))
    }
}

/// A histogram per axis. A bin has its count under an even key and its lowest point under the next,
/// so the result is always a value that somebody sent.
struct Median;

impl Median {
    const AXIS_SHIFT: u32 = 24;
}

impl Aggregate for Median {
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        let bin = action.bin();
        for (axis, point) in points(action, value) {
            let key = (axis << Self::AXIS_SHIFT) + 2 * u64::from(point / bin);
            term(key, 1);
            term(key + 1, point.into());
        }
    }

    fn combine(&self, key: u64, a: u64, b: u64) -> u64 {
        if key.is_multiple_of(2) { a.saturating_add(b) } else { a.min(b) }
    }

    fn decide(&self, action: &Action, summary: &Summary) -> Datum {
        let middle = u64::from(summary.weight().div_ceil(2));
        action.numbers(|axis, scale| {
            let mut below = 0_u64;
            let mut bins =
                summary.terms().filter(|&(key, _)| key >> Self::AXIS_SHIFT == axis as u64 && key.is_multiple_of(2));
            let bin = bins.find(|&(_, count)| {
                below = below.saturating_add(count);
                below >= middle
            });
            scale.number(bin.map_or(0, |(key, _)| summary.term(key + 1)), 1, 1)
        })
    }
}

/// Counts presses by choice, or all under key 0.
struct Count;

impl Aggregate for Count {
    fn terms(&self, _: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        term(value.0[0].into(), 1);
    }

    fn decide(&self, _: &Action, summary: &Summary) -> Datum {
        Datum::Count(summary.terms().fold(0, |total, (_, presses)| presses.saturating_add(total)))
    }
}

/// A quorum needs only the number of distinct sources, which every summary has.
struct Quorum;

impl Aggregate for Quorum {
    fn terms(&self, _: &Action, _: Value, _: &mut dyn FnMut(u64, u64)) {}

    fn decide(&self, _: &Action, _: &Summary) -> Datum {
        Datum::Flag(true)
    }
}

/// A scripted action keeps the tally, if there are choices. A [`crate::Decider`] gives its result.
struct Scripted;

impl Aggregate for Scripted {
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        if !action.choices().is_empty() {
            term(value.0[0].into(), 1);
        }
    }

    fn decide(&self, action: &Action, _: &Summary) -> Datum {
        action.spec().rest.clone()
    }
}

fn points(action: &Action, value: Value) -> impl Iterator<Item = (u64, u32)> {
    (0..).zip(value.0).take(action.axes())
}
