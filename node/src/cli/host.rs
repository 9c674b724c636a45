//! `sage-node host` and `sage-node serve`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use super::args::HostArgs;
use super::present::{present, wait};
use super::reload;
use super::shutdown::Shutdown;
use crate::recording::RecordingFile;
use crate::{Node, NodeBuilder, Options};

pub(super) fn serve(options: &Options) -> anyhow::Result<()> {
    let shutdown = Shutdown::new()?;
    let node = Arc::new(Node::serve(options)?);
    wait(&shutdown, &node).and(Ok(node.stop()?))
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
