//! Tells each source that asks what the host holds for it: its ballots, and its standing in a quiz.

use std::time::Duration;

use sage_aggregation::{Datum, Keyed, Named, Time};

use super::rollout::Pace;
use super::session::{Participant, Session};
use super::{Context, Roster, Sessions};
use crate::identity::LinkId;
use crate::machine::Outbox;
use crate::serving::host_link::HostLink;
use crate::show::Standing;
use crate::source_protocol::Reply;
use crate::wire::Holding;

#[derive(Default)]
pub(super) struct Held {
    ballots: Named<Datum>,
    standing: Option<Standing>,
    /// Whether the source has yet to be sent the ballots, and the standing.
    are_ballots_news: bool,
    is_standing_news: bool,
    /// The scene whose ballots the source was last sent, if it wants only those.
    told_scene: Option<String>,
}

impl Held {
    pub fn has_news(&self) -> bool {
        self.are_ballots_news || self.is_standing_news
    }

    fn set(&mut self, action: &str, value: &Datum) -> bool {
        match value {
            Datum::Null => self.ballots.shift_remove(action).is_some(),
            _ => self.ballots.insert(action.into(), value.clone()).as_ref() != Some(value),
        }
    }

    fn absorb(&mut self, Holding { is_whole, ballots, standing, .. }: &Holding) {
        self.are_ballots_news |= match is_whole {
            true => std::mem::replace(&mut self.ballots, ballots.clone()) != *ballots,
            false => ballots.iter().fold(false, |any, (action, value)| self.set(action, value) | any),
        };
        // A verdict names its question, so it does no harm after that.
        let (mut new, old) = (standing.clone(), self.standing.take());
        if let Some((new, old)) = new.as_mut().zip(old.as_ref()).filter(|(new, _)| new.question.is_none()) {
            let kept = Standing { question: old.question.clone(), right: old.right, ..new.clone() };
            *new = if kept == *old && !self.are_ballots_news { kept } else { new.clone() };
        }
        self.is_standing_news |= new != old;
        self.standing = new;
    }
}

impl Sessions {
    /// Notes what the host of `app` holds. A reset changes that for a whole room, so the messages are paced.
    pub fn on_holdings(&mut self, cx: &mut Context<'_>, app: &str, holdings: Vec<Holding>) {
        let Some((roster, served)) = self.rosters.get_mut(app).zip(cx.apps.named(app)) else { return };
        let pace = if served.host_link.air().level.is_congested() { roster.full_pace(cx.members) } else { Pace::Calm };
        for holding in holdings {
            for link in Vec::from_iter(roster.links_of(holding.source)) {
                let participant = self.sessions.get_mut(&link).and_then(|session| session.participant.as_mut());
                // A change means nothing before the whole, which follows every join.
                let Some(own) = participant.filter(|own| own.join.ballots && (own.held.is_some() || holding.is_whole))
                else {
                    continue;
                };
                let is_queued = own.held.as_ref().is_some_and(|held| held.has_news());
                let held = own.held.get_or_insert_with(|| Box::new(Held { are_ballots_news: true, ..Held::default() }));
                held.absorb(&holding);
                if held.has_news() && !is_queued {
                    roster.holdings.push(link, pace);
                }
            }
        }
        if !roster.holdings.is_done() {
            self.start_pacing(cx.now);
        }
    }
}

impl Roster {
    /// Sends the news for the last `elapsed`, and says whether there is more.
    pub(super) fn send_holdings(
        &mut self,
        (now, elapsed): (Time, Duration),
        delay: Duration,
        host_link: &HostLink,
        sessions: &mut Keyed<LinkId, Session>,
        out: &mut Outbox,
    ) -> bool {
        for link in self.holdings.take_due(elapsed, delay) {
            sessions.get_mut(&link).into_iter().for_each(|session| session.send_news(now, host_link, out));
        }
        !self.holdings.is_done()
    }
}

impl Participant {
    /// The source is being told that this ballot of its own is confirmed, so a holding that has it is no news.
    pub(super) fn on_confirmed(&mut self, action: &str, value: &Datum) {
        self.held.iter_mut().for_each(|held| _ = held.set(action, value));
    }
}

impl Session {
    /// Sends what the source does not know of its holding. That waits until it has been sent `joined`.
    pub(super) fn send_news(&mut self, now: Time, host_link: &HostLink, out: &mut Outbox) {
        let own = self.participant.as_mut().filter(|own| own.group.is_some() && *own.app == *host_link.app().name());
        let Some((held, is_narrow)) = own.and_then(|own| Some((own.held.as_mut()?, own.join.scenes))) else { return };
        let scene = host_link.scene().filter(|_| is_narrow);
        let is_shown = |action: &str| !is_narrow || host_link.app().is_current(scene, action);
        let is_new_scene = held.told_scene.as_deref() != scene;
        let is_returning = is_new_scene
            && held.ballots.keys().any(|action| is_shown(action) && !host_link.app().is_current(None, action));
        if is_new_scene {
            held.told_scene = scene.map(Into::into);
        }
        let shown = held.ballots.iter().filter(|(action, _)| is_shown(action));
        let ballots = (std::mem::take(&mut held.are_ballots_news) || is_returning)
            .then(|| Reply::Ballots(shown.map(|(action, value)| (action.clone(), value.clone())).collect()));
        let standing = std::mem::take(&mut held.is_standing_news)
            .then(|| Reply::Standing(Box::new(held.standing.clone().unwrap_or_default())));
        ballots.into_iter().chain(standing).for_each(|reply| self.reply(now, reply, out));
    }
}
