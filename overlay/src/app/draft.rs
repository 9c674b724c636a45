//! An app as its author gave it, and the defaults that complete it. Files and builders both come through here.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use sage_aggregation::{
    Action, ActionSpec, AggregateKind, Datum, Kind, Script, ScriptSpec, SpecError, check_color, quoted, respell,
};
use sage_qos::Weights;

use super::check::{AppError, Place, check_count, language_code, refuse};
use super::fields::{Expected, keyword, not_whole};
use super::files::{AppFiles, NoFiles, portable_path};
use super::scene_draft::SceneDraft;
use super::spelling::{merge_repeated_choices, respell_all, respell_choices};
use super::{App, AppAction, AppSpec, Assign, GroupSpec, text};
use crate::adapt::{Adaptation, Tuning};
use crate::limits;

pub(super) const QOS_KEYS: [&str; 3] = ["efficiency", "reliability", "availability"];

/// An unchecked app. Each field is a key of the app file, and `None` asks for its default.
#[derive(Clone, Debug, Default)]
pub struct AppDraft {
    /// `name`.
    pub name: String,
    /// `period_ms`.
    pub period: Option<Duration>,
    /// `join_code`.
    pub join_code: Option<String>,
    /// The weights of efficiency, reliability and availability.
    pub qos: Option<[f64; 3]>,
    /// With no group, the app gets one named `all`.
    pub groups: Vec<GroupDraft>,
    /// The `[[action]]` tables.
    pub actions: Vec<ActionDraft>,
    pub(super) scenes: Vec<SceneDraft>,
    pub(super) title: Option<String>,
    pub(super) language: Option<String>,
    pub(super) presence_ms: Option<u32>,
    pub(super) max_clients: Option<u32>,
    pub(super) max_clients_per_address: Option<u32>,
    pub(super) max_children: Option<u32>,
    pub(super) assign: Option<Assign>,
    pub(super) adaptation: Option<Adaptation>,
    pub(super) adapt: Option<Tuning>,
    pub(super) tickets: Option<u32>,
}

/// One group of an [`AppDraft`].
#[derive(Clone, Debug, Default)]
pub struct GroupDraft {
    /// `name`.
    pub name: String,
    /// Weights that replace the app's.
    pub qos: Option<[f64; 3]>,
    /// `label`.
    pub label: Option<String>,
    /// `color`.
    pub color: Option<String>,
}

/// One action of an [`AppDraft`].
#[derive(Clone, Debug, Default)]
pub struct ActionDraft {
    /// The keys that have no field of their own below.
    pub spec: ActionSpec,
    /// `kind`.
    pub kind: Option<Kind>,
    /// The word for the aggregate, in any letter case.
    pub aggregate: Option<String>,
    /// `rest`.
    pub rest: Option<Datum>,
    /// `ttl_ms`.
    pub ttl: Option<Duration>,
    /// The groups that have the action, if not all do.
    pub groups: Option<Vec<String>>,
    /// The name of a script's file, or else the script itself.
    pub script: Option<String>,
    /// `algorithm`.
    pub algorithm: Option<String>,
    /// The line of the app file on which `script` starts.
    pub(super) script_line: Option<u32>,
    pub(super) operations: Option<u32>,
}

impl AppDraft {
    /// Fills in the defaults, and checks the app.
    pub fn build(self) -> Result<App, SpecError> {
        self.build_with(&NoFiles).map_err(|refusal| refusal.error)
    }

