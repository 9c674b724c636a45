//! The threads that carry connections. All nodes and players in a process share them.

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;

/// Beyond this, the one thread that runs the protocol is the limit.
const MOST_WORKERS: usize = 4;

/// A task that ends when it is dropped.
pub(crate) type Task<T = ()> = AbortOnDropHandle<T>;

/// For readers of frames, outputs and gossip.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| build(Builder::new_multi_thread().thread_name("sage-net")))
}

/// For pages and handshakes. A room that joins at once is seconds of work. It must not hold up the frames on their
/// way out, nor the heartbeats of those who are in, who would dial again and keep the queue from ever ending.
pub(crate) fn door() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| build(Builder::new_multi_thread().thread_name("sage-door")))
}

/// For the links of native sources.
pub(crate) fn crowd() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        build(Builder::new_multi_thread().thread_name("sage-crowd").on_thread_park(rest).on_thread_unpark(note_wake))
    })
}

fn build(builder: &mut Builder) -> Runtime {
    builder
        .worker_threads(workers())
        .enable_all()
        .build()
        .expect("a process that has just started can make a few threads")
}

/// A broker must forward at once, but Sage needs its input only by the end of the tick. Resting this long
/// between rounds turns a wake-up for each message into one for dozens.
pub(crate) const REST: Duration = Duration::from_millis(4);

thread_local! {
    /// When this worker last began to wait, and how many of its waits in a row were short.
    static WAITS: Cell<(Option<Instant>, u32)> = const { Cell::new((None, 0)) };
}

/// Only a steady stream of work is worth gathering. One exchange, such as a handshake, is not slowed.
fn rest() {
    const STEADY: u32 = 32;
    let short = WAITS.get().1;
    if short >= STEADY {
        std::thread::sleep(REST);
    }
    WAITS.set((Some(Instant::now()), short));
}

fn note_wake() {
    let (since, short) = WAITS.get();
    WAITS.set((None, if since.is_some_and(|since| since.elapsed() < REST / 4) { short.saturating_add(1) } else { 0 }));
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
