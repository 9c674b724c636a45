//! Which weights suit one scenario: each weighting plays it with the same seeds.

use std::time::Duration;

use sage_node::Error;
use sage_overlay::{App, QosStatus};
use sage_qos::Weights;
use serde::Serialize;
use serde_json::json;

use super::{Finding, Runner, mean};
use crate::plot::Plot;
use crate::run::{Event, Report, Scenario};
use crate::stats::Spread;
use crate::table::Table;

/// The weightings that are tried if none is given: the default, each weight alone, and speed with two copies.
pub(crate) const USUAL: [[f64; 3]; 5] =
    [[5.0, 2.0, 3.0], [1.0, 0.0, 0.0], [8.0, 2.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 0.0]];

#[derive(Serialize)]
pub(crate) struct Comparison {
    /// What to do, in a sentence or two.
    pub verdict: String,
    /// The weights to change to, unless the app's own are as good as any.
    pub choice: Option<QosStatus>,
    #[serde(flatten)]
    pub finding: Finding,
}

/// Something of which less is better.
struct Measure {
    name: &'static str,
    decimals: usize,
    of: fn(&Report) -> f64,
    /// A smaller difference than this, or than a tenth of the better value, matters to nobody.
    margin: f64,
}

/// One weighting's value of each measure in each run. The app's own has no weights.
struct Candidate {
    weights: Option<Weights>,
    values: Vec<Vec<f64>>,
}

/// Plays `scenario` with its own weights and with each of the `others`. If it `adds_fault`, one agent vanishes in each run.
pub(crate) fn compare(
    runner: &Runner<'_>,
    scenario: &Scenario,
    others: &[Weights],
    runs: u32,
    adds_fault: bool,
) -> Result<Comparison, Error> {
    let is_own =
        |weights: &Weights| scenario.crowds.iter().flat_map(|crowd| crowd.app.weights()).all(|own| own == *weights);
    let weightings =
        Vec::from_iter([None].into_iter().chain(others.iter().filter(|weights| !is_own(weights)).copied().map(Some)));
    if weightings.len() == 1 {
        return Err(Error::Usage("there is nothing to compare, since --weights gives only the app's own".into()));
    }
    let servers = scenario.agents.iter().sum::<u32>() - 1;
    let adds_fault = adds_fault && servers > 0;
    let play = |weights: Option<Weights>, run: u32| {
        let mut scenario = Scenario { seed: scenario.seed.wrapping_add(run.into()), ..scenario.clone() };
        for (crowd, weights) in scenario.crowds.iter_mut().zip(weights.iter().cycle()) {
            crowd.app = reweighted(&crowd.app, *weights);
        }
        if adds_fault {
            let at = Duration::from_secs(scenario.seconds.into()) / 2;
            scenario.events.push((at, Event::Unplug(1 + (run % servers) as usize)));
            scenario.events.sort_by_key(|&(at, _)| at);
        }
        scenario
    };
    let reports = runner.run(weightings.iter().flat_map(|&weights| (0..runs).map(move |run| play(weights, run))));
    let measures = measures(reports[0].airtime.is_some());
    let candidate = |(&weights, reports): (_, &[Report])| Candidate {
        weights,
        values: measures.iter().map(|measure| reports.iter().map(measure.of).collect()).collect(),
    };
    let candidates = Vec::from_iter(weightings.iter().zip(reports.chunks(runs as usize)).map(candidate));
    if candidates.iter().all(|own| own.spread(0).is_none()) {
        return Err(Error::Usage(
            "there is nothing to compare, since nobody played; raise --sources or --seconds".into(),
        ));
    }

    let row = |own: &Candidate| {
        let cell = |(index, measure): (usize, &Measure)| {
            own.spread(index).map_or("-".into(), |spread| spread.show(measure.decimals))
        };
        [own.name()].into_iter().chain(measures.iter().enumerate().map(cell)).collect()
    };
    let plot = |(index, measure): (usize, &Measure)| {
        Plot::bars(measure.name, candidates.iter().map(|own| (own.name(), own.spread(index))))
    };
    let heading = Vec::from_iter(["weights"].into_iter().chain(measures.iter().map(|measure| measure.name))).join("|");
    let fault = if adds_fault {
        " Half way through each, one agent other than the host vanishes, a different one each time."
    } else {
        ""
    };
    let method = format!(
        "Weights are efficiency / reliability / availability. Mean (range) of {runs} runs of {} s on {}.{fault}",
        scenario.seconds, reports[0].network
    );
    let (table, plots) =
        (Table::new(&heading, candidates.iter().map(row)), measures.iter().enumerate().map(plot).collect());
    let (verdict, choice) = judge(&measures, &candidates);
    Ok(Comparison { verdict, choice, finding: Finding { title: "Weights compared", method, table, plots } })
}

/// The measures, the most important first. A network with no channel has only messages to show for its airtime.
fn measures(has_channel: bool) -> [Measure; 4] {
    let airtime = if has_channel {
        Measure { name: "airtime, %", decimals: 1, of: |run| 100.0 * run.airtime.unwrap_or(0.0), margin: 1.0 }
    } else {
        Measure { name: "messages a second", decimals: 0, of: |run| run.messages_per_second, margin: 50.0 }
    };
    let missing = |run: &Report| mean(&run.tasks, |task| Some(100.0 - 100.0 * task.counted?));
    let median = |run: &Report| mean(&run.tasks, |task| Some(task.latency_ms?.p50));
    let tail = |run: &Report| mean(&run.tasks, |task| Some(task.latency_ms?.p90));
    [
        Measure { name: "not counted, %", decimals: 2, of: missing, margin: 0.2 },
        Measure { name: "median latency, ms", decimals: 0, of: median, margin: 20.0 },
        Measure { name: "p90 latency, ms", decimals: 0, of: tail, margin: 30.0 },
        airtime,
    ]
}

