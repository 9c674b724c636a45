//! Runs one protocol machine on a thread of its own.
//!
//! That thread makes no call that can block: connections, disks and readers all reach it through the
//! [`Inbox`], and it reaches them through queues. So none of them can delay a tick.

mod client;
pub(crate) mod discovery;
pub(crate) mod frames;
pub(crate) mod inbox;
pub(crate) mod p2p;

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use futures::channel::oneshot;
use parking_lot::Mutex;
use sage_aggregation::Time;
use sage_overlay::{Applied, Input, LinkId, Machine, Notice, OrderError, Output};

pub(crate) use self::client::client_network;
use crate::Error;
use crate::driver::discovery::Discovery;
use crate::driver::inbox::{Answer, Event, EventBatch, Inbox, LinkSender, Request};
use crate::driver::p2p::Network;
use crate::system::{clock, runtime};

/// After a batch of events the thread rests this long, so that the next comes as a batch too.
const REST: Duration = Duration::from_millis(1);
/// What arrived before a deadline should count for it, but may not delay it by more than this.
const GRACE: Duration = Duration::from_millis(2);
/// How many events are handled between two readings of the clock.
const STRIDE: usize = 64;
/// The timer stops while the device sleeps, so the clock is checked at least this often, unless the machine rests.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

type Call<M> = Box<dyn FnOnce(&M, Time) + Send>;

/// A running machine. Dropping it stops the machine, and waits for its goodbyes to be sent.
pub(crate) struct Driver<M> {
    pub handle: Handle<M>,
    thread: Mutex<Option<JoinHandle<Result<(), String>>>>,
    result: Mutex<Result<(), String>>,
}

/// Reaches a machine from any thread.
pub(crate) struct Handle<M> {
    pub inbox: Inbox,
    calls: mpsc::Sender<Call<M>>,
}

/// The network, as a machine uses it.
pub(crate) struct NetworkStack {
    pub inbox: Inbox,
    pub network: Network,
    pub discovery: Discovery,
    /// Whether the machine's notices are kept out of the log.
    pub quiet: bool,
}

struct EventLoop<M, S> {
    machine: M,
    stack: NetworkStack,
    /// Takes the outputs that are not for the network. It must not block.
    sink: S,
    calls: mpsc::Receiver<Call<M>>,
    senders: HashMap<LinkId, Box<dyn LinkSender>>,
    outputs: Vec<Output>,
    /// Where the answers to each request go, by its number.
    requesters: HashMap<u64, mpsc::Sender<Answer>>,
    requests: u64,
    result: Option<Result<(), String>>,
}

/// Closes the inbox even if the machine panics, as a user's adapter may. Tasks that wait for room then end too.
struct InboxGuard(Inbox);

impl Drop for InboxGuard {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<M: Machine + Send + 'static> Driver<M> {
    pub fn start(machine: M, stack: NetworkStack, sink: impl FnMut(Output) + Send + 'static) -> Result<Self, Error> {
        let (sender, calls) = mpsc::channel();
        let handle = Handle { inbox: stack.inbox.clone(), calls: sender };
        let event_loop = EventLoop {
            machine,
            stack,
            sink,
            calls,
            senders: HashMap::new(),
            outputs: Vec::new(),
            requesters: HashMap::new(),
            requests: 0,
            result: None,
        };
        let guard = InboxGuard(handle.inbox.clone());
        let thread = runtime::thread("sage-core", move || {
            let _guard = guard;
            event_loop.run()
        })?;
        Ok(Self { handle, thread: Mutex::new(Some(thread)), result: Mutex::new(Ok(())) })
    }
}

impl<M> Driver<M> {
    pub fn stop(&self) {
        self.handle.inbox.post(Event::Stop);
    }

    /// Waits until the machine has finished.
    pub fn wait(&self) -> Result<(), Error> {
        let mut result = self.result.lock();
        if let Some(thread) = self.thread.lock().take() {
            *result = thread.join().unwrap_or_else(|_| Err("the protocol failed; this is a bug in Sage".into()));
        }
        result.clone().map_err(Error::Network)
    }
}

impl<M> Drop for Driver<M> {
    fn drop(&mut self) {
        self.stop();
        let _ = self.wait();
    }
}

