//! The report: a study's runs as tables with intervals, as plots, and as tidy data.

use super::finding::identifier;
use super::{Axis, Finding, Measure, Origin, Publication, Section, Study, Trial};
use crate::plot::{Line, Plot, Shape};
use crate::run::Second;
use crate::stats::{Estimate, round};
use crate::table::{Table, shown};

pub(crate) struct Results<T> {
    pub study: Study<T>,
    pub cells: Vec<Cell<T>>,
    /// What the crowds have been divided by, and the measures that are left out for that.
    shrink: u32,
    left_out: Vec<String>,
}

/// The runs of one setting.
pub(crate) struct Cell<T> {
    /// The value of each axis.
    pub values: Vec<String>,
    /// What each seed has found.
    pub runs: Vec<(u64, T)>,
}

/// The cells that agree in some axes, with those axes' values in words.
type Group<'a, T> = (String, Vec<&'a Cell<T>>);

impl<T> Cell<T> {
    pub fn estimate(&self, measure: &Measure<T>) -> Option<Estimate> {
        Estimate::of(self.runs.iter().filter_map(|(_, run)| (measure.of)(run)))
    }
}

impl<T: Trial> Results<T> {
    pub(super) fn new(mut study: Study<T>, cells: Vec<Cell<T>>, shrink: u32) -> Self {
        let mut left_out = Vec::new();
        if shrink > 1 {
            for section in &mut study.sections {
                left_out
                    .extend(section.measures.extract_if(.., |own| own.is_bent_by_shrink).map(|own| shown(&own.name)));
            }
            left_out.extend(study.series.extract_if(.., |own| own.is_bent_by_shrink).map(|own| shown(&own.name)));
        }
        Self { study, cells, shrink, left_out }
    }

    pub fn publish(&self) -> Publication {
        let mut findings = Vec::from_iter(self.study.sections.iter().map(|section| self.finding(section)));
        if let Some(last) = findings.last_mut() {
            last.plots.extend(self.study.series.iter().flat_map(|series| self.plot_over_time(series)));
        }
        let name = self.study.name;
        let mut tables = vec![(name.into(), self.table_of_runs())];
        tables.extend((!self.study.series.is_empty()).then(|| (format!("{name}-timeline"), self.table_of_seconds())));
        Publication { name: name.into(), seeds: self.seeds(), findings, tables }
    }

    /// The indexes of the axes that have a column.
    pub fn shown_axes(&self) -> Vec<usize> {
        (0..self.study.axes.len()).filter(|&axis| self.study.axes[axis].is_shown()).collect()
    }