/// Drops the candidates that are clearly worse than the best, measure by measure. The first candidate is the app's own.
fn judge(measures: &[Measure], candidates: &[Candidate]) -> (String, Option<QosStatus>) {
    let mut left = Vec::from_iter(candidates);
    for (index, measure) in measures.iter().enumerate() {
        let Some(&best) = left.iter().min_by(|a, b| a.mean(index).total_cmp(&b.mean(index))) else { break };
        // A change must be a clear gain over the app's own, and not only as good as the best.
        let beaten = Some(left[0]).filter(|own| own.weights.is_none() && own.is_clearly_worse(best, index, measure));
        left.retain(|own| !own.is_clearly_worse(best, index, measure));
        left.retain(|other| beaten.is_none_or(|own| own.is_clearly_worse(other, index, measure)));
    }
    let (own, best) = (&candidates[0], left[0]);
    let Some(weights) = best.weights else {
        let verdict = match left.len() == candidates.len() {
            true => "The weights make no difference here. Keep the app's own.",
            false => "Keep the app's own weights: no other weighting does clearly better.",
        };
        return (verdict.into(), None);
    };
    let changes = |from: &Candidate, to: &Candidate| {
        let changed = measures.iter().enumerate().filter(|&(index, measure)| from.is_clearly_worse(to, index, measure));
        let describe = |(index, &Measure { name, decimals, .. }): (usize, &Measure)| {
            format!("{name}: {:.decimals$} in place of {:.decimals$}", best.mean(index), own.mean(index))
        };
        Vec::from_iter(changed.map(describe)).join("; ")
    };
    let qos @ QosStatus { efficiency, reliability, availability, .. } = weights.into();
    let mut verdict = format!(
        "Choose qos = {{ efficiency = {efficiency}, reliability = {reliability}, availability = {availability} }}."
    );
    for (verb, changes) in [("gains", changes(own, best)), ("costs", changes(best, own))] {
        verdict.extend((!changes.is_empty()).then(|| format!(" It {verb} in {changes}.")));
    }
    (verdict, Some(qos))
}

impl Candidate {
    fn name(&self) -> String {
        let Some(qos) = self.weights.map(QosStatus::from) else { return "the app's own".into() };
        format!("{} / {} / {}", qos.efficiency, qos.reliability, qos.availability)
    }

    fn spread(&self, measure: usize) -> Option<Spread> {
        Spread::of(self.values[measure].iter().copied().filter(|value| value.is_finite()))
    }

    fn mean(&self, measure: usize) -> f64 {
        self.spread(measure).map_or(f64::INFINITY, |spread| spread.mean)
    }

    /// Whether the means differ by more than the margin, and at most one seed in five says otherwise.
    fn is_clearly_worse(&self, other: &Self, index: usize, Measure { margin, .. }: &Measure) -> bool {
        let pairs = || self.values[index].iter().zip(&other.values[index]);
        let dissent = pairs().filter(|&(own, other)| own + margin / 2.0 < *other).count();
        self.mean(index) - other.mean(index) > margin.max(0.1 * other.mean(index)) && 5 * dissent <= pairs().len()
    }
}

/// The app with these weights for every group.
fn reweighted(app: &App, weights: Weights) -> App {
    let mut settings = json!(app.without_secrets());
    settings["qos"] = json!(weights);
    settings["groups"].as_array_mut().into_iter().flatten().for_each(|group| group["qos"] = json!(weights));
    serde_json::from_value(settings).expect("any weights suit any app")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on the app's own and one other weighting, given their missing shares and their messages.
    fn verdict(own: ([f64; 2], f64), other: ([f64; 2], f64)) -> String {
        let candidate = |weights, (missing, messages): ([f64; 2], f64)| Candidate {
            weights,
            values: vec![missing.into(), vec![100.0; 2], vec![200.0; 2], vec![messages; 2]],
        };
        judge(&measures(false), &[candidate(None, own), candidate(Some(Weights::default()), other)]).0
    }

    #[test]
    fn people_who_are_counted_come_before_airtime_and_noise_decides_nothing() {
        let choice = verdict(([2.0, 3.0], 1000.0), ([0.0, 0.0], 2000.0));
        assert!(
            choice.starts_with("Choose qos = { efficiency = 0.5, reliability = 0.2, availability = 0.3 }."),
            "{choice}"
        );
        assert!(
            choice.ends_with("0.00 in place of 2.50. It costs in messages a second: 2000 in place of 1000."),
            "{choice}"
        );
        assert!(verdict(([0.0, 0.0], 2000.0), ([2.0, 3.0], 1000.0)).starts_with("Keep"));
        assert!(verdict(([0.1, 0.1], 1040.0), ([0.0, 0.0], 1000.0)).contains("no difference"));
        assert!(verdict(([9.0, 0.0], 1000.0), ([0.0, 2.0], 1000.0)).contains("no difference"));
    }

    #[test]
    fn the_choice_is_one_that_clearly_beats_the_apps_own() {
        let candidate = |weights: Option<[f64; 3]>, missing: f64| Candidate {
            weights: weights.map(|[e, r, a]| Weights::new(e, r, a).unwrap()),
            values: vec![vec![missing; 2], vec![100.0; 2], vec![200.0; 2], vec![1000.0; 2]],
        };
        let candidates = [candidate(None, 0.3), candidate(Some(USUAL[0]), 0.15), candidate(Some(USUAL[1]), 0.0)];
        let (verdict, _) = judge(&measures(false), &candidates);
        assert!(verdict.contains("efficiency = 1,") && verdict.contains("It gains"), "{verdict}");
    }
}
