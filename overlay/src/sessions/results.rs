//! Tells sources how their group is doing, at a rate that a full room can afford.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, GroupFrame, Keyed, Kind, Time};

use super::session::Session;
use crate::air::Level;
use crate::app::App;
use crate::identity::LinkId;
use crate::machine::Outbox;
use crate::serving::ServedApp;
use crate::source_protocol::Reply;
use crate::{app, millis};

pub(super) const SHORTEST_PAUSE: Duration = Duration::from_millis(150);

/// The results of one app at one server. They go out in rounds, at a rate for the whole room, so the pause between a
/// source's results grows with the crowd.
#[derive(Default)]
pub(super) struct Results {
    next_round: Option<Time>,
    /// The people in the app, at all servers.
    crowd: u32,
    groups: BTreeMap<u8, Group>,
    /// The links that this round has yet to reach, and how many it has in all.
    waiting: Vec<LinkId>,
    round_size: usize,
    credit: f64,
}

#[derive(Default)]
struct Group {
    latest: GroupFrame,
    sent: Arc<GroupFrame>,
    /// Rises whenever `sent` changes.
    version: u64,
}

impl Results {
    /// Takes in a frame, and says whether it is time to [`Results::start_round`].
    pub fn absorb(&mut self, now: Time, app: &App, frame: &Frame) -> bool {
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
        } else if !self.waiting.is_empty() {
            self.refresh(app);
            return false;
        }
        // The rate spaces the rounds that have anything to send.
        self.next_round = Some(now + SHORTEST_PAUSE);
        for (&index, Group { latest, sent, version }) in &mut self.groups {
            let group = &app.groups()[usize::from(index)];
            if *latest != **sent || *version == 0 || latest.actions.keys().any(|name| is_transient(group, name)) {
                (*sent, *version) = (Arc::new(std::mem::take(latest)), *version + 1);
            }
        }
        true
    }

    /// Brings the results of a round that is under way up to date. Its presses stay, and later ones wait for the next.
    fn refresh(&mut self, app: &App) {
        for (&index, Group { latest, sent, version }) in &mut self.groups {
            let (group, mut fresh) = (&app.groups()[usize::from(index)], latest.clone());
            fresh.actions.retain(|name, _| !is_transient(group, name));
            let presses = sent.actions.iter().filter(|(name, _)| is_transient(group, name));
            fresh.actions.extend(presses.map(|(name, outcome)| (name.clone(), outcome.clone())));
            if fresh != **sent {
                (*sent, *version) = (Arc::new(fresh), *version + 1);
            }
        }
    }

    /// The results that each source may be sent in a second.
    pub fn rate_for_each(&self, level: Level) -> f64 {
        level.results_a_second() / f64::from(self.crowd.max(1))
    }

    pub fn start_round(&mut self, links: &BTreeSet<LinkId>) {
        (self.waiting, self.round_size) = (links.iter().rev().copied().collect(), links.len());
    }

    /// Sends the round's results for the last `elapsed`, and says whether there are more. A link that has its group's
    /// result, or is not there to see it, is passed over.
    pub fn send_due(
        &mut self,
        (now, elapsed): (Time, Duration),
        ServedApp { host_link, parent, .. }: &ServedApp,
        sessions: &mut Keyed<LinkId, Session>,
        out: &mut Outbox,
    ) -> bool {
        let presence = parent.period().stretched(millis(host_link.app().spec().presence_ms));
        self.credit += self.round_size as f64 * self.rate_for_each(host_link.air().level) * elapsed.as_secs_f64();
        while let Some(link) = self.waiting.pop_if(|_| self.credit > 0.0) {
            let Some(session) = sessions.get_mut(&link).filter(|session| now - session.heard < presence) else {
                continue;
            };
            let Some(own) = session.participant.as_mut().filter(|own| *own.app == *host_link.app().name()) else {
                continue;
            };
            let Some((index, group)) = own.group.and_then(|index| Some((index, self.groups.get(&index)?))) else {
                continue;
            };
            if own.result.replace((index, group.version)) != own.result {
                session.reply(now, Reply::Result(group.sent.clone()), out);
                self.credit -= 1.0;
            }
        }
        self.credit = self.credit.min(0.0);
        !self.waiting.is_empty()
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
