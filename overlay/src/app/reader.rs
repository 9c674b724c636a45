//! Reads an app file into a draft, and finds the line of each error.

use std::ops::RangeInclusive;

use sage_aggregation::{ActionSpec, Control, Kind, MAX_AXES, MAX_CHOICES, MAX_WINDOW_MS, ScriptSpec, Tilt, Values};

use super::check::{AppError, Place};
use super::draft::{ActionDraft, AppDraft, GroupDraft, QOS_KEYS};
use super::fields::{self, Fields};
use super::files::{AppFiles, NoFiles};
use super::scene::SceneCue;
use super::scene_draft::SceneDraft;
use super::{App, AppSpec, Assign, Cue, FileError, Scene, text};
use crate::adapt::{Adaptation, Tuning};
use crate::{limits, millis};

/// The format that this release reads. A file without `version` is of format 1.
const VERSION: u32 = 1;

const TOP_VALUES: &[&str] = &[
    "version",
    "name",
    "period_ms",
    "presence_ms",
    "max_clients",
    "max_clients_per_address",
    "max_children",
    "adapt",
    "tickets",
    "assign",
    "adaptation",
    "join_code",
    "title",
    "language",
];
const TOP_TABLES: &[&str] = &["qos", "group", "action", "scene"];
const ACTION_KEYS: &[&str] = &[
    "name",
    "kind",
    "aggregate",
    "choices",
    "pick",
    "range",
    "axes",
    "granularity",
    "rest",
    "ttl_ms",
    "quorum",
    "window_ms",
    "script",
    "operations",
    "algorithm",
    "values",
    "groups",
    "label",
    "labels",
    "colors",
    "control",
    "tilt",
];
const SCENE_KEYS: &[&str] = &["name", "question", "label", "actions", "correct", "seconds", "leaderboard", "cue"];
const ASSIGNS: &[(&str, Assign)] = &[("choose", Assign::Choose), ("balance", Assign::Balance)];
const ADAPTATIONS: &[(&str, Adaptation)] = &[
    ("rubic", Adaptation::Rubic),
    ("aiad", Adaptation::Aiad),
    ("aimd", Adaptation::Aimd),
    ("cimd", Adaptation::Cimd),
    ("none", Adaptation::None),
];

/// The keys at the top of an app file that the hosting program reads for itself.
#[derive(Clone, Copy, Default)]
pub struct HostKeys {
    /// Keys with a plain value.
    pub values: &'static [&'static str],
    /// Keys that start a table.
    pub tables: &'static [&'static str],
}

impl HostKeys {
    /// Every key that the top of the file may have, in the order in which errors list them.
    pub fn top_keys(self) -> Vec<&'static str> {
        [TOP_VALUES, self.values, TOP_TABLES, self.tables].concat()
    }
}

impl App {
    /// Reads an app file that has no [`HostKeys`] and names no other file.
    pub fn from_toml(contents: impl AsRef<[u8]>) -> Result<Self, FileError> {
        Self::read(contents.as_ref(), &NoFiles, HostKeys::default(), |_, _| Ok(())).map(|(app, ())| app)
    }

