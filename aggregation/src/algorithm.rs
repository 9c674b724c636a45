//! The paper's `Algorithm`: a rule of the user's own, which decides at the host.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::name::check_choice;
use crate::script::Memory;
use crate::{
    Action, Datum, GroupFrame, Kind, MAX_AXES, Named, Outcome, Script, ScriptState, Summary, check_name, plain_line,
    quoted, respell,
};

/// The most events that one decision may emit.
pub(crate) const EVENTS: usize = 16;

/// Turns one group's values of one action into its result, once a tick.
///
/// It runs on a thread of its own, so it may take its time: frames go on with its last result. A closure with the
/// signature of [`Algorithm::decide`] is an algorithm.
pub trait Algorithm: Send + 'static {
    /// Returns the tick's result. With `None`, a press is left out of the frame, and any other action is at `rest`.
    fn decide(&mut self, tick: &mut Tick<'_>) -> Option<Datum>;
}

impl<F: FnMut(&mut Tick<'_>) -> Option<Datum> + Send + 'static> Algorithm for F {
    fn decide(&mut self, tick: &mut Tick<'_>) -> Option<Datum> {
        self(tick)
    }
}

/// The input of an [`Algorithm`] for one tick.
pub struct Tick<'a> {
    pub(crate) action: &'a Action,
    pub(crate) summary: &'a Summary,
    pub(crate) situation: &'a Situation,
    pub(crate) events: Vec<(String, Datum)>,
}

impl Tick<'_> {
    /// The tick of the frame that is being made.
    pub fn number(&self) -> u64 {
        self.situation.tick
    }

    /// The number of sources in the group, whether or not they do anything.
    pub fn population(&self) -> u32 {
        self.situation.population
    }

    /// The number of sources that contributed.
    pub fn weight(&self) -> u32 {
        self.summary.weight()
    }

    /// The values that sources contributed. A press without choices is null.
    pub fn values(&self) -> impl Iterator<Item = Datum> {
        self.summary.scripted.iter().flat_map(|scripted| &scripted.values).map(|&value| self.action.write(value))
    }

    /// The group's last frame.
    pub fn results(&self) -> &GroupFrame {
        &self.situation.results
    }

    /// Adds an event, which one frame shows as an action of this name. There may be 16 in a tick.
    pub fn emit(&mut self, name: &str, value: impl Into<Datum>) {
        self.events.push((name.into(), value.into()));
    }
}

/// What the host knows besides the action's own summary.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    /// The tick of the frame that is being made.
    pub tick: u64,
    /// The group's population.
    pub population: u32,
    /// The group's last frame.
    pub results: GroupFrame,
}

/// What a [`Decider`] made of one tick.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The action's result. It is `None` only for a press that is left out.
    pub outcome: Option<Outcome>,
    /// The emitted events, which one frame shows.
    pub events: Named<Outcome>,
    /// Why the script or algorithm failed. The action is then as if nothing had been returned.
    pub fault: Option<String>,
}

/// A script or an algorithm, with the state that it keeps between the ticks of one group.
pub struct Decider(Rule);

enum Rule {
    Script(Script, Memory),
    Native(Box<dyn Algorithm>),
}

impl Decider {
    /// A decider that runs `script`, whose state starts as an empty map.
    pub fn script(script: Script) -> Self {
        Self(Rule::Script(script, Memory::default()))
    }

    /// A decider that goes on with `script` from the state that it had on another host.
    pub fn resume(script: Script, state: &ScriptState) -> Self {
        Self(Rule::Script(script, Memory::resume(state)))
    }

    /// A script's state, if it is plain data of up to 64 kB.
    pub fn state(&self) -> Option<ScriptState> {
        if let Rule::Script(_, memory) = &self.0 { memory.state() } else { None }
    }

    /// A decider that runs `algorithm`. A panic in it is a fault like any other.
    pub fn native(algorithm: Box<dyn Algorithm>) -> Self {
        Self(Rule::Native(algorithm))
    }

    /// Decides for the `summary` of a whole group.
    pub fn decide(&mut self, action: &Action, summary: &Summary, situation: &Situation) -> Decision {
        let mut tick = Tick { action, summary, situation, events: Vec::new() };
        let value = match &mut self.0 {
            Rule::Script(script, memory) => script.decide(memory, &mut tick),
            Rule::Native(algorithm) => catch_unwind(AssertUnwindSafe(|| algorithm.decide(&mut tick)))
                .map(Option::unwrap_or_default)
                .map_err(|_| "its algorithm panicked".into()),
        };
        let (mut value, events, fault) = match value.and_then(|value| check(&value, &tick.events).map(|()| value)) {
            Ok(value) => (value, tick.events, None),
            Err(fault) => (Datum::Null, Vec::new(), Some(plain_line(&fault))),
        };
        if let Datum::Text(text) = &mut value {
            respell(text, action.choices().iter().map(String::as_str));
        }
        let event = |(name, value)| (name, Outcome { value, weight: summary.weight(), ..Outcome::default() });
        let outcome = match value {
            Datum::Null if action.kind() == Kind::Discrete => None,
            Datum::Null => summary.outcome(action, situation.population),
            value => Some(summary.outcome_of(action, value)),
        };
        Decision { outcome, events: events.into_iter().map(event).collect(), fault }
    }
}

impl fmt::Debug for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decider").finish_non_exhaustive()
    }
}

/// What goes into a frame must be as safe to show as what comes from an app file.
fn check(value: &Datum, events: &[(String, Datum)]) -> Result<(), String> {
    if events.len() > EVENTS {
        return Err(format!("it emitted more than {EVENTS} events in one tick"));
    }
    for (name, _) in events {
        check_name(name).map_err(|fault| format!("the name of event {} {fault}", quoted(name)))?;
    }
    events.iter().map(|(_, value)| value).chain([value]).try_for_each(|value| match value {
        Datum::Text(text) => check_choice(text).map_err(|fault| format!("the result {} {fault}", quoted(text))),
        Datum::Number(number) if !number.is_finite() => Err(format!("the result is {number}")),
        Datum::List(list) if list.len() > MAX_AXES || list.iter().any(|number| !number.is_finite()) => {
            Err(format!("a result may have up to {MAX_AXES} numbers, all finite; this is {value}"))
        }
        _ => Ok(()),
    })
}
