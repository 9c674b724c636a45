//! Algorithms in Rhai, which travel with an app's settings.

pub(crate) mod data;
mod sandbox;
mod sizes;
mod trial;

use std::sync::Arc;

use rhai::{AST, Dynamic, Map};
use serde::{Deserialize, Serialize};

use self::data::ScriptData;
pub use self::data::ScriptState;
use self::sandbox::Sandbox;
use crate::summary::Scripted;
use crate::{Action, Datum, SpecError, Summary, Tick, Value, plain_line};

/// A script as it is written down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptSpec {
    /// The file that the script is from, for errors.
    pub file: String,
    /// The line of `file` on which the script starts, from 1.
    pub line: u32,
    /// The operations that one tick's run may take, beyond 1,000 for each value or summary that it is given.
    pub operations: u32,
    /// The script's text.
    pub source: String,
}

impl ScriptSpec {
    /// The longest source.
    pub const MAX_BYTES: usize = 32 * 1024;
    /// The default of `operations`, which takes some hundredths of a second.
    pub const DEFAULT_OPERATIONS: u32 = 1_000_000;
    /// The most operations that an app file may allow.
    pub const MAX_OPERATIONS: u32 = 1_000_000_000;

    /// Formats an error at one of the script's own lines.
    fn locate(&self, line: Option<usize>, cause: &str) -> String {
        let line = line.map(|line| format!(":{}", (self.line as usize + line).saturating_sub(1))).unwrap_or_default();
        plain_line(&format!("{}{line}: {cause}", self.file))
    }
}

/// A script that is known to parse, and to have the functions that it needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "ScriptSpec", into = "ScriptSpec")]
pub struct Script(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    spec: ScriptSpec,
    ast: AST,
}

/// What the host keeps of a script from one tick to the next.
#[derive(Default)]
pub(crate) struct Memory {
    /// The script's `this`.
    state: Option<Dynamic>,
    /// The values that the host last folded itself, and what that gave. A ballot's values seldom change.
    folded: Option<(Vec<Value>, Dynamic)>,
}

impl Memory {
    pub fn resume(state: &ScriptState) -> Self {
        Self { state: Some(state.0.to_dynamic()), folded: None }
    }

    pub fn state(&self) -> Option<ScriptState> {
        ScriptState::new(self.state.as_ref()?)
    }
}

impl Script {
    /// Parses `spec`, and runs none of it.
    pub fn new(spec: ScriptSpec) -> Result<Self, SpecError> {
        let refuse = |cause: String, cure: &str| Err(SpecError::new("script", cause, cure));
        if spec.source.len() > ScriptSpec::MAX_BYTES {
            let cause = format!("it is longer than {} bytes", ScriptSpec::MAX_BYTES);
            return refuse(spec.locate(None, &cause), "shorten it");
        } else if !(1..=ScriptSpec::MAX_OPERATIONS).contains(&spec.operations) {
            let cure = format!("use 1 to {}", ScriptSpec::MAX_OPERATIONS);
            let cause = format!("a script cannot have {} operations", spec.operations);
            return Err(SpecError::new("operations", cause, cure));
        }
        let script = match sandbox::compile(&spec) {
            Ok(ast) => Self(Arc::new(Compiled { spec, ast })),
            Err(cause) => return refuse(cause, "correct the script"),
        };
        let lacks = |function| script.0.spec.locate(None, &format!("it has no `fn {function}`"));
        match (script.has("decide", 2), script.has("fold", 2), script.has("merge", 2)) {
            (false, ..) => refuse(lacks("decide(summary, crowd)"), "add one that returns the result"),
            (_, true, false) => refuse(lacks("merge(a, b)"), "add one that makes one summary of two"),
            (_, false, true) => refuse(lacks("fold(summary, value)"), "add one that puts a value into a summary"),
            _ => Ok(script),
        }
    }

    /// The script as it was written down.
    pub fn spec(&self) -> &ScriptSpec {
        &self.0.spec
    }

    /// Whether holders have anything to run. A script that only decides sees the tally and the weight.
    pub fn folds(&self) -> bool {
        self.has("fold", 2)
    }

