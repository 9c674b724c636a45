//! A thread that carries many sources' sockets.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::Mutex;
use sage_overlay::LinkId;
use slab::Slab;

use super::Upgraded;
use super::socket::{Gone, Socket, Supply};
use crate::inbox::{Event, Inbox, Mail, Outlet};
use crate::runtime::REST;

/// A backlog that never ends is reported at this interval.
const LONGEST_BACKLOG: Duration = Duration::from_secs(1);
const WAKER: Token = Token(usize::MAX);
const EVENTS: usize = 1024;
const READ_BYTES: usize = 8192;

/// Slots are used again and links are not, so it takes both to name a socket.
type Name = (usize, LinkId);

pub(super) enum Order {
    Adopt(Box<Upgraded>),
    Send(Name, Vec<u8>),
    Close(Name),
    Stop,
}

/// Reaches a worker. The machine bounds the orders: it answers only what the worker has read.
#[derive(Clone)]
pub(super) struct Orders(Arc<(Mutex<Vec<Order>>, Waker)>);

impl Orders {
    pub fn give(&self, order: Order) {
        let mut orders = self.0.0.lock();
        orders.push(order);
        if orders.len() == 1 {
            let _ = self.0.1.wake();
        }
    }
}

struct Line(Name, Orders);

impl Outlet for Line {
    fn send(&mut self, message: Vec<u8>) {
        self.1.give(Order::Send(self.0, message));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.1.give(Order::Close(self.0));
    }
}

pub(super) struct Worker {
    poll: Poll,
    pub orders: Orders,
    inbox: Inbox,
    sockets: Slab<Socket>,
    /// The slots that have something to read, and whether their other side has closed.
    readable: Vec<(usize, bool)>,
    mail: Mail,
}

impl Worker {
    pub fn new(inbox: Inbox) -> io::Result<Self> {
        let poll = Poll::new()?;
        let orders = Orders(Arc::new((Mutex::default(), Waker::new(poll.registry(), WAKER)?)));
        Ok(Self { poll, orders, inbox, sockets: Slab::new(), readable: Vec::new(), mail: Mail::default() })
    }

    pub fn run(mut self) {
        let (mut events, mut buffer) = (Events::with_capacity(EVENTS), vec![0; READ_BYTES]);
        // Since when sockets have been waiting for their first read.
        let mut backlog = None;
        loop {
            // It fails only when a signal interrupts it.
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
            if !self.obey() {
                return self.sockets.drain().for_each(Socket::close);
            }
            self.read(&mut buffer);
            if !self.mail.events.is_empty() {
                self.inbox.append(&mut self.mail);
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
            match self.sockets.get_mut(slot).map(|socket| socket.read(buffer, closing, &mut self.mail)) {
                Some(Ok(supply)) => return supply == Supply::More,
                Some(Err(Gone)) => self.close(slot),
                None => {}
            }
            false
        });
        self.readable = readable;
    }

    /// Says whether to go on.
    fn obey(&mut self) -> bool {
        let orders = std::mem::take(&mut *self.orders.0.0.lock());
        for order in orders {
            let is_open = |(slot, link): Name| self.sockets.get(slot).is_some_and(|socket| socket.link == link);
            match order {
                Order::Adopt(upgraded) => self.adopt(*upgraded),
                Order::Send(name, message) if is_open(name) => self.with(name.0, |socket| socket.send_text(&message)),
                Order::Close(name) if is_open(name) => self.close(name.0),
                Order::Send(..) | Order::Close(_) => {}
                Order::Stop => return false,
            }
        }
        true
    }

    fn adopt(&mut self, Upgraded { stream, tls, address, mut early }: Upgraded) {
        let (slot, link) = (self.sockets.vacant_key(), self.inbox.next_link());
        let mut socket = Socket::new(link, mio::net::TcpStream::from_std(stream), tls);
        // Both interests are edge-triggered, so a socket that always has room is not reported for it.
        if self
            .poll
            .registry()
            .register(&mut socket.stream, Token(slot), Interest::READABLE | Interest::WRITABLE)
            .is_ok()
        {
            self.mail.events.push(Event::Opened(
                link,
                None,
                address,
                Box::new(Line((slot, link), self.orders.clone())),
            ));
            let decoded = socket.catch_up(&mut early, &mut self.mail);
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
        self.mail.events.push(Event::Closed(socket.link));
        socket.close();
    }
}
