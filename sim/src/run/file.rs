//! The scenario file.

use std::path::Path;
use std::time::Duration;

use sage_aggregation::quoted;
use sage_node::Error;
use sage_node::unstable::published;
use sage_overlay::toml_file::{self, Fields};
use sage_overlay::{FileError, limits};
use sage_qos::{Class, Weights};

use super::{
    AccessPointPlan, Crowd, Event, Island, MAX_ACCESS_POINTS, MAX_AGENTS, MAX_BUSY, MAX_PACKETS, MAX_SECONDS,
    MAX_SOURCES, Place, Scenario, SourceKind,
};
use crate::{Costs, Islands};

const VERSION: u32 = 1;
/// The keys at the top of the file, other than those of the parameters.
const TOP_KEYS: &[&str] = &["version", "agents", "access_point", "island", "crowd", "event"];
const CLASSES: &[(&str, Class)] = &[("high", Class::High), ("medium", Class::Medium), ("low", Class::Low)];
/// The costs by class, and whether they make every task scripted.
type CostModel = (fn(Class) -> Costs, bool);
const COSTS: &[(&str, CostModel)] = &[("measured", (Costs::measured, false)), ("paper", (Costs::paper, true))];
/// Each kind of event, and the keys that it takes.
const EVENTS: &[(&str, &[&str])] = &[
    ("join", &["sources", "app"]),
    ("leave", &["sources", "app"]),
    ("add", &["class"]),
    ("crash", &["agent"]),
    ("restart", &["agent"]),
    ("unplug", &["agent"]),
    ("plug", &["agent"]),
    ("slow", &["agent", "factor"]),
    ("channel", &["packets"]),
    ("move", &["agent", "sources", "app", "island", "access_point"]),
    ("weights", &["app", "group", "efficiency", "reliability", "availability"]),
];

/// A parameter's value at the top of a file.
pub(crate) struct FileSetting {
    /// The index of the parameter's key.
    pub key: usize,
    /// The value, as it would be written after a flag.
    pub value: String,
    /// The file, the line and the column, for an error.
    pub place: String,
}

/// What a file says that a study may have values of its own for.
#[derive(Default)]
pub(crate) struct FileChoices {
    pub settings: Vec<FileSetting>,
    /// Whether `[agents]` gives their numbers.
    pub counts_agents: bool,
    /// Whether a `[[crowd]]` gives its size.
    pub counts_sources: bool,
}

/// Reads a scenario file, and the app files that it names, into `scenario`. Its settings are its values of the `parameters`.
pub(crate) fn load(path: &Path, scenario: &mut Scenario, parameters: &[&str]) -> Result<FileChoices, Error> {
    let (name, bytes) = sage_node::unstable::read_file(path, "a scenario file")?;
    let mut choices = parse(&bytes, path.parent().unwrap_or(path), scenario, parameters)
        .map_err(|error| Error::Usage(format!("{name}:{error}")))?;
    choices.settings.iter_mut().for_each(|setting| setting.place = format!("{name}:{}", setting.place));
    Ok(choices)
}

