//! How the numbers that people have answered are spread.

use serde::{Deserialize, Serialize};

use crate::scale::shift;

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
    /// a few whole numbers, such as a scale of 1 to 5, is covered whole. No bins are added for answers outside it.
    #[doc(hidden)]
    pub fn of(answers: &[(f64, u32)], [low, high]: [f64; 2]) -> Option<Self> {
        let clamped = |number: f64| number.max(low).min(high);
        let tail = answers.iter().map(|&(_, count)| count).sum::<u32>() / 20;
        let middle = (clamped(after_tail(answers.iter(), tail)?), clamped(after_tail(answers.iter().rev(), tail)?));
        let is_whole = answers.iter().all(|&(number, _)| clamped(number).fract() == 0.0);
        let (first, last) = if is_whole && high - low < MOST_BINS { (low.ceil(), high.floor()) } else { middle };
        let narrowest = if is_whole || first < last { 0.0 } else { (high - low) / 1000.0 };
        let size = first.abs().max(last.abs());
        let step = Step::rising_from(if is_whole { 0 } else { -6 })
            .filter(|step| step.edge(1.0) >= narrowest && step.has_exact_edges_up_to(size))
            .find(|step| step.bin(last) - step.bin(first) < MOST_BINS)?;
        let start = step.bin(first);
        let counts = vec![0; (step.bin(last) - start) as usize + 1];
        let mut histogram = Self { from: step.edge(start), step: step.edge(1.0), counts, below: 0, above: 0 };
        for &(number, count) in answers {
            let place = step.bin(number) - start;
            match histogram.counts.get_mut(place as usize) {
                _ if place < 0.0 => histogram.below += count,
                Some(held) => *held += count,
                None => histogram.above += count,
            }
        }
        Some(histogram)
    }
}

/// The width of a bin: `digit` × 10^`power`.
#[derive(Clone, Copy)]
struct Step {
    digit: f64,
    power: i32,
}

impl Step {
    fn rising_from(power: i32) -> impl Iterator<Item = Self> {
        (power..=12).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| Self { digit, power }))
    }

    /// Where a bin starts. It is the same `f64` as that decimal is when somebody types it.
    fn edge(self, bin: f64) -> f64 {
        shift(bin * self.digit, self.power)
    }

    fn has_exact_edges_up_to(self, size: f64) -> bool {
        shift(size, -self.power) <= shift(1.0, f64::DIGITS as i32)
    }

    /// The bin that has `number`, counted from zero. A division may be out by one at an edge, so the edges decide.
    fn bin(self, number: f64) -> f64 {
        let guess = (shift(number, -self.power) / self.digit).floor();
        if number < self.edge(guess) {
            guess - 1.0
        } else if number >= self.edge(guess + 1.0) {
            guess + 1.0
        } else {
            guess
        }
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

    #[test]
    fn a_number_on_an_edge_is_after_it_and_one_just_below_is_before_it() {
        assert_eq!(of(&[0.0, 1_999_999_999.0], [0.0, 2e9]), (0.0, 2e8, vec![1, 0, 0, 0, 0, 0, 0, 0, 0, 1], [0, 0]));
        assert_eq!(of(&[0.0, 9_999_999_999.0], [0.0, 1e10]), (0.0, 1e9, vec![1, 0, 0, 0, 0, 0, 0, 0, 0, 1], [0, 0]));
        for whole in [-299_792_458_i64, 0, 7, 299_792_458, 999_999_999_998] {
            for first in whole * 100..whole * 100 + 50 {
                let edge = |hundredths: i64| format!("{hundredths}e-2").parse::<f64>().unwrap();
                let numbers = [edge(first), edge(first + 4).next_down(), edge(first + 4), edge(first + 7)];
                assert_eq!(of(&numbers, [-1e12, 1e12]), (edge(first), 0.01, vec![1, 0, 0, 1, 1, 0, 0, 1], [0, 0]));
            }
        }
    }

    #[test]
    fn answers_outside_the_range_are_counted_beside_the_bins() {
        assert_eq!(of(&[f64::MIN, 2.0, 9.5, f64::MAX], [1.0, 5.0]), (1.0, 1.0, vec![0, 1, 0, 0, 0], [1, 2]));
    }
}
