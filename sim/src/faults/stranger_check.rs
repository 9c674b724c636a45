//! The checker of the thirteenth promise: strangers wait.

use sage_aggregation::Frame;

use super::checks::ensure;
use super::history::seconds;
use super::{History, OtherShow};

pub(super) fn strangers_wait(history: &History) -> Result<(), String> {
    let Some(other_show) = &history.other_show else { return Ok(()) };
    ensure!(!history.guests_heard.is_empty(), history.settled, "the guests were sent nothing, so nothing is checked");
    let mut first_bytes = [false; 256];
    history.secrets.values().for_each(|secret| first_bytes[usize::from(secret[0])] = true);
    for (at, message) in &history.guests_heard {
        for start in (0..message.len()).filter(|&start| first_bytes[usize::from(message[start])]) {
            let found = history.secrets.iter().find(|(_, secret)| message[start..].starts_with(secret));
            let name = found.map_or("", |(name, _)| name);
            ensure!(found.is_none(), *at, "a guest is sent {name:?} in {:.300}", message.escape_ascii().to_string());
        }
    }
    shows_never_mix(history, other_show)
}

/// That this show counts none of the other's people is the third checker's.
fn shows_never_mix(history: &History, OtherShow { people, frames }: &OtherShow) -> Result<(), String> {
    let has = |frame: &Frame, action| frame.groups.values().any(|group| group.actions.contains_key(action));
    for shown in &history.frames {
        ensure!(!has(&shown.frame, "wave"), shown.at, "a frame has the other show's action");
    }
    let population = |frame: &Frame| frame.groups.values().map(|group| group.population).sum::<u32>();
    for (at, frame) in frames {
        ensure!(!has(frame, "pick"), *at, "the other show has this one's action");
        ensure!(population(frame) <= *people, *at, "the other show counts {} of {people} people", population(frame));
    }
    let (at, last) = frames.last().ok_or("the other show has had no frame")?;
    let counted = last.outcome("all", "wave").map_or(0, |outcome| outcome.weight);
    ensure!(counted == *people, *at, "the other show counts {counted} of {people} people");
    Ok(())
}
