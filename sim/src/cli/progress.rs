//! A progress bar on stderr, once a run has proved long, and only on a terminal.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

const STEPS: u64 = 1000;
const SHOWN_AFTER: Duration = Duration::from_millis(700);

/// Returns a function that shows the share that is done, from 0 to 1. Dropping the function clears the bar.
pub(super) fn bar() -> impl Fn(f64) + Send + Sync {
    let seconds = |state: &ProgressState, out: &mut dyn Write| _ = write!(out, "{}", state.elapsed().as_secs());
    let style = ProgressStyle::with_template("[{bar:40}] {percent:>3}% after {seconds} s").expect("it is valid");
    let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::stderr_with_hz(5))
        .with_style(style.progress_chars("#.").with_key("seconds", seconds));
    move |done| {
        if bar.elapsed() >= SHOWN_AFTER {
            bar.set_position((done * STEPS as f64) as u64);
        }
    }
}
