//! Tells sources how their group is doing, at a rate that a full room can afford.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, GroupFrame, Kind, Time};

use crate::air::Level;
use crate::app::{self, App};
use crate::source_protocol::Reply;

pub(super) const SHORTEST_PAUSE: Duration = Duration::from_millis(150);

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
    latest: GroupFrame,
    sent: Arc<GroupFrame>,
    /// Rises whenever `sent` changes.
    version: u64,
}

/// Which result a source was last sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SentResult {
    group: u8,
    version: u64,
}

impl Results {
    /// Takes in a frame, and says whether a new round begins.
    pub fn absorb(&mut self, now: Time, app: &App, frame: &Frame, is_in_round: bool) -> bool {
        for (index, group) in (0..).zip(app.groups()) {
            let Some(mut new) = frame.groups.get(&group.name).cloned() else { continue };
            let latest = &mut self.groups.entry(index).or_default().latest;
            for (name, outcome) in latest.actions.drain(..).filter(|(name, _)| is_transient(group, name)) {
                new.actions.entry(name).or_insert(outcome);
            }
            *latest = new;
        }
        self.crowd = frame.groups.values().fold(0, |crowd, group| group.population.saturating_add(crowd));
        if self.next_round.is_some_and(|next| now < next) {
            return false;
        }
        if is_in_round {
            self.refresh(app);
            return false;
        }
        // The rate spaces the rounds that have anything to send.
        self.next_round = Some(now + SHORTEST_PAUSE);
        for (&index, Group { latest, sent, version }) in &mut self.groups {
            let group = &app.groups()[usize::from(index)];
            if *latest != **sent || *version == 0 || latest.actions.keys().any(|name| is_transient(group, name)) {
                *sent = Arc::new(std::mem::take(latest));
                *version += 1;
            }
        }
        true
    }

    /// Brings the results of a round that is under way up to date. Its presses stay, and later ones wait for the next.
    fn refresh(&mut self, app: &App) {
        for (&index, Group { latest, sent, version }) in &mut self.groups {
            let group = &app.groups()[usize::from(index)];
            let mut fresh = latest.clone();
            fresh.actions.retain(|name, _| !is_transient(group, name));
            let presses = sent.actions.iter().filter(|(name, _)| is_transient(group, name));
            fresh.actions.extend(presses.map(|(name, outcome)| (name.clone(), outcome.clone())));
            if fresh != **sent {
                *sent = Arc::new(fresh);
                *version += 1;
            }
        }
    }

    /// The results that each source may be sent in a second.
    pub fn rate_for_each(&self, level: Level) -> f64 {
        level.results_a_second() / f64::from(self.crowd.max(1))
    }

    /// The result of `group`, unless it is the `last` one that the source was sent.
    pub fn take(&self, group: u8, last: &mut Option<SentResult>) -> Option<Reply> {
        let Group { sent, version, .. } = self.groups.get(&group)?;
        let current = Some(SentResult { group, version: *version });
        if *last == current {
            return None;
        }
        *last = current;
        Some(Reply::Result(sent.clone()))
    }
}

/// A press, or an event of a script, is in one frame only. It must not fall between two results.
fn is_transient(group: &app::Group, name: &str) -> bool {
    group.actions.iter().all(|action| action.name() != name || action.kind() == Kind::Discrete)
}

#[cfg(test)]
mod tests {
    use sage_aggregation::{Named, Outcome};

    use super::*;

    #[test]
    fn what_passes_between_two_results_is_in_the_second() {
        let file = "name = 'a'\naction = [{ name = 'go', kind = 'discrete' }, { name = 'way', choices = ['x', 'y'] }]";
        let app = App::from_toml(file).unwrap();
        let mut results = Results::default();
        for (ms, names) in [(0, &[][..]), (50, &["go", "way", "emitted"]), (200, &[])] {
            let actions = names.iter().map(|&name| (name.to_owned(), Outcome::default())).collect();
            let frame = Frame::new("a".into(), 1, Named::from_iter([("all".to_owned(), GroupFrame::new(1, actions))]));
            results.absorb(Time::ZERO + crate::millis(ms), &app, &frame, false);
        }
        assert_eq!(Vec::from_iter(results.groups[&0].sent.actions.keys()), ["go", "emitted"]);
    }
}
