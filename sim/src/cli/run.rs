//! `sim run`.

use std::path::PathBuf;

use clap::Args;

use super::request::StudyArgs;
use super::{Context, progress};
use crate::plot::Plot;
use crate::run::Report;
use crate::studies::deployment;
use crate::table::{Table, escape};

#[derive(Args, Default)]
pub(super) struct Run {
    /// Flags override it [default: Pong for 400 people on five nodes]
    #[arg(value_name = "SCENARIO.toml", conflicts_with = "scenario")]
    file: Option<PathBuf>,
    #[command(flatten)]
    study: StudyArgs<true>,
}

impl Run {
    pub fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        let request = self.study.request(self.file, None);
        let grid = deployment::study().plan(&request, cx.lab)?;
        let is_single = grid.runs() == 1 && request.sweeps.is_empty();
        let mut reporter = self.study.output.reporter(cx.command)?;
        let results = grid.run(&progress::bar())?;
        let mut publication = results.publish();
        let report = &results.cells[0].runs[0].1;
        for (name, of) in [("tasks", Report::task_table as fn(&Report) -> Table), ("agents", Report::agent_table)] {
            publication.tables.push((name.into(), if is_single { of(report) } else { results.join_tables(of) }));
        }
        if !is_single {
            reporter.add(publication);
            return reporter.finish("Simulated runs");
        }
        publication.findings[0].plots = deployment::plots(report);
        reporter.say(&text(report));
        reporter.write_files(&publication);
        reporter.finish_with("A simulated run", report, &html(report, &publication.findings[0].plots))
    }
}

fn text(report: &Report) -> String {
    let tables =
        [Some(report.task_table()), report.scene_table(), Some(report.holding_table()), Some(report.agent_table())];
    let mut sections = vec![report.heading(), report.task_summaries().join("\n")];
    sections.extend(tables.iter().flatten().map(Table::text));
    sections.push(report.remarks().join("\n"));
    sections.join("\n\n")
}

fn html(report: &Report, plots: &[Plot]) -> String {
    let paragraphs =
        |lines: Vec<String>| String::from_iter(lines.iter().map(|line| format!("<p>{}</p>\n", escape(line))));
    let trees = report
        .tasks
        .iter()
        .map(|task| format!("<h3>{}</h3>\n<div class=\"scroll\">{}</div>\n", escape(&task.name()), report.tree(task)));
    [
        paragraphs(vec![report.heading()]),
        paragraphs(report.task_summaries()),
        report.task_table().html(),
        paragraphs(report.remarks()),
        report.scene_table().map(|table| table.html()).unwrap_or_default(),
        format!(
            "<h2>Over time</h2>\n<div class=\"plots\">\n{}</div>\n",
            String::from_iter(plots.iter().map(Plot::html))
        ),
        format!("<h2>The trees at the end</h2>\n{}", String::from_iter(trees)),
        format!("<h2>Nodes</h2>\n{}<br>\n{}", report.holding_table().html(), report.agent_table().html()),
    ]
    .concat()
}
