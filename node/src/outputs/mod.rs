//! Sends frames on to show-control gear and games. Each output is a task that reads frames as anybody would, so none can
//! stall a tick.

mod dmx;
mod keys;
mod level;
mod merger;
mod network;
mod osc;
mod permits;
mod routes;
mod udp;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use sage_overlay::App;
use tokio::sync::watch;

use self::dmx::Universe;
pub(crate) use self::keys::{WATCHDOG_COMMAND, watch_keys};
use self::merger::Merger;
use self::network::Sender;
pub(crate) use self::permits::Permits;
use self::udp::Udp;
use crate::Frames;
use crate::app::outputs::Output;
use crate::system::runtime;
use crate::system::warnings::Warnings;

/// An output's keys, and the app that they belong to.
type Config = (Output, Arc<App>);

/// Names an output through edits of its app.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct OutputKey {
    app: String,
    name: String,
    /// How many of the app's earlier outputs have the same name.
    twins: usize,
}

/// A host's running outputs. Dropping it ends them, and waits for their fades.
pub(crate) struct Outputs {
    /// The reader that each output's is forked from. It is never read.
    frames: Frames,
    permits: Permits,
    merger: Merger,
    has_watchdog: bool,
    warnings: Warnings,
    running: Mutex<BTreeMap<OutputKey, watch::Sender<Config>>>,
    /// A receiver for each task, whose sender is dropped when the task ends.
    tasks: Mutex<Vec<mpsc::Receiver<()>>>,
}

impl Outputs {
    pub fn new(frames: Frames, permits: Permits, has_watchdog: bool, warnings: Warnings) -> Self {
        Self {
            frames,
            permits,
            merger: Merger { parts: Arc::default(), warnings: warnings.clone() },
            has_watchdog,
            warnings,
            running: Mutex::default(),
            tasks: Mutex::default(),
        }
    }

    /// Runs the outputs of `app`. One that was running goes on from its levels, and one that is no more ends.
    pub fn follow(&self, app: &App, outputs: &[Output]) {
        let (app, mut running, mut tasks) = (Arc::new(app.clone()), self.running.lock(), self.tasks.lock());
        let mut before: BTreeMap<_, _> = running.extract_if(.., |key, _| key.app == app.name()).collect();
        tasks.retain(|task| task.try_recv() == Err(mpsc::TryRecvError::Empty));
        for (index, output) in outputs.iter().enumerate() {
            let twins = outputs[..index].iter().filter(|earlier| earlier.name() == output.name()).count();
            let key = OutputKey { app: app.name().into(), name: output.name(), twins };
            let config = (output.clone(), app.clone());
            let sender = match before.remove(&key) {
                Some(sender) => {
                    sender.send_replace(config);
                    sender
                }
                None => {
                    let (sender, receiver) = watch::channel(config);
                    tasks.push(self.start(&key, output, receiver));
                    sender
                }
            };
            running.insert(key, sender);
        }
    }

    /// Starts an output's task. The receiver's sender is dropped when it ends.
    fn start(&self, key: &OutputKey, output: &Output, configs: watch::Receiver<Config>) -> mpsc::Receiver<()> {
        let (frames, permits, warnings) = (self.frames.fork(), self.permits.clone(), self.warnings.clone());
        let (alive, task) = mpsc::channel();
        if output.keys().is_some() {
            let (app, has_watchdog) = (key.app.clone(), self.has_watchdog);
            runtime::compute(move || {
                let presser = keys::Presser::new(&app, has_watchdog, warnings);
                runtime::runtime().handle().block_on(keys::press(configs, frames, permits, presser));
                drop(alive)
            });
        } else {
            let (universe, udp) = (Universe::new(permits.source_id(&key.app, 0)), Udp::new(output, warnings));
            let sender =
                Sender { key: key.clone(), permits, merger: self.merger.clone(), universe, udp, has_begun: false };
            runtime::runtime().spawn(async move {
                sender.run(configs, frames).await;
                drop(alive)
            });
        }
        task
    }

    pub fn stop(&self) {
        self.running.lock().clear();
        self.tasks.lock().drain(..).for_each(|task| _ = task.recv());
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        self.stop();
    }
}