fn parse(bytes: &[u8], folder: &Path, scenario: &mut Scenario, parameters: &[&str]) -> Result<FileChoices, FileError> {
    let text = toml_file::decode(bytes)?;
    let table = toml_file::parse(&text)?;
    let top = Fields::top(&text, &table);
    top.version(VERSION)?;
    if table.is_empty() {
        let cure = "add `[agents]` and a `[[crowd]]`, or give no file to run the default";
        return Err(top.error("", "the scenario is empty", cure));
    }
    if top.has("action") {
        let cure = "give it with --app, or name it in a scenario's `[[crowd]]`";
        return Err(top.error("action", "this is an app file, not a scenario", cure));
    }
    let top_keys = &[TOP_KEYS, parameters].concat();
    top.allow(top_keys, &[])?;
    scenario.access_points = read_access_points(&top, top_keys)?;
    let mut choices = FileChoices::default();
    if let Some(agents) = top.table("agents")? {
        agents.allow(&["high", "medium", "low", "costs", "host", "link"], top_keys)?;
        if let Some((costs, scripted)) = agents.keyword("costs", COSTS)? {
            scenario.costs = Class::ALL.map(costs);
            scenario.scripted = scripted;
        }
        scenario.idle_host = agents.keyword("host", &[("holds", false), ("idle", true)])?.unwrap_or(scenario.idle_host);
        scenario.cabled = agents.keyword("link", &[("wifi", false), ("cable", true)])?.unwrap_or(false);
        choices.counts_agents = CLASSES.iter().any(|(key, _)| agents.has(key));
        if choices.counts_agents {
            for (&(key, _), number) in CLASSES.iter().zip(&mut scenario.agents) {
                *number = agents.count(key, 0, MAX_AGENTS)?.unwrap_or(0);
            }
        }
        if scenario.agents == [0; 3] {
            return Err(agents.error("", "there is no node", "add `high = 1`"));
        }
    }
    let tables = top.tables("crowd")?;
    choices.counts_sources = tables.iter().any(|table| table.has("sources"));
    if !tables.is_empty() {
        scenario.crowds.clear();
        scenario.mix = None;
    }
    for table in tables {
        let crowd = read_crowd(table, folder, &scenario.crowds, top_keys)?;
        scenario.crowds.push(crowd);
    }
    let mut events = Vec::new();
    for table in top.tables("event")? {
        let untimed = || table.error("at", "the event has no time", "add `at = 10`, in seconds");
        let at = table.amount("at", 0.0, MAX_SECONDS.into())?.ok_or_else(untimed)?;
        events.push((Duration::from_secs_f64(at), table));
    }
    events.sort_by_key(|&(at, _)| at);
    for (at, table) in events {
        let event = read_event(table, scenario, top.tables("island")?.len())?;
        scenario.events.push((at, event));
    }
    for table in top.tables("island")? {
        if scenario.islands.len() == Islands::MOST as usize {
            return Err(table.error("", "there are too many islands", format!("the limit is {}", Islands::MOST)));
        }
        scenario.islands.push(read_island(table, agent_count(scenario))?);
    }
    if top.has("island") && scenario.islands.iter().all(|island| island.share == 0) {
        return Err(top.error("island", "no island has any people", "give one a `share` above 0"));
    }
    for (key, name) in parameters.iter().enumerate() {
        if let Some(value) = top.as_flag(name)? {
            let FileError { line, column, .. } = top.error(name, "", "");
            choices.settings.push(FileSetting { key, value, place: format!("{line}:{column}") });
        }
    }
    Ok(choices)
}

/// The agents of a scenario, with those that its events so far add.
fn agent_count(scenario: &Scenario) -> u32 {
    let added = scenario.events.iter().filter(|(_, event)| matches!(event, Event::Add(_))).count() as u32;
    scenario.agents.iter().sum::<u32>() + added
}

fn read_access_points(top: &Fields<'_>, top_keys: &[&str]) -> Result<Vec<AccessPointPlan>, FileError> {
    let mut plans = Vec::new();
    for table in top.tables("access_point")? {
        if plans.len() == MAX_ACCESS_POINTS {
            return Err(table.error(
                "",
                "there are too many access points",
                format!("the limit is {MAX_ACCESS_POINTS}"),
            ));
        }
        table.allow(&["busy", "share"], top_keys)?;
        let busy = table.amount("busy", 0.0, MAX_BUSY)?.unwrap_or(0.0);
        plans.push(AccessPointPlan { busy, share: table.count("share", 0, MAX_SOURCES)?.unwrap_or(1) });
    }
    if !plans.is_empty() && plans.iter().all(|plan| plan.share == 0) {
        return Err(top.error("access_point", "no access point has any people", "give one a `share` above 0"));
    }
    Ok(plans)
}

