//! What `host`, `demo` and `replay` show while they run.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use sage_aggregation::quoted;

use super::ending::Ending;
use super::live::{self, Invitation};
use super::print;
use super::terminal::{Canvas, Terminal};
use crate::{Frames, Node};

/// Shows a host's frames until the command ends. `invite` logs the QR code if there is no live view.
pub(super) fn present(
    ending: &Ending,
    node: &Arc<Node>,
    mut frames: Frames,
    ticks: Option<u64>,
    invite: bool,
) -> anyhow::Result<()> {
    let apps = node.apps();
    for app in &apps {
        tracing::info!("hosting {}: a frame every {} ms", quoted(app.name()), app.period().as_millis());
    }
    tracing::info!("the operator's desk is at {}", node.desk_url());
    let invitation = Invitation(node.clone());
    let terminal = io::stdout().is_terminal().then(Terminal::for_viewing).transpose()?;
    match terminal.as_ref().map(Terminal::canvas) {
        Some(canvas) => ending.with(move || Ok(live::show(&canvas, &invitation, frames, ticks)?)),
        None => {
            if invite {
                tracing::info!("{}", invitation.lines(Canvas::size().0.into(), false).join("\n"));
            }
            ending.with(move || Ok(print::frames(&mut frames, apps.len(), ticks)?));
        }
    }
    wait(ending, node)
}

pub(super) fn wait(ending: &Ending, node: &Arc<Node>) -> anyhow::Result<()> {
    let node = node.clone();
    ending.with(move || Ok(node.driver.wait()?));
    ending.wait()
}
