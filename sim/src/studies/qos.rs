//! The tables and figures of the QoS paper's experiment.

use super::Finding;
use crate::placement::{KINDS, Measures, Score, Strategy};
use crate::plot::Plot;
use crate::stats::Spread;
use crate::table::{Table, row};

/// The paper's gains in throughput, in percent.
const PAPER_GAINS: [(Strategy, f64); 3] =
    [(Strategy::Random, 29.4), (Strategy::RoundRobin, 17.6), (Strategy::Qoc, 31.3)];

/// `scores` has each strategy's, in order.
pub(crate) fn findings(scores: &[Score]) -> [Finding; 3] {
    let plot = |title: &str, of: fn(&Measures<Spread>) -> Spread| {
        Plot::bars(title, scores.iter().map(|score| (score.strategy, Some(of(&score.measures)))))
    };
    let by_kind = |title: &str, of: fn(&Measures<Spread>) -> [Option<Spread>; 3]| {
        let bars = |kind: usize| scores.iter().map(move |score| (score.strategy, of(&score.measures)[kind]));
        [0, 1, 2].map(|kind| Plot::bars(format!("{title} that wants {}", KINDS[kind]), bars(kind)))
    };
    let [placement, throughput, gains] = tables(scores);
    let shares =
        [plot("Needed copies that are held", |all| all.need_met), plot("Σu over the optimum", |all| all.utility_ratio)];
    let totals = [
        plot("Samples run in all", |all| all.samples_run),
        plot("Milliseconds for a sample of an efficiency task", |all| all.efficient_ms),
    ];
    [
        Finding {
            title: "Placement",
            method: "The optimum has the highest Σu of the placements that meet most needs; one that neglects needs can pass it.".into(),
            table: placement,
            plots: shares.into_iter().chain(by_kind("Holders of a task", |all| all.holders_by_kind)).collect(),
        },
        Finding {
            title: "Throughput, as in the paper's figure 1",
            method: "samples run: by all copies, in 60 s at one every 0.2 s. distinct: by at least one copy.\n\
                efficient rate: samples a second that the copies could run, weighted by efficiency; efficient ms: their time for one.".into(),
            table: throughput,
            plots: totals.into_iter().chain(by_kind("Samples run for a task", |all| all.samples_by_kind)).collect(),
        },
        Finding {
            title: "Gains",
            method: "The paper does not define throughput, and its gains are for its own set-up, the default here.".into(),
            table: gains,
            plots: Vec::new(),
        },
    ]
}

fn tables(scores: &[Score]) -> [Table; 3] {
    let maybe = |spread: Option<Spread>, decimals| spread.map_or("-".into(), |spread| spread.show(decimals));
    let placement = scores.iter().map(|score| {
        let unsettled =
            if score.unsettled > 0 { format!("; {} never settled", score.unsettled) } else { String::new() };
        let Measures { covered, need_met, utility_ratio, .. } = score.measures;
        let [covered, met, ratio] = [covered, need_met, utility_ratio].map(|spread| spread.show(2));
        let messages = maybe(score.messages, 0) + unsettled.as_str();
        row![score.strategy, covered, met, ratio, maybe(score.moves, 1), messages]
    });
    let rates =
        |Score { measures, .. }: &Score| [measures.samples_run, measures.distinct_samples, measures.efficient_rate];
    let throughput = scores.iter().map(|score| {
        let [run, distinct, rate] = rates(score).map(|spread| spread.show(0));
        row![score.strategy, score.measures.utility.show(1), run, distinct, rate, score.measures.efficient_ms.show(0)]
    });
    let gains = PAPER_GAINS.map(|(baseline, paper)| {
        let gain = |(ours, theirs): (Spread, Spread)| {
            if theirs.mean > 0.0 { format!("{:+.1} %", 100.0 * (ours.mean / theirs.mean - 1.0)) } else { "-".into() }
        };
        let ours = rates(&scores[0]).into_iter().zip(rates(&scores[baseline as usize])).map(gain);
        [baseline.name().into(), format!("{paper:+.1} %")].into_iter().chain(ours).collect()
    });
    [
        Table::new("strategy|covered|need met|Σu / optimum|moves|messages to settle", placement),
        Table::new("strategy|Σu|samples run|distinct|efficient rate|efficient ms", throughput),
        Table::new("sage's gain over|the paper's|samples run|distinct|efficient rate", gains),
    ]
}
