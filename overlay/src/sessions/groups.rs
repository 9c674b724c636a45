//! Keeps each source in the group that the host has it in, and keeps the host informed of who is here.

use sage_aggregation::{SourceKey, Time};

use super::pacer::Part;
use super::session::{Participant, Session, participant_mut};
use super::{Context, Sessions, admission};
use crate::app::App;
use crate::identity::{AppId, LinkId};
use crate::serving::parent::{GroupMember, Origin, Pending};
use crate::source_protocol::{ErrorCode, Refusal, Reply, Request};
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
            let Some(roster) = self.rosters.get_mut(&app.id()) else { continue };
            let current = app.host_link.link().map(|link| (link, app.host_link.tag()));
            let is_new = current.is_some() && current != roster.introduced;
            roster.introduced = current;
            if !is_new {
                continue;
            }
            for &link in &roster.links {
                // A request that has had no receipt is sent again in any case.
                if let Some(own) = participant_mut(&mut self.sessions, link).filter(|own| own.join_request.is_none()) {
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
        app: AppId,
        link: LinkId,
        number: u64,
        receipt: Receipt,
    ) {
        let participant = participant_mut(&mut self.sessions, link);
        let Some(own) = participant.filter(|own| own.app == app && own.join_request == Some(number)) else { return };
        own.join_request = None;
        match receipt {
            Receipt::Group(group) if own.group != Some(group) => self.enter_group(cx, link, group, false),
            Receipt::Locked if own.group.is_none() => {
                let backlog = self.remove_from_app(cx, link).map(|refused| refused.backlog).unwrap_or_default();
                let refusal = Refusal::new(ErrorCode::Locked, "nobody new can join at the moment");
                self.reply(cx, link, Reply::Error(refusal.clone()));
                for seq in backlog.iter().filter_map(Request::seq) {
                    self.reply(cx, link, Reply::Error(refusal.clone().numbered(Some(seq))));
                }
            }
            _ => {}
        }
    }

    /// The source has changed group on another link.
    pub fn on_moved(&mut self, cx: &mut Context<'_>, app: AppId, source: SourceKey, group: u8) {
        for link in self.rosters.get(&app).map_or(Vec::new(), |roster| roster.links_of(source).collect()) {
            // The receipt of a join that is on its way will be later news.
            if self.participant(link).is_some_and(|own| own.join_request.is_none() && own.group != Some(group)) {
                self.enter_group(cx, link, group, false);
            }
        }
    }

    /// Puts a session in a group, and with it every other session of the same source that is in one. A source that
    /// `was_in` is only following an edit, and gets its new terms with the whole room.
    pub(super) fn enter_group(&mut self, cx: &mut Context<'_>, link: LinkId, group: u8, was_in: bool) {
        let Some(Session { participant: Some(own), pace, .. }) = self.sessions.get_mut(&link) else { return };
        let Some(app) = cx.apps.get_mut(own.app) else { return };
        let Some(roster) = self.rosters.get_mut(&own.app) else { return };
        if usize::from(group) >= app.host_link.app().groups().len() {
            return;
        }
        let source = own.source;
        let backlog = std::mem::take(&mut own.backlog);
        let hold = pace.hold(cx.now, app.host_link.app());
        let origin = |group| Origin { now: cx.now, who: GroupMember { group, source }, stamp: None, hold };
        if let Some(old) = app.parent.group_of(cx.now, source).filter(|&old| old != group) {
            app.parent.set_presence(&app.host_link, origin(old), false);
        }
        app.parent.set_presence(&app.host_link, origin(group), true);
        roster.admitted.get_or_insert_with(source, || ());
        for other in roster.links_of(source) {
            let Some(session) = self.sessions.get_mut(&other) else { continue };
            let moves = |own: &&mut Participant| other == link || own.group.is_some_and(|old| old != group);
            let Some(participant) = session.participant.as_mut().filter(moves) else { continue };
            participant.group = Some(group);
            if other != link || !was_in {
                self.pacer.mark(cx.now, Part::FirstTerms, [other]);
            }
            if session.lacks_cue(&app.host_link) {
                self.pacer.mark(cx.now, Part::Cue, [other]);
            }
        }
        if !was_in {
            self.send_first_terms(cx);
        }
        for request in backlog {
            self.on_request(cx, link, request);
        }
    }
}
