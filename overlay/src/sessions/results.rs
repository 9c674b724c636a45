//! Tells sources how their group is doing, at a rate that a full room can afford.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, GroupFrame, Keyed, Kind, Time};

use super::session::Session;
use crate::outbox::Outbox;
use crate::{App, LinkId, Reply, app, millis};

/// The room shares one radio channel, so the pause between results grows with the whole crowd: about
/// 500 messages a second in all.
const PAUSE_PER_SOURCE: Duration = Duration::from_millis(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);

/// The results of one app at one server.
#[derive(Default)]
pub(super) struct Results {
    next: Option<Time>,
    groups: BTreeMap<u8, Group>,
}

#[derive(Default)]
struct Group {
    latest: GroupFrame,
    sent: Arc<GroupFrame>,
    /// Rises whenever `sent` changes.
    version: u64,
}

impl Results {
    /// Takes in a frame, and says whether it is time to [`Results::send`].
    pub fn absorb(&mut self, now: Time, app: &App, frame: &Frame) -> bool {
        for (index, group) in (0..).zip(app.groups()) {
            let Some(mut new) = frame.groups.get(&group.name).cloned() else { continue };
            let latest = &mut self.groups.entry(index).or_default().latest;
            for (name, outcome) in latest.actions.drain(..).filter(|(name, _)| is_transient(group, name)) {
                new.actions.entry(name).or_insert(outcome);
            }
            *latest = new;
        }
        if self.next.is_some_and(|next| now < next) {
            return false;
        }
        let crowd = frame.groups.values().fold(0_u32, |crowd, group| crowd.saturating_add(group.population));
        self.next = Some(now + (PAUSE_PER_SOURCE * crowd).max(SHORTEST_PAUSE));
        for (&index, Group { latest, sent, version }) in &mut self.groups {
            let group = &app.groups()[usize::from(index)];
            if *latest != **sent || *version == 0 || latest.actions.keys().any(|name| is_transient(group, name)) {
                (*sent, *version) = (Arc::new(std::mem::take(latest)), *version + 1);
            }
        }
        true
    }

    /// Sends each of `links` its group's result, unless it has that one or is not there to see it.
    pub fn send(
        &self,
        now: Time,
        app: &App,
        links: impl Iterator<Item = LinkId>,
        sessions: &mut Keyed<LinkId, Session>,
        out: &mut Outbox,
    ) {
        let presence = millis(app.spec().presence_ms);
        for link in links {
            let Some(session) = sessions.get_mut(&link).filter(|session| now - session.heard < presence) else {
                continue;
            };
            let Some(participant) = session.participant.as_mut() else { continue };
            let Some((index, group)) = participant.group.and_then(|index| Some((index, self.groups.get(&index)?)))
            else {
                continue;
            };
            if participant.result.replace((index, group.version)) != participant.result {
                session.reply(now, Reply::Result(group.sent.clone()), out);
            }
        }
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
        let (app, mut results) = (App::from_toml(file).unwrap(), Results::default());
        for (ms, names) in [(0, &[][..]), (50, &["go", "way", "emitted"]), (200, &[])] {
            let actions = names.iter().map(|&name| (name.to_owned(), Outcome::default())).collect();
            let frame = Frame::new("a".into(), 1, Named::from_iter([("all".to_owned(), GroupFrame::new(1, actions))]));
            results.absorb(Time::ZERO + millis(ms), &app, &frame);
        }
        assert_eq!(Vec::from_iter(results.groups[&0].sent.actions.keys()), ["go", "emitted"]);
    }
}
