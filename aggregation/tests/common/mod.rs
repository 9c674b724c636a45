//! Short ways to make actions and values.
#![allow(dead_code, reason = "each test file uses a part")]

use sage_aggregation::{Action, ActionSpec, AggregateKind, Datum, Kind, Outcome, Summary, Time, Value};

pub fn action(aggregate: AggregateKind, edit: impl FnOnce(&mut ActionSpec)) -> Action {
    let mut spec = ActionSpec::default();
    (spec.name, spec.aggregate) = ("it".into(), aggregate);
    match aggregate {
        AggregateKind::Count | AggregateKind::Quorum => spec.kind = Kind::Discrete,
        AggregateKind::Vote => (spec.choices, spec.ttl_ms) = (choices(), Some(1000)),
        _ => (spec.range, spec.ttl_ms) = (Some([-45.0, 45.0]), Some(1000)),
    }
    edit(&mut spec);
    Action::new(spec).unwrap()
}

pub fn choices() -> Option<Vec<String>> {
    Some(vec!["left".into(), "middle".into(), "right".into()])
}

pub fn value(action: &Action, datum: impl Into<Datum>) -> Value {
    action.read(&datum.into()).unwrap().unwrap()
}

pub fn fold<T: Into<Datum> + Clone>(action: &Action, data: &[T]) -> Summary {
    let mut summary = Summary::default();
    data.iter().for_each(|datum| summary.add(action, value(action, datum.clone())));
    summary
}

pub fn outcome<T: Into<Datum> + Clone>(action: &Action, data: &[T]) -> Outcome {
    fold(action, data).outcome(action, data.len() as u32).unwrap()
}

pub fn at(millis: i64) -> Time {
    Time::from_micros(millis * 1000)
}
