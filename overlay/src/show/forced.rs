//! A result that the operator has taken from the crowd, and its fades.

use sage_aggregation::{Action, AggregateKind, Datum, Kind, Named, Outcome};
use serde::{Deserialize, Serialize};

/// A result that is frozen or overridden.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forced {
    /// The group's name.
    pub group: String,
    /// The action's name.
    pub action: String,
    /// What frames show. A press is left out of frames instead.
    pub value: Datum,
    /// The votes that frames show. With none, all go to the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tally: Option<Named<u64>>,
    /// How many people the tally is of, if each may have several picks. Shares are of this number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voters: Option<u32>,
    /// Whether the order was a freeze, and not an override.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
    /// The way to the value, or back from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fade: Option<Fade>,
}

/// A number's straight way between the operator's value and the crowd's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fade {
    /// Where an override starts. A release has none: it starts at the forced value, and ends where the crowd is.
    pub from: Option<Datum>,
    /// When the fade began, as records have times.
    pub since: u64,
    /// How long it takes.
    pub length_ms: u32,
}

impl Forced {
    /// The names of the group and the action.
    pub(super) fn names(&self) -> (&str, &str) {
        (&self.group, &self.action)
    }

    /// Whether the crowd could give this result for `action`.
    pub(crate) fn is_possible(&self, action: &Action) -> bool {
        let numbers = match &self.value {
            Datum::List(numbers) => numbers.clone(),
            other => Vec::from_iter(other.as_f64()),
        };
        let is_outside = |[low, high]: [f64; 2]| numbers.iter().any(|number| !(low..=high).contains(number));
        self.value.is_null()
            || action.is_scripted()
            || (action.kind() != Kind::Discrete
                && action.read(&self.value).is_ok()
                && (action.spec().aggregate == AggregateKind::Sum || !action.spec().range.is_some_and(is_outside)))
    }

    /// What frames show at the time `millis`, while the crowd says `crowd`.
    pub(crate) fn value_at(&self, millis: u64, crowd: &Datum) -> Datum {
        let Some(fade) = &self.fade else { return self.value.clone() };
        let from = fade.from.as_ref().unwrap_or(&self.value);
        let to = if fade.from.is_some() { &self.value } else { crowd };
        let share = (millis.saturating_sub(fade.since) as f64 / f64::from(fade.length_ms.max(1))).min(1.0);
        let between = |(from, to): (&f64, &f64)| from * (1.0 - share) + to * share;
        match (from, to) {
            (Datum::Number(from), Datum::Number(to)) => between((from, to)).into(),
            (Datum::List(from), Datum::List(to)) if from.len() == to.len() => {
                Datum::List(from.iter().zip(to).map(between).collect())
            }
            _ => self.value.clone(),
        }
    }

    /// Whether this is a release whose fade is over at the time `millis`.
    pub(crate) fn has_faded_out(&self, millis: u64) -> bool {
        let is_over = |fade: &Fade| millis.saturating_sub(fade.since) >= fade.length_ms.into();
        self.fade.as_ref().is_some_and(|fade| fade.from.is_none() && is_over(fade))
    }

    pub(crate) fn impose(&self, millis: u64, action: &Action, outcome: &mut Outcome) {
        outcome.value = self.value_at(millis, &outcome.value);
        outcome.histogram = None;
        outcome.weight = self.voters.unwrap_or(outcome.weight);
        let all = u64::from(outcome.weight.max(1));
        for (choice, votes) in outcome.tally.iter_mut().flatten() {
            *votes = match &self.tally {
                Some(tally) => tally.get(choice).copied().unwrap_or(0),
                None => all * u64::from(self.value.as_str() == Some(choice)),
            };
        }
        outcome.tie = action.is_tied(outcome.tally.as_ref());
    }
}