    /// Builds the app, and reads the scripts that it names from `files`.
    pub(super) fn build_with(self, files: &dyn AppFiles) -> Result<App, AppError> {
        // The counts come first, because memory is spent on each pair of a group and an action.
        check_count("group", self.groups.len(), limits::GROUPS).map_err(Place::Group(limits::GROUPS).blame())?;
        check_count("action", self.actions.len(), limits::ACTIONS).map_err(Place::Action(limits::ACTIONS).blame())?;
        check_count("scene", self.scenes.len(), limits::SCENES).map_err(Place::Scene(limits::SCENES).blame())?;
        let period_ms = whole_millis("period_ms", self.period, AppSpec::PERIODS_MS).map_err(Place::Top.blame())?;
        let period_ms = period_ms.unwrap_or(AppSpec::DEFAULT_PERIOD_MS);
        let qos = weights(self.qos).map_err(Place::AppQos.blame())?.unwrap_or_default();

        let mut groups = Vec::new();
        for (index, GroupDraft { name, qos: own, label, color }) in self.groups.into_iter().enumerate() {
            let qos = weights(own).map_err(Place::GroupQos(index).blame())?.unwrap_or(qos);
            groups.push(GroupSpec { name, qos, label, color: color.map(hex_color) });
        }
        if groups.is_empty() {
            groups.push(GroupSpec { name: "all".into(), qos, label: None, color: None });
        }
        let mut actions = Vec::new();
        for (index, draft) in self.actions.into_iter().enumerate() {
            actions.push(draft.build(&groups, period_ms, files).map_err(Place::Action(index).blame())?);
        }
        let action_names = Vec::from_iter(actions.iter().map(|entry| entry.action.name().to_owned()));
        let mut scene_names = self.scenes.iter().filter_map(|scene| scene.name.clone()).collect();
        let mut scenes = Vec::new();
        for (index, draft) in self.scenes.into_iter().enumerate() {
            let place = Place::Scene(index);
            let (mut scene, question) = draft.build(&mut scene_names, &action_names).map_err(place.blame())?;
            if let Some(question) = question {
                let written = question.spec.clone();
                let question = question.build(&groups, period_ms, files).map_err(place.blame())?;
                scene.respell_correct(&written, question.action.spec());
                actions.push(question);
            }
            for group in scene.cues.iter_mut().filter_map(|cue| cue.group.as_mut()) {
                respell(group, groups.iter().map(|group| group.name.as_str()));
            }
            scenes.push(scene);
        }
        let language = self.language.as_deref().map(language_code).transpose().map_err(Place::Top.blame())?;
        let longest_ttl = actions.iter().filter_map(|entry| entry.action.spec().ttl_ms).max();
        App::try_from(AppSpec {
            name: self.name,
            title: self.title,
            language: language.map(Into::into),
            period_ms,
            presence_ms: self.presence_ms.unwrap_or(longest_ttl.unwrap_or(default_ttl_ms(period_ms)).max(5000)),
            max_clients: self.max_clients,
            max_clients_per_address: self.max_clients_per_address,
            max_children: self.max_children.unwrap_or(8),
            assign: self.assign.unwrap_or(Assign::Choose),
            adaptation: self.adaptation.unwrap_or(Adaptation::Rubic),
            adapt: self.adapt.unwrap_or(Tuning::DEFAULT),
            join_code: self.join_code,
            tickets: self.tickets,
            qos,
            groups,
            actions,
            scenes,
        })
    }
}

impl ActionDraft {
    fn build(self, groups: &[GroupSpec], period_ms: u32, files: &dyn AppFiles) -> Result<AppAction, SpecError> {
        let mut spec = self.spec.clone();
        spec.colors = spec.colors.map(|colors| colors.into_iter().map(hex_color).collect());
        merge_repeated_choices(&mut spec);
        let aggregate = match &self.aggregate {
            Some(word) => Some(keyword("aggregate", word, AggregateKind::WORDS)?),
            None => (self.script.is_some() || self.algorithm.is_some()).then_some(AggregateKind::Script),
        };
        spec.kind = self.kind.unwrap_or(match aggregate {
            Some(AggregateKind::Count | AggregateKind::Quorum) => Kind::Discrete,
            None | Some(AggregateKind::Script) if spec.choices.is_none() && spec.range.is_none() => Kind::Discrete,
            _ => Kind::Continuous,
        });
        spec.aggregate = aggregate.unwrap_or(match spec.kind {
            Kind::Discrete if spec.quorum.is_some() => AggregateKind::Quorum,
            Kind::Discrete => AggregateKind::Count,
            _ if spec.range.is_some() => AggregateKind::Mean,
            _ => AggregateKind::Vote,
        });
        Expected::PAIR.require("range", spec.range.iter().flatten().all(|end| end.is_finite()))?;
        Expected::NUMBER.require("granularity", spec.granularity.is_none_or(f64::is_finite))?;
        let mut rest = self.rest.as_ref().map(rest).transpose()?.unwrap_or_default();
        respell_choices(&mut rest, &spec);
        spec.rest = rest;
        let default_ttl = (spec.kind == Kind::Continuous).then_some(default_ttl_ms(period_ms));
        spec.ttl_ms = whole_millis("ttl_ms", self.ttl, AppSpec::lifetimes_ms(period_ms))?.or(default_ttl);
        Expected::NUMBER.require("quorum", spec.quorum.is_none_or(f64::is_finite))?;

        let action = Action::new(spec)?;
        let script = self.compile_script(files)?;
        let known = groups.iter().map(|group| group.name.as_str());
        let mut groups = self.groups.unwrap_or_else(|| known.clone().map(Into::into).collect());
        respell_all(&mut groups, known);
        remove_repeats(&mut groups);
        Ok(AppAction { action, groups, script, algorithm: self.algorithm })
    }