impl<M> Handle<M> {
    /// Gives the machine an event, unless it has finished.
    pub fn tell(&self, event: Event) -> Result<(), Error> {
        self.inbox.post(event);
        if self.inbox.is_closed() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Gives the machine a request, and blocks until it has decided. The rest of the answers say whether it is saved.
    pub fn request(&self, request: Request) -> Result<(Applied, mpsc::Receiver<Answer>), Error> {
        let (result, answers) = self.decide(request)?;
        Ok((result.map_err(Error::of_order)?, answers))
    }

    /// [`Handle::request`], with the machine's own kind of refusal.
    pub fn decide(&self, request: Request) -> Result<(Result<Applied, OrderError>, mpsc::Receiver<Answer>), Error> {
        let (sender, answers) = mpsc::channel();
        self.inbox.post(Event::Request(request, sender));
        match answers.recv() {
            Ok(Answer::Decided(result)) => Ok((result, answers)),
            _ => Err(Error::Stopped),
        }
    }

    /// Runs `call` on the machine's thread. The answer is cancelled if the machine has finished.
    pub fn call<T: Send + 'static>(&self, call: impl FnOnce(&M, Time) -> T + Send + 'static) -> oneshot::Receiver<T> {
        let (answer, receiver) = oneshot::channel();
        let _ = self.calls.send(Box::new(move |machine, now| drop(answer.send(call(machine, now)))));
        self.inbox.post(Event::Called);
        receiver
    }

    /// Runs `call` on the machine's thread, and blocks until it answers or the machine has finished.
    pub fn ask<T: Send + 'static>(&self, call: impl FnOnce(&M, Time) -> T + Send + 'static) -> Option<T> {
        // Not `block_on`, which panics inside another.
        let (answer, answered) = mpsc::channel();
        drop(self.call(move |machine, now| drop(answer.send(call(machine, now)))));
        answered.recv().ok()
    }
}

impl<M> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Self { inbox: self.inbox.clone(), calls: self.calls.clone() }
    }
}

impl<M: Machine, S: FnMut(Output)> EventLoop<M, S> {
    fn run(mut self) -> Result<(), String> {
        let mut batch = EventBatch::default();
        let result = loop {
            let is_resting = self.machine.is_resting();
            self.stack.inbox.set_resting(is_resting);
            let wait = self.machine.deadline() - clock::now();
            self.stack.inbox.take(&mut batch, if is_resting { wait } else { wait.min(LONGEST_WAIT) });
            let started = clock::now();
            let busy = !batch.events.is_empty();
            self.read(started, &mut batch);
            self.wake_if_due(clock::now(), Duration::ZERO);
            if let Some(result) = self.result.take() {
                break result;
            } else if busy && !self.machine.is_resting() {
                std::thread::sleep(
                    REST.saturating_sub(clock::now() - started).min(self.machine.deadline() - clock::now()),
                );
            }
        };
        self.stack.inbox.close();
        drop(self.senders);
        self.stack.network.close();
        result
    }

    fn read(&mut self, mut now: Time, batch: &mut EventBatch) {
        for (count, event) in (1..).zip(batch.events.drain(..)) {
            self.apply(now, event, &batch.bytes);
            if count % STRIDE == 0 {
                now = clock::now();
                self.wake_if_due(now, GRACE);
            }
        }
        batch.bytes.clear();
    }

    fn wake_if_due(&mut self, now: Time, grace: Duration) {
        if now >= self.machine.deadline() + grace {
            self.feed(now, Input::Wake);
            self.feed(now, Input::Took(clock::now() - now));
        }
    }

