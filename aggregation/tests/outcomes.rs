//! What each aggregate decides.

mod common;

use common::*;
use sage_aggregation::AggregateKind::{Count, Max, Mean, Median, Min, Quorum, Sum, Vote};
use sage_aggregation::{Datum, PressWindow, SourceKey, Summary, Value};

#[test]
fn a_tie_gives_rest_or_else_the_first_tied_choice() {
    let (plain, resting) = (action(Vote, |_| {}), action(Vote, |spec| spec.rest = "middle".into()));
    assert_eq!(outcome(&plain, &["right", "middle"]).value, "middle".into());
    assert_eq!(outcome(&plain, &["right", "left"]).value, "left".into());
    assert_eq!(outcome(&resting, &["right", "left"]).value, "middle".into());
    assert_eq!(outcome(&resting, &["right", "left", "right"]).value, "right".into());
}

#[test]
fn with_no_contributors_the_value_is_rest_or_null() {
    let nobody = |action| Summary::default().outcome(&action, 9).map(|outcome| (outcome.value, outcome.weight));
    assert_eq!(nobody(action(Vote, |_| {})), Some((Datum::Null, 0)));
    assert_eq!(nobody(action(Sum, |_| {})), Some((Datum::Null, 0)));
    assert_eq!(nobody(action(Mean, |spec| spec.rest = 2.5.into())), Some((2.5.into(), 0)));
    assert_eq!(nobody(action(Count, |_| {})), None);
}

#[test]
fn decimals_come_back_as_they_were_typed() {
    let data = [0.1, 0.2, -12.7, 99.0];
    let results = [Sum, Mean, Median, Min, Max].map(|aggregate| outcome(&action(aggregate, |_| {}), &data).value);
    assert_eq!(results, [32.6, 8.15, 0.1, -12.7, 45.0].map(Datum::from));
    let stick = action(Mean, |spec| spec.axes = Some(2));
    assert_eq!(outcome(&stick, &[[1.0, -3.0], [2.0, 3.0]]).value, [1.5, 0.0].into());
}

#[test]
fn a_quorum_counts_those_who_hold_something_other_than_rest() {
    let vote = action(Vote, |spec| (spec.rest, spec.quorum) = ("middle".into(), Some(0.07)));
    let decided = |left, middle| {
        fold(&vote, &[vec!["left"; left], vec!["middle"; middle]].concat()).outcome(&vote, 100).unwrap().value
    };
    assert_eq!(decided(6, 5), "middle".into());
    assert_eq!(decided(7, 5), "left".into());
}

#[test]
fn values_that_do_not_fit_are_refused_with_what_would() {
    let refusal = |action: sage_aggregation::Action, datum: Datum| action.read(&datum).unwrap_err().to_string();
    assert_eq!(
        refusal(action(Vote, |_| {}), "up\x1b".into()),
        r#"action "it" takes one of "left", "middle", "right", not "up\u{1b}""#
    );
    assert_eq!(refusal(action(Mean, |_| {}), f64::NAN.into()), r#"action "it" takes a number from -45 to 45, not NaN"#);
    assert!(refusal(action(Mean, |spec| spec.axes = Some(2)), 1.0.into()).contains("a list of 2 numbers"));
    assert!(refusal(action(Count, |_| {}), 3.0.into()).contains("no value"));
    assert!(!action(Vote, |_| {}).admits(value(&action(Mean, |_| {}), 1.0)));
}

#[test]
fn count_gives_the_presses_of_one_tick() {
    let (count, mut window) = (action(Count, |spec| spec.choices = choices()), PressWindow::default());
    for (source, choice) in [(1, "left"), (1, "left"), (2, "right")] {
        window.press(at(0), &count, SourceKey(source), value(&count, choice));
    }
    let outcome = window.close(at(200), &count, 5).unwrap();
    assert_eq!((outcome.value, outcome.weight, outcome.tally.unwrap()["left"]), (Datum::Count(3), 2, 2));
    assert_eq!(window.close(at(400), &count, 5), None);
}

#[test]
fn a_quorum_fires_once_for_distinct_sources_within_the_window() {
    let quorum = action(Quorum, |_| {});
    let fired = |presses: &[(i64, u64)]| {
        let (mut window, mut fired) = (PressWindow::default(), Vec::new());
        for now in 0..4000 {
            for &(_, source) in presses.iter().filter(|(when, _)| *when == now) {
                window.press(at(now), &quorum, SourceKey(source), Value::default());
            }
            if now % 200 == 0 {
                fired.extend(window.close(at(now), &quorum, 5).map(|outcome| (now, outcome.weight)));
            }
        }
        fired
    };
    assert_eq!(fired(&[(10, 1), (300, 2), (500, 3), (700, 4)]), [(600, 3)], "spent presses do not count again");
    assert_eq!(fired(&[(10, 1), (20, 1), (30, 1), (40, 2)]), [], "one source is one");
    assert_eq!(fired(&[(10, 1), (300, 2), (1020, 3)]), [], "the first had expired");
    assert_eq!(fired(&[(50, 1), (300, 2), (1020, 3)]), [(1200, 3)], "met between two ticks");
}