fn read_island(table: Fields<'_>, agents: u32) -> Result<Island, FileError> {
    table.allow(&["agents", "share"], TOP_KEYS)?;
    let numbers = table.counts("agents", 1, agents)?.filter(|numbers| !numbers.is_empty());
    let numbers = numbers.ok_or_else(|| table.error("agents", "the island has no node", "add `agents = [1, 2]`"))?;
    let share = table.count("share", 0, MAX_SOURCES)?.unwrap_or(1);
    Ok(Island { agents: numbers.into_iter().map(|number| number as usize - 1).collect(), share })
}

fn read_crowd(table: Fields<'_>, folder: &Path, earlier: &[Crowd], top_keys: &[&str]) -> Result<Crowd, FileError> {
    let keys =
        ["app", "device", "sources", "join_seconds", "changes_per_second", "presses_per_minute", "pauses_per_minute"];
    table.allow(&keys, top_keys)?;
    let unusable = |error: Error| table.error("app", "that app file cannot be used", error.to_string());
    let mut crowd = match table.text("app")? {
        Some(file) => {
            Crowd::new(sage_node::load(folder.join(file.replace('\\', "/"))).map(published).map_err(unusable)?)
        }
        None => Scenario::default().crowds.remove(0),
    };
    if earlier.iter().any(|other| other.app.name() == crowd.app.name()) {
        let cause = format!("{} has a crowd already", quoted(crowd.app.name()));
        return Err(table.error("app", cause, "give each app one `[[crowd]]`"));
    } else if earlier.len() == limits::HOSTED {
        return Err(table.error("app", "there are too many apps", format!("the limit is {}", limits::HOSTED)));
    }
    crowd.device = table.keyword("device", SourceKind::WORDS)?.unwrap_or(crowd.device);
    crowd.sources = table.count("sources", 0, MAX_SOURCES)?.unwrap_or(crowd.sources);
    crowd.join_seconds = table.amount("join_seconds", 0.0, MAX_SECONDS.into())?.unwrap_or(crowd.join_seconds);
    crowd.changes_per_second = table.amount("changes_per_second", 0.0, 100.0)?.unwrap_or(crowd.changes_per_second);
    crowd.presses_per_minute = table.amount("presses_per_minute", 0.0, 3000.0)?.unwrap_or(crowd.presses_per_minute);
    crowd.pauses_per_minute = table.amount("pauses_per_minute", 0.0, 60.0)?.unwrap_or(crowd.pauses_per_minute);
    Ok(crowd)
}

fn read_event(table: Fields<'_>, scenario: &Scenario, islands: usize) -> Result<Event, FileError> {
    let missing = |key: &str, example: &str| {
        table.error(key, format!("the event has no `{key}`"), format!("add `{key} = {example}`"))
    };
    let kinds: Vec<_> = EVENTS.iter().map(|&(word, keys)| (word, (word, keys))).collect();
    let (kind, keys) = table.keyword("do", &kinds)?.ok_or_else(|| missing("do", "\"crash\""))?;
    table.allow(&[&["at", "do"], keys].concat(), TOP_KEYS)?;
    let required = |key, most, example| table.count(key, 1, most)?.ok_or_else(|| missing(key, example));
    let agent = || Ok(required("agent", agent_count(scenario), "2")? as usize - 1);
    let apps = Vec::from_iter(scenario.crowds.iter().map(|crowd| crowd.app.name()).zip(0..));
    let crowd = table.keyword("app", &apps)?.unwrap_or(0);
    let people = || required("sources", MAX_SOURCES, "100");
    match kind {
        "join" => Ok(Event::Join(crowd, people()?)),
        "leave" => Ok(Event::Leave(crowd, people()?)),
        "move" if table.has("agent") && table.has("sources") => {
            Err(table.error("sources", "the event moves both a node and people", "give each an event of its own"))
        }
        "move" if table.has("agent") => Ok(Event::MoveAgent(agent()?, read_place(table, islands)?)),
        "move" => Ok(Event::MovePeople(crowd, people()?, read_place(table, islands)?)),
        "weights" => {
            let outline = scenario.crowds[crowd].app.outline();
            let groups = Vec::from_iter(outline.groups.iter().map(|group| group.look.name.as_str()).zip(0..));
            Ok(Event::Weights(crowd, table.keyword("group", &groups)?, read_weights(table)?))
        }
        "add" => Ok(Event::Add(table.keyword("class", CLASSES)?.ok_or_else(|| missing("class", "\"high\""))?)),
        "crash" => agent().map(Event::Crash),
        "restart" => agent().map(Event::Restart),
        "unplug" => agent().map(Event::Unplug),
        "plug" => agent().map(Event::Plug),
        "channel" => required("packets", MAX_PACKETS, "4000").map(Event::Channel),
        _ => Ok(Event::Slow(agent()?, table.amount("factor", 0.01, 10_000.0)?.ok_or_else(|| missing("factor", "10"))?)),
    }
}