    fn compile_script(&self, files: &dyn AppFiles) -> Result<Option<Script>, SpecError> {
        let Some(given) = self.script.clone() else {
            if self.operations.is_some() {
                return refuse("operations", "`operations` has no effect", "remove it: it is only for a `script`");
            }
            return Ok(None);
        };
        let operations = self.operations.unwrap_or(ScriptSpec::DEFAULT_OPERATIONS);
        let spec = if given.contains('{') {
            ScriptSpec { file: files.app_file_name(), line: self.script_line.unwrap_or(1), operations, source: given }
        } else {
            ScriptSpec { source: read_script(&given, files)?, file: given, line: 1, operations }
        };
        Script::new(spec).map(Some)
    }
}

fn read_script(file: &str, files: &dyn AppFiles) -> Result<String, SpecError> {
    let cause = match files.read(&portable_path(file)).map(|bytes| text::decode(&bytes)) {
        Ok(Ok(source)) => return Ok(source),
        Ok(Err(error)) => format!("{}, line {}: {}", quoted(file), error.line, error.cause),
        Err(cause) => format!("cannot read {}: {cause}", quoted(file)),
    };
    refuse("script", cause, "give a file beside the app file, or the script itself in '''triple quotes'''")
}

fn default_ttl_ms(period_ms: u32) -> u32 {
    period_ms.saturating_mul(5).max(1000)
}

/// The milliseconds of a duration. The caller checks their `bounds`, which are for the message if they overflow.
fn whole_millis(
    key: &'static str,
    time: Option<Duration>,
    bounds: RangeInclusive<u32>,
) -> Result<Option<u32>, SpecError> {
    time.map(|time| time.as_millis().try_into().map_err(|_| not_whole(key, bounds))).transpose()
}

pub(super) fn remove_repeats(names: &mut Vec<String>) {
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
}

/// A colour that CSS knows, as `#rrggbb`. Anything else stays as it is, for the app's check to refuse.
pub(super) fn hex_color(given: String) -> String {
    match csscolorparser::parse(&given.replace(' ', "")).map(|color| color.to_rgba8()) {
        Ok([red, green, blue, _]) if check_color("", &given).is_err() => format!("#{red:02x}{green:02x}{blue:02x}"),
        _ => given,
    }
}

/// Accepts only the values that a file can give for `rest`.
fn rest(given: &Datum) -> Result<Datum, SpecError> {
    match given {
        Datum::Text(_) => Ok(given.clone()),
        Datum::List(numbers) if numbers.iter().all(|number| number.is_finite()) => Ok(given.clone()),
        _ => given.as_f64().filter(|number| number.is_finite()).map(Datum::Number).ok_or(Expected::DATUM.error("rest")),
    }
}

fn weights(given: Option<[f64; 3]>) -> Result<Option<Weights>, SpecError> {
    let Some(given @ [efficiency, reliability, availability]) = given else { return Ok(None) };
    for (key, weight) in QOS_KEYS.into_iter().zip(given) {
        Expected::NUMBER.require(key, weight.is_finite())?;
    }
    let at_fault = given.iter().position(|&weight| weight < 0.0).map_or("", |index| QOS_KEYS[index]);
    let cure = "give `efficiency`, `reliability` and `availability` their proportions, such as 5, 2 and 3";
    Weights::new(efficiency, reliability, availability).map(Some).or_else(|why| refuse(at_fault, why.to_string(), cure))
}
