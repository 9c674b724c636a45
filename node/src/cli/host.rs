//! `sage-node host` and `sage-node serve`.

use std::sync::Arc;

use sage_aggregation::quoted;

use super::args::HostArgs;
use super::ending::Ending;
use super::{app_file, print};
use crate::{Node, Options};

pub(super) fn serve(options: &Options) -> anyhow::Result<()> {
    let ending = Ending::new()?;
    run(&ending, Node::serve(options)?)
}

pub(super) fn host(options: &Options, args: &HostArgs) -> anyhow::Result<()> {
    let apps = args.files.iter().map(|file| app_file::load(file)).collect::<Result<Vec<_>, _>>()?;
    let ending = Ending::new()?;
    let node = Node::host(options, apps.clone())?;
    for app in &apps {
        tracing::info!("hosting {}: a frame every {} ms", quoted(app.name()), app.period().as_millis());
    }
    let (mut frames, ticks) = (node.frames(), args.ticks);
    ending.with(move || Ok(print::frames(&mut frames, apps.len(), ticks)?));
    run(&ending, node)
}

fn run(ending: &Ending, node: Node) -> anyhow::Result<()> {
    let node = Arc::new(node);
    let running = node.clone();
    ending.with(move || Ok(running.driver.wait()?));
    let result = ending.wait();
    node.stop()?;
    result
}
