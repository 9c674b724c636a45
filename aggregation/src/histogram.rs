//! How the numbers that people have answered are spread.

use serde::{Deserialize, Serialize};

/// As many bars as a projector can label.
const MOST_BINS: f64 = 12.0;

/// Counts of answers in bins of one width. The bins cover the middle nine tenths, so that a few wild guesses do not
/// squeeze everybody else into one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Histogram {
    /// Where the first bin starts. A bin has its start, and not its end.
    pub from: f64,
    /// The width of a bin: 1, 2 or 5 times a power of ten.
    pub step: f64,
    /// The answers in each bin.
    pub counts: Vec<u32>,
    /// The answers before the first bin.
    pub below: u32,
    /// The answers after the last bin.
    pub above: u32,
}

impl Histogram {
    /// `answers` has each number with how many gave it, in rising order. With none there is no histogram. A `range` of
    /// a few whole numbers, such as a scale of 1 to 5, is covered whole.
    #[doc(hidden)]
    pub fn of(answers: &[(f64, u32)], [low, high]: [f64; 2]) -> Option<Self> {
        let tail = answers.iter().map(|&(_, count)| count).sum::<u32>() / 20;
        let middle = (after_tail(answers.iter(), tail)?, after_tail(answers.iter().rev(), tail)?);
        let is_whole = answers.iter().all(|(number, _)| number.fract() == 0.0);
        let (first, last) = if is_whole && high - low < MOST_BINS { (low.ceil(), high.floor()) } else { middle };
        // A step is a fraction of whole numbers, so that 0.3 starts a bin of 0.1.
        let steps = (if is_whole { 0 } else { -6 }..=12_i32).flat_map(|power| {
            let scale = 10_u64.pow(power.unsigned_abs()) as f64;
            [1.0, 2.0, 5.0].map(|digit| if power < 0 { (digit, scale) } else { (digit * scale, 1.0) })
        });
        let bin = |number: f64, (over, under): (f64, f64)| (number * under / over + 1e-9).floor();
        let narrowest = if is_whole || first < last { 0.0 } else { (high - low) / 1000.0 };
        let step @ (over, under) = steps
            .filter(|(over, under)| over / under >= narrowest)
            .find(|&step| bin(last, step) - bin(first, step) < MOST_BINS)?;
        let start = bin(first, step);
        let counts = vec![0; (bin(last, step) - start) as usize + 1];
        let mut histogram = Self { from: start * over / under + 0.0, step: over / under, counts, below: 0, above: 0 };
        for &(number, count) in answers {
            let place = bin(number, step) - start;
            match histogram.counts.get_mut(place as usize) {
                _ if place < 0.0 => histogram.below += count,
                Some(held) => *held += count,
                None => histogram.above += count,
            }
        }
        Some(histogram)
    }
}

/// The number that follows the first `tail` answers.
fn after_tail<'a>(mut answers: impl Iterator<Item = &'a (f64, u32)>, tail: u32) -> Option<f64> {
    let mut seen = 0;
    answers.find_map(|&(number, count)| {
        seen += count;
        (seen > tail).then_some(number)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(numbers: &[f64], range: [f64; 2]) -> (f64, f64, Vec<u32>, [u32; 2]) {
        let mut numbers = numbers.to_vec();
        numbers.sort_by(f64::total_cmp);
        let answers = Vec::from_iter(numbers.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as u32)));
        let Histogram { from, step, counts, below, above } = Histogram::of(&answers, range).unwrap();
        (from, step, counts, [below, above])
    }

    #[test]
    fn a_short_scale_has_a_bin_for_each_number() {
        assert_eq!(of(&[4.0, 2.0, 4.0], [1.0, 5.0]), (1.0, 1.0, vec![0, 1, 0, 2, 0], [0, 0]));
        assert_eq!(Histogram::of(&[], [1.0, 5.0]), None);
    }

    #[test]
    fn a_decimal_starts_its_bin() {
        assert_eq!(of(&[0.3, 0.7, 1.2], [0.0, 100.0]), (0.3, 0.1, vec![1, 0, 0, 0, 1, 0, 0, 0, 0, 1], [0, 0]));
    }

    #[test]
    fn wild_guesses_are_counted_beside_the_bins() {
        let guesses = Vec::from_iter((200..238).map(f64::from).chain([-1e12, 1e12]));
        assert_eq!(of(&guesses, [-1e12, 1e12]), (200.0, 5.0, vec![5, 5, 5, 5, 5, 5, 5, 3], [1, 1]));
    }
}
