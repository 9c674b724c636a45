//! What somebody with no plan would do.

use rand::RngExt;
use sage_aggregation::{ActionSpec, Datum};

/// Any value of `action`. A plain press has none.
pub(crate) fn whim(action: &ActionSpec, rng: &mut impl RngExt) -> Option<Datum> {
    // A phone sends a few digits.
    let mut number = |[low, high]: [f64; 2]| low + (high - low) * f64::from(rng.random_range(0..=256)) / 256.0;
    match (&action.choices, action.range, action.axes.unwrap_or(1)) {
        (Some(choices), ..) => Some(choices[rng.random_range(0..choices.len())].as_str().into()),
        (_, Some(range), 1) => Some(number(range).into()),
        (_, Some(range), axes) => Some(Datum::List((0..axes).map(|_| number(range)).collect())),
        _ => None,
    }
}
