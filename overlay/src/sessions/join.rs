//! Takes a source into an app: its code, and room for it.

use std::sync::Arc;

use sage_aggregation::respell;

use super::holdings::BallotIndex;
use super::join_throttle::Verdict;
use super::offers::Ranking;
use super::session::{Participant, participant_mut};
use super::shows::LapsedApp;
use super::{Context, Roster, Sessions, admission, presence};
use crate::app::Assign;
use crate::identity::{AppId, LinkId};
use crate::limits;
use crate::serving::parent::Pending;
use crate::serving::{AppChange, ServedApp};
use crate::source_protocol::{ErrorCode, Join, Refusal, Reply};
use crate::wire::settings::Settings;
use crate::wire::{HostRequest, JoinRequest};

impl Sessions {
    pub fn on_app_changes(&mut self, cx: &mut Context<'_>, changes: Vec<AppChange>) {
        // Every app has its roster before anybody joins again.
        let mut rejoining = Vec::new();
        for AppChange { id, old, unfit } in changes {
            for Pending { link, stamp, .. } in unfit {
                let refusal = Refusal::new(ErrorCode::UnknownAction, "an edit has removed that action or that choice");
                self.reply(cx, link, Reply::Error(refusal.numbered(stamp.map(|stamp| stamp.seq))));
            }
            let before = self.rosters.remove(&id).unwrap_or_default();
            if let Some(new) = cx.apps.get(id).map(|app| app.host_link.settings()) {
                let mut roster = Roster { ballot_index: Arc::new(BallotIndex::new(&new.app)), ..Roster::default() };
                if old.as_ref().is_some_and(|old| old.is_of_same_run(new)) {
                    let Roster { terms, admitted, census, .. } = before;
                    roster = Roster { terms, admitted, census, ..roster };
                }
                self.rosters.insert(id, roster);
            }
            if let Some(old) = old {
                rejoining.push((id, old, before.links));
            }
        }
        for (id, old, links) in rejoining {
            for link in links {
                self.rejoin(cx, link, &old, id);
            }
        }
        self.follow_successors(cx);
    }

    /// Moves the sources that named no show to the app that has taken the place of theirs.
    fn follow_successors(&mut self, cx: &mut Context<'_>) {
        let replaced = |old: &ServedApp| Some((old.host_link.settings().clone(), cx.apps.successor(cx.now, old)?));
        for (old, successor) in Vec::from_iter(cx.apps.iter().filter_map(replaced)) {
            let links = self.rosters.get(&old.id()).into_iter().flat_map(|roster| &roster.links).copied();
            let is_free = |&link: &LinkId| self.participant(link).is_some_and(|own| own.join.show.is_none());
            for link in Vec::from_iter(links.filter(is_free)) {
                self.rejoin(cx, link, &old, successor);
            }
        }
    }

    /// Answers the joins that have waited their turn.
    pub fn release_throttled_joins(&mut self, cx: &mut Context<'_>) {
        while let Some((link, join)) = self.throttle.next(cx.now) {
            if let Err(refusal) = self.find_app(cx, link, &join).and_then(|id| self.join(cx, link, id, join, false)) {
                self.reply(cx, link, Reply::Error(refusal));
            }
        }
    }

    pub(super) fn on_join(&mut self, cx: &mut Context<'_>, link: LinkId, mut join: Join) -> Result<(), Refusal> {
        let too_fast = |message: &str| Err(Refusal::new(ErrorCode::TooFast, message));
        // Asking for an app that has yet to start costs nothing, and programs do it in a loop.
        let id = self.find_app(cx, link, &join)?;
        let Some(app) = cx.apps.get(id) else { return Ok(()) };
        join.app = app.name().into();
        if !self.sessions.get_mut(&link).is_some_and(|session| session.join_rate.take(cx.now)) {
            return too_fast("this link has joined too often; wait a second");
        }
        if let Some(group) = &mut join.group {
            respell(group, app.host_link.app().groups().iter().map(|group| group.name.as_str()));
        }
        if join.code.is_none() || !app.host_link.app().needs_code() {
            return self.join(cx, link, id, join, false);
        }
        match self.throttle.submit(cx.now, self.ip(link), link, join) {
            Verdict::Pass(join) => self.join(cx, link, id, join, false),
            Verdict::Queued => Ok(()),
            Verdict::Overflow => too_fast("too many wrong codes have come from this address; try again in a while"),
        }
    }

    fn find_app(&self, cx: &Context<'_>, link: LinkId, join: &Join) -> Result<AppId, Refusal> {
        admission::find(cx, self.query(cx, link, join.show, Some(&join.app)), join)
    }

    /// The app that had the `old` settings has changed or ended. The source goes on in the app `id`, if it has what a
    /// newcomer needs.
    fn rejoin(&mut self, cx: &mut Context<'_>, link: LinkId, old: &Settings, id: AppId) {
        let Some(Participant { mut join, group, source, held, backlog, .. }) = self.remove_from_app(cx, link) else {
            return;
        };
        let had = group.map(|group| old.app.groups()[usize::from(group)].name.clone()).or(join.group.take());
        let still_exists =
            |name: &String| cx.apps.get(id).is_some_and(|new| new.host_link.app().group_named(name).is_some());
        join.group = had.filter(still_exists);
        join.resume |= group.is_some();
        if let Some(session) = self.sessions.get_mut(&link).filter(|_| cx.apps.get(id).is_none()) {
            session.lapsed_app = Some(Box::new(LapsedApp::new(cx.now, old)));
        }
        let was_in = group.is_some() && id == old.id();
        if let Err(refusal) = self.join(cx, link, id, *join, was_in) {
            return self.reply(cx, link, Reply::Error(refusal));
        }
        if let Some(own) = participant_mut(&mut self.sessions, link).filter(|own| own.source == source) {
            own.held = held.filter(|held| held.is_sent());
        }
        for request in backlog {
            self.on_request(cx, link, request);
        }
    }