    /// Sorts `cells` by their values of `axes`, in the order in which those first come.
    pub fn group<'a>(&self, cells: impl IntoIterator<Item = &'a Cell<T>>, axes: &[usize]) -> Vec<Group<'a, T>> {
        let mut groups = Vec::<Group<'a, T>>::new();
        for cell in cells {
            let name = Vec::from_iter(axes.iter().map(|&axis| label(&self.study.axes[axis], &cell.values[axis])));
            let name = name.join(", ");
            match groups.iter_mut().rfind(|(known, _)| *known == name) {
                Some((_, members)) => members.push(cell),
                None => groups.push((name, vec![cell])),
            }
        }
        groups
    }

    /// The tables that `of` makes of each run, as one. Each row begins with its run's settings and seed.
    pub fn join_tables(&self, of: impl Fn(&T) -> Table) -> Table {
        let axes = Vec::from_iter(self.study.axes.iter().enumerate().filter(|(_, axis)| axis.parameter.key != "seed"));
        let mut rows = Vec::new();
        for cell in &self.cells {
            for (seed, run) in &cell.runs {
                let mut own = of(run).0.into_iter();
                let heading = own.next().unwrap_or_default();
                if rows.is_empty() {
                    let keys = Vec::from_iter(axes.iter().map(|(_, axis)| axis.parameter.key.to_owned()));
                    let column = |name: &String| match identifier(name) {
                        word if keys.contains(&word) => format!("own_{word}"),
                        word => word,
                    };
                    rows.push([keys.clone(), vec!["seed".into()], heading.iter().map(column).collect()].concat());
                }
                let setting = || axes.iter().map(|&(index, _)| cell.values[index].clone()).chain([seed.to_string()]);
                rows.extend(own.map(|row| setting().chain(row).collect()));
            }
        }
        Table(rows)
    }

    fn table_of_runs(&self) -> Table {
        let measures = || self.study.sections.iter().flat_map(|section| &section.measures);
        self.join_tables(|run| {
            let heading = measures().map(|measure| measure.name.clone()).collect();
            Table(vec![heading, measures().map(|measure| datum((measure.of)(run))).collect()])
        })
    }

    fn table_of_seconds(&self) -> Table {
        let series = &self.study.series;
        self.join_tables(|run| {
            let heading = ["second".into()].into_iter().chain(series.iter().map(|own| own.name.clone())).collect();
            let row = |second: &Second| {
                [second.second.to_string()]
                    .into_iter()
                    .chain(series.iter().map(|own| datum((own.of)(second))))
                    .collect()
            };
            Table([heading].into_iter().chain(run.timeline().iter().map(row)).collect())
        })
    }

    fn seeds(&self) -> String {
        match &self.cells[0].runs[..] {
            [(first, _), .., (last, _)] => format!("seeds {first} to {last}"),
            runs => format!("seed {}", runs[0].0),
        }
    }

    fn finding(&self, section: &Section<T>) -> Finding {
        let axes = self.shown_axes();
        let estimates = |cell: &Cell<T>| {
            section.measures.iter().map(|measure| (measure.name.clone(), cell.estimate(measure))).collect()
        };
        let row = |cell: &Cell<T>| {
            let figure = |measure: &Measure<T>| match cell.estimate(measure) {
                Some(own) if own.runs < cell.runs.len() => {
                    format!("{} in {} runs", own.show(measure.decimals), own.runs)
                }
                Some(own) => own.show(measure.decimals),
                None => "-".into(),
            };
            axes.iter().map(|&axis| cell.values[axis].clone()).chain(section.measures.iter().map(figure)).collect()
        };
        let keys = axes.iter().map(|&axis| self.study.axes[axis].parameter.key.to_owned());
        let heading = keys.chain(section.measures.iter().map(|measure| measure.name.clone())).collect();
        let plotted = section.measures.iter().filter(|measure| measure.is_plotted && !axes.is_empty());
        Finding {
            title: section.title.clone(),
            method: self.method(section),
            table: Table([heading].into_iter().chain(self.cells.iter().map(row)).collect()),
            estimates: self.cells.iter().map(estimates).collect(),
            plots: plotted.flat_map(|measure| self.plot(measure)).collect(),
            is_simulated: true,
        }
    }

    fn method(&self, section: &Section<T>) -> String {
        let mut method = section.method.clone();
        let fixed = self.study.axes.iter().filter(|axis| !axis.is_shown() && axis.parameter.key != "seed");
        let fixed = Vec::from_iter(fixed.map(|axis| format!("{} {}", axis.parameter.key, axis.values[0])));
        if !fixed.is_empty() {
            method += &format!(" With {}.", fixed.join("; "));
        }
        let kind = if self.cells[0].runs.len() > 1 { "Mean ± 95 % interval over" } else { "One run each, with" };
        method += &format!(" {kind} {}.", self.seeds());
        if self.shrink > 1 {
            method +=
                &format!(" Every crowd is divided by {}, and the figures hold only for the smaller one.", self.shrink);
        }
        if !self.left_out.is_empty() {
            method += &format!(" These grow with the crowd, and are left out: {}.", self.left_out.join("; "));
        }
        method.extend(self.shown_axes().into_iter().filter_map(|axis| self.remark_on_sweep(axis, section)));
        method
    }

    /// Points out a sweep that may not have done what its user meant.
    fn remark_on_sweep(&self, axis: usize, section: &Section<T>) -> Option<String> {
        let own = Some(&self.study.axes[axis]).filter(|own| own.origin == Origin::Sweep && own.values.len() > 1)?;
        let others = Vec::from_iter(self.shown_axes().into_iter().filter(|&other| other != axis));
        let figures = |cell: &Cell<T>| Vec::from_iter(section.measures.iter().map(|measure| cell.estimate(measure)));
        let is_flat = |(_, cells): &Group<'_, T>| cells.iter().all(|cell| figures(cell) == figures(cells[0]));
        if self.group(&self.cells, &others).iter().all(is_flat) {
            Some(format!(" No figure here changes with {}.", own.parameter.key))
        } else if own.parameter.value_name == Some("H,M,L") && is_numeric(own) {
            Some(format!(" Each {} is for all classes; write H/M/L to tell them apart.", own.parameter.key))
        } else {
            None
        }
    }

    /// Plots a measure over the last axis of numbers, and by preference over one that the user sweeps. Each value of the
    /// last other axis gets a line, or a bar if no axis has numbers. The remaining axes get a plot for each setting.
    fn plot(&self, measure: &Measure<T>) -> Vec<Plot> {
        let axes = &self.study.axes;
        let mut others = self.shown_axes();
        let numeric = others.iter().copied().filter(|&axis| axes[axis].values.len() > 1 && is_numeric(&axes[axis]));
        let across = numeric.max_by_key(|&axis| axes[axis].origin == Origin::Sweep);
        others.retain(|&axis| Some(axis) != across);
        self.facets(&measure.name, others, |groups| match across {
            Some(across) => {
                let line = |(name, cells): Group<'_, T>| -> Line {
                    let point =
                        |cell: &Cell<T>| Some((cell.values[across].trim().parse().ok()?, cell.estimate(measure)));
                    let mut points = Vec::<(f64, _)>::from_iter(cells.into_iter().filter_map(point));
                    points.sort_by(|a, b| a.0.total_cmp(&b.0));
                    (name, points)
                };
                let unit = axes[across].parameter.key.into();
                Shape::Lines { unit, is_timeline: false, lines: groups.into_iter().map(line).collect() }
            }
            None => {
                let bars = groups.into_iter().map(|(name, cells)| (name, cells[0].estimate(measure))).collect();
                Shape::Bars { bars, decimals: measure.decimals }
            }
        })
    }

    /// Each line is the mean over the seeds.
    fn plot_over_time(&self, series: &Measure<Second>) -> Vec<Plot> {
        let line = |(name, cells): Group<'_, T>| -> Line {
            let timelines = Vec::from_iter(cells[0].runs.iter().map(|(_, run)| run.timeline()));
            let at = |index: usize| Estimate::of(timelines.iter().filter_map(|own| (series.of)(own.get(index)?)));
            (name, timelines[0].iter().enumerate().map(|(index, second)| (second.second.into(), at(index))).collect())
        };
        self.facets(&format!("{} over time", series.name), self.shown_axes(), |groups| Shape::Lines {
            unit: "seconds".into(),
            is_timeline: true,
            lines: groups.into_iter().map(line).collect(),
        })
    }

    /// One plot for each setting of all `axes` but the last. `draw` is given its cells, by the last axis.
    fn facets(&self, title: &str, mut axes: Vec<usize>, draw: impl Fn(Vec<Group<'_, T>>) -> Shape) -> Vec<Plot> {
        let key = Vec::from_iter(axes.pop());
        let plot = |(setting, cells): Group<'_, T>| Plot {
            title: if setting.is_empty() { title.into() } else { format!("{title}: {setting}") },
            shape: draw(self.group(cells, &key)),
        };
        self.group(&self.cells, &axes).into_iter().map(plot).collect()
    }
}

fn is_numeric(axis: &Axis) -> bool {
    axis.values.iter().all(|value| value.trim().parse::<f64>().is_ok())
}

/// A name speaks for itself, and anything else needs its parameter's.
fn label(axis: &Axis, value: &str) -> String {
    let is_name = axis.parameter.value_name.is_some() && value.starts_with(char::is_alphabetic);
    if is_name { value.into() } else { format!("{} {value}", shown(axis.parameter.key)) }
}

fn datum(value: Option<f64>) -> String {
    value.map(|value| round(value).to_string()).unwrap_or_default()
}
