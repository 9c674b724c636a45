//! `sage-node host` and `sage-node serve`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use sage_aggregation::quoted;
use tempfile::TempDir;

use super::args::HostArgs;
use super::ending::Ending;
use super::live::{self, Invitation};
use super::recording::{self, Recorder};
use super::terminal::{Canvas, Terminal};
use super::{print, reload};
use crate::{App, Frames, Node, Options};

pub(super) fn serve(options: &Options) -> anyhow::Result<()> {
    let ending = Ending::new()?;
    let node = Arc::new(Node::serve(options)?);
    wait(&ending, &node).and(Ok(node.stop()?))
}

pub(super) fn host(options: &Options, args: &HostArgs) -> anyhow::Result<()> {
    let apps = args.files.iter().map(crate::load).collect::<Result<Vec<_>, _>>()?;
    let ending = Ending::new()?;
    let file = args.record.as_deref().map(recording::create).transpose()?;
    let node = Arc::new(Node::host(options, apps.clone())?);
    let frames = node.frames();
    let recorder = file.map(|file| Recorder::start(file, &apps, frames.fork(), &node)).transpose()?;
    reload::watch(&args.files, &apps, &node, recorder.as_ref().map(Recorder::edits))?;
    let result = present(&ending, &node, frames, apps, args.ticks, io::stderr().is_terminal());
    node.stop()?;
    recorder.into_iter().for_each(Recorder::finish);
    result
}

/// The same options with a state folder that lasts as long as the second result, unless one was given.
pub(super) fn afresh(options: &Options) -> io::Result<(Options, Option<TempDir>)> {
    let scratch = options.state_dir.is_none().then(tempfile::tempdir).transpose()?;
    let state_dir = scratch.as_ref().map(|folder| folder.path().into()).or(options.state_dir.clone());
    Ok((Options { state_dir, ..options.clone() }, scratch))
}

/// Shows a host's frames until the command ends. `invite` logs the QR code if there is no live view.
pub(super) fn present(
    ending: &Ending,
    node: &Arc<Node>,
    mut frames: Frames,
    apps: Vec<App>,
    ticks: Option<u64>,
    invite: bool,
) -> anyhow::Result<()> {
    for app in &apps {
        tracing::info!("hosting {}: a frame every {} ms", quoted(app.name()), app.period().as_millis());
    }
    tracing::info!("the operator's desk is at {}", node.desk_url());
    let invitation = Invitation::new(node.show.clone(), node.desk_url(), &apps);
    let terminal = io::stdout().is_terminal().then(Terminal::for_viewing).transpose()?;
    match terminal.as_ref().map(Terminal::canvas) {
        Some(canvas) => ending.with(move || Ok(live::show(&canvas, &invitation, &apps, frames, ticks)?)),
        None => {
            if invite {
                tracing::info!("{}", invitation.lines(Canvas::size().0.into(), false).join("\n"));
            }
            ending.with(move || Ok(print::frames(&mut frames, apps.len(), ticks)?));
        }
    }
    wait(ending, node)
}

fn wait(ending: &Ending, node: &Arc<Node>) -> anyhow::Result<()> {
    let node = node.clone();
    ending.with(move || Ok(node.driver.wait()?));
    ending.wait()
}
