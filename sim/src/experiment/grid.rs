//! The runner: turns a study and a request into a grid of scenarios, and plays each on all cores.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use sage_aggregation::quoted;
use sage_node::Error;
use sage_overlay::toml_file::{is_same_word, suggest};

use super::results::Cell;
use super::{Parameter, Progress, Results, Scope, Study, Trial, Value};
use crate::lab::Lab;
use crate::parallel;
use crate::run::{self, FileChoices, FileSetting, Scenario};

/// The most runs in one study.
const MAX_RUNS: usize = 100_000;
/// The seeds that each cell of a sweep gets, unless its study has more.
const SWEEP_RUNS: u32 = 5;

/// What the user asks of a study.
#[derive(Default)]
pub(crate) struct Request {
    pub file: Option<PathBuf>,
    /// An app file, in place of the first crowd's.
    pub app: Option<PathBuf>,
    pub flags: Vec<(Parameter, Vec<String>)>,
    /// Each swept flag, as it was written, with its values.
    pub sweeps: Vec<(String, Vec<String>)>,
    pub runs: Option<u32>,
    pub shrink: Option<u32>,
}

/// One parameter, with the values that it takes.
#[derive(Clone)]
pub(crate) struct Axis {
    pub parameter: Parameter,
    pub values: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    Study,
    /// The scenario file, at this place.
    File(String),
    Flag,
    Sweep,
}

impl Axis {
    /// A study's own values for the parameter with this key.
    pub fn of(key: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::own(Parameter::named(key), values)
    }

    /// A study's values for a parameter that only it has.
    pub fn own(parameter: Parameter, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { parameter, values: values.into_iter().map(|value| value.to_string()).collect(), origin: Origin::Study }
    }

    /// Whether the axis has a column in tables.
    pub fn is_shown(&self) -> bool {
        self.values.len() > 1 || self.origin == Origin::Sweep
    }

    fn set(&self, scenario: &mut Scenario, text: &str, lab: &Lab) -> Result<(), String> {
        (self.parameter.set)(scenario, Value { text, lab }).map_err(|cure| {
            let (key, flag, text) = (self.parameter.key, self.parameter.flag(), quoted(text));
            let has_flag = Parameter::all().any(|(parameter, _)| parameter.key == key);
            match &self.origin {
                Origin::File(place) => format!("{place}: `{key}` cannot be {text}\n  {cure}"),
                Origin::Study => {
                    format!("this study sets {flag} to {text}, which does not suit your --app or scenario\n  {cure}")
                }
                Origin::Sweep if !has_flag => format!("--sweep {flag} cannot be {text}\n  {cure}"),
                Origin::Flag | Origin::Sweep => format!("--{flag} cannot be {text}\n  {cure}"),
            }
        })
    }
}

/// A study's scenarios, each of which has been checked.
pub(crate) struct Grid<'a, T> {
    study: Study<T>,
    lab: &'a Lab,
    runs: u32,
    shrink: u32,
    /// For each cell, a value of each axis. The last axis changes fastest.
    cells: Vec<Vec<String>>,
}

