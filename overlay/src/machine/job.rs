//! Work that may take long. A machine hands it to its driver and goes on, so no script can delay a tick.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sage_aggregation::{Action, Decider, Decision, Script, Situation, Summary, Time};

/// One run of a script or an algorithm. Each action has one under way at most, on each server.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) key: JobKey,
    pub(crate) action: Action,
    pub(crate) stage: Stage,
}

/// What a [`Job`] came to.
#[derive(Clone, Debug)]
pub struct Finished {
    pub(crate) key: JobKey,
    pub(crate) product: Product,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JobKey {
    /// Names the holder or the hosted app that waits for the job.
    pub owner: u32,
    pub group: u8,
    pub action: u8,
}

#[derive(Clone, Debug)]
pub(crate) enum Stage {
    /// A holder folds the summary of each cell.
    Fold(Script, BTreeMap<usize, Summary>),
    /// The host decides.
    Decide(Arc<Mutex<Decider>>, Arc<Summary>, Situation),
}

#[derive(Clone, Debug)]
pub(crate) enum Product {
    Folded { cells: BTreeMap<usize, Summary>, succeeded: bool },
    Decided(Box<Decision>),
}

impl Job {
    /// Does the work, on any thread.
    pub fn run(self) -> Finished {
        let product = match self.stage {
            Stage::Fold(script, mut cells) => {
                let succeeded = script.fold(&self.action, cells.values_mut());
                Product::Folded { cells, succeeded }
            }
            Stage::Decide(decider, summary, situation) => Product::Decided(Box::new(
                decider.lock().unwrap_or_else(PoisonError::into_inner).decide(&self.action, &summary, &situation),
            )),
        };
        Finished { key: self.key, product }
    }

    /// The sources that the job folds, if it is a holder's.
    pub fn folds(&self) -> Option<u32> {
        match &self.stage {
            Stage::Fold(_, cells) => Some(cells.values().map(Summary::weight).sum()),
            Stage::Decide(..) => None,
        }
    }
}

/// When the jobs of one action run: one at a time, and at most one for each tick.
#[derive(Debug, Default)]
pub(crate) struct JobPacer {
    /// A tick has come since the last job was started.
    pub wanted: bool,
    started: Option<Time>,
    /// A failed job is followed by a pause, or a script that loops would have a processor to itself.
    resting_until: Option<Time>,
    /// How long the last job took, unless it failed.
    pub took: Duration,
}

impl JobPacer {
    const REST: Duration = Duration::from_secs(1);

    /// Says whether to start a job now.
    pub fn start(&mut self, now: Time) -> bool {
        let starts = self.wanted && self.started.is_none() && self.resting_until.is_none_or(|until| now >= until);
        if starts {
            (self.wanted, self.started) = (false, Some(now));
        }
        starts
    }

    pub fn finish(&mut self, now: Time, succeeded: bool) {
        let took = self.started.take().map_or(Duration::ZERO, |started| now - started);
        self.took = if succeeded { took } else { Duration::ZERO };
        self.resting_until = (!succeeded).then(|| now + (took * 9).min(Self::REST));
    }
}
