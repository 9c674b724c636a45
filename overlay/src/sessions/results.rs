//! Tells sources how their group is doing, at a rate that a full room can afford.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, GroupFrame, Kind, Outcome, Time};

use crate::app::{self, App};
use crate::source_protocol::Reply;

const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
/// The results that the whole room is sent each second, unasked.
const ROOM_RATE: f64 = 500.0;
/// The most presses and events of scripts that a group remembers. A script can make up any number of names.
const MOST_TRANSIENTS: usize = 64;

/// The results of one app at one server. They go out in rounds, at a rate for the whole room, so the pause between a
/// source's results grows with the crowd.
#[derive(Default)]
pub(super) struct Results {
    next_round: Option<Time>,
    /// The people in the app, at all servers.
    crowd: u32,
    groups: BTreeMap<u8, Group>,
}

#[derive(Default)]
struct Group {
    /// The last frame's results, without its transient ones.
    lasting: Arc<GroupFrame>,
    /// The last outcome of each transient action, oldest first, with the version that brought it.
    transients: Vec<(u64, String, Outcome)>,
    /// Rises with each frame that is news.
    version: u64,
}

/// Which result a source was last sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SentResult {
    group: u8,
    version: u64,
    had_transients: bool,
}

impl Results {
    pub fn absorb(&mut self, app: &App, frame: &Frame) {
        for (index, spec) in (0..).zip(app.groups()) {
            let Some(mut new) = frame.groups.get(&spec.name).cloned() else { continue };
            let group = self.groups.entry(index).or_default();
            let transients = Vec::from_iter(new.actions.extract_if(.., |name, _| is_transient(spec, name)));
            if group.version == 0 || new != *group.lasting || !transients.is_empty() {
                group.version += 1;
                group.lasting = Arc::new(new);
            }
            for (name, outcome) in transients {
                group.transients.retain(|(_, earlier, _)| *earlier != name);
                group.transients.push((group.version, name, outcome));
            }
            group.transients.drain(..group.transients.len().saturating_sub(MOST_TRANSIENTS));
        }
        self.crowd = frame.groups.values().fold(0, |crowd, group| group.population.saturating_add(crowd));
    }

    /// Says whether it is time for a new round, and notes it if so. The rate spaces the rounds that have anything to send.
    pub fn begin_round(&mut self, now: Time) -> bool {
        let is_due = self.next_round.is_none_or(|next| now >= next);
        if is_due {
            self.next_round = Some(now + SHORTEST_PAUSE);
        }
        is_due
    }

    /// The results that each source may be sent in a second.
    pub fn rate_for_each(&self) -> f64 {
        ROOM_RATE / f64::from(self.crowd.max(1))
    }

    /// The result of the group with this `index`, with the presses since the `last` one that the source was sent; or none
    /// if that is no news.
    pub fn take(&self, index: u8, last: &mut Option<SentResult>) -> Option<Reply> {
        let group = self.groups.get(&index)?;
        let known = last.filter(|last| last.group == index);
        if known.is_some_and(|known| known.version == group.version && !known.had_transients) {
            return None;
        }
        let since = known.map_or(group.version - 1, |known| known.version);
        let mut result = group.lasting.clone();
        let mut had_transients = false;
        for (_, name, outcome) in group.transients.iter().filter(|(version, ..)| *version > since) {
            Arc::make_mut(&mut result).actions.insert(name.clone(), outcome.clone());
            had_transients = true;
        }
        *last = Some(SentResult { group: index, version: group.version, had_transients });
        Some(Reply::Result(result))
    }
}

/// A press, or an event of a script, is in one frame only. It must not fall between two results.
fn is_transient(group: &app::Group, name: &str) -> bool {
    group.actions.iter().all(|action| action.name() != name || action.kind() == Kind::Discrete)
}

#[cfg(test)]
mod tests {
    use sage_aggregation::Named;

    use super::*;

    #[test]
    fn what_passes_between_two_results_of_a_source_is_in_the_second_and_no_other() {
        let file = "name = 'a'\naction = [{ name = 'go', kind = 'discrete' }, { name = 'way', choices = ['x', 'y'] }]";
        let app = App::from_toml(file).unwrap();
        let mut results = Results::default();
        let mut last = None;
        let mut names_after = |frames: &[&[&str]]| {
            for names in frames {
                let actions = names.iter().map(|&name| (name.to_owned(), Outcome::default())).collect();
                let groups = Named::from_iter([("all".to_owned(), GroupFrame::new(1, actions))]);
                results.absorb(&app, &Frame::new("a".into(), 1, groups));
            }
            let Reply::Result(result) = results.take(0, &mut last)? else { panic!("it is a result") };
            Some(Vec::from_iter(result.actions.keys().cloned()).join(" "))
        };
        assert_eq!(names_after(&[&["way"]]).unwrap(), "way");
        assert_eq!(names_after(&[&["go", "way", "emitted"], &["way"], &["way"]]).unwrap(), "way go emitted");
        assert_eq!(names_after(&[&["way"]]).unwrap(), "way");
        assert_eq!(names_after(&[&["way"]]), None);
    }
}
