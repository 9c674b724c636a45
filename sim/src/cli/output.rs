//! Where a report goes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use serde_json::json;

use crate::experiment::{Finding, Publication};
use crate::plot::page;
use crate::table::escape;

#[derive(Args, Default)]
pub(super) struct Output {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the data as CSV, one row a run or a second, and each plot as SVG, in this folder
    #[arg(long, value_name = "DIR")]
    csv: Option<PathBuf>,
}

/// Gives out each study as soon as it is done, and what covers them all at the end.
///
/// A run may be long, so a failure to print or to write loses none of the other forms. The first is reported at the end.
pub(super) struct Reporter<'a> {
    output: &'a Output,
    /// The command line, to be written beside the results.
    command: &'a str,
    pub findings: Vec<Finding>,
    failure: anyhow::Result<()>,
}

impl Output {
    /// Makes the folders first, so that a wrong path is found before a long run.
    pub fn reporter<'a>(&'a self, command: &'a str) -> anyhow::Result<Reporter<'a>> {
        for folder in self.csv.as_deref().into_iter().chain(self.html.as_deref().and_then(Path::parent)) {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot write to {folder:?}"))?;
        }
        Ok(Reporter { output: self, command, findings: Vec::new(), failure: Ok(()) })
    }
}

impl Reporter<'_> {
    /// Prints text for people, unless the report is to be JSON.
    pub fn say(&mut self, text: &str) {
        if !self.output.json {
            self.note(print(text));
        }
    }

    pub fn write_files(&mut self, publication: &Publication) {
        let Some(folder) = &self.output.csv else { return };
        for (name, contents) in publication.files(self.command) {
            self.note(write(&folder.join(name), &contents));
        }
    }

    pub fn add(&mut self, publication: Publication) {
        self.write_files(&publication);
        for finding in publication.findings {
            self.say(&(finding.text() + "\n"));
            self.findings.push(finding);
        }
    }

    /// Ends a report that has only findings.
    pub fn finish(self, title: &str) -> anyhow::Result<()> {
        let is_simulated = self.findings.iter().all(|finding| finding.is_simulated);
        let json = json!({"version": 1, "simulated": is_simulated, "findings": self.findings});
        self.finish_with(title, &json, "")
    }

    /// Ends a report with this JSON, and with a page that has `lead` above the findings.
    pub fn finish_with(mut self, title: &str, json: &impl serde::Serialize, lead: &str) -> anyhow::Result<()> {
        if self.output.json {
            self.note(print_json(json));
        }
        if let Some(path) = &self.output.html {
            let findings = String::from_iter(self.findings.iter().map(Finding::html));
            let body = format!("{lead}{findings}<p><code>{}</code></p>\n", escape(self.command));
            self.note(write(path, &page(title, &body)));
        }
        self.failure
    }

    fn note(&mut self, result: anyhow::Result<()>) {
        if self.failure.as_ref().err().is_none_or(is_closed_pipe) && result.is_err() {
            self.failure = result;
        }
    }
}

pub(super) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub(super) fn print(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", sage_node::unstable::printable(text))?)
}

pub(super) fn print_json(report: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&serde_json::to_string(report)?)
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {path:?}"))
}