    /// Reads an app file. Once the app is checked, `read_host_keys` gets the top table to read `host_keys` from.
    pub fn read<T>(
        contents: &[u8],
        files: &dyn AppFiles,
        host_keys: HostKeys,
        read_host_keys: impl FnOnce(Fields<'_>, &Self) -> Result<T, FileError>,
    ) -> Result<(Self, T), FileError> {
        let text = text::decode(contents)?;
        let table = fields::parse(&text)?;
        let top = Fields::top(&text, &table);
        let top_keys = host_keys.top_keys();
        top.version(VERSION)?;
        top.allow(&top_keys, &[])?;
        match read_app(top, &top_keys)?.build_with(files) {
            Ok(app) => read_host_keys(top, &app).map(|own| (app, own)),
            Err(AppError { place, error }) => Err(table_at(top, place).unwrap_or(top).locate(error)),
        }
    }
}

fn table_at(top: Fields<'_>, place: Place) -> Option<Fields<'_>> {
    match place {
        Place::Top => Some(top),
        Place::AppQos => top.nth_table("qos", 0),
        Place::Group(index) => top.nth_table("group", index),
        Place::GroupQos(index) => top.nth_table("group", index)?.nth_table("qos", 0),
        Place::Action(index) => top.nth_table("action", index),
        Place::Scene(index) => top.nth_table("scene", index),
        Place::SceneCue { scene, cue } => top.nth_table("scene", scene)?.nth_table("cue", cue),
    }
}

fn read_app(top: Fields<'_>, top_keys: &[&str]) -> Result<AppDraft, FileError> {
    let groups = top.tables("group")?;
    let actions = top.tables("action")?;
    let scenes = top.tables("scene")?;
    let period_ms = top.whole("period_ms", AppSpec::PERIODS_MS)?;
    let lifetimes = AppSpec::lifetimes_ms(period_ms.unwrap_or(AppSpec::DEFAULT_PERIOD_MS));
    let read_own_action = |&table: &Fields<'_>| {
        table.allow(ACTION_KEYS, top_keys)?;
        read_action(table, table.name("action")?, lifetimes.clone())
    };
    Ok(AppDraft {
        name: top.name("app")?,
        period: period_ms.map(millis),
        qos: read_qos(top, top_keys)?,
        groups: groups.iter().map(|&group| read_group(group, top_keys)).collect::<Result<_, _>>()?,
        actions: actions.iter().map(read_own_action).collect::<Result<_, _>>()?,
        scenes: scenes.iter().map(|&scene| read_scene(scene, lifetimes.clone(), top_keys)).collect::<Result<_, _>>()?,
        language: top.text("language")?,
        title: top.text("title")?,
        presence_ms: top.whole("presence_ms", lifetimes.clone())?,
        max_clients: top.whole("max_clients", AppSpec::CLIENTS)?,
        max_clients_per_address: top.whole("max_clients_per_address", AppSpec::CLIENTS)?,
        adapt: top.table("adapt")?.map(|adapt| read_tuning(adapt, top_keys)).transpose()?,
        tickets: top.whole("tickets", 1..=limits::TICKETS)?,
        max_children: top.whole("max_children", AppSpec::CHILDREN)?,
        assign: top.keyword("assign", ASSIGNS)?,
        adaptation: top.keyword("adaptation", ADAPTATIONS)?,
        join_code: top.code("join_code")?,
    })
}

fn read_tuning(adapt: Fields<'_>, top_keys: &[&str]) -> Result<Tuning, FileError> {
    adapt.allow(&["decide_ms", "good_ticks", "alpha", "beta", "step", "min", "max"], top_keys)?;
    let default = Tuning::DEFAULT;
    let tuning = Tuning {
        decide_ms: adapt.whole("decide_ms", Tuning::DECIDE_MS)?.unwrap_or(default.decide_ms),
        good_ticks: adapt.whole("good_ticks", Tuning::GOOD_TICKS)?.unwrap_or(default.good_ticks),
        alpha: adapt.number("alpha")?.unwrap_or(default.alpha),
        beta: adapt.number("beta")?.unwrap_or(default.beta),
        step: adapt.number("step")?.unwrap_or(default.step),
        min: adapt.number("min")?.unwrap_or(default.min),
        max: adapt.number("max")?.unwrap_or(default.max),
    };
    tuning.check().map(|()| tuning).map_err(|error| adapt.locate(error))
}

fn read_qos(owner: Fields<'_>, top_keys: &[&str]) -> Result<Option<[f64; 3]>, FileError> {
    let Some(qos) = owner.table("qos")? else { return Ok(None) };
    qos.allow(&QOS_KEYS, top_keys)?;
    let [efficiency, reliability, availability] = QOS_KEYS.map(|key| qos.number(key).map(Option::unwrap_or_default));
    Ok(Some([efficiency?, reliability?, availability?]))
}

fn read_group(group: Fields<'_>, top_keys: &[&str]) -> Result<GroupDraft, FileError> {
    group.allow(&["name", "qos", "label", "color"], top_keys)?;
    Ok(GroupDraft {
        name: group.name("group")?,
        qos: read_qos(group, top_keys)?,
        label: group.text("label")?,
        color: group.text("color")?,
    })
}

fn read_scene(table: Fields<'_>, lifetimes: RangeInclusive<u32>, top_keys: &[&str]) -> Result<SceneDraft, FileError> {
    let mut question_keys = ACTION_KEYS.iter().copied().filter(|key| !SCENE_KEYS.contains(key));
    table.allow(&Vec::from_iter(SCENE_KEYS.iter().copied().chain(question_keys.clone())), top_keys)?;
    let mut question = None;
    if let Some(text) = table.text("question")? {
        if table.has("label") {
            return Err(table.error("label", "the scene has both `question` and `label`", "remove `label`"));
        }
        let mut ballot = read_action(table, String::new(), lifetimes)?;
        ballot.spec.label = Some(text);
        question = Some(ballot);
    } else if let Some(key) = question_keys.find(|key| table.has(key)) {
        let cure = if table.has("label") { "write `question` in place of `label`" } else { "add `question = \"…\"`" };
        return Err(table.error(key, format!("`{key}` needs a question"), cure));
    }
    let scene = Scene {
        label: table.text("label")?,
        actions: table.texts("actions")?.unwrap_or_default(),
        correct: table.datum("correct", table.has("choices"))?,
        seconds: table.whole("seconds", Scene::SECONDS)?,
        leaderboard: table.flag("leaderboard")?.unwrap_or(false),
        cues: table.tables("cue")?.into_iter().map(read_cue).collect::<Result<_, _>>()?,
        ..Scene::default()
    };
    Ok(SceneDraft { name: table.text("name")?, question, scene })
}

fn read_cue(table: Fields<'_>) -> Result<SceneCue, FileError> {
    table.allow(&["group", "text", "color", "vibrate_ms", "data", "pattern", "bpm"], &[])?;
    let cue = Cue {
        text: table.text("text")?,
        color: table.text("color")?,
        vibrate_ms: table.whole("vibrate_ms", Cue::VIBRATION_MS)?,
        data: table.json("data")?,
        pattern: table.texts("pattern")?.unwrap_or_default(),
        bpm: table.number("bpm")?,
        ..Cue::default()
    };
    Ok(SceneCue { group: table.text("group")?, cue: cue.normalized() })
}

fn read_action(action: Fields<'_>, name: String, lifetimes: RangeInclusive<u32>) -> Result<ActionDraft, FileError> {
    let mut draft = ActionDraft {
        aggregate: action.text("aggregate")?,
        kind: action.keyword("kind", Kind::WORDS)?,
        rest: action.datum("rest", action.has("choices"))?,
        ttl: action.whole("ttl_ms", lifetimes)?.map(millis),
        groups: action.texts("groups")?,
        operations: action.whole("operations", 1..=ScriptSpec::MAX_OPERATIONS)?,
        script: action.text("script")?,
        script_line: action.has("script").then(|| action.first_line("script") as u32),
        algorithm: action.text("algorithm")?,
        spec: ActionSpec::default(),
    };
    let spec = &mut draft.spec;
    spec.name = name;
    spec.choices = action.texts("choices")?;
    spec.pick = action.whole("pick", 1..=MAX_CHOICES as u32)?;
    spec.range = action.pair("range")?;
    spec.axes = action.whole("axes", 1..=MAX_AXES as u32)?;
    spec.granularity = action.number("granularity")?;
    spec.quorum = action.number("quorum")?;
    spec.window_ms = action.whole("window_ms", 1..=MAX_WINDOW_MS)?;
    spec.values = action.keyword("values", Values::WORDS)?;
    spec.label = action.text("label")?;
    spec.labels = action.texts("labels")?;
    spec.colors = action.texts("colors")?;
    spec.control = action.keyword("control", Control::WORDS)?;
    spec.tilt = action.keyword("tilt", Tilt::WORDS)?;
    Ok(draft)
}
