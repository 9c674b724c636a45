//! The log, on stderr. Whoever logs never waits for it to be written.

use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::terminal;
use crate::text::printable;

/// Lines that may wait for stderr. Later ones are counted and dropped.
const BACKLOG: usize = 1024;

pub(super) struct Log {
    worker: WorkerGuard,
    dropped: ErrorCounter,
    reported: Arc<AtomicUsize>,
}

/// Writes lines to stderr or to the terminal view, and says how many were dropped before them.
struct Sink {
    dropped: Arc<OnceLock<ErrorCounter>>,
    reported: Arc<AtomicUsize>,
}

impl Log {
    pub fn start(level: Level) -> Self {
        let (counter, reported) = (Arc::new(OnceLock::new()), Arc::new(AtomicUsize::new(0)));
        let sink = Sink { dropped: counter.clone(), reported: reported.clone() };
        let (writer, worker) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(sink);
        let log = Self { worker, reported, dropped: counter.get_or_init(|| writer.error_counter()).clone() };
        // libp2p warns of much that is routine here.
        let libraries = (level == Level::DEBUG).then_some(Level::WARN);
        let lines = tracing_subscriber::fmt::layer().event_format(Plain).with_writer(writer);
        tracing_subscriber::registry()
            .with(lines)
            .with(Targets::new().with_target("sage", level).with_default(libraries))
            .init();
        log
    }

    /// Waits up to a second for the log to be written, unless nobody is reading it.
    pub fn flush(self) {
        // With a full queue the guard would complain on stdout, among the frames.
        if self.dropped.dropped_lines() > self.reported.load(Ordering::Relaxed) {
            std::mem::forget(self.worker);
        }
    }
}

impl Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if !terminal::keep_log(line) {
            io::stderr().write_all(line)?;
        }
        let dropped = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        if let count @ 1.. = dropped - self.reported.swap(dropped, Ordering::Relaxed) {
            writeln!(io::stderr(), "warning: left out {count} lines, because the log was not being read")?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Formats an event as its message alone, after `warning: ` if it is one. A message may quote anybody, so it is made
/// printable, and its later lines are indented: none can pass for another message.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, F>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        if *event.metadata().level() == Level::WARN {
            writer.write_str("warning: ")?;
        }
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        for (index, line) in printable(&message).split('\n').enumerate() {
            let indent = if index == 0 || line.is_empty() || line.starts_with("  ") { "" } else { "  " };
            writeln!(writer, "{indent}{line}")?;
        }
        Ok(())
    }
}
