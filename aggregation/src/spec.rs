//! An action as the app file describes it, and the rules that a description must keep.

use serde::{Deserialize, Serialize};

use crate::name::check_choice;
use crate::scale::Scale;
use crate::{Control, Datum, Tilt, check_name, quoted};

/// The most choices of one action.
pub const MAX_CHOICES: usize = u64::BITS as usize;
/// The most numbers in one value.
pub const MAX_AXES: usize = 3;
/// The most granularity steps of a median, whose summary has an entry for each step in use.
const MAX_MEDIAN_STEPS: f64 = 10_000.0;
/// The longest quorum window.
pub const MAX_WINDOW_MS: u32 = 600_000;

/// How long a source's value lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A value lasts until it is replaced, or its TTL ends.
    #[default]
    Continuous,
    /// A value is one press.
    Discrete,
    /// A value lasts until it is replaced or reset.
    Ballot,
}

/// How the values of a group become one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AggregateKind {
    /// The choice with most votes.
    #[default]
    Vote,
    /// The arithmetic mean.
    Mean,
    /// The lower median: exact for a ballot of one number, and else within one granularity step.
    Median,
    /// The sum.
    Sum,
    /// The smallest value.
    Min,
    /// The largest value.
    Max,
    /// The number of presses in a tick.
    Count,
    /// Fires once when enough distinct sources have pressed within a window.
    Quorum,
    /// A script, or an algorithm that the hosting program has registered.
    Script,
}

/// Which of a source's values a script sees in one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Values {
    /// The source's last value.
    Latest,
    /// All that the source sent in the tick, or else the value that it holds.
    All,
}

impl Values {
    /// Every option, by its word in the app file.
    pub const WORDS: &[(&str, Self)] = &[("latest", Self::Latest), ("all", Self::All)];
}

impl Kind {
    /// Every kind, by its word in the app file.
    pub const WORDS: &[(&str, Self)] =
        &[("continuous", Self::Continuous), ("discrete", Self::Discrete), ("ballot", Self::Ballot)];
}

impl AggregateKind {
    /// Every aggregate, by its word in the app file.
    pub const WORDS: &[(&str, Self)] = &[
        ("vote", Self::Vote),
        ("mean", Self::Mean),
        ("median", Self::Median),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("count", Self::Count),
        ("quorum", Self::Quorum),
        ("script", Self::Script),
    ];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, kind)| *kind == self).map_or("", |(word, _)| word)
    }
}

/// The description of an action. Fields have the names and meanings of the app file's keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ActionSpec {
    /// The action's name in messages and frames.
    pub name: String,
    /// How long a value lasts.
    pub kind: Kind,
    /// How values become one.
    pub aggregate: AggregateKind,
    /// The values of an action that is not numeric.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choices: Option<Vec<String>>,
    /// How many choices one ballot may have. A ballot is then a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pick: Option<u32>,
    /// The lowest and highest value of a numeric action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// Numbers in one value; 1 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub axes: Option<u32>,
    /// The step below which a change is not worth sending; 1/256 of the range unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granularity: Option<f64>,
    /// The result when nobody contributes.
    #[serde(skip_serializing_if = "Datum::is_null")]
    pub rest: Datum,
    /// How long a continuous value lasts without renewal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_ms: Option<u32>,
    /// The share of the population that must take part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quorum: Option<f64>,
    /// How long a press counts towards a quorum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_ms: Option<u32>,
    /// What a script sees of each source: every press and the latest of anything else, unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Values>,
    /// The text that is shown instead of the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The texts that are shown instead of each choice, or at the ends of a range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Vec<String>>,
    /// The colour of each choice or of a press, or the colours along a range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub colors: Option<Vec<String>>,
    /// What a player touches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<Control>,
    /// Which lean of a phone steers the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tilt: Option<Tilt>,
}

/// Why a description was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {cure}")]
#[non_exhaustive]
pub struct SpecError {
    /// The key at fault.
    pub key: &'static str,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub cure: String,
}

impl SpecError {
    /// An error about `key`.
    pub fn new(key: &'static str, cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { key, cause: cause.into(), cure: cure.into() }
    }
}

