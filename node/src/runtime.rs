//! The threads that carry connections. All nodes and players in a process share them.

use std::sync::OnceLock;
use std::thread::JoinHandle;

use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;

/// Beyond this, the one thread that runs the protocol is the limit.
const MOST_WORKERS: usize = 4;

/// A task that ends when it is dropped.
pub(crate) type Task<T = ()> = AbortOnDropHandle<T>;

pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        let runtime =
            Builder::new_multi_thread().worker_threads(workers()).thread_name("sage-net").enable_all().build();
        runtime.expect("a process that has just started can make a few threads")
    })
}

/// How many threads one kind of work is spread over.
pub(crate) fn workers() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MOST_WORKERS))
}

pub(crate) fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Task<T> {
    Task::new(runtime().spawn(task))
}

/// Runs `work` on a thread that it has to itself for as long as it takes.
pub(crate) fn compute(work: impl FnOnce() + Send + 'static) {
    drop(runtime().spawn_blocking(work));
}

pub(crate) fn thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    std::thread::Builder::new().name(name.into()).spawn(work).map_err(Error::System)
}
