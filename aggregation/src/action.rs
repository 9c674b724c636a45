//! A checked action, and the values that it takes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::scale::Scale;
use crate::{ActionSpec, AggregateKind, Datum, Kind, MAX_AXES, SpecError, Values, position_of_text, quoted};

/// Something that a source can do, known to be consistent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ActionSpec", into = "ActionSpec")]
pub struct Action {
    spec: ActionSpec,
    scale: Option<Scale>,
    rest: Option<Value>,
}

/// One value of an action: a choice's index, a bit for each picked choice, a point in fixed point on each axis, or the
/// bits of a ballot's one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value(pub(crate) [u32; MAX_AXES]);

impl Value {
    fn of_bits(bits: u64) -> Self {
        Self([bits as u32, (bits >> 32) as u32, 0])
    }

    fn bits(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }

    fn of_number(number: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self::of_bits((number + 0.0).to_bits())
    }

    /// The number that a ballot's voter gave, which may be outside the range.
    pub(crate) fn number(self) -> f64 {
        f64::from_bits(self.bits())
    }
}

/// Why a value does not fit an action.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("action {action} takes {expected}, not {got}")]
pub struct ValueError {
    action: String,
    expected: String,
    got: String,
}

impl Action {
    /// Checks `spec` and fills in its defaults.
    pub fn new(mut spec: ActionSpec) -> Result<Self, SpecError> {
        spec.complete()?;
        let scale = spec.range.map(|[low, high]| Scale::new(low, high));
        let mut action = Self { spec, scale, rest: None };
        let rest = action.spec.rest.clone();
        if !rest.is_null() {
            let refuse = || {
                let cause = format!("{rest} is not a value of action {}", quoted(action.name()));
                SpecError::new("rest", cause, format!("use {}", action.expected()))
            };
            let [low, high] = action.spec.range.unwrap_or_default();
            let outside = |number: &f64| !(low..=high).contains(number);
            if rest.as_f64().iter().any(outside) || matches!(&rest, Datum::List(list) if list.iter().any(outside)) {
                return Err(refuse());
            }
            action.rest = Some(action.value(&rest).map_err(|_| refuse())?);
        }
        Ok(action)
    }

    /// The action's description, with its defaults filled in.
    pub fn spec(&self) -> &ActionSpec {
        &self.spec
    }

    /// The action's name in messages and frames.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// How long the action's values last.
    pub fn kind(&self) -> Kind {
        self.spec.kind
    }

    /// Whether a script or a registered algorithm gives the action's result.
    pub fn is_scripted(&self) -> bool {
        self.spec.aggregate == AggregateKind::Script
    }

    /// Whether the action's script sees all of a source's values in a tick, rather than the last.
    pub fn takes_all(&self) -> bool {
        self.spec.values.map_or(self.kind() == Kind::Discrete, |values| values == Values::All)
    }

    /// How long a continuous value lasts without renewal; zero for other kinds.
    pub fn ttl(&self) -> Duration {
        Duration::from_millis(self.spec.ttl_ms.unwrap_or(0).into())
    }

    /// Reads what a source sent. `None` is a withdrawal, which a press never is.
    pub fn read(&self, datum: &Datum) -> Result<Option<Value>, ValueError> {
        let is_empty = self.spec.pick.is_some()
            && (matches!(datum, Datum::List(list) if list.is_empty()) || *datum == Datum::Choices(Vec::new()));
        if is_empty || (datum.is_null() && self.kind() != Kind::Discrete) {
            return Ok(None);
        }
        self.value(datum).map(Some)
    }

    /// Whether `value`, which came from a peer, is one that [`Action::read`] could have made.
    pub fn admits(&self, value: Value) -> bool {
        if let Some(pick) = self.spec.pick {
            let count = value.bits().count_ones();
            return (1..=pick).contains(&count) && self.chosen(value).count() as u32 == count && value.0[2] == 0;
        }
        if self.spec.is_exact() {
            return value.number().is_finite() && value == Value::of_number(value.number());
        }
        let top = self.scale.map_or(self.choices().len().saturating_sub(1) as u32, |scale| scale.top());
        let (used, unused) = value.0.split_at(self.axes());
        used.iter().all(|&point| point <= top) && unused.iter().all(|&point| point == 0)
    }

    /// Writes `value` as a source would, and as it counts: a number is within the range.
    pub fn write(&self, value: Value) -> Datum {
        match self.choices().get(value.0[0] as usize) {
            _ if self.spec.is_exact() => Datum::Number(self.clamped(value.number())),
            _ if self.spec.pick.is_some() => {
                Datum::Choices(self.chosen(value).map(|index| self.choices()[index as usize].clone()).collect())
            }
            Some(choice) => Datum::Text(choice.clone()),
            None => self.numbers(|axis, scale| scale.number(value.0[axis].into(), 1, 1)),
        }
    }

    /// Like [`Action::write`], but a ballot's number is as its voter gave it, even outside the range. This is the form to
    /// store and to judge, so that clamping makes no answer right.
    pub fn write_as_given(&self, value: Value) -> Datum {
        if self.spec.is_exact() { Datum::Number(value.number()) } else { self.write(value) }
    }

    /// The nearest number that the range's fixed point has, if the action is numeric.
    pub fn rounded(&self, number: f64) -> Option<f64> {
        self.scale.map(|scale| scale.number(scale.point(number).into(), 1, 1))
    }