impl<T: Trial> Study<T> {
    /// Applies the request, and refuses it if any of its scenarios cannot be played.
    pub fn plan<'a>(mut self, request: &Request, lab: &'a Lab) -> Result<Grid<'a, T>, Error> {
        self.read_files(request)?;
        for (parameter, values) in &request.flags {
            self.set_axis(*parameter, values.clone(), Origin::Flag).map_err(Error::Usage)?;
        }
        for (name, values) in &request.sweeps {
            let swept = self.find(name).and_then(|parameter| self.set_axis(parameter, values.clone(), Origin::Sweep));
            swept.map_err(Error::Usage)?;
        }
        let shrink = request.shrink.unwrap_or(1);
        self.shrink(shrink, lab);
        let runs =
            request.runs.unwrap_or(if request.sweeps.is_empty() { self.runs } else { self.runs.max(SWEEP_RUNS) });
        let size = self.axes.iter().fold(runs as usize, |size, axis| size.saturating_mul(axis.values.len()));
        if size > MAX_RUNS {
            return Err(Error::Usage(format!("that would be {size} runs; the limit is {MAX_RUNS}")));
        }
        let cells = self.axes.iter().fold(vec![Vec::new()], |cells: Vec<Vec<String>>, axis| {
            let extend = |cell: &Vec<String>| {
                Vec::from_iter(axis.values.iter().map(|value| [&cell[..], std::slice::from_ref(value)].concat()))
            };
            cells.iter().flat_map(extend).collect()
        });
        let grid = Grid { study: self, lab, runs, shrink, cells };
        for cell in &grid.cells {
            grid.scenario(cell, 0).and_then(|scenario| scenario.check()).map_err(Error::Usage)?;
        }
        Ok(grid)
    }

    /// What a file sets for another kind of study is passed over, so that one file serves all.
    fn read_files(&mut self, request: &Request) -> Result<(), Error> {
        if let Some(path) = &request.file {
            let parameters = Vec::from_iter(Parameter::all());
            let keys = Vec::from_iter(parameters.iter().map(|(parameter, _)| parameter.key));
            let choices = run::load(path, &mut self.base, &keys)?;
            self.base.check_outages().map_err(Error::Usage)?;
            self.yield_to_tables(&choices).map_err(Error::Usage)?;
            for FileSetting { key, value, place } in choices.settings {
                let (parameter, scope) = parameters[key];
                if self.takes(scope) {
                    self.set_axis(parameter, vec![value], Origin::File(place)).map_err(Error::Usage)?;
                }
            }
        }
        if let Some(path) = &request.app {
            self.base.crowds[0].app = sage_node::unstable::published(sage_node::load(path)?);
            self.base.mix = None;
        }
        Ok(())
    }

    /// Divides the crowds. The tables then have the sizes that were run.
    fn shrink(&mut self, divisor: u32, lab: &Lab) {
        self.base.shrink(divisor);
        for axis in self.axes.iter_mut().filter(|axis| axis.parameter.key == "sources") {
            for value in &mut axis.values {
                if let Ok(sources) = (Value { text: value, lab }).count(0..=u32::MAX) {
                    *value = sources.div_ceil(divisor).to_string();
                }
            }
            axis.values.dedup();
        }
    }

    /// A file's own agents and crowds take the place of those that the study would try.
    fn yield_to_tables(&mut self, choices: &FileChoices) -> Result<(), String> {
        if choices.counts_agents {
            if self.reserved.contains(&"high") {
                return Err(format!("the study {} sets the nodes by itself", quoted(self.name)));
            }
            self.axes.retain(|axis| !["high", "medium", "low"].contains(&axis.parameter.key));
        }
        if choices.counts_sources {
            self.axes.retain(|axis| axis.parameter.key != "sources");
        }
        Ok(())
    }

    fn takes(&self, scope: Scope) -> bool {
        scope == Scope::All || scope == self.scope
    }

    fn find(&self, name: &str) -> Result<Parameter, String> {
        let shared = Parameter::all().filter(|&(_, scope)| self.takes(scope)).map(|(parameter, _)| parameter);
        let known = Vec::from_iter(self.axes.iter().map(|axis| axis.parameter).chain(shared));
        known.iter().copied().find(|parameter| is_same_word(parameter.key, name)).ok_or_else(|| {
            let flags = Vec::from_iter(known.iter().map(Parameter::flag));
            format!(
                "this study has no {} to sweep\n  {}",
                quoted(name),
                suggest(name, flags.iter().map(String::as_str))
            )
        })
    }

    /// Gives a parameter other values. What the user sweeps comes after the study's own axes.
    fn set_axis(&mut self, parameter: Parameter, values: Vec<String>, origin: Origin) -> Result<(), String> {
        let flag = parameter.flag();
        if self.reserved.contains(&parameter.key) {
            return Err(format!("the study {} sets --{flag} by itself", quoted(self.name)));
        }
        if parameter.key == "seed" && origin == Origin::Sweep {
            return Err(
                "each setting gets the same seeds; give the first with --seed, and their number with --runs".into()
            );
        }
        if parameter.key == "radio" && origin == Origin::Flag {
            self.axes.retain(|axis| axis.parameter.key != "packets" || !matches!(axis.origin, Origin::File(_)));
        }
        let axis = Axis { parameter, values, origin };
        match self.axes.iter_mut().find(|known| known.parameter.key == parameter.key) {
            Some(known) if matches!(known.origin, Origin::Flag | Origin::Sweep) => {
                return Err(format!("--{flag} is given twice; put all its values in one --sweep"));
            }
            Some(known) => *known = axis,
            None => self.axes.push(axis),
        }
        Ok(())
    }
}

impl<T: Trial> Grid<'_, T> {
    pub fn runs(&self) -> usize {
        self.cells.len() * self.runs as usize
    }

    /// The scenario of the first run.
    pub fn first(&self) -> Result<Scenario, Error> {
        self.scenario(&self.cells[0], 0).map_err(Error::Usage)
    }

    fn scenario(&self, cell: &[String], run: u32) -> Result<Scenario, String> {
        let mut scenario = self.study.base.clone();
        let mut settings = Vec::from_iter(self.study.axes.iter().zip(cell));
        // A study's own parameters come last.
        let place = |key| Parameter::all().position(|(parameter, _)| parameter.key == key).unwrap_or(usize::MAX);
        settings.sort_by_key(|(axis, _)| place(axis.parameter.key));
        for (axis, text) in settings {
            axis.set(&mut scenario, text, self.lab)?;
        }
        scenario.seed = scenario.seed.wrapping_add(run.into());
        (self.study.prepare)(&mut scenario);
        Ok(scenario)
    }

    /// Plays every run. Each cell has the same seeds.
    pub fn run(self, progress: Progress<'_>) -> Result<Results<T>, Error> {
        const STEPS: f64 = 10_000.0;
        let jobs = Vec::from_iter(self.cells.iter().flat_map(|cell| (0..self.runs).map(move |run| (cell, run))));
        let all_done = AtomicU64::new(0);
        let play = |&(cell, run): &(&Vec<String>, u32)| {
            let own_done = AtomicU64::new(0);
            let report = |share: f64| {
                let steps = (share * STEPS) as u64;
                let more = steps.saturating_sub(own_done.fetch_max(steps, Ordering::Relaxed));
                progress((all_done.fetch_add(more, Ordering::Relaxed) + more) as f64 / STEPS / jobs.len() as f64);
            };
            let scenario = self.scenario(cell, run)?;
            let found = (self.study.trial)(&scenario, &report)?;
            report(1.0);
            Ok::<_, String>((scenario.seed, found))
        };
        let mut played = parallel::map(&jobs, play, drop).into_iter();
        let mut cells = Vec::new();
        for values in self.cells {
            let runs = played.by_ref().take(self.runs as usize).collect::<Result<_, _>>().map_err(Error::Usage)?;
            cells.push(Cell { values, runs });
        }
        Ok(Results::new(self.study, cells, self.shrink))
    }
}
