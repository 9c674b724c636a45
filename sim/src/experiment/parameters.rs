//! Every input of a study. Each is a flag, a key at the top of a scenario file, and something to sweep.

use std::time::Duration;

use sage_overlay::limits;
use sage_qos::Rules;
use serde_json::json;

use super::Value;
use crate::lab::BUILTIN_ADAPTERS;
use crate::placement::{Builtin, Strategy};
use crate::run::{
    AccessPointPlan, Crowd, MAX_AGENTS, MAX_BUSY, MAX_PACKETS, MAX_SECONDS, MAX_SOURCES, Mix, Network, Scenario,
    SourceKind, edit_app, reweighted, with_period,
};

/// The most tasks of one kind in the QoS paper's experiment.
const MAX_TASKS: u32 = 500;
const ANY_SECONDS: std::ops::RangeInclusive<f64> = 0.0..=MAX_SECONDS as f64;

/// A parameter's setter returns the cure for a value that it refuses.
type Outcome = Result<(), String>;

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    /// The key in a file and the column in a table. The flag has hyphens for its underscores.
    pub key: &'static str,
    /// What `--help` calls the value. A switch has none.
    pub value_name: Option<&'static str>,
    pub help: &'static str,
    pub set: fn(&mut Scenario, Value<'_>) -> Outcome,
}

/// Parameters that belong together.
pub(crate) struct Family {
    pub heading: &'static str,
    pub scope: Scope,
    pub parameters: &'static [Parameter],
}

/// The studies that a parameter means something to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    /// Those that run the protocol.
    Protocol,
    /// The QoS paper's experiment, which has rounds and no network.
    Rounds,
}

/// Parameters are set in this order, whatever the order in which they were given.
pub(crate) const FAMILIES: [Family; 8] = [
    Family { heading: "The run", scope: Scope::All, parameters: RUN },
    Family { heading: "The tasks", scope: Scope::Rounds, parameters: MIX },
    Family { heading: "Nodes and selection", scope: Scope::All, parameters: SELECTION },
    Family { heading: "Work", scope: Scope::All, parameters: WORK },
    Family { heading: "Failures", scope: Scope::Protocol, parameters: CHURN },
    Family { heading: "The crowd", scope: Scope::Protocol, parameters: CROWD },
    Family { heading: "The network", scope: Scope::Protocol, parameters: NETWORK },
    Family { heading: "Adaptation", scope: Scope::Protocol, parameters: ADAPTATION },
];