    /// `was_in` if the source is only following an edit.
    fn join(&mut self, cx: &mut Context<'_>, link: LinkId, id: AppId, join: Join, was_in: bool) -> Result<(), Refusal> {
        let Some(app) = cx.apps.get(id) else {
            return Err(admission::unknown_app(cx.apps, join.show.as_slice(), &join));
        };
        let (source, wanted) = admission::check(app.host_link.settings(), &join).inspect_err(|refusal| {
            if refusal.code == ErrorCode::BadCode && join.code.is_some() {
                self.throttle.on_wrong_code(cx.now, self.ip(link));
            }
        })?;
        let mut new = Participant::new(source, join, id);
        self.make_room(cx, link, &new)?;
        if let Some(old) = self.remove_from_app(cx, link).filter(|old| (old.app, old.source) != (id, source)) {
            old.leave(cx, None);
        }
        let Some(session) = self.sessions.get_mut(&link) else { return Ok(()) };
        let Some(roster) = self.rosters.get_mut(&new.app) else { return Ok(()) };
        let Some(ServedApp { host_link, parent, .. }) = cx.apps.get_mut(new.app) else { return Ok(()) };
        if parent.sources() >= limits::PARENT_SOURCES {
            return Err(Refusal::busy());
        }
        // The source is let in at once unless only the host can say whether it may, or in which group it is. A group
        // that a source remembers may be out of date, so it is taken only while there is no host to ask.
        let app = host_link.app();
        let is_choice = wanted.is_some() && !new.join.resume;
        let named = wanted.filter(|_| app.spec().assign == Assign::Choose);
        let chosen = named.filter(|_| is_choice);
        let group = chosen
            .or((app.groups().len() == 1).then_some(0))
            .or(wanted.filter(|_| was_in))
            .or_else(|| parent.group_of(cx.now, source))
            .or(named.filter(|_| !host_link.is_live()));
        let is_open = host_link.has_been_live() && !host_link.controls().locked;
        let group = group.filter(|_| is_open || was_in || roster.admitted.contains(&source));
        let request =
            JoinRequest { is_choice, is_inside: group.is_some(), ..new.request(cx.now, app, group.or(wanted)) };
        new.join_request = parent.host_queue.push(cx.now, Pending::unnumbered(link, HostRequest::Join(request)));
        if group.is_none() && new.join_request.is_none() {
            return Err(Refusal::busy());
        }
        roster.links.insert(link);
        roster.by_source.insert((source, link));
        if !new.join.spare {
            roster.primary_links.insert(link);
        }
        if new.join.results {
            roster.result_links.insert(link);
        }
        session.participant = Some(new);
        if let Some(sent) = &mut session.cue {
            sent.may_be_forgotten |= !was_in;
        }
        self.advertise_count(cx);
        if let Some(group) = group {
            self.enter_group(cx, link, group, was_in);
        }
        Ok(())
    }

    /// A full server gives up a link that somebody can do without, rather than turn a person away.
    fn make_room(&mut self, cx: &mut Context<'_>, link: LinkId, new: &Participant) -> Result<(), Refusal> {
        let Some(app) = cx.apps.get(new.app) else { return Ok(()) };
        let links = &self.rosters[&new.app].links;
        let spec = app.host_link.app().spec();
        let ip = self.ip(link);
        let neighbours = || links.iter().filter(|&&other| other != link && self.ip(other) == ip).count();
        if let Some(limit) = spec.max_clients_per_address.filter(|&limit| neighbours() >= limit as usize) {
            let message = format!("this address has {limit} links to this node already");
            return Err(Refusal::new(ErrorCode::Full, message));
        }
        let own = cx.members.own();
        let (used, limit) = match spec.max_clients {
            _ if own.clients >= self.link_limit => (own.clients, self.link_limit),
            Some(limit) => (links.len() as u32, limit),
            None => (own.clients, own.room),
        };
        if used < limit || links.contains(&link) {
            return Ok(());
        }
        let dispensable = |link: &LinkId| {
            let session = self.sessions.get(link)?;
            let own = session.participant.as_ref()?;
            let reasons = [
                own.source == new.source,
                cx.now - session.heard >= presence(app).max(session.pace.hold(cx.now, app.host_link.app())),
                own.join.spare,
            ];
            Some((reasons.iter().position(|&applies| applies)?, session.heard, *link))
        };
        let evicted = if new.join.spare { None } else { links.iter().filter_map(dispensable).min() };
        let refused = evicted.map_or(link, |(_, _, evicted)| evicted);
        let join = evicted.and_then(|_| self.participant(refused)).map_or(&new.join, |own| &own.join);
        let servers = Ranking::new(cx.members, &app.host_link).others(app, join, self.ip(refused));
        let full =
            Refusal { servers, ..Refusal::new(ErrorCode::Full, format!("this node is full, with {limit} sources")) };
        if limit == self.link_limit {
            self.sessions.entry(refused).and_modify(|session| session.close_at = cx.now);
            cx.out.request_upkeep();
        }
        if refused == link {
            return Err(full);
        }
        self.remove_from_app(cx, refused);
        self.reply(cx, refused, Reply::Error(full));
        Ok(())
    }
}