impl ActionSpec {
    /// Whether the action is a ballot of one number. People type those, so they are kept exactly, and not in fixed point.
    pub(crate) fn is_exact(&self) -> bool {
        self.kind == Kind::Ballot && self.range.is_some() && self.axes == Some(1)
    }

    /// Checks the description and fills in its defaults. `rest` is left to [`crate::Action`].
    pub(crate) fn complete(&mut self) -> Result<(), SpecError> {
        if let Err(fault) = check_name(&self.name) {
            let cause = format!("the action's name {fault}");
            return Err(SpecError::new("name", cause, "use a short name on one line"));
        }
        self.check_aggregate()?;
        self.check_unused_keys()?;
        self.check_choices()?;
        self.complete_range()?;
        self.complete_quorum()?;
        self.check_appearance()?;
        if self.kind == Kind::Continuous && self.ttl_ms.is_none() {
            let cause = format!("continuous action {} has no TTL", quoted(&self.name));
            return Err(SpecError::new("ttl_ms", cause, "add `ttl_ms = 1000`"));
        }
        Ok(())
    }

    fn check_aggregate(&self) -> Result<(), SpecError> {
        use AggregateKind::{Count, Quorum, Script, Vote};
        let (name, word) = (quoted(&self.name), self.aggregate.word());
        let refuse = |needs: &str, but: &str, cure: &str| {
            let cause = format!("`aggregate = \"{word}\"` needs {needs}, but action {name} {but}");
            Err(SpecError::new("aggregate", cause, cure))
        };
        let discrete = self.kind == Kind::Discrete;
        match (self.aggregate, self.choices.is_some(), self.range.is_some()) {
            (_, true, true) => {
                let cause = format!("action {name} has both `choices` and `range`");
                Err(SpecError::new("range", cause, "keep one of them"))
            }
            (Count | Quorum | Script, ..) if discrete => Ok(()),
            (Script, false, false) => {
                refuse("values", "has none", "add `choices = [\"left\", \"right\"]` or `range = [-1, 1]`")
            }
            (Script, ..) => Ok(()),
            (Count | Quorum, ..) => refuse("presses", "is not discrete", "use `kind = \"discrete\"`"),
            _ if discrete => refuse(
                "values that last",
                "is discrete",
                "use `aggregate = \"count\"` or `\"quorum\"`, or another `kind`",
            ),
            (Vote, true, _) => Ok(()),
            (Vote, _, true) => refuse(
                "choices",
                "has `range`",
                "use `aggregate = \"mean\"`, or replace `range` with `choices = [\"left\", \"right\"]`",
            ),
            (Vote, ..) => refuse("choices", "has none", "add `choices = [\"left\", \"right\"]`"),
            (_, _, true) => Ok(()),
            (_, true, _) => refuse(
                "numbers",
                "has `choices`",
                "use `aggregate = \"vote\"`, or replace `choices` with `range = [-1, 1]`",
            ),
            _ => refuse("numbers", "has no `range`", "add `range = [-1, 1]`"),
        }
    }

    /// A key with no effect is a misunderstanding, which is better found before the show.
    fn check_unused_keys(&self) -> Result<(), SpecError> {
        let (lasts, numeric) = (self.kind != Kind::Discrete, self.range.is_some());
        let (windowed, counted) = (self.aggregate == AggregateKind::Quorum, self.aggregate == AggregateKind::Count);
        let scripted = self.aggregate == AggregateKind::Script;
        let voted = self.aggregate == AggregateKind::Vote;
        let ballot = self.kind == Kind::Ballot;
        let keys = [
            ("range", numeric, lasts, "continuous actions and ballots"),
            ("rest", !self.rest.is_null(), lasts, "continuous actions and ballots"),
            ("axes", self.axes.is_some(), numeric, "actions with a `range`"),
            ("granularity", self.granularity.is_some(), numeric, "actions with a `range`"),
            ("ttl_ms", self.ttl_ms.is_some(), self.kind == Kind::Continuous, "continuous actions"),
            ("window_ms", self.window_ms.is_some(), windowed, "`aggregate = \"quorum\"`"),
            ("quorum", self.quorum.is_some(), !counted && !scripted, "aggregates other than \"count\" and \"script\""),
            ("values", self.values.is_some(), scripted && !ballot, "scripts of presses and continuous actions"),
            ("choices", self.choices.is_some(), !windowed, "aggregates \"vote\" and \"count\""),
            ("pick", self.pick.is_some(), ballot && voted, "ballots with `choices` and no script"),
            ("rest", !self.rest.is_null(), self.pick.is_none(), "actions without `pick`"),
        ];
        match keys.into_iter().find(|&(_, given, used, _)| given && !used) {
            Some((key, _, _, users)) => {
                let cause = format!("`{key}` has no effect on action {}", quoted(&self.name));
                Err(SpecError::new(key, cause, format!("remove it: it is only for {users}")))
            }
            None => Ok(()),
        }
    }

