//! The whole terminal, while a live view has it.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, queue};
use parking_lot::Mutex;
use sage_aggregation::steers_text;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Lines of the log that are kept while the view is up, and printed after it.
const KEPT_LINES: usize = 200;

/// The log's latest lines, held back while they would write over a view.
static LOG: Mutex<Option<VecDeque<String>>> = Mutex::new(None);

/// Takes a line of the log, if a view is up.
pub(super) fn keep_log(line: &[u8]) -> bool {
    let mut guard = LOG.lock();
    let Some(log) = guard.as_mut() else { return false };
    log.extend(String::from_utf8_lossy(line).lines().map(Into::into));
    log.drain(..log.len().saturating_sub(KEPT_LINES));
    true
}

/// The terminal, while a view has it. Dropping it gives the terminal back as it was.
pub(super) struct Terminal {
    pub canvas: Canvas,
    raw: bool,
}

/// Draws from any thread, until the [`Terminal`] is dropped.
#[derive(Clone)]
pub(super) struct Canvas(Arc<Mutex<Option<Drawn>>>);

struct Drawn {
    out: Box<dyn Write + Send>,
    size: (u16, u16),
    lines: Vec<String>,
}

impl Terminal {
    /// Takes the terminal on stdout. If it `has_keys`, they are read as they are pressed, and Ctrl-C is no signal.
    pub fn for_viewing(has_keys: bool) -> io::Result<Self> {
        if has_keys {
            terminal::enable_raw_mode()?;
        }
        Self::take(Box::new(io::stdout()), has_keys)
    }

    /// Takes the terminal on stderr, and reads keys as they are pressed.
    pub fn with_keys() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        Self::take(Box::new(io::stderr()), true)
    }

    fn take(mut out: Box<dyn Write + Send>, raw: bool) -> io::Result<Self> {
        *LOG.lock() = io::stderr().is_terminal().then(VecDeque::new);
        queue!(out, terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)?;
        Ok(Self { canvas: Canvas(Arc::new(Mutex::new(Some(Drawn { out, size: (0, 0), lines: Vec::new() })))), raw })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // A terminal that is stopped with Ctrl-S blocks the drawing thread, and must not block the exit.
        if let Some(Drawn { mut out, .. }) =
            self.canvas.0.try_lock_for(std::time::Duration::from_secs(1)).and_then(|mut drawn| drawn.take())
        {
            let _ =
                queue!(out, cursor::Show, terminal::EnableLineWrap, terminal::LeaveAlternateScreen).and(out.flush());
        }
        if self.raw {
            let _ = terminal::disable_raw_mode();
        }
        LOG.lock().take().into_iter().flatten().for_each(|line| drop(writeln!(io::stderr(), "{line}")));
    }
}

impl Canvas {
    /// The terminal's columns and rows.
    pub fn size() -> (u16, u16) {
        terminal::size().ok().filter(|&(columns, rows)| columns > 0 && rows > 0).unwrap_or((80, 24))
    }

    /// Shows `lines`, and below them the end of the log. Only what has changed is written, so a link can
    /// be selected.
    pub fn draw(&self, mut lines: Vec<String>) -> io::Result<()> {
        let size @ (columns, rows) = Self::size();
        if let Some(log) = LOG.lock().as_ref().filter(|log| !log.is_empty()) {
            let room = usize::from(rows).saturating_sub(lines.len() + 1).clamp(1, 6);
            lines.truncate(usize::from(rows).saturating_sub(room + 1));
            lines.push(String::new());
            lines.extend(log.iter().skip(log.len().saturating_sub(room)).map(|line| fit(line, columns.into())));
        }
        lines.resize(rows.into(), String::new());

        let mut guard = self.0.lock();
        let Some(drawn) = guard.as_mut() else { return Ok(()) };
        let mut bytes = Vec::new();
        for (row, line) in (0..).zip(&lines) {
            if drawn.size != size || drawn.lines[usize::from(row)] != *line {
                queue!(bytes, cursor::MoveTo(0, row), Clear(ClearType::UntilNewLine), crossterm::style::Print(line))?;
            }
        }
        (drawn.size, drawn.lines) = (size, lines);
        drawn.out.write_all(&bytes).and(drawn.out.flush())
    }
}

/// `text` in exactly so many columns, on one line. It may come from another node, so characters that would steer it are left out.
pub(super) fn fit(text: &str, columns: usize) -> String {
    let text: String = text
        .replace(['\n', '\t', '\u{2028}', '\u{2029}'], " ")
        .chars()
        .filter(|&character| !steers_text(character))
        .collect();
    let (cut, mut used) = (text.width() > columns, 0);
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        !cut || used < columns
    };
    let shown: String = text.chars().take_while(fits).chain(cut.then_some('…')).collect();
    format!("{shown}{}", " ".repeat(columns.saturating_sub(shown.width())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_fitted_by_its_width_and_cannot_steer_the_terminal() {
        assert_eq!(fit("Zoë 🎮", 8), "Zoë 🎮  ");
        assert_eq!(fit("🎮🎮🎮", 4), "🎮… ");
        assert_eq!(fit("\x1b[2J", 3), "[2J");
        assert_eq!(fit("a\u{202e}b\u{2028}c", 4), "ab c");
        assert_eq!(fit("two\nlines", 9), "two lines");
    }
}
