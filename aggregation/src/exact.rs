//! The results of a ballot of one number, which is kept as it was typed.
//!
//! Only the host counts ballots, so their summary can have a term for each distinct number: how many gave it.

use crate::aggregate::Aggregate;
use crate::scale::{Scale, shift};
use crate::{Action, AggregateKind, Datum, Summary, Value};

/// The decimal places that a mean has at least, however wide its range is.
const LEAST_PLACES: i32 = 2;
/// The decimal digits that an `f64` always keeps.
const DIGITS: i32 = f64::DIGITS as i32;
const SIGN: u64 = 1 << 63;

/// Counts the ballots for each number.
pub(crate) struct Exact;

impl Aggregate for Exact {
    fn terms(&self, action: &Action, value: Value, term: &mut dyn FnMut(u64, u64)) {
        term(key_of(action.clamped(value.number())), 1);
    }

    fn decide(&self, action: &Action, summary: &Summary) -> Datum {
        let answers = || summary.terms().map(|(key, count)| (action.clamped(number_of(key)), count));
        let (Some((lowest, _)), Some((highest, _))) = (answers().next(), answers().next_back()) else {
            return Datum::Null;
        };
        let size = lowest.abs().max(highest.abs());
        action.numbers(|_, scale| match action.spec().aggregate {
            AggregateKind::Min => lowest,
            AggregateKind::Max => highest,
            AggregateKind::Median => lower_median(answers(), summary.weight()).unwrap_or(highest),
            AggregateKind::Sum if summary.weight() > 1 => divided_sum(answers(), 1, scale, size),
            // Rounding must not take a mean outside the answers. So the mean of equal ones is that answer.
            _ => divided_sum(answers(), summary.weight(), scale, size).max(lowest).min(highest),
        })
    }
}

fn lower_median(mut answers: impl Iterator<Item = (f64, u64)>, weight: u32) -> Option<f64> {
    let mut seen = 0_u64;
    answers.find_map(|(number, count)| {
        seen = seen.saturating_add(count);
        (seen >= u64::from(weight.div_ceil(2))).then_some(number)
    })
}

/// Adds in decimal, so that 0.1 and 0.2 make 0.3, and to as many places as the answers have. `size` is the largest
/// magnitude among them.
fn divided_sum(answers: impl Iterator<Item = (f64, u64)> + Clone, divisor: u32, scale: &Scale, size: f64) -> f64 {
    let has_room = |places: i32| places <= DIGITS && shift(size, places) <= shift(1.0, DIGITS);
    let mut places = scale.places().max(LEAST_PLACES);
    for (number, _) in answers.clone() {
        while shift(shift(number, places).round(), -places) != number && has_room(places + 1) {
            places += 1;
        }
    }
    let mut units = 0_i128;
    for (number, count) in answers {
        let each = i128::from(shift(number, places).round() as i64);
        units = units.saturating_add(each.saturating_mul(count.into()));
    }
    shift((units as f64 / f64::from(divisor)).round(), -places)
}

/// The bits of `number`, changed so that keys are in the order of their numbers.
fn key_of(number: f64) -> u64 {
    if number.is_sign_negative() { !number.to_bits() } else { number.to_bits() | SIGN }
}

fn number_of(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key & !SIGN })
}
