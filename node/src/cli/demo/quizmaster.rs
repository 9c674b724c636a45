//! The operator of a demo with scenes: reveals each answer, moves on, and at the end begins another round.

use std::time::{Duration, Instant};

use sage_overlay::App;

use crate::operator::Operator;
use crate::{Command, Error, Frame, Frames, Order};

/// How long a title, a revealed answer or a poll stays on.
const PAUSE: Duration = Duration::from_secs(5);
/// How long a question stays open once everybody present has answered.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Gives orders until the node stops. It goes by the frames, so a person at the desk can step in.
pub(super) fn run(operator: &Operator, app: &App, frames: Frames) -> Result<(), Error> {
    let (mut shown, mut since) = (None, Instant::now());
    for frame in frames {
        let stage = Stage::of(app, &frame);
        if shown.replace((frame.scene.clone(), stage)) != shown {
            since = Instant::now();
        }
        let is_last_scene = frame.scene.as_deref() == app.scene_names().last();
        let commands = match stage {
            Stage::Answered if since.elapsed() >= LAST_CALL => vec![Command::new(Order::Reveal)],
            Stage::Shown if since.elapsed() >= PAUSE && !is_last_scene => vec![Command::new(Order::Next)],
            // A new session would take the players' nicknames too.
            Stage::Shown if since.elapsed() >= 2 * PAUSE => {
                let first = app.scene_names().next().unwrap_or_default();
                vec![Command::new(Order::Go).scene(first), Command::new(Order::Reset)]
            }
            _ => continue,
        };
        since = Instant::now();
        match commands.into_iter().try_for_each(|command| operator.command(command).map(drop)) {
            Err(Error::Stopped) => break,
            // The desk has changed the scene meanwhile.
            Ok(()) | Err(Error::Usage(_)) => {}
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
    fn of(app: &App, frame: &Frame) -> Self {
        // A first pick counts as an answer, so only the timer can say that a question of several picks is over.
        let has_picks =
            app.actions().any(|own| Some(own.name()) == frame.scene.as_deref() && own.spec().pick.is_some());
        let question = |group: &crate::GroupFrame| group.actions.get(frame.scene.as_ref()?).cloned();
        let hidden = frame.groups.values().filter_map(|group| Some((group, question(group).filter(|own| own.hidden)?)));
        match Vec::from_iter(hidden.map(|(group, outcome)| outcome.weight >= group.population.max(1)))[..] {
            [] => Self::Shown,
            ref done if !frame.closed.is_empty() || !(has_picks || done.contains(&false)) => Self::Answered,
            _ => Self::Asking,
        }
    }
}