fn read_place(table: Fields<'_>, islands: usize) -> Result<Place, FileError> {
    if table.has("island") && islands == 0 {
        return Err(table.error("island", "the scenario has no islands", "add an `[[island]]` for each network"));
    }
    let index = |key, most: usize| Ok::<_, FileError>(table.count(key, 1, most as u32)?.map(|own| own as usize - 1));
    match (index("island", islands)?, index("access_point", MAX_ACCESS_POINTS)?) {
        (Some(island), None) => Ok(Place::Island(island)),
        (None, Some(access_point)) => Ok(Place::AccessPoint(access_point)),
        _ => Err(table.error("", "the event must say where to", "give one of `island = 2` and `access_point = 2`")),
    }
}

fn read_weights(table: Fields<'_>) -> Result<Weights, FileError> {
    let weight = |key| Ok::<_, FileError>(table.number(key)?.unwrap_or(0.0));
    Weights::new(weight("efficiency")?, weight("reliability")?, weight("availability")?)
        .map_err(|error| table.error("", error.to_string(), "give them as in `reliability = 1`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Result<Vec<String>, FileError> {
        let settings =
            parse(file.as_bytes(), Path::new(""), &mut Scenario::default(), &["seconds", "capacity"])?.settings;
        Ok(settings.into_iter().map(|setting| format!("{} {}", setting.place, setting.value)).collect())
    }

    #[test]
    fn an_error_names_the_place_the_cause_and_the_cure() {
        for (file, error) in [
            ("secnds = 3", "1:1: unknown key \"secnds\"\n  did you mean `seconds`?"),
            (
                "[[event]]\nat = 1\ndo = 'move'\nagent = 2",
                "1:1: the event must say where to\n  give one of `island = 2` and `access_point = 2`",
            ),
            (
                "[[event]]\nat = 1\ndo = 'weights'",
                "1:1: all three QoS weights are 0\n  give them as in `reliability = 1`",
            ),
            ("[agents]\nhigh = 0", "1:1: there is no node\n  add `high = 1`"),
            ("[[event]]\nat = 1\ndo = 'crash'\nagent = 6", "4:9: `agent = 6` is out of bounds\n  use 1 to 5"),
            ("[[island]]\nagents = [1, 6]", "2:10: `agents` must be a list of whole numbers\n  use 1 to 5"),
            ("[[island]]\nshare = 2", "1:1: the island has no node\n  add `agents = [1, 2]`"),
            ("[[event]]\nat = 1\ndo = 'join'", "1:1: the event has no `sources`\n  add `sources = 100`"),
        ] {
            assert_eq!(read(file).unwrap_err().to_string(), error);
        }
    }

    #[test]
    fn an_empty_file_is_an_error() {
        for file in ["", "\u{feff}\r\n", "# to do\n"] {
            assert_eq!(read(file).unwrap_err().cause, "the scenario is empty");
        }
    }

    #[test]
    fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
        assert_eq!(read("\u{feff}Seconds = 9\r\ncapacity = [4, 2, 1]\r\n").unwrap(), ["1:11 9", "2:12 4,2,1"]);
    }
}