    fn apply(&mut self, now: Time, event: Event, bytes: &[u8]) {
        match event {
            Event::Found(address, node) => self.feed(now, Input::Found(address, node)),
            Event::Opened { link, node, address, sender } => {
                self.senders.insert(link, sender);
                self.feed(now, node.map_or(Input::Accepted(link, address), |node| Input::Opened(link, node, address)));
            }
            Event::Received(link, part, queued_at) => {
                if now - queued_at > inbox::NOTABLE_LAG {
                    self.feed(now, Input::Waited(now - queued_at));
                }
                self.feed(now, Input::Received(link, &bytes[part]));
            }
            Event::Closed(link) => {
                self.senders.remove(&link);
                self.feed(now, Input::Closed(link));
            }
            Event::Reached(link) => self.feed(now, Input::Reached(link)),
            Event::Foreign(link) => self.feed(now, Input::Foreign(link)),
            Event::Gossip(author, bytes) => self.feed(now, Input::Gossip(author, &bytes)),
            Event::Addresses { listen, http, networks } => {
                self.stack.discovery.announce(&listen);
                self.feed(now, Input::Addresses { listen: &listen, http: &http, networks: &networks });
            }
            Event::Behind(lag) => self.feed(now, Input::Behind(lag)),
            Event::Reading(reading) => self.feed(now, Input::Reading(reading)),
            Event::Stored(app) => self.feed(now, Input::Stored(&app)),
            Event::JournalLost(app) => self.feed(now, Input::JournalLost(&app)),
            Event::Pages(app, files) => self.feed(now, Input::Pages(&app, &files)),
            Event::Computed(finished) => self.feed(now, Input::Computed(&finished)),
            Event::Replay(frame) => self.feed(now, Input::Replay(&frame)),
            Event::LowBattery(is_low) => self.feed(now, Input::LowBattery(is_low)),
            Event::Request(request, requester) => {
                self.requests += 1;
                self.requesters.insert(self.requests, requester);
                match &request {
                    Request::Command(command) => self.feed(now, Input::Command(self.requests, command)),
                    Request::Edit(edit) => self.feed(now, Input::Edit(self.requests, edit)),
                }
            }
            Event::Headcounts { app, headcounts } => {
                self.feed(now, Input::Headcounts { app: &app, headcounts: &headcounts });
            }
            Event::User(input) => self.feed(now, Input::User(&input)),
            Event::UserIfReady(input) => self.feed(now, Input::UserIfReady(&input)),
            Event::Finish => self.feed(now, Input::Finish),
            Event::Slot(slot, input) => self.feed(now, Input::Slot(slot, &input)),
            Event::Called => {
                if let Ok(call) = self.calls.try_recv() {
                    call(&self.machine, now);
                }
            }
            Event::Stop => self.feed(now, Input::Stop),
        }
    }

    fn feed(&mut self, now: Time, input: Input<'_>) {
        if self.result.is_some() {
            return;
        }
        self.machine.handle(now, input, &mut self.outputs);
        for output in self.outputs.drain(..) {
            match output {
                Output::Dial(link, node, addresses) => self.stack.network.dial(link, node, addresses),
                Output::Send(link, message) => {
                    if let Some(sender) = self.senders.get_mut(&link) {
                        sender.send(message);
                    }
                }
                Output::Close(link) if self.senders.remove(&link).is_some() => {}
                Output::Close(link) => self.stack.network.abandon(link),
                Output::Gossip(bytes) => self.stack.network.gossip(bytes),
                Output::Compute(job) => {
                    let inbox = self.stack.inbox.clone();
                    runtime::compute(move || inbox.post(Event::Computed(Box::new(job.run()))));
                }
                Output::Browse(interval) => self.stack.discovery.browse(interval),
                Output::Notice(_) if self.stack.quiet => {}
                Output::Notice(Notice { warning: true, text }) => tracing::warn!("{text}"),
                Output::Notice(Notice { text, .. }) => tracing::info!("{text}"),
                Output::Answer(request, result) => answer(&mut self.requesters, request, Answer::Decided(result)),
                Output::Saved(request, is_saved) => answer(&mut self.requesters, request, Answer::Saved(is_saved)),
                Output::Done(result) => self.result = Some(result),
                output => (self.sink)(output),
            }
        }
    }
}

/// Passes an answer on, and forgets the request if nothing more will come for it or nobody waits.
fn answer(requesters: &mut HashMap<u64, mpsc::Sender<Answer>>, request: u64, answer: Answer) {
    let is_last = !matches!(answer, Answer::Decided(Ok(_)));
    if requesters.get(&request).is_some_and(|requester| requester.send(answer).is_err()) || is_last {
        requesters.remove(&request);
    }
}
