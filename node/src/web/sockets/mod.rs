//! The WebSockets of `/play`. After the handshake they leave the HTTP server for threads that read
//! them in batches: a task and a buffer for each would cost more than all the rest of a source.

mod codec;
mod socket;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use self::worker::{Command, CommandQueue, Worker};
use crate::Error;
use crate::driver::inbox::Inbox;
use crate::system::runtime;

/// A connection that has finished its handshake.
pub(super) struct Upgraded {
    pub stream: std::net::TcpStream,
    pub tls: Option<Box<rustls::ServerConnection>>,
    pub address: SocketAddr,
    /// The bytes that came right behind the handshake.
    pub early: Vec<u8>,
}

pub(super) struct Sockets {
    workers: Vec<Arc<CommandQueue>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    turn: AtomicUsize,
}

impl Sockets {
    pub fn start(inbox: &Inbox) -> Result<Self, Error> {
        let (mut workers, mut threads) = (Vec::new(), Vec::new());
        for _ in 0..runtime::workers() {
            let worker = Worker::new(inbox.clone()).map_err(Error::System)?;
            workers.push(worker.commands.clone());
            threads.push(runtime::thread("sage-sockets", move || worker.run())?);
        }
        Ok(Self { workers, threads: Mutex::new(threads), turn: AtomicUsize::new(0) })
    }

    pub fn adopt(&self, upgraded: Upgraded) {
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        self.workers[turn % self.workers.len()].push(Command::Adopt(Box::new(upgraded)));
    }

    /// Sends what is waiting, and closes every socket.
    pub fn stop(&self) {
        self.workers.iter().for_each(|worker| worker.push(Command::Stop));
        self.threads.lock().drain(..).for_each(|thread| drop(thread.join()));
    }
}
