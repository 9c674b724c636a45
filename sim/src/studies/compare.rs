//! Which weights suit one scenario: each weighting plays it with the same seeds.

use std::time::Duration;

use sage_node::Error;
use sage_overlay::QosStatus;
use sage_qos::Weights;
use serde::Serialize;

use super::verdict::{Candidate, Criterion, criteria, judge};
use crate::experiment::{Axis, Measure, Parameter, Results, Section, Study, Value};
use crate::lab::Lab;
use crate::run::{Event, Report, Scenario, reweighted};

/// The weightings that are tried if none is given: the default, each weight alone, and speed with two copies.
pub(crate) const USUAL: [&str; 5] = ["5/2/3", "1/0/0", "8/2/0", "0/0/1", "0/1/0"];
const OWN: &str = "the app's own";

const WEIGHTS: Parameter = Parameter::new("weights", "E/R/A", "The weights of all tasks", |scenario, value| {
    let weights = read_weights(value)?;
    scenario.crowds.iter_mut().for_each(|crowd| crowd.app = reweighted(&crowd.app, |_| weights));
    Ok(())
});

#[derive(Serialize)]
pub(crate) struct Verdict {
    /// What to do, in a sentence or two; and in a sweep, a line for each setting.
    pub verdict: String,
    /// The weights to change to, unless the app's own are as good as any. In a sweep all settings must agree on them.
    pub choice: Option<QosStatus>,
}

fn read_weights(value: Value<'_>) -> Result<Option<Weights>, String> {
    (value.text != OWN).then(|| value.weights()).transpose()
}

/// Plays `scenario` with its own weights and with each of the `others`. If it `may_add_fault`, one agent vanishes in each
/// run that has no fault of its own. If it `is_swept`, it is only the first of several.
pub(crate) fn study(
    scenario: &Scenario,
    others: &[String],
    may_add_fault: bool,
    is_swept: bool,
    lab: &Lab,
) -> Result<Study<Report>, Error> {
    let own = scenario.weights();
    let is_own = |text: &str| Value { text, lab }.weights().is_ok_and(|weights| own.iter().all(|own| *own == weights));
    let weightings = Vec::from_iter(
        [OWN].into_iter().chain(others.iter().map(String::as_str).filter(|text| is_swept || !is_own(text))),
    );
    if weightings.len() == 1 {
        return Err(Error::Usage("there is nothing to compare, since --weights gives only the app's own".into()));
    }
    let mut method = "Weights are efficiency/reliability/availability.".to_owned();
    if may_add_fault && lacks_fault(scenario) {
        method += " Half way through each run, one node other than the host vanishes, a different one each time.";
    }
    let mut criteria = Vec::from(criteria(scenario.has_channel()));
    criteria.extend(is_swept.then(|| super::verdict::criteria(!scenario.has_channel())[3]));
    let measures = criteria.into_iter().map(|own| Measure::new(own.name, own.decimals, own.of));
    Ok(Study {
        axes: vec![Axis::own(WEIGHTS, weightings)],
        runs: 5,
        prepare: if may_add_fault { add_fault } else { |_| {} },
        sections: vec![Section::new("Weights compared", &method, measures)],
        series: vec![Measure::new("counted %", 1, super::measures::counted_in)],
        ..Study::playing("compare", Scenario::default())
    })
}

/// Whether no agent fails, though there is one beside the host that could.
fn lacks_fault(scenario: &Scenario) -> bool {
    let has_fault = scenario.up_seconds.is_some() || scenario.events.iter().any(|(_, event)| event.is_fault());
    scenario.agents.iter().sum::<u32>() > 1 && !has_fault
}

fn add_fault(scenario: &mut Scenario) {
    if lacks_fault(scenario) {
        let servers = u64::from(scenario.agents.iter().sum::<u32>()) - 1;
        let at = Duration::from_secs(scenario.seconds.into()) / 2;
        scenario.events.push((at, Event::Unplug(1 + (scenario.seed % servers) as usize)));
        scenario.events.sort_by_key(|&(at, _)| at);
    }
}

pub(crate) fn verdict(results: &Results<Report>, lab: &Lab) -> Result<Verdict, Error> {
    let mut lines = Vec::new();
    let mut choices = Vec::new();
    // The weights are the first axis.
    for (setting, cells) in results.group(&results.cells, &results.shown_axes()[1..]) {
        let criteria = criteria(cells[0].runs[0].1.airtime.is_some());
        let mut candidates = Vec::new();
        for cell in cells {
            let values = |own: &Criterion| cell.runs.iter().map(|(_, run)| (own.of)(run).unwrap_or(f64::NAN)).collect();
            let weights = read_weights(Value { text: &cell.values[0], lab }).map_err(Error::Usage)?;
            candidates.push(Candidate { weights, values: criteria.iter().map(values).collect() });
        }
        if candidates.iter().flat_map(|own| &own.values[0]).all(|missing| missing.is_nan()) {
            let cure = "raise --sources or --seconds";
            return Err(Error::Usage(format!("there is nothing to compare, since nobody played; {cure}")));
        }
        let (line, choice) = judge(&criteria, &candidates);
        lines.push(if setting.is_empty() { line } else { format!("With {setting}: {line}") });
        choices.push(choice);
    }
    let choice = choices[0].filter(|_| choices.iter().all(|own| *own == choices[0]));
    Ok(Verdict { verdict: lines.join("\n"), choice })
}
