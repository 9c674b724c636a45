//! `sage-node host` and `sage-node serve`.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::args::HostArgs;
use super::present::{present, wait};
use super::reload;
use super::shutdown::Shutdown;
use crate::recording::RecordingFile;
use crate::{Node, NodeBuilder, Options};

const DESK_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn serve(options: &Options) -> anyhow::Result<()> {
    let shutdown = Shutdown::new()?;
    let node = Arc::new(Node::serve(options)?);
    let carrier = node.clone();
    std::thread::spawn(move || announce_carried_shows(&carrier));
    wait(&shutdown, &node).and(Ok(node.stop()?))
}

/// Logs the desk of each show that this server comes to carry as crew. The operator's own device may be the one that has died.
fn announce_carried_shows(node: &Node) {
    let mut announced = Vec::new();
    let mut asked: Option<Instant> = None;
    for _ in node.frames() {
        if asked.is_some_and(|asked| asked.elapsed() < DESK_CHECK_INTERVAL) {
            continue;
        }
        asked = Some(Instant::now());
        let desks = node.driver.handle.ask(|server, _| server.carried_desks()).unwrap_or_default();
        for (show, token) in desks.iter().filter(|desk| !announced.contains(*desk)) {
            let url = node.frontend.own_url();
            tracing::info!("people join at {url}/?show={show}, and the operator's desk is at {url}/desk?token={token}");
        }
        announced = desks;
    }
}

pub(super) fn host(options: &Options, args: &HostArgs) -> anyhow::Result<()> {
    let apps = args.files.iter().map(crate::load).collect::<Result<Vec<_>, _>>()?;
    let shutdown = Shutdown::new()?;
    let file = args.record.as_deref().map(RecordingFile::create).transpose()?;
    let builder = NodeBuilder { apps: apps.clone(), has_watchdog: true, ..NodeBuilder::default() };
    let node = Arc::new(builder.options(options.clone()).start()?);
    let frames = node.frames();
    let _recording = file.map(|file| node.record_in(file)).transpose()?;
    reload::watch(&args.files, &apps, &node)?;
    present(&shutdown, &node, frames, args.ticks, io::stderr().is_terminal())
}