    fn check_choices(&self) -> Result<(), SpecError> {
        let Some(choices) = &self.choices else { return Ok(()) };
        let refuse = |cause: String, cure: &str| Err(SpecError::new("choices", cause, cure));
        if !(1..=MAX_CHOICES).contains(&choices.len()) {
            let cause = format!("action {} has {} choices", quoted(&self.name), choices.len());
            return refuse(cause, &format!("list 1 to {MAX_CHOICES}"));
        }
        if let Some(pick) = self.pick.filter(|pick| !(1..=choices.len() as u32).contains(pick)) {
            let cause = format!("nobody can pick {pick} of {} choices", choices.len());
            return Err(SpecError::new("pick", cause, format!("use 1 to {}", choices.len())));
        }
        for (index, choice) in choices.iter().enumerate() {
            if let Err(fault) = check_choice(choice) {
                return refuse(format!("choice {} {fault}", index + 1), "use a short text on one line");
            }
            if choices[..index].contains(choice) {
                return refuse(format!("choice {} is listed twice", quoted(choice)), "remove one");
            }
        }
        Ok(())
    }

    fn complete_range(&mut self) -> Result<(), SpecError> {
        let Some([low, high]) = self.range else { return Ok(()) };
        let (width, size) = (high - low, low.abs().max(high.abs()));
        let refuse =
            |fault: &str, cure: &str| Err(SpecError::new("range", format!("the range [{low}, {high}] {fault}"), cure));
        if !width.is_finite() || size > Scale::MAX_END {
            return refuse("is too large", "keep both ends within ±1e12");
        } else if width <= 0.0 {
            return refuse("is empty", "put the lower end first, as in `range = [-1, 1]`");
        } else if width < Scale::MIN_WIDTH * size.max(1.0) {
            return refuse("is too narrow", "make it at least a millionth wide, and a millionth of its ends");
        }
        let axes = *self.axes.get_or_insert(1);
        if !(1..=MAX_AXES as u32).contains(&axes) {
            return Err(SpecError::new("axes", format!("a value cannot have {axes} axes"), "use 1, 2 or 3"));
        }
        let step = *self.granularity.get_or_insert(width / 256.0);
        if !(0.0..=width).contains(&step) {
            let cause = format!("a granularity of {step} does not fit the range");
            return Err(SpecError::new("granularity", cause, format!("use 0 to {width}")));
        }
        let has_bins = self.aggregate == AggregateKind::Median && !self.is_exact();
        if has_bins && step > 0.0 && width / step > MAX_MEDIAN_STEPS {
            let cause = format!("a median can have at most {MAX_MEDIAN_STEPS} steps");
            let cure = format!("use a granularity of {} or more", width / MAX_MEDIAN_STEPS);
            return Err(SpecError::new("granularity", cause, cure));
        }
        Ok(())
    }

    fn complete_quorum(&mut self) -> Result<(), SpecError> {
        if self.aggregate == AggregateKind::Quorum {
            self.quorum.get_or_insert(0.5);
            let window = *self.window_ms.get_or_insert(1000);
            if !(1..=MAX_WINDOW_MS).contains(&window) {
                let cause = format!("a window of {window} ms is out of bounds");
                return Err(SpecError::new("window_ms", cause, format!("use 1 to {MAX_WINDOW_MS}")));
            }
        }
        match self.quorum {
            Some(share) if !(0.0..=1.0).contains(&share) => {
                let cause = format!("`quorum` is a share of the population, and {share} is not");
                Err(SpecError::new("quorum", cause, "use 0 to 1: half is `quorum = 0.5`"))
            }
            _ => Ok(()),
        }
    }
}