impl Parameter {
    pub const fn new(
        key: &'static str,
        value_name: &'static str,
        help: &'static str,
        set: fn(&mut Scenario, Value<'_>) -> Outcome,
    ) -> Self {
        Self { key, value_name: Some(value_name), help, set }
    }

    const fn switch(key: &'static str, help: &'static str, set: fn(&mut Scenario, Value<'_>) -> Outcome) -> Self {
        Self { key, value_name: None, help, set }
    }

    /// Every parameter with its scope, in the order in which they are set.
    pub fn all() -> impl Iterator<Item = (Self, Scope)> + Clone {
        FAMILIES.iter().flat_map(|family| family.parameters.iter().map(|&parameter| (parameter, family.scope)))
    }

    pub fn named(key: &str) -> Self {
        Self::all().find(|(parameter, _)| parameter.key == key).expect("the code names parameters that exist").0
    }

    pub fn flag(&self) -> String {
        self.key.replace('_', "-")
    }
}

const RUN: &[Parameter] = &[
    Parameter::new("seconds", "N", "Simulated time", |scenario, value| {
        value.count(1..=MAX_SECONDS).map(|seconds| scenario.seconds = seconds)
    }),
    Parameter::new("seed", "N", "The first run's seed. The same seed gives the same report", |scenario, value| {
        let seed = value.text.parse().or_else(|_| value.count(0..=u32::MAX).map(u64::from));
        seed.map(|seed| scenario.seed = seed)
    }),
];

const MIX: &[Parameter] = &[
    Parameter::new("efficiency", "N", "Tasks that want efficiency [default: 3]", set_tasks::<0>),
    Parameter::new("reliability", "N", "Tasks that want reliability [default: 1]", set_tasks::<1>),
    Parameter::new("availability", "N", "Tasks that want availability [default: 3]", set_tasks::<2>),
    Parameter::switch("mixed", "Give every task random weights instead", |scenario, value| {
        *kinds(scenario)?.1 = value.switch()?;
        Ok(())
    }),
];

const SELECTION: &[Parameter] = &[
    Parameter::new("high", "N", "High nodes", set_agents::<0>),
    Parameter::new("medium", "N", "Medium nodes", set_agents::<1>),
    Parameter::new("low", "N", "Low nodes", set_agents::<2>),
    Parameter::new(
        "replication_limit",
        "M",
        "The copies that a reliability of 1 asks for [default: 10]",
        |scenario, value| {
            let limit = value.count(1..=Rules::MAX_LIMIT)?;
            scenario.rules = Rules::new(limit).with_preference(scenario.rules.preference());
            Ok(())
        },
    ),
    Parameter::new("capacity", "H,M,L", "The most tasks on a node, by class [default: 5,2,1]", |scenario, value| {
        value.by_class(|value| value.count(0..=limits::CAPACITY)).map(|capacity| scenario.capacity = capacity)
    }),
    Parameter::new(
        "preference",
        "H,M,L",
        "The paper's p for efficiency, by class [default: 2.4,0.6,0]",
        |scenario, value| value.by_class(tenths).map(|tenths| scenario.rules = scenario.rules.with_preference(tenths)),
    ),
    Parameter::new("task_weights", "E/R/A+…", "The weights of each task in turn, or one set for all", set_task_weights),
    Parameter::new(
        "strategy",
        "NAME",
        "Who places the tasks: sage, printed, random, round-robin, qoc or optimum. Repeatable",
        |scenario, value| {
            let named = Vec::from_iter(value.lab.strategies.iter().map(|strategy| (strategy.name(), strategy)));
            let strategy = value.word(&named)?;
            scenario.strategy = (strategy.name() != Builtin::Sage.name()).then(|| strategy.clone());
            Ok(())
        },
    ),
];

const WORK: &[Parameter] = &[
    Parameter::new(
        "period_ms",
        "MS",
        "The time between two samples or frames. Each TTL is scaled with it",
        |scenario, value| {
            let period_ms = value.count(10..=60_000)?;
            edit_crowds(scenario, |crowd| with_period(&crowd.app, period_ms).map(|app| crowd.app = app))
        },
    ),
    Parameter::new(
        "processing_ms",
        "H,M,L",
        "The time for one sample of a task, by class [the paper's: 20,50,100]",
        |scenario, value| {
            let times = value.by_class(|value| value.amount(0.001..=60_000.0))?;
            for (costs, ms) in scenario.costs.iter_mut().zip(times) {
                costs.script = Duration::from_secs_f64(ms / 1000.0);
            }
            scenario.scripted = true;
            Ok(())
        },
    ),
];

const CHURN: &[Parameter] = &[
    Parameter::new(
        "up_seconds",
        "H,M,L",
        "The mean time until a node other than the host vanishes [default: 0, for never]",
        |scenario, value| {
            let read = |value: Value<'_>| value.amount(0.0..=0.0).or_else(|_| value.amount(0.1..=1e9));
            value.by_class(read).map(|means| scenario.up_seconds = Some(means))
        },
    ),
    Parameter::new("down_seconds", "H,M,L", "The mean time until it is back [default: 10]", |scenario, value| {
        value.by_class(|value| value.amount(0.1..=1e9)).map(|means| scenario.down_seconds = means)
    }),
];

const CROWD: &[Parameter] = &[
    Parameter::new("sources", "N", "People, shared evenly among the apps", |scenario, value| {
        let all = value.count(0..=MAX_SOURCES)?;
        let apps = scenario.crowds.len() as u32;
        for (index, crowd) in (0..).zip(&mut scenario.crowds) {
            crowd.sources = all / apps + u32::from(index < all % apps);
        }
        Ok(())
    }),
    Parameter::new(
        "device",
        "KIND",
        "What people take part with: native, socket or browser [default: native]",
        |scenario, value| edit_crowds(scenario, |crowd| value.word(SourceKind::WORDS).map(|kind| crowd.device = kind)),
    ),
    Parameter::new("join_seconds", "SECONDS", "Over how long the people come", |scenario, value| {
        edit_crowds(scenario, |crowd| value.amount(ANY_SECONDS).map(|seconds| crowd.join_seconds = seconds))
    }),
    Parameter::new("changes_per_second", "N", "How often each person picks a value at random", |scenario, value| {
        edit_crowds(scenario, |crowd| value.amount(0.0..=100.0).map(|rate| crowd.changes_per_second = rate))
    }),
    Parameter::new("presses_per_minute", "N", "How often each person presses", |scenario, value| {
        edit_crowds(scenario, |crowd| value.amount(0.0..=3000.0).map(|rate| crowd.presses_per_minute = rate))
    }),
    Parameter::new("pauses_per_minute", "N", "How often each person's device stops for 1 to 4 s", |scenario, value| {
        edit_crowds(scenario, |crowd| value.amount(0.0..=60.0).map(|rate| crowd.pauses_per_minute = rate))
    }),
    Parameter::new(
        "scene_seconds",
        "SECONDS",
        "How long each scene is on [default: an even share, and at least 5]",
        |scenario, value| value.amount(0.5..=MAX_SECONDS.into()).map(|seconds| scenario.scene_seconds = Some(seconds)),
    ),
];

const NETWORK: &[Parameter] = &[
    Parameter::new(
        "network",
        "KIND",
        "What lies between the devices: wired, good-wifi or crowded-wifi",
        |scenario, value| value.word(Network::WORDS).map(|network| scenario.network = network),
    ),
    Parameter::new("loss", "SHARE", "The chance that a message is lost and sent again", |scenario, value| {
        value.amount(0.0..=1.0).map(|loss| scenario.loss = Some(loss))
    }),
    Parameter::new(
        "packets",
        "N",
        "One channel that all devices share, which carries so many packets a second",
        |scenario, value| value.count(1..=MAX_PACKETS).map(|packets| scenario.packets = Some(packets)),
    ),
    Parameter::switch(
        "radio",
        "One access point, whose stations contend for the air as in 802.11",
        |scenario, value| {
            if value.switch()? {
                scenario.access_points = vec![AccessPointPlan { busy: 0.0, share: 1 }];
            }
            Ok(())
        },
    ),
    Parameter::new(
        "busy",
        "SHARE",
        "The share of the first access point's time that neighbouring networks take",
        |scenario, value| {
            let first = scenario.access_points.first_mut().ok_or("it needs an access point; give --radio")?;
            value.amount(0.0..=MAX_BUSY).map(|busy| first.busy = busy)
        },
    ),
    Parameter::switch("cabled", "The nodes are on a cable, so only the crowd uses the channel", |scenario, value| {
        value.switch().map(|is_cabled| scenario.cabled = is_cabled)
    }),
];

const ADAPTATION: &[Parameter] = &[
    Parameter::new(
        "adaptation",
        "NAME",
        "The rule that moves the period: aiad, aimd, cimd, rubic or none",
        set_adaptation,
    ),
    Parameter::new("alpha", "N", "The factor of a lengthening, less 1 [default: 0.7]", |scenario, value| {
        tune(scenario, "alpha", value)
    }),
    Parameter::new("beta", "N", "The steepness of the cubic curve [default: 0.1]", |scenario, value| {
        tune(scenario, "beta", value)
    }),
    Parameter::new("step", "N", "An additive change, in periods [default: 0.5]", |scenario, value| {
        tune(scenario, "step", value)
    }),
    Parameter::new("decide_ms", "MS", "The least time between two changes [default: 3000]", |scenario, value| {
        value.count(10..=600_000).and_then(|_| tune(scenario, "decide_ms", value))
    }),
    Parameter::new("good_ticks", "N", "Ticks on time before a shortening [default: 5]", |scenario, value| {
        value.count(1..=10_000).and_then(|_| tune(scenario, "good_ticks", value))
    }),
    Parameter::new(
        "min_periods",
        "N",
        "The shortest period, in the app's periods [default: 0.75]",
        |scenario, value| tune(scenario, "min", value),
    ),
    Parameter::new("max_periods", "N", "The longest [default: 10]", |scenario, value| tune(scenario, "max", value)),
];

fn edit_crowds(scenario: &mut Scenario, edit: impl FnMut(&mut Crowd) -> Outcome) -> Outcome {
    scenario.crowds.iter_mut().try_for_each(edit)
}

fn set_agents<const CLASS: usize>(scenario: &mut Scenario, value: Value<'_>) -> Outcome {
    value.count(0..=MAX_AGENTS).map(|count| scenario.agents[CLASS] = count)
}

fn kinds(scenario: &mut Scenario) -> Result<(&mut [u32; 3], &mut bool), String> {
    match &mut scenario.mix {
        Some(Mix::Kinds { counts, is_mixed }) => Ok((counts, is_mixed)),
        _ => Err("the tasks are those of the apps; leave out this, or the apps".into()),
    }
}

fn set_tasks<const KIND: usize>(scenario: &mut Scenario, value: Value<'_>) -> Outcome {
    kinds(scenario)?.0[KIND] = value.count(0..=MAX_TASKS)?;
    Ok(())
}

/// Selection counts in integers, so p has one decimal.
fn tenths(value: Value<'_>) -> Result<u8, String> {
    let tenths = 10.0 * value.amount(0.0..=f64::from(Rules::MAX_PREFERENCE) / 10.0)?;
    if (tenths - tenths.round()).abs() < 1e-6 {
        Ok(tenths.round() as u8)
    } else {
        Err("use at most one decimal".into())
    }
}

fn set_task_weights(scenario: &mut Scenario, value: Value<'_>) -> Outcome {
    let given = value.weights_by_task()?;
    if let Some(Mix::Kinds { counts, is_mixed }) = scenario.mix {
        if is_mixed || (given.len() > 1 && counts != Mix::PAPER_COUNTS) {
            return Err("it says what the tasks are; leave out --mixed and the numbers of tasks".into());
        }
        let tasks = if given.len() == 1 { counts.iter().sum::<u32>() as usize } else { given.len() };
        scenario.mix = Some(Mix::Given(given.into_iter().cycle().take(tasks).collect()));
        return Ok(());
    }
    let tasks = scenario.weights().len();
    if given.len() != 1 && given.len() != tasks {
        return Err(format!("there are {tasks} tasks; give weights for each, or one set for all"));
    }
    let mut first = 0;
    for crowd in &mut scenario.crowds {
        crowd.app = reweighted(&crowd.app, |group| Some(given[(first + group) % given.len()]));
        first += crowd.app.weights().count();
    }
    Ok(())
}

/// An adapter of one's own moves the period of an overloaded server. Links then follow the default rule.
fn set_adaptation(scenario: &mut Scenario, value: Value<'_>) -> Outcome {
    let builtin = BUILTIN_ADAPTERS.map(|name| (name, (name, None)));
    let own = value.lab.adapters.iter().map(|(name, make)| (name.as_str(), ("rubic", Some(make.clone()))));
    let rule;
    (rule, scenario.adapter) = value.word(&Vec::from_iter(builtin.into_iter().chain(own)))?;
    edit_crowds(scenario, |crowd| {
        edit_app(&crowd.app, |app| app["adaptation"] = json!(rule)).map(|app| crowd.app = app)
    })
}

/// Sets a key of each app's `[adapt]`. The app checks its bounds.
fn tune(scenario: &mut Scenario, key: &str, value: Value<'_>) -> Outcome {
    let number = value.amount(0.0..=1e6)?;
    let number = if number.fract() == 0.0 { json!(number as u32) } else { json!(number) };
    edit_crowds(scenario, |crowd| {
        edit_app(&crowd.app, |app| app["adapt"][key] = number.clone()).map(|app| crowd.app = app)
    })
}