    /// Folds the values in each summary, and returns whether that succeeded. A fault is left in the summary.
    pub fn fold<'a>(&self, action: &Action, summaries: impl IntoIterator<Item = &'a mut Summary>) -> bool {
        let mut sandbox = Sandbox::new(self);
        summaries.into_iter().filter_map(|summary| summary.scripted.as_deref_mut()).fold(true, |ok, scripted| {
            let values = std::mem::take(&mut scripted.values);
            if ok {
                match self.fold_values(&mut sandbox, action, &values).and_then(|data| self.export("fold", &data)) {
                    Ok(part) => scripted.parts.push(part),
                    Err(fault) => scripted.fault = Some(fault),
                }
            }
            ok && scripted.fault.is_none()
        })
    }

    /// Runs the script's `decide`. Its state is left as it was if the script fails.
    pub(crate) fn decide(&self, memory: &mut Memory, tick: &mut Tick<'_>) -> Result<Datum, String> {
        let (mut sandbox, empty) = (Sandbox::new(self), Scripted::default());
        let summary = match tick.summary.scripted.as_deref().unwrap_or(&empty) {
            Scripted { values, parts, fault: None } if parts.is_empty() && self.folds() => {
                self.fold_new_values(&mut sandbox, tick.action, values, memory)?
            }
            scripted => self.merge_all(&mut sandbox, tick.action, scripted)?,
        };
        let mut next = memory.state.clone().unwrap_or_else(|| Map::new().into());
        let value = self.datum("decide", &sandbox.call("decide", Some(&mut next), (summary, crowd(tick)))?)?;
        for (name, value) in sandbox.take_events() {
            tick.emit(&name, self.datum("emit", &value)?);
        }
        memory.state = Some(next);
        Ok(value)
    }

    fn merge_all(&self, sandbox: &mut Sandbox<'_>, action: &Action, scripted: &Scripted) -> Result<Dynamic, String> {
        if let Some(fault) = &scripted.fault {
            return Err(fault.clone());
        } else if !self.folds() {
            return Ok(Dynamic::UNIT);
        }
        let mut parts = scripted.parts.iter().map(ScriptData::to_dynamic);
        let first = match scripted.values.is_empty().then(|| parts.next()).flatten() {
            Some(part) => part,
            None => self.fold_values(sandbox, action, &scripted.values)?,
        };
        parts.try_fold(first, |whole, part| sandbox.call("merge", None, (whole, part)))
    }

    fn fold_values(&self, sandbox: &mut Sandbox<'_>, action: &Action, values: &[Value]) -> Result<Dynamic, String> {
        let start = if self.has("start", 0) { sandbox.call("start", None, ())? } else { Dynamic::UNIT };
        fold_onto(start, sandbox, action, values)
    }

    /// [`Script::fold_values`], which goes on from the last tick's summary if `values` have only been added to.
    fn fold_new_values(
        &self,
        sandbox: &mut Sandbox<'_>,
        action: &Action,
        values: &[Value],
        memory: &mut Memory,
    ) -> Result<Dynamic, String> {
        let (mut known, start) = match memory.folded.take().filter(|(known, _)| values.starts_with(known)) {
            Some(folded) => folded,
            None => (Vec::new(), self.fold_values(sandbox, action, &[])?),
        };
        sandbox.allow_calls(known.len());
        let new = &values[known.len()..];
        let summary = fold_onto(start, sandbox, action, new)?;
        known.extend_from_slice(new);
        memory.folded = Some((known, summary.clone()));
        Ok(summary)
    }

    fn export(&self, function: &str, data: &Dynamic) -> Result<ScriptData, String> {
        ScriptData::new(data).map_err(|fault| self.0.spec.locate(None, &format!("what `{function}` gave {fault}")))
    }

    fn datum(&self, function: &str, data: &Dynamic) -> Result<Datum, String> {
        let datum = match self.export(function, data)? {
            ScriptData::Nothing => Some(Datum::Null),
            ScriptData::Flag(flag) => Some(Datum::Flag(flag)),
            ScriptData::Text(text) => Some(Datum::Text(text)),
            ScriptData::Whole(count @ 0..) => Some(Datum::Count(count.unsigned_abs())),
            ScriptData::List(list) => list.iter().map(ScriptData::as_f64).collect::<Option<_>>().map(Datum::List),
            part => part.as_f64().map(Datum::Number),
        };
        let cause = || {
            format!("`{function}` gave {data}; a result is a text, a number, an array of numbers, true, false or ()")
        };
        datum.ok_or_else(|| self.0.spec.locate(None, &cause()))
    }

    fn has(&self, name: &str, parameters: usize) -> bool {
        self.0.ast.iter_functions().any(|function| function.name == name && function.params.len() == parameters)
    }
}

impl PartialEq for Script {
    fn eq(&self, other: &Self) -> bool {
        self.0.spec == other.0.spec
    }
}

impl TryFrom<ScriptSpec> for Script {
    type Error = SpecError;

    fn try_from(spec: ScriptSpec) -> Result<Self, SpecError> {
        Self::new(spec)
    }
}

impl From<Script> for ScriptSpec {
    fn from(script: Script) -> Self {
        script.0.spec.clone()
    }
}

fn fold_onto(start: Dynamic, sandbox: &mut Sandbox<'_>, action: &Action, values: &[Value]) -> Result<Dynamic, String> {
    values
        .iter()
        .try_fold(start, |summary, &value| sandbox.call("fold", None, (summary, dynamic(&action.write(value)))))
}

/// The second argument of `decide`.
fn crowd(tick: &Tick<'_>) -> Dynamic {
    let whole = |count: u64| Dynamic::from_int(count as i64);
    let tally = tick.summary.outcome_of(tick.action, Datum::Null).tally.into_iter().flatten();
    let results = tick.results().actions.iter().map(|(name, outcome)| (name.into(), dynamic(&outcome.value)));
    Dynamic::from_map(Map::from([
        ("tick".into(), whole(tick.number())),
        ("population".into(), whole(tick.population().into())),
        ("weight".into(), whole(tick.weight().into())),
        ("tally".into(), Dynamic::from_map(tally.map(|(choice, count)| (choice.into(), whole(count))).collect())),
        ("results".into(), Dynamic::from_map(results.collect())),
    ]))
}

fn dynamic(datum: &Datum) -> Dynamic {
    match datum {
        Datum::Null => Dynamic::UNIT,
        Datum::Flag(flag) => (*flag).into(),
        Datum::Count(count) => (*count as i64).into(),
        Datum::Number(number) => (*number).into(),
        Datum::Text(text) => text.into(),
        Datum::List(list) => Dynamic::from_array(list.iter().map(|&number| number.into()).collect()),
        Datum::Choices(choices) => Dynamic::from_array(choices.iter().map(Into::into).collect()),
    }
}
