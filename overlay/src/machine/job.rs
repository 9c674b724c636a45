//! Work that may take long. A machine hands it to its driver and goes on, so nothing can delay a tick.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sage_aggregation::{Action, Decider, Decision, Script, ScriptState, Situation, Summary, Time};

use super::copy::{CopyJob, CopyPart};

/// One run of a script or an algorithm, or the next part of a copy of a show.
#[derive(Clone, Debug)]
pub struct Job {
    key: JobKey,
    work: Work,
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
enum Work {
    Fold(Action, Script, BTreeMap<usize, Summary>),
    Decide(Action, Arc<Mutex<Decider>>, Arc<Summary>, Situation),
    Copy(CopyJob),
}

#[derive(Clone, Debug)]
pub(crate) enum Product {
    Folded { cells: BTreeMap<usize, Summary>, succeeded: bool },
    Decided(Box<Decision>, Option<Arc<ScriptState>>),
    Copied(CopyPart),
}

impl Job {
    /// A holder folds the summary of each cell.
    pub(crate) fn fold(key: JobKey, action: Action, script: Script, cells: BTreeMap<usize, Summary>) -> Self {
        Self { key, work: Work::Fold(action, script, cells) }
    }

    /// The host decides the result of an action.
    pub(crate) fn decide(
        key: JobKey,
        action: Action,
        decider: Arc<Mutex<Decider>>,
        summary: Arc<Summary>,
        situation: Situation,
    ) -> Self {
        Self { key, work: Work::Decide(action, decider, summary, situation) }
    }

    pub(super) fn copy(key: JobKey, job: CopyJob) -> Self {
        Self { key, work: Work::Copy(job) }
    }

    /// Does the work, on any thread.
    pub fn run(self) -> Finished {
        let product = match self.work {
            Work::Fold(action, script, mut cells) => {
                let succeeded = script.fold(&action, cells.values_mut());
                Product::Folded { cells, succeeded }
            }
            Work::Decide(action, decider, summary, situation) => {
                let mut decider = decider.lock().unwrap_or_else(PoisonError::into_inner);
                let decision = decider.decide(&action, &summary, &situation);
                Product::Decided(Box::new(decision), decider.state().map(Arc::new))
            }
            Work::Copy(job) => Product::Copied(job.run()),
        };
        Finished { key: self.key, product }
    }

    /// The sources that the job folds, if it is a holder's.
    pub fn folds(&self) -> Option<u32> {
        match &self.work {
            Work::Fold(_, _, cells) => Some(cells.values().map(Summary::weight).sum()),
            _ => None,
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
            self.wanted = false;
            self.started = Some(now);
        }
        starts
    }

    pub fn finish(&mut self, now: Time, succeeded: bool) {
        let took = self.started.take().map_or(Duration::ZERO, |started| now - started);
        self.took = if succeeded { took } else { Duration::ZERO };
        self.resting_until = (!succeeded).then(|| now + (took * 9).min(Self::REST));
    }
}
