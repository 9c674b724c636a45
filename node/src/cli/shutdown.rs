//! Runs a command until the first of the things that end it.

use std::sync::mpsc;

use crate::system::runtime::{self, Task};

pub(super) struct Shutdown {
    sender: mpsc::Sender<anyhow::Result<()>>,
    receiver: mpsc::Receiver<anyhow::Result<()>>,
    _signals: Task,
}

impl Shutdown {
    /// Catches signals: from now on Ctrl-C and SIGTERM end the command as a success.
    pub fn new() -> anyhow::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let (signalled, interrupted) = (sender.clone(), interrupted()?);
        let signals = runtime::spawn(async move {
            interrupted.await;
            let _ = signalled.send(Ok(()));
        });
        Ok(Self { sender, receiver, _signals: signals })
    }

    /// Does `work` on a thread that may block for good, and ends the command when it returns.
    pub fn spawn(&self, work: impl FnOnce() -> anyhow::Result<()> + Send + 'static) {
        let end = self.trigger();
        std::thread::spawn(move || end(work()));
    }

    /// A function that ends the command from another thread.
    pub fn trigger(&self) -> impl FnOnce(anyhow::Result<()>) + Send + use<> {
        let sender = self.sender.clone();
        move |result| drop(sender.send(result))
    }

    pub fn is_triggered(&self) -> bool {
        self.receiver.try_recv().is_ok()
    }

    pub fn wait(&self) -> anyhow::Result<()> {
        self.receiver.recv()?
    }
}

#[cfg(unix)]
fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let _context = runtime::runtime().enter();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    let _context = runtime::runtime().enter();
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut interrupt, mut stop, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = stop.recv() => {}
            _ = close.recv() => {}
        }
    })
}
