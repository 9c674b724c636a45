//! The log, on stderr. Whoever logs never waits for it to be written.

use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::terminal;

/// Lines that may wait for stderr. Later ones are counted and dropped.
const BACKLOG: usize = 1024;

enum Entry {
    Line(Vec<u8>),
    /// A request for an answer once all earlier lines are written.
    Flush(mpsc::Sender<()>),
}

#[derive(Clone)]
pub(super) struct Log {
    entries: mpsc::SyncSender<Entry>,
    dropped: Arc<AtomicU64>,
}

impl Log {
    pub fn start(level: Level) -> Self {
        let (entries, receiver) = mpsc::sync_channel(BACKLOG);
        let log = Self { entries, dropped: Arc::default() };
        let (dropped, writer) = (log.dropped.clone(), log.clone());
        std::thread::spawn(move || {
            for entry in receiver {
                match entry {
                    Entry::Line(line) if terminal::keep_log(&line) => {}
                    Entry::Line(line) => drop(io::stderr().write_all(&line)),
                    Entry::Flush(done) => drop(done.send(())),
                }
                if let count @ 1.. = dropped.swap(0, Ordering::Relaxed) {
                    let _ =
                        writeln!(io::stderr(), "warning: left out {count} lines, because the log was not being read");
                }
            }
        });
        // libp2p warns of much that is routine here.
        let libraries = (level == Level::DEBUG).then_some(Level::WARN);
        let lines = tracing_subscriber::fmt::layer().event_format(Plain).with_writer(move || writer.clone());
        tracing_subscriber::registry()
            .with(lines)
            .with(Targets::new().with_target("sage", level).with_default(libraries))
            .init();
        log
    }

    /// Waits for the log to be written, unless nobody is reading it.
    pub fn flush(&self) {
        let (done, written) = mpsc::channel();
        if self.entries.try_send(Entry::Flush(done)).is_ok() {
            let _ = written.recv_timeout(Duration::from_secs(1));
        }
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.entries.try_send(Entry::Line(line.into())).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Formats an event as its message alone, after `warning: ` if it is one.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, F>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        if *event.metadata().level() == Level::WARN {
            writer.write_str("warning: ")?;
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