    /// The nearest number within the range.
    pub(crate) fn clamped(&self, number: f64) -> f64 {
        self.spec.range.map_or(number, |[low, high]| number.max(low).min(high) + 0.0)
    }

    /// Whether `value` counts as the action's `rest`.
    pub(crate) fn is_rest(&self, value: Value) -> bool {
        let counted = if self.spec.is_exact() { Value::of_number(self.clamped(value.number())) } else { value };
        self.rest == Some(counted)
    }

    /// The indexes of the choices in a value of an action with `pick`.
    pub(crate) fn chosen(&self, value: Value) -> impl Iterator<Item = u32> {
        (0..self.choices().len() as u32).filter(move |index| value.bits() >> index & 1 == 1)
    }

    pub(crate) fn choices(&self) -> &[String] {
        self.spec.choices.as_deref().unwrap_or_default()
    }

    pub(crate) fn axes(&self) -> usize {
        self.spec.axes.unwrap_or(1) as usize
    }

    pub(crate) fn rest(&self) -> Option<Value> {
        self.rest
    }

    /// The granularity in fixed point; 1 where every change matters.
    pub(crate) fn step(&self) -> u32 {
        self.scale.map_or(1, |scale| scale.span(self.spec.granularity.unwrap_or(0.0)))
    }

    /// The width of a median's bins.
    pub(crate) fn bin(&self) -> u32 {
        match self.scale {
            Some(scale) if self.spec.granularity == Some(0.0) => scale.top() / 256,
            _ => self.step(),
        }
    }

    /// The point of zero on a range, modulo the step: granularity boundaries are counted from it.
    pub(crate) fn phase(&self) -> u32 {
        self.scale.map_or(0, |scale| scale.point(0.0) % self.step())
    }

    /// How many of `population` make the quorum, if there is one.
    pub(crate) fn quorum_of(&self, population: u32) -> Option<u32> {
        // In millionths, because 0.07 × 100 is 7.000000000000001 and would round up to 8.
        let share = (self.spec.quorum? * 1e6).round() as u64;
        Some(((share * u64::from(population)).div_ceil(1_000_000) as u32).max(1))
    }

    /// A number for each axis; null if the action is not numeric.
    pub(crate) fn numbers(&self, number: impl Fn(usize, &Scale) -> f64) -> Datum {
        match &self.scale {
            None => Datum::Null,
            Some(scale) if self.axes() == 1 => Datum::Number(number(0, scale)),
            Some(scale) => Datum::List((0..self.axes()).map(|axis| number(axis, scale)).collect()),
        }
    }

    fn value(&self, datum: &Datum) -> Result<Value, ValueError> {
        let value = match (&self.spec.choices, self.scale, datum) {
            (Some(_), ..) if self.spec.pick.is_some() => self.picks(datum.choices()),
            (Some(_), ..) => {
                let index = datum.as_str().and_then(|given| self.index_of(given));
                index.map(|index| Value([index as u32, 0, 0]))
            }
            _ if self.spec.is_exact() => datum.as_f64().filter(|number| number.is_finite()).map(Value::of_number),
            (_, Some(scale), Datum::List(list)) if self.axes() > 1 => self.points(scale, list),
            (_, Some(scale), _) => datum.as_f64().and_then(|number| self.points(scale, &[number])),
            (None, None, _) => matches!(datum, Datum::Null | Datum::Flag(true)).then(Value::default),
        };
        value.ok_or_else(|| ValueError {
            action: quoted(self.name()),
            expected: self.expected(),
            got: datum.to_string(),
        })
    }

    fn index_of(&self, choice: &str) -> Option<usize> {
        position_of_text(self.choices().iter().map(String::as_str), choice)
    }

    /// Two spellings of one choice count once: a stored ballot has both if its voter was offered both.
    fn picks(&self, given: &[String]) -> Option<Value> {
        let mut picks = 0;
        for (place, choice) in given.iter().enumerate() {
            if given[..place].contains(choice) {
                return None;
            }
            picks |= 1 << self.index_of(choice)?;
        }
        Some(Value::of_bits(picks)).filter(|&value| self.admits(value))
    }

    fn points(&self, scale: Scale, numbers: &[f64]) -> Option<Value> {
        let fits = numbers.len() == self.axes() && numbers.iter().all(|number| number.is_finite());
        fits.then(|| Value(std::array::from_fn(|axis| numbers.get(axis).map_or(0, |&number| scale.point(number)))))
    }

    fn expected(&self) -> String {
        match (self.spec.range, self.axes()) {
            (Some([low, high]), 1) => format!("a number from {low} to {high}"),
            (Some([low, high]), axes) => format!("a list of {axes} numbers from {low} to {high}"),
            (None, _) if self.choices().is_empty() => "no value".into(),
            (None, _) => {
                let choices: Vec<String> = self.choices().iter().map(|choice| quoted(choice)).collect();
                let count = self.spec.pick.map_or("one".into(), |pick| format!("a list of up to {pick}, each once,"));
                format!("{count} of {}", choices.join(", "))
            }
        }
    }
}

impl TryFrom<ActionSpec> for Action {
    type Error = SpecError;
    fn try_from(spec: ActionSpec) -> Result<Self, SpecError> {
        Self::new(spec)
    }
}

impl From<Action> for ActionSpec {
    fn from(action: Action) -> Self {
        action.spec
    }
}
