//! Keeps each source in the group that the host has it in, and keeps the host informed of who is here.

use sage_aggregation::{SourceKey, Time};

use super::offers::Ranking;
use super::session::Participant;
use super::{Context, Sessions, admission};
use crate::app::App;
use crate::identity::LinkId;
use crate::serving::parent::{GroupMember, Pending};
use crate::source_protocol::{ErrorCode, Refusal, Reply};
use crate::wire::{HostRequest, JoinRequest, Receipt};

impl Participant {
    /// What tells the host that this source, which is in, is at this server.
    pub(super) fn request(&self, now: Time, app: &App, group: Option<u8>) -> JoinRequest {
        JoinRequest {
            source: self.source,
            credentials: admission::credentials(app, &self.join),
            group,
            is_choice: false,
            is_inside: true,
            wants_ballots: self.join.ballots,
            at: now,
        }
    }
}

impl Sessions {
    /// Tells each host of all its sources here, whenever the link to it or the host itself is new.
    pub fn follow_hosts(&mut self, cx: &mut Context<'_>) {
        for app in cx.apps.iter_mut() {
            let Some(roster) = self.rosters.get_mut(app.host_link.app().name()) else { continue };
            let current = app.host_link.link().map(|link| (link, app.host_link.tag()));
            if std::mem::replace(&mut roster.introduced, current) == current || current.is_none() {
                continue;
            }
            for &link in &roster.links {
                let participant = self.sessions.get_mut(&link).and_then(|session| session.participant.as_mut());
                // A request that has had no receipt is sent again in any case.
                if let Some(own) = participant.filter(|own| own.join_request.is_none()) {
                    let request = HostRequest::Join(own.request(cx.now, app.host_link.app(), own.group));
                    own.join_request = app.parent.host_queue.push(cx.now, Pending::unnumbered(link, request));
                }
            }
        }
    }

    /// The host has answered the join with this number. Only a session's last join counts.
    pub(super) fn on_join_receipt(
        &mut self,
        cx: &mut Context<'_>,
        app: &str,
        link: LinkId,
        number: u64,
        receipt: Receipt,
    ) {
        let participant = self.sessions.get_mut(&link).and_then(|session| session.participant.as_mut());
        let Some(own) = participant.filter(|own| *own.app == *app && own.join_request == Some(number)) else { return };
        own.join_request = None;
        match receipt {
            Receipt::Group(group) if own.group != Some(group) => self.enter_group(cx, link, group),
            Receipt::Locked if own.group.is_none() => {
                let backlog = self.remove_from_app(cx, link).map(|refused| refused.backlog).unwrap_or_default();
                let refusal = Refusal::new(ErrorCode::Locked, "nobody new can join at the moment");
                for seq in [None].into_iter().chain(backlog.iter().filter_map(|request| request.seq().map(Some))) {
                    self.reply(cx, link, Reply::Error(refusal.clone().numbered(seq)));
                }
            }
            _ => {}
        }
    }

    /// The source has changed group on another link.
    pub fn on_moved(&mut self, cx: &mut Context<'_>, app: &str, source: SourceKey, group: u8) {
        for link in self.rosters.get(app).map_or(Vec::new(), |roster| roster.links_of(source).collect()) {
            // The receipt of a join that is on its way will be later news.
            if self.participant(link).is_some_and(|own| own.join_request.is_none() && own.group != Some(group)) {
                self.enter_group(cx, link, group);
            }
        }
    }

    /// Puts a session in a group, and with it every other session of the same source that is in one.
    pub(super) fn enter_group(&mut self, cx: &mut Context<'_>, link: LinkId, group: u8) {
        let Some((name, source)) = self.participant(link).map(|own| (own.app.clone(), own.source)) else { return };
        let Some((app, roster)) = cx.apps.named_mut(&name).zip(self.rosters.get_mut(&name)) else { return };
        if usize::from(group) >= app.host_link.app().groups().len() {
            return;
        } else if let Some(old) = app.parent.group_of(cx.now, source).filter(|&old| old != group) {
            app.parent.set_presence(cx.now, &app.host_link, GroupMember { group: old, source }, None, false);
        }
        app.parent.set_presence(cx.now, &app.host_link, GroupMember { group, source }, None, true);
        roster.admitted.get_or_insert_with(source, || ());
        let ranking = Ranking::new(cx.members, &app.host_link);
        let mut backlog = Vec::new();
        for other in roster.links_of(source) {
            let Some(session) = self.sessions.get_mut(&other) else { continue };
            let moves = |own: &&mut Participant| other == link || own.group.is_some_and(|old| old != group);
            let Some(participant) = session.participant.as_mut().filter(moves) else { continue };
            participant.group = Some(group);
            backlog.extend(participant.backlog.drain(..).map(|request| (other, request)));
            // After an edit everybody joins again at once. On a full channel their terms wait for the rollout.
            if !session.level.is_congested() || !roster.terms.is_before_edit(app.host_link.settings()) {
                roster.terms.send(cx.now, session, app, cx.rules, &ranking, cx.out);
                session.send_cue(cx.now, &app.host_link, cx.out);
            }
        }
        backlog.into_iter().for_each(|(link, request)| self.on_request(cx, link, Ok(request)));
    }
}
