//! The operator of a demo with scenes: reveals each answer, moves on, and at the end starts afresh.

use std::time::{Duration, Instant};

use sage_overlay::Server;

use crate::operator::Operator;
use crate::{Command, Error, Frame, Frames, Order};

/// How long a title, a revealed answer or a poll stays on.
const PAUSE: Duration = Duration::from_secs(5);
/// How long a question stays open once everybody present has answered.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Gives orders until the node stops. It goes by the frames, so a person at the desk can step in.
pub(super) fn run(operator: &Operator, frames: Frames) -> Result<(), Error> {
    let (mut shown, mut since) = (None, Instant::now());
    for frame in frames {
        let stage = Stage::of(&frame);
        if shown.replace((frame.scene.clone(), stage)) != shown {
            since = Instant::now();
        }
        let order = match stage {
            Stage::Answered if since.elapsed() >= LAST_CALL => Order::Reveal,
            Stage::Shown if since.elapsed() >= PAUSE && !is_last_scene(operator) => Order::Next,
            Stage::Shown if since.elapsed() >= 2 * PAUSE => Order::Afresh,
            _ => continue,
        };
        since = Instant::now();
        match operator.command(Command::new(order)) {
            Err(Error::Stopped) => break,
            // The desk has changed the scene meanwhile.
            Ok(_) | Err(Error::Usage(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Asking,
    Answered,
    Shown,
}

impl Stage {
    fn of(frame: &Frame) -> Self {
        let question = |group: &crate::GroupFrame| group.actions.get(frame.scene.as_ref()?).cloned();
        let hidden = frame.groups.values().filter_map(|group| Some((group, question(group).filter(|own| own.hidden)?)));
        match Vec::from_iter(hidden.map(|(group, outcome)| outcome.weight >= group.population.max(1)))[..] {
            [] => Self::Shown,
            ref done if !frame.closed.is_empty() || !done.contains(&false) => Self::Answered,
            _ => Self::Asking,
        }
    }
}

fn is_last_scene(operator: &Operator) -> bool {
    let is_last = |server: &Server, _| {
        server
            .outlines(server.own_show())
            .iter()
            .filter_map(|app| app.scene.as_ref())
            .any(|scene| scene.number == scene.of)
    };
    operator.0.ask(is_last).unwrap_or(false)
}
