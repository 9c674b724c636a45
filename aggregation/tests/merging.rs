//! Any partition of a crowd, merged in any order, gives the flat result; and the flat result is right.

mod common;

use common::*;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use sage_aggregation::AggregateKind::{self, Count, Max, Mean, Median, Min, Sum, Vote};
use sage_aggregation::{Action, Datum, Summary};

fn any_action(rng: &mut Rng, aggregate: AggregateKind) -> Action {
    action(aggregate, |spec| {
        if spec.range.is_some() {
            let width = 10_f64.powi(rng.random_range(-5..11)) * rng.random_range(1.0..9.0);
            let low = width * rng.random_range(-9.0..9.0);
            (spec.range, spec.axes) = (Some([low, low + width]), Some(rng.random_range(1..=3)));
            spec.granularity = [None, Some(0.0), Some(width / 7.0), Some(width / 9999.0)][rng.random_range(0..4)];
        } else if aggregate == Count && rng.random() {
            spec.choices = choices();
        }
        if aggregate != Count && rng.random() {
            spec.quorum = Some(rng.random());
        }
    })
}

fn any_datum(rng: &mut Rng, action: &Action) -> Datum {
    match (action.spec().range, &action.spec().choices) {
        (Some([low, high]), _) => {
            let mut number = || low + (high - low) * rng.random_range(-0.1..1.1);
            match action.spec().axes.unwrap() {
                1 => Datum::Number(number()),
                axes => Datum::List((0..axes).map(|_| number()).collect()),
            }
        }
        (_, Some(choices)) => choices[rng.random_range(0..3)].as_str().into(),
        _ => Datum::Null,
    }
}

#[test]
fn any_partition_and_merge_order_gives_the_flat_result() {
    for seed in 0..200 {
        let rng = &mut Rng::seed_from_u64(seed);
        for &(word, aggregate) in AggregateKind::WORDS.iter().filter(|&&(_, kind)| kind != AggregateKind::Script) {
            let action = any_action(rng, aggregate);
            let data: Vec<_> = (0..rng.random_range(0..150)).map(|_| any_datum(rng, &action)).collect();
            let mut parts = vec![Summary::default(); rng.random_range(1..70)];
            for datum in data.iter().rev() {
                let part = rng.random_range(0..parts.len());
                parts[part].add(&action, value(&action, datum.clone()));
            }
            while parts.len() > 1 {
                let from = parts.swap_remove(rng.random_range(0..parts.len()));
                let into = rng.random_range(0..parts.len());
                parts[into].merge(&action, &from);
            }
            let flat = fold(&action, &data);
            assert_eq!(parts[0], flat, "{word}, seed {seed}");
            assert_eq!(parts[0].outcome(&action, 160), flat.outcome(&action, 160), "{word}, seed {seed}");
        }
    }
}

#[test]
fn numbers_agree_with_plain_arithmetic() {
    let axis_of = |datum: &Datum, axis: usize| match datum {
        Datum::List(list) => list[axis],
        other => other.as_f64().unwrap(),
    };
    for seed in 0..300 {
        let rng = &mut Rng::seed_from_u64(seed);
        for aggregate in [Mean, Median, Sum, Min, Max] {
            let action = any_action(rng, aggregate);
            let data: Vec<_> = (0..rng.random_range(1..150)).map(|_| any_datum(rng, &action)).collect();
            let ([low, high], result) = (action.spec().range.unwrap(), outcome(&action, &data).value);
            for axis in 0..action.spec().axes.unwrap() as usize {
                let mut numbers: Vec<f64> = data.iter().map(|datum| axis_of(datum, axis).clamp(low, high)).collect();
                numbers.sort_by(f64::total_cmp);
                let (count, sum, millionth) = (numbers.len(), numbers.iter().sum::<f64>(), (high - low) / 1e6);
                let step = action.spec().granularity.filter(|&step| step > 0.0).unwrap_or((high - low) / 256.0);
                let (expected, tolerance) = match aggregate {
                    Mean => (sum / count as f64, millionth),
                    Sum => (sum, millionth * count as f64),
                    Median => (numbers[(count - 1) / 2], step),
                    Min => (numbers[0], millionth),
                    _ => (numbers[count - 1], millionth),
                };
                let got = axis_of(&result, axis);
                assert!((got - expected).abs() <= tolerance, "{aggregate:?}, seed {seed}: {got}, not {expected}");
            }
        }
    }
}

#[test]
fn a_minority_cannot_win_by_carrying_more_subtrees() {
    let vote = action(Vote, |_| {});
    let mut total = Summary::default();
    for (left, right) in [(5, 4), (5, 4), (0, 9)] {
        total.merge(&vote, &fold(&vote, &[vec!["left"; left], vec!["right"; right]].concat()));
    }
    let outcome = total.outcome(&vote, 27).unwrap();
    assert_eq!((outcome.value, outcome.weight), ("right".into(), 27));
    assert_eq!(outcome.tally.unwrap().into_values().collect::<Vec<_>>(), [10, 0, 17]);
}
