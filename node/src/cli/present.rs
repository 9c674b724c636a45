//! What `host`, `demo` and `replay` show while they run.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use sage_aggregation::quoted;

use super::shutdown::Shutdown;
use super::terminal::{Canvas, Terminal};
use super::{live, print};
use crate::{Frames, Node};

/// Shows a host's frames until the command ends, and stops the host. `invite` logs the QR code if there is no live view.
pub(super) fn present(
    shutdown: &Shutdown,
    node: &Arc<Node>,
    mut frames: Frames,
    ticks: Option<u64>,
    invite: bool,
) -> anyhow::Result<()> {
    let apps = node.apps.all();
    for app in &apps {
        tracing::info!("hosting {}: a frame every {} ms", quoted(app.name()), app.period().as_millis());
    }
    tracing::info!("the operator's desk is at {}", node.desk_url());
    if apps.iter().any(|app| app.local.screen.is_some()) {
        let link = format!("{}/screen{}", node.frontend.own_url(), node.token.cue_fragment());
        tracing::info!("a game can send cues from the projector page at {link}");
    }
    let shown = node.clone();
    let has_keys = io::stdin().is_terminal();
    let terminal = io::stdout().is_terminal().then(|| Terminal::for_viewing(has_keys)).transpose()?;
    match terminal.as_ref().map(|terminal| terminal.canvas.clone()) {
        Some(canvas) => shutdown.spawn(move || Ok(live::run(&canvas, &shown, frames, ticks, has_keys)?)),
        None => {
            if invite {
                tracing::info!("{}", live::banner(node, Canvas::size().0.into(), false).join("\n"));
            }
            shutdown.spawn(move || Ok(print::frames(&mut frames, apps.len(), ticks)?));
        }
    }
    let result = wait(shutdown, node);
    // The terminal is restored first, since outputs may take seconds to fade.
    drop(terminal);
    node.stop()?;
    result
}

pub(super) fn wait(shutdown: &Shutdown, node: &Arc<Node>) -> anyhow::Result<()> {
    let node = node.clone();
    shutdown.spawn(move || Ok(node.driver.wait()?));
    shutdown.wait()
}
