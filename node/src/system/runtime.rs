//! The threads that carry connections. All nodes and players in a process share them.

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;

/// With more workers than this, the one thread that runs the protocol is the limit.
const MOST_WORKERS: usize = 4;

/// A task that ends when it is dropped.
pub(crate) type Task<T = ()> = AbortOnDropHandle<T>;

/// The runtime for readers of frames, outputs and gossip.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| build(Builder::new_multi_thread().thread_name("sage-net")))
}

/// The runtime for pages and handshakes. A room that joins at once is seconds of work. That must not hold up frames,
/// nor the heartbeats of sources that have joined, which would dial again and keep the queue from ever ending.
pub(crate) fn handshakes() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| build(Builder::new_multi_thread().thread_name("sage-handshakes")))
}

/// The runtime for the links of native sources.
pub(crate) fn sources() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        build(Builder::new_multi_thread().thread_name("sage-sources").on_thread_park(rest).on_thread_unpark(count_wait))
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
    /// When this worker began to wait, while it waits.
    static WAITING_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    /// How many of this worker's waits in a row were short.
    static SHORT_WAITS: Cell<u32> = const { Cell::new(0) };
}

/// Rests a worker, if its work comes in a steady stream. One exchange, such as a handshake, is not slowed.
fn rest() {
    const STEADY: u32 = 32;
    if SHORT_WAITS.get() >= STEADY {
        std::thread::sleep(REST);
    }
    WAITING_SINCE.set(Some(Instant::now()));
}

fn count_wait() {
    let was_short = WAITING_SINCE.take().is_some_and(|since| since.elapsed() < REST / 4);
    SHORT_WAITS.set(if was_short { SHORT_WAITS.get().saturating_add(1) } else { 0 });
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
