//! What `host`, `demo` and `replay` show while they run.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use sage_aggregation::quoted;

use super::shutdown::Shutdown;
use super::terminal::{Canvas, Terminal};
use super::{awake, desk, live, print};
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
    log_hosting(node, &format!("run: {}", desk::command_for(node)));
    awake::follow(node)?;
    if apps.iter().any(|app| app.local.screen.is_some()) {
        let link = format!("{}/screen{}", node.frontend.own_url(), node.token.cue_fragment());
        tracing::info!("a game can keep its state and send cues from the projector page at {link}");
    }
    let shown = node.clone();
    let has_keys = io::stdin().is_terminal();
    let terminal = io::stdout().is_terminal().then(|| Terminal::for_viewing(has_keys)).transpose()?;
    match terminal.as_ref().map(|terminal| terminal.canvas.clone()) {
        Some(canvas) => shutdown.spawn(move || Ok(live::run(&canvas, &shown, frames, ticks, has_keys)?)),
        None => {
            if invite {
                let lines = live::banner(node, usize::from(Canvas::size().0).saturating_sub(2), false);
                tracing::info!("\n  {}", lines.join("\n  "));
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

/// Logs what a node has begun to host, and the way to its desk. A person at a terminal is told `how_to_open` that.
pub(super) fn log_hosting(node: &Node, how_to_open: &str) {
    for app in node.apps.all() {
        tracing::info!("hosting {}: a frame every {} ms", quoted(app.name()), app.period().as_millis());
    }
    desk::log_link(node, &node.token.0, how_to_open);
}

pub(super) fn wait(shutdown: &Shutdown, node: &Arc<Node>) -> anyhow::Result<()> {
    let node = node.clone();
    shutdown.spawn(move || Ok(node.driver.wait()?));
    shutdown.wait()
}
