//! An app: its groups, actions, period and QoS weights.

pub(crate) mod fields;
mod file;
mod local;
pub(crate) mod text;

use std::time::Duration;

use sage_aggregation::{Action, ActionSpec, Kind, SpecError, check_color, check_label, check_name, quoted};
use sage_qos::Weights;
use serde::{Deserialize, Serialize};

pub use self::local::{Beside, Local};
pub use self::text::FileError;
use crate::adapt::{Adaptation, Tuning};
use crate::{GroupLook, GroupOutline, Outline, limits, millis};

/// A checked app, with its defaults filled in. It serializes as `sage-node check` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "AppSpec", into = "AppSpec")]
pub struct App {
    spec: AppSpec,
    groups: Vec<Group>,
    local: Local,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppSpec {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub period_ms: u32,
    pub presence_ms: u32,
    pub max_clients: Option<u32>,
    pub max_clients_per_address: Option<u32>,
    pub max_children: u32,
    pub assign: Assign,
    pub adaptation: Adaptation,
    pub adapt: Tuning,
    pub join_code: Option<String>,
    pub tickets: Option<u32>,
    pub qos: Weights,
    pub groups: Vec<GroupSpec>,
    pub actions: Vec<AppAction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Assign {
    Choose,
    Balance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GroupSpec {
    pub name: String,
    pub qos: Weights,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppAction {
    #[serde(flatten)]
    pub action: Action,
    pub groups: Vec<String>,
}

/// A group with its own actions at hand. Messages name an action by its index in one of these lists.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub name: String,
    pub weights: Weights,
    /// In the order of the app file.
    pub actions: Vec<Action>,
    /// Those that holders fold.
    pub continuous: Vec<Action>,
}

/// The table of the app file that an error is in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Top,
    Group(usize),
    Action(usize),
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub(crate) struct AppError(Place, SpecError);

impl App {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The time between its frames.
    pub fn period(&self) -> Duration {
        millis(self.spec.period_ms)
    }

    /// Whether any action is a ballot, which a host must store.
    pub fn has_ballots(&self) -> bool {
        self.ballots().next().is_some()
    }

    /// What its host does besides publishing it.
    #[doc(hidden)]
    pub fn local(&self) -> &Local {
        &self.local
    }

    /// What sources must present.
    pub fn join_code(&self) -> Option<&str> {
        self.spec.join_code.as_deref()
    }

    /// How many tickets it admits, if it asks for them.
    pub fn tickets(&self) -> Option<u32> {
        self.spec.tickets
    }

    /// The names of its ballots. One that several groups have may come more than once.
    pub fn ballots(&self) -> impl Iterator<Item = &str> {
        self.spec.actions.iter().filter(|entry| entry.action.kind() == Kind::Ballot).map(|entry| entry.action.name())
    }

    /// What anybody may know of it.
    #[doc(hidden)]
    pub fn outline(&self) -> Outline {
        let group = |(look, group): (GroupLook, &Group)| GroupOutline { look, actions: group.specs() };
        Outline {
            name: self.spec.name.clone(),
            title: self.spec.title.clone(),
            period_ms: self.spec.period_ms,
            needs_code: self.needs_code(),
            groups: self.looks().zip(&self.groups).map(group).collect(),
        }
    }

    pub(crate) fn needs_code(&self) -> bool {
        self.spec.join_code.is_some() || self.spec.tickets.is_some()
    }

    pub(crate) fn looks(&self) -> impl Iterator<Item = GroupLook> {
        self.spec.groups.iter().map(|group| GroupLook {
            name: group.name.clone(),
            label: group.label.clone(),
            color: group.color.clone(),
        })
    }

    pub(crate) fn spec(&self) -> &AppSpec {
        &self.spec
    }

    pub(crate) fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub(crate) fn group_named(&self, name: &str) -> Option<u8> {
        self.groups.iter().position(|group| group.name == name).map(|index| index as u8)
    }

    /// The action that a message names by its indexes, if it is of this kind.
    pub(crate) fn action(&self, group: u8, action: u8, kind: Kind) -> Option<&Action> {
        self.groups.get(usize::from(group))?.actions.get(usize::from(action)).filter(|action| action.kind() == kind)
    }
}

impl Group {
    pub fn specs(&self) -> Vec<ActionSpec> {
        self.actions.iter().map(|action| action.spec().clone()).collect()
    }
}

impl TryFrom<AppSpec> for App {
    type Error = AppError;

    /// Files and settings from the network both come through here.
    fn try_from(spec: AppSpec) -> Result<Self, AppError> {
        spec.check_top().map_err(|error| AppError(Place::Top, error))?;
        for index in 0..spec.groups.len() {
            spec.check_group(index).map_err(|error| AppError(Place::Group(index), error))?;
        }
        let mut frame_bytes = 0;
        for index in 0..spec.actions.len() {
            spec.check_action(index, &mut frame_bytes).map_err(|error| AppError(Place::Action(index), error))?;
        }
        let group = |group: &GroupSpec| {
            let own = spec.actions.iter().filter(|entry| entry.groups.contains(&group.name));
            let actions: Vec<Action> = own.map(|entry| entry.action.clone()).collect();
            let continuous = actions.iter().filter(|action| action.kind() == Kind::Continuous).cloned().collect();
            Group { name: group.name.clone(), weights: group.qos, actions, continuous }
        };
        Ok(Self { groups: spec.groups.iter().map(group).collect(), spec, local: Local::default() })
    }
}

impl From<App> for AppSpec {
    fn from(app: App) -> Self {
        app.spec
    }
}

impl AppSpec {
    const MAX_PERIOD_MS: u32 = 60_000;
    const MAX_PRESENCE_MS: u32 = 3_600_000;

    fn check_top(&self) -> Result<(), SpecError> {
        named("app", &self.name)?;
        self.title.iter().try_for_each(|title| check_label("title", title))?;
        within("period_ms", self.period_ms, 10, Self::MAX_PERIOD_MS)?;
        within("max_clients", self.max_clients.unwrap_or(1), 1, 1_000_000)?;
        within("max_clients_per_address", self.max_clients_per_address.unwrap_or(1), 1, 1_000_000)?;
        within("tickets", self.tickets.unwrap_or(1), 1, limits::TICKETS)?;
        self.adapt.check()?;
        within("max_children", self.max_children, 1, 64)?;
        for (key, count, limit) in
            [("group", self.groups.len(), limits::GROUPS), ("action", self.actions.len(), limits::ACTIONS)]
        {
            counted(key, count, limit)?;
        }
        // A default presence follows the TTLs, so a TTL that is too long is reported as such below.
        if self.actions.iter().all(|entry| entry.action.ttl() <= millis(Self::MAX_PRESENCE_MS)) {
            within("presence_ms", self.presence_ms, self.period_ms + 1, Self::MAX_PRESENCE_MS)?;
        }
        match &self.join_code {
            Some(_) if self.tickets.is_some() => Err(SpecError::new(
                "join_code",
                "the app has both `join_code` and `tickets`",
                "keep one: a ticket is its holder's code",
            )),
            Some(code) if !(1..=limits::ID_BYTES).contains(&code.len()) => {
                let cure = format!("use 1 to {} bytes, or remove it", limits::ID_BYTES);
                Err(SpecError::new("join_code", format!("the join code is {} bytes long", code.len()), cure))
            }
            _ => Ok(()),
        }
    }

    fn check_group(&self, index: usize) -> Result<(), SpecError> {
        let GroupSpec { name, label, color, .. } = &self.groups[index];
        named("group", name)?;
        label.iter().try_for_each(|label| check_label("label", label))?;
        color.iter().try_for_each(|color| check_color("color", color))?;
        if self.groups[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(SpecError::new("name", format!("there are two groups named {}", quoted(name)), "rename one"));
        }
        Ok(())
    }

    fn check_action(&self, index: usize, frame_bytes: &mut usize) -> Result<(), SpecError> {
        let AppAction { action, groups } = &self.actions[index];
        let name = quoted(action.name());
        let names = || self.groups.iter().map(|group| group.name.as_str());
        if let Some(unknown) = groups.iter().find(|group| names().all(|name| name != *group)) {
            return Err(SpecError::new(
                "groups",
                format!("there is no group {}", quoted(unknown)),
                fields::suggest(unknown, names()),
            ));
        } else if groups.is_empty() {
            return Err(SpecError::new(
                "groups",
                format!("action {name} is in no group"),
                "remove `groups` to mean all of them",
            ));
        }
        let clashes = |earlier: &AppAction| {
            earlier.action.name() == action.name() && earlier.groups.iter().any(|group| groups.contains(group))
        };
        if self.actions[..index].iter().any(clashes) {
            return Err(SpecError::new("name", format!("a group has two actions named {name}"), "rename one"));
        }
        if let Some(ttl) = action.spec().ttl_ms {
            let (period, presence) = (self.period_ms, self.presence_ms.min(Self::MAX_PRESENCE_MS));
            if ttl <= period {
                let cause = format!("a TTL of {ttl} ms would end between two sends, since `period_ms` is {period}");
                return Err(SpecError::new("ttl_ms", cause, format!("use more than {period}, such as {}", 5 * period)));
            } else if ttl > presence {
                let cause =
                    format!("action {name} has a TTL of {ttl} ms, but a silent source is gone after {presence}");
                return Err(SpecError::new(
                    "ttl_ms",
                    cause,
                    format!("set `ttl_ms` to {presence} or less, or raise `presence_ms`"),
                ));
            }
        }
        // Names, with room for quotes and numbers.
        let tally: usize = action.spec().choices.iter().flatten().map(|choice| choice.len() + 12).sum();
        *frame_bytes += groups.len() * (tally + action.name().len() + 64);
        if *frame_bytes > limits::FRAME_BYTES {
            let cause = format!("with action {name} a frame could pass the limit of {} bytes", limits::FRAME_BYTES);
            return Err(SpecError::new("name", cause, "use fewer groups, actions or choices, or shorter names"));
        }
        Ok(())
    }
}

fn named(what: &str, name: &str) -> Result<(), SpecError> {
    check_name(name)
        .map_err(|fault| SpecError::new("name", format!("the {what}'s name {fault}"), "use a short name on one line"))
}

fn within(key: &'static str, value: u32, low: u32, high: u32) -> Result<(), SpecError> {
    match (low..=high).contains(&value) {
        true => Ok(()),
        false => {
            Err(SpecError::new(key, format!("`{key} = {value}` is out of bounds"), format!("use {low} to {high}")))
        }
    }
}

fn counted(key: &'static str, count: usize, limit: usize) -> Result<(), SpecError> {
    match count {
        0 => {
            Err(SpecError::new(key, format!("the app has no {key}"), format!("add `[[{key}]]`, and a `name` below it")))
        }
        _ if count > limit => {
            Err(SpecError::new(key, format!("the app has {count} {key}s"), format!("the limit is {limit}")))
        }
        _ => Ok(()),
    }
}
