//! A thread that carries many sources' sockets.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::Mutex;
use sage_overlay::LinkId;
use slab::Slab;

use super::Upgraded;
use super::codec::TEXT;
use super::socket::{Gone, ReadState, Socket};
use crate::driver::inbox::{Event, EventBatch, Inbox, LinkSender};
use crate::system::runtime::REST;

/// A backlog that never ends is reported at this interval.
const LONGEST_BACKLOG: Duration = Duration::from_secs(1);
const WAKER: Token = Token(usize::MAX);
const EVENTS: usize = 1024;
const READ_BYTES: usize = 8192;

/// Slots are used again and links are not, so it takes both to name a socket.
#[derive(Clone, Copy)]
pub(super) struct SocketId {
    slot: usize,
    link: LinkId,
}

pub(super) enum Command {
    Adopt(Box<Upgraded>),
    Send(SocketId, Vec<u8>),
    Close(SocketId),
    Stop,
}

/// A worker's queue. The machine bounds it, because the machine answers only what the worker has read.
pub(super) struct CommandQueue {
    queued: Mutex<Vec<Command>>,
    waker: Waker,
}

impl CommandQueue {
    pub fn push(&self, command: Command) {
        let mut commands = self.queued.lock();
        commands.push(command);
        if commands.len() == 1 {
            let _ = self.waker.wake();
        }
    }
}

struct SocketSender {
    socket: SocketId,
    commands: Arc<CommandQueue>,
}

impl LinkSender for SocketSender {
    fn send(&mut self, message: Vec<u8>) {
        self.commands.push(Command::Send(self.socket, message));
    }
}

impl Drop for SocketSender {
    fn drop(&mut self) {
        self.commands.push(Command::Close(self.socket));
    }
}

pub(super) struct Worker {
    poll: Poll,
    pub commands: Arc<CommandQueue>,
    inbox: Inbox,
    sockets: Slab<Socket>,
    /// The slots that have something to read, and whether their other side has closed.
    readable: Vec<(usize, bool)>,
    batch: EventBatch,
}

impl Worker {
    pub fn new(inbox: Inbox) -> io::Result<Self> {
        let poll = Poll::new()?;
        let commands = Arc::new(CommandQueue { queued: Mutex::default(), waker: Waker::new(poll.registry(), WAKER)? });
        Ok(Self { poll, commands, inbox, sockets: Slab::new(), readable: Vec::new(), batch: EventBatch::default() })
    }

    pub fn run(mut self) {
        let (mut events, mut buffer) = (Events::with_capacity(EVENTS), vec![0; READ_BYTES]);
        // Since when sockets have been waiting for their first read.
        let mut backlog = None;
        loop {
            // Polling fails only when a signal interrupts it.
            let _ = self.poll.poll(&mut events, (!self.readable.is_empty()).then_some(Duration::ZERO));
            let (mut count, since) = (0, *backlog.get_or_insert_with(Instant::now));
            for event in events.iter().filter(|event| event.token() != WAKER) {
                count += 1;
                if event.is_readable() || event.is_read_closed() || event.is_error() {
                    self.readable.push((event.token().0, event.is_read_closed()));
                }
                if event.is_writable() {
                    self.with(event.token().0, Socket::flush);
                }
            }
            if !self.run_commands() {
                return self.sockets.drain().for_each(Socket::close);
            }
            self.read(&mut buffer);
            if !self.batch.events.is_empty() {
                self.inbox.append(&mut self.batch);
            }
            while self.inbox.is_full() {
                std::thread::sleep(Inbox::PAUSE);
            }
            // A round that was not full has seen every socket that was ready.
            if count < EVENTS - 1 || since.elapsed() > LONGEST_BACKLOG {
                self.inbox.behind(since.elapsed());
                backlog = None;
            }
            if count > 0 && count < EVENTS / 2 && self.readable.is_empty() {
                std::thread::sleep(REST);
            }
        }
    }

    fn read(&mut self, buffer: &mut [u8]) {
        let mut readable = std::mem::take(&mut self.readable);
        readable.sort_unstable_by_key(|&(slot, closing)| (slot, !closing));
        readable.dedup_by_key(|(slot, _)| *slot);
        readable.retain(|&(slot, closing)| {
            match self.sockets.get_mut(slot).map(|socket| socket.read(buffer, closing, &mut self.batch)) {
                Some(Ok(state)) => return state == ReadState::More,
                Some(Err(Gone)) => self.close(slot),
                None => {}
            }
            false
        });
        self.readable = readable;
    }

    /// Runs the queued commands, and says whether the worker should go on.
    fn run_commands(&mut self) -> bool {
        let commands = std::mem::take(&mut *self.commands.queued.lock());
        let mut written = Vec::new();
        for command in commands {
            let is_open = |SocketId { slot, link }| self.sockets.get(slot).is_some_and(|socket| socket.link == link);
            match command {
                Command::Adopt(upgraded) => self.adopt(*upgraded),
                Command::Send(name, message) if is_open(name) => {
                    self.with(name.slot, |socket| socket.queue(TEXT, &message));
                    written.push(name.slot);
                }
                Command::Close(name) if is_open(name) => self.close(name.slot),
                Command::Send(..) | Command::Close(_) => {}
                Command::Stop => return false,
            }
        }
        for slot in written {
            self.with(slot, Socket::flush);
        }
        true
    }

    fn adopt(&mut self, Upgraded { stream, tls, address, mut early }: Upgraded) {
        let (slot, link) = (self.sockets.vacant_key(), self.inbox.next_link());
        let mut socket = Socket::new(link, mio::net::TcpStream::from_std(stream), tls);
        // Both interests are edge-triggered, so a socket that always has room is not reported for it.
        let interests = Interest::READABLE | Interest::WRITABLE;
        if self.poll.registry().register(&mut socket.stream, Token(slot), interests).is_ok() {
            let sender = Box::new(SocketSender { socket: SocketId { slot, link }, commands: self.commands.clone() });
            self.batch.events.push(Event::Opened { link, node: None, address, sender });
            let decoded = socket.catch_up(&mut early, &mut self.batch);
            self.sockets.insert(socket);
            self.with(slot, |_| decoded);
        }
    }

    fn with(&mut self, slot: usize, apply: impl FnOnce(&mut Socket) -> Result<(), Gone>) {
        if self.sockets.get_mut(slot).is_some_and(|socket| apply(socket).is_err()) {
            self.close(slot);
        }
    }

    fn close(&mut self, slot: usize) {
        let mut socket = self.sockets.remove(slot);
        let _ = self.poll.registry().deregister(&mut socket.stream);
        self.batch.events.push(Event::Closed(socket.link));
        socket.close();
    }
}
