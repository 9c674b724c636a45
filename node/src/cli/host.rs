//! `sage-node host` and `sage-node serve`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use sage_aggregation::quoted;

use super::args::HostArgs;
use super::ending::Ending;
use super::live::{self, Invitation};
use super::print;
use super::terminal::{Canvas, Terminal};
use crate::{App, Frames, Node, Options};

pub(super) fn serve(options: &Options) -> anyhow::Result<()> {
    let ending = Ending::new()?;
    let node = Arc::new(Node::serve(options)?);
    wait(&ending, &node).and(Ok(node.stop()?))
}

pub(super) fn host(options: &Options, args: &HostArgs) -> anyhow::Result<()> {
    let apps = args.files.iter().map(crate::load).collect::<Result<Vec<_>, _>>()?;
    let ending = Ending::new()?;
    let node = Arc::new(Node::host(options, apps.clone())?);
    let result = present(&ending, &node, node.frames(), apps, args.ticks, io::stderr().is_terminal());
    node.stop()?;
    result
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
    let invitation = Invitation::new(node.show.clone(), &apps);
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
