//! `sage-node replay`: hosts a recording's apps, with its frames in place of a crowd's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sage_aggregation::quoted;

use super::args::ReplayArgs;
use super::present::present;
use super::reload;
use super::shutdown::Shutdown;
use crate::driver::inbox::Event;
use crate::recording::{Entry, Playback};
use crate::{App, Error, Node, NodeBuilder, Options};

pub(super) fn replay(options: &Options, args: ReplayArgs) -> anyhow::Result<()> {
    let given = args.files.iter().map(crate::load).collect::<Result<Vec<_>, _>>()?;
    let (mut apps, mut playback) = (given.clone(), Playback::open(&args.recording)?);
    let first = loop {
        match playback.next()? {
            Some(Entry::Settings(app)) => apps.extend(apps.iter().all(|own| own.name() != app.name()).then_some(*app)),
            Some(Entry::Frame(_, frame)) => break frame,
            None => return Err(Error::Usage(format!("{:?} has no frames", args.recording)).into()),
        }
    };
    if apps.iter().all(|app| app.name() != first.app) {
        return Err(Error::Usage(format!("these are frames of {}\n  give its app file too", quoted(&first.app))).into());
    }
    let (shutdown, scratch) = (Shutdown::new()?, tempfile::tempdir()?);
    let builder = Node::builder().options(options.clone());
    let node = Arc::new(
        NodeBuilder {
            apps: apps.clone(),
            replayed: true,
            has_watchdog: true,
            scratch: Some(scratch.path().into()),
            ..builder
        }
        .start()?,
    );
    reload::watch(&args.files, &given, &node)?;
    let (frames, player, periods) =
        (node.frames(), node.clone(), apps.iter().map(|app| (app.name().into(), app.period())).collect());
    let end = shutdown.trigger();
    std::thread::spawn(move || {
        let mut result = play(&args, &player, &given, &periods);
        while args.again && result.is_ok() {
            result = play(&args, &player, &given, &periods);
        }
        end(result.map_err(Into::into));
    });
    let result = present(&shutdown, &node, frames, None, false);
    node.stop()?;
    result
}

fn play(args: &ReplayArgs, node: &Node, given: &[App], periods: &BTreeMap<String, Duration>) -> Result<(), Error> {
    let (mut playback, start) = (Playback::open(&args.recording)?, Instant::now());
    // Each app's last tick and its time, and when the last frame's period is over.
    let (mut clocks, mut end) = (BTreeMap::new(), Duration::ZERO);
    while let Some(entry) = playback.next()? {
        match entry {
            Entry::Settings(app) if given.iter().any(|own| own.name() == app.name()) => {}
            Entry::Settings(app) if node.apps().iter().any(|hosted| **hosted == *app) => {}
            Entry::Settings(app) => drop(node.update(*app)),
            Entry::Frame(at, frame) => {
                let Some(&period) = periods.get(&frame.app) else { continue };
                let (tick, time) = clocks.entry(frame.app.clone()).or_insert((frame.tick, Duration::ZERO));
                // Ticks start again when a host does.
                let ticks = frame.tick.checked_sub(*tick).map_or(1, |ticks| u32::try_from(ticks).unwrap_or(1));
                (*tick, *time) = (frame.tick, at.unwrap_or(time.saturating_add(period * ticks)));
                std::thread::sleep(time.saturating_sub(start.elapsed()));
                end = time.saturating_add(period);
                node.driver.handle.tell(Event::Replay(frame))?;
            }
        }
    }
    std::thread::sleep(end.saturating_sub(start.elapsed()));
    Ok(())
}
