//! What a person types is what counts: a ballot's number is exact, and a choice has any Unicode spelling.

mod common;

use common::*;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use sage_aggregation::AggregateKind::{self, Count, Max, Mean, Median, Min, Sum, Vote};
use sage_aggregation::{Action, Datum, Kind};

const WIDE: [f64; 2] = [0.0, 2e9];

fn ballot(aggregate: AggregateKind, range: [f64; 2]) -> Action {
    action(aggregate, |spec| {
        spec.kind = Kind::Ballot;
        spec.ttl_ms = None;
        spec.range = Some(range);
    })
}

fn results(range: [f64; 2], answers: &[f64]) -> [f64; 5] {
    [Min, Median, Max, Mean, Sum].map(|aggregate| outcome(&ballot(aggregate, range), answers).value.as_f64().unwrap())
}

#[test]
fn any_number_within_any_range_comes_back_as_it_is() {
    let rng = &mut Rng::seed_from_u64(0);
    for _ in 0..2000 {
        let width = 10_f64.powi(rng.random_range(-5..11)) * rng.random_range(1.0..9.0);
        let low = width * rng.random_range(-9.0..9.0);
        let range = [low, low + width];
        let action = ballot(Mean, range);
        for number in [low, low + width, low + width * rng.random::<f64>()] {
            assert!(action.admits(value(&action, number)));
            assert_eq!(action.write(value(&action, number)), number.into());
            assert_eq!(results(range, &[number]), [number; 5]);
            assert_eq!(results(range, &[number; 7])[..4], [number; 4]);
        }
    }
}

#[test]
fn the_results_of_a_ballot_are_as_exact_as_its_answers() {
    let light = [299_792_459.0, 299_792_457.0, 299_792_458.0];
    assert_eq!(results(WIDE, &light), [299_792_457.0, 299_792_458.0, 299_792_459.0, 299_792_458.0, 899_377_374.0]);
    assert_eq!(results(WIDE, &[0.2, 0.1]), [0.1, 0.1, 0.2, 0.15, 0.3]);
    assert_eq!(results(WIDE, &[100.0, 250.0]), [100.0, 100.0, 250.0, 175.0, 350.0]);
    assert_eq!(results([-1e12, 1e12], &[42.195, -7.5, -0.0, -9.0]), [-9.0, -7.5, 42.195, 6.424, 25.695]);
}

#[test]
fn a_mean_that_never_ends_is_the_same_as_in_fixed_point() {
    for high in [10.0, 16.0, 200.0, 1e7] {
        let held = action(Mean, |spec| spec.range = Some([0.0, high]));
        let answers = [1.0, 2.5, 2.0];
        assert_eq!(outcome(&ballot(Mean, [0.0, high]), &answers), outcome(&held, &answers));
    }
}

#[test]
fn a_ballot_that_is_taken_back_leaves_no_trace() {
    for aggregate in [Min, Median, Max, Mean, Sum] {
        let action = ballot(aggregate, WIDE);
        let mut summary = fold(&action, &[0.125, 5.0, 5.0, 9e9]);
        for number in [0.125, 5.0, 9e9] {
            assert!(summary.remove(&action, value(&action, number)));
        }
        assert_eq!(summary, fold(&action, &[5.0]));
    }
}

#[test]
fn a_number_outside_the_range_counts_as_its_end_and_is_kept_as_given() {
    let action = ballot(Mean, [0.0, 100.0]);
    let outside = value(&action, 250.0);
    assert!(action.admits(outside));
    assert_eq!(action.write(outside), 100.0.into());
    assert_eq!(action.write_as_given(outside), 250.0.into());
    assert_eq!(results([0.0, 100.0], &[f64::MIN, 250.0]), [0.0, 0.0, 100.0, 50.0, 100.0]);
    assert!(action.read(&f64::INFINITY.into()).is_err());

    let mut spec = action.spec().clone();
    spec.rest = 0.0.into();
    spec.quorum = Some(1.0);
    let below_rest = outcome(&Action::new(spec).unwrap(), &[-5.0, 80.0]);
    assert_eq!(below_rest.value, 0.0.into(), "an answer that counts as `rest` is no part of the quorum");
}

#[test]
fn the_median_of_a_ballot_takes_any_granularity() {
    let mut spec = ballot(Median, WIDE).spec().clone();
    spec.granularity = Some(1.0);
    assert_eq!(outcome(&Action::new(spec).unwrap(), &[1.0, 2.5, 3.0]).value, 2.5.into());
}

#[test]
fn a_choice_counts_in_any_spelling_and_keeps_that_of_the_app() {
    let [composed, combining] = ["Caf\u{e9}", "Cafe\u{301}"];
    for own in [composed, combining] {
        let choices = Some(vec!["Tea".into(), own.into()]);
        for aggregate in [Vote, Count] {
            let action = action(aggregate, |spec| spec.choices = choices.clone());
            assert_eq!(outcome(&action, &[composed, combining]).tally.unwrap()[own], 2);
        }
        let several = action(Vote, |spec| {
            spec.kind = Kind::Ballot;
            spec.ttl_ms = None;
            spec.choices = choices;
            spec.pick = Some(2);
        });
        let both = Datum::Choices(vec![composed.into(), combining.into()]);
        assert_eq!(several.write(value(&several, both)), Datum::Choices(vec![own.into()]));
    }
}
