//! The app file: its keys and their defaults.

use sage_aggregation::{Action, ActionSpec, AggregateKind, Control, Kind, Script, ScriptSpec, Tilt, Values, quoted};
use sage_qos::Weights;

use super::check::counted;
use super::fields::{self, Fields};
use super::local::{Beside, Local, Nowhere, relative};
use super::{App, AppAction, AppError, AppSpec, Assign, FileError, GroupSpec, Place, text};
use crate::adapt::{Adaptation, Tuning};
use crate::limits;

/// The format that this release reads. A file without `version` is of format 1.
const VERSION: u32 = 1;

pub(super) const TOP_KEYS: &[&str] = &[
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
    "screen",
    "controller",
    "qos",
    "group",
    "action",
    "output",
];
const ACTION_KEYS: &[&str] = &[
    "name",
    "kind",
    "aggregate",
    "choices",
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
const QOS_KEYS: [&str; 3] = ["efficiency", "reliability", "availability"];
const ASSIGNS: &[(&str, Assign)] = &[("choose", Assign::Choose), ("balance", Assign::Balance)];
const ADAPTATIONS: &[(&str, Adaptation)] = &[
    ("rubic", Adaptation::Rubic),
    ("aiad", Adaptation::Aiad),
    ("aimd", Adaptation::Aimd),
    ("cimd", Adaptation::Cimd),
    ("none", Adaptation::None),
];

impl App {
    /// Reads the contents of an app file.
    pub fn from_toml(contents: impl AsRef<[u8]>) -> Result<Self, FileError> {
        Self::from_toml_beside(contents, &Nowhere)
    }

    /// The same, and finds the files that it names.
    #[doc(hidden)]
    pub fn from_toml_beside(contents: impl AsRef<[u8]>, beside: &dyn Beside) -> Result<Self, FileError> {
        let text = text::decode(contents.as_ref())?;
        let table = fields::parse(&text)?;
        let top = Fields::top(&text, &table);
        top.version(VERSION)?;
        top.allow(TOP_KEYS, &[])?;
        let (groups, actions) = (top.tables("group")?, top.tables("action")?);
        let app =
            Self::try_from(read_app(top, &groups, &actions, beside)?).map_err(
                |AppError(place, error)| match place {
                    Place::Top => top.locate(error),
                    Place::Group(index) => groups.get(index).unwrap_or(&top).locate(error),
                    Place::Action(index) => actions[index].locate(error),
                },
            )?;
        Ok(Self { local: Local::read(top, &app, beside)?, ..app })
    }
}

fn read_app(
    top: Fields<'_>,
    groups: &[Fields<'_>],
    actions: &[Fields<'_>],
    beside: &dyn Beside,
) -> Result<AppSpec, FileError> {
    let name = top.name("app")?;
    // Before anything is built for each pair of them.
    for (key, tables, limit) in [("group", groups, limits::GROUPS), ("action", actions, limits::ACTIONS)] {
        if let Some(extra) = tables.get(limit) {
            counted(key, tables.len(), limit).map_err(|error| extra.locate(error))?;
        }
    }
    let period_ms = top.whole("period_ms")?.unwrap_or(200);
    let default_ttl = period_ms.saturating_mul(5).max(1000);
    let qos = read_weights(top)?.unwrap_or_default();

    let mut groups = groups.iter().map(|&group| read_group(group, qos)).collect::<Result<Vec<_>, _>>()?;
    if groups.is_empty() {
        groups.push(GroupSpec { name: "all".into(), qos, label: None, color: None });
    }
    let actions = actions
        .iter()
        .map(|&action| read_action(action, &groups, default_ttl, beside))
        .collect::<Result<Vec<_>, _>>()?;
    let longest_ttl = actions.iter().filter_map(|entry| entry.action.spec().ttl_ms).max();
    Ok(AppSpec {
        name,
        title: top.text("title")?,
        period_ms,
        presence_ms: top.whole("presence_ms")?.unwrap_or(longest_ttl.unwrap_or(default_ttl).max(5000)),
        max_clients: top.whole("max_clients")?,
        max_clients_per_address: top.whole("max_clients_per_address")?,
        adapt: read_tuning(top)?,
        tickets: top.whole("tickets")?,
        max_children: top.whole("max_children")?.unwrap_or(8),
        assign: top.keyword("assign", ASSIGNS)?.unwrap_or(Assign::Choose),
        adaptation: top.keyword("adaptation", ADAPTATIONS)?.unwrap_or(Adaptation::Rubic),
        join_code: top.code("join_code")?,
        qos,
        groups,
        actions,
    })
}

fn read_tuning(top: Fields<'_>) -> Result<Tuning, FileError> {
    let (Some(adapt), usual) = (top.table("adapt")?, Tuning::DEFAULT) else { return Ok(Tuning::DEFAULT) };
    adapt.allow(&["decide_ms", "good_ticks", "alpha", "beta", "step", "min", "max"], TOP_KEYS)?;
    let tuning = Tuning {
        decide_ms: adapt.whole("decide_ms")?.unwrap_or(usual.decide_ms),
        good_ticks: adapt.whole("good_ticks")?.unwrap_or(usual.good_ticks),
        alpha: adapt.number("alpha")?.unwrap_or(usual.alpha),
        beta: adapt.number("beta")?.unwrap_or(usual.beta),
        step: adapt.number("step")?.unwrap_or(usual.step),
        min: adapt.number("min")?.unwrap_or(usual.min),
        max: adapt.number("max")?.unwrap_or(usual.max),
    };
    tuning.check().map(|()| tuning).map_err(|error| adapt.locate(error))
}

fn read_weights(owner: Fields<'_>) -> Result<Option<Weights>, FileError> {
    let Some(qos) = owner.table("qos")? else { return Ok(None) };
    qos.allow(&QOS_KEYS, TOP_KEYS)?;
    let mut weights = [0.0; 3];
    for (weight, key) in weights.iter_mut().zip(QOS_KEYS) {
        *weight = qos.number(key)?.unwrap_or(0.0);
    }
    let at_fault = QOS_KEYS.into_iter().zip(weights).find(|&(_, weight)| weight < 0.0).map_or("", |(key, _)| key);
    let cure = "give `efficiency`, `reliability` and `availability` their proportions, such as 5, 2 and 3";
    Weights::new(weights[0], weights[1], weights[2])
        .map(Some)
        .map_err(|error| qos.error(at_fault, error.to_string(), cure))
}

fn read_group(group: Fields<'_>, app_qos: Weights) -> Result<GroupSpec, FileError> {
    group.allow(&["name", "qos", "label", "color"], TOP_KEYS)?;
    Ok(GroupSpec {
        name: group.name("group")?,
        qos: read_weights(group)?.unwrap_or(app_qos),
        label: group.text("label")?,
        color: group.text("color")?,
    })
}

fn read_action(
    action: Fields<'_>,
    groups: &[GroupSpec],
    default_ttl: u32,
    beside: &dyn Beside,
) -> Result<AppAction, FileError> {
    action.allow(ACTION_KEYS, TOP_KEYS)?;
    let scripted = (action.has("script") || action.has("algorithm")).then_some(AggregateKind::Script);
    let aggregate = action.keyword("aggregate", AggregateKind::WORDS)?.or(scripted);
    let kind = action.keyword("kind", Kind::WORDS)?.unwrap_or(match aggregate {
        Some(AggregateKind::Count | AggregateKind::Quorum) => Kind::Discrete,
        None | Some(AggregateKind::Script) if !action.has("choices") && !action.has("range") => Kind::Discrete,
        _ => Kind::Continuous,
    });
    let mut spec = ActionSpec::default();
    spec.name = action.name("action")?;
    spec.kind = kind;
    spec.aggregate = aggregate.unwrap_or(match kind {
        Kind::Discrete if action.has("quorum") => AggregateKind::Quorum,
        Kind::Discrete => AggregateKind::Count,
        _ if action.has("range") => AggregateKind::Mean,
        _ => AggregateKind::Vote,
    });
    spec.choices = action.texts("choices")?;
    spec.range = action.pair("range")?;
    spec.axes = action.whole("axes")?;
    spec.granularity = action.number("granularity")?;
    spec.rest = action.datum("rest")?.unwrap_or_default();
    spec.ttl_ms = action.whole("ttl_ms")?.or((kind == Kind::Continuous).then_some(default_ttl));
    spec.quorum = action.number("quorum")?;
    spec.window_ms = action.whole("window_ms")?;
    spec.values = action.keyword("values", Values::WORDS)?;
    spec.label = action.text("label")?;
    spec.labels = action.texts("labels")?;
    spec.colors = action.texts("colors")?;
    spec.control = action.keyword("control", Control::WORDS)?;
    spec.tilt = action.keyword("tilt", Tilt::WORDS)?;

    let mut own = action.texts("groups")?.unwrap_or_else(|| groups.iter().map(|group| group.name.clone()).collect());
    let mut seen = std::collections::BTreeSet::new();
    own.retain(|group| seen.insert(group.clone()));
    Ok(AppAction {
        action: Action::new(spec).map_err(|error| action.locate(error))?,
        groups: own,
        script: read_script(action, beside)?,
        algorithm: action.text("algorithm")?,
    })
}

/// `script` is the name of a file, or else the script itself.
fn read_script(action: Fields<'_>, beside: &dyn Beside) -> Result<Option<Script>, FileError> {
    let operations = action.whole("operations")?;
    let Some(given) = action.text("script")? else {
        let unused =
            |_| Err(action.error("operations", "`operations` has no effect", "remove it: it is only for a `script`"));
        return operations.map_or(Ok(None), unused);
    };
    let (file, line, source) = if given.contains('{') {
        (beside.name(), action.first_line("script") as u32, given)
    } else {
        let refuse = |cause| {
            action.error(
                "script",
                cause,
                "give a file beside the app file, or the script itself in '''triple quotes'''",
            )
        };
        let bytes = beside
            .read(&relative(&given))
            .map_err(|cause| refuse(format!("cannot read {}: {cause}", quoted(&given))))?;
        let source = text::decode(&bytes)
            .map_err(|error| refuse(format!("{}, line {}: {}", quoted(&given), error.line, error.cause)))?;
        (given, 1, source)
    };
    let operations = operations.unwrap_or(ScriptSpec::DEFAULT_OPERATIONS);
    Script::new(ScriptSpec { file, line, operations, source }).map(Some).map_err(|error| action.locate(error))
}
