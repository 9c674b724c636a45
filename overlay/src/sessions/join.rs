//! Takes a source into an app: its code, room for it, and its group.

use super::join_throttle::Verdict;
use super::offers::Ranking;
use super::session::Participant;
use super::{Context, Roster, Sessions, admission};
use crate::app::Assign;
use crate::parent::{GroupMember, Pending};
use crate::served_app::{AppChange, ServedApp};
use crate::wire::HostRequest;
use crate::wire::settings::Settings;
use crate::{ErrorCode, Join, LinkId, Refusal, Reply, limits, millis};

impl Sessions {
    pub fn on_app_changes(&mut self, cx: &mut Context<'_>, changes: Vec<AppChange>) {
        // Every app has its roster before anybody joins again.
        let mut rejoining = Vec::new();
        for change in changes {
            match change {
                AppChange::Restarted(name) => self.remind_host(cx, &name),
                AppChange::Replaced { name, old } => {
                    let before = self.rosters.remove(name.as_str()).unwrap_or_default();
                    if let Some(new) = cx.apps.named(&name).map(|app| app.host_link.settings()) {
                        let kept = Roster {
                            terms: before.terms,
                            admitted: before.admitted,
                            traffic: before.traffic,
                            ..Roster::default()
                        };
                        let is_edit = old.as_ref().is_some_and(|old| old.is_of_same_run(new));
                        self.rosters.insert(name.into(), if is_edit { kept } else { Roster::default() });
                    }
                    rejoining.extend(old.map(|old| (old, before.links)));
                }
            }
        }
        for (old, links) in rejoining {
            links.into_iter().for_each(|link| self.rejoin(cx, link, &old));
        }
    }

    /// Answers the joins that have waited their turn.
    pub fn release_throttled_joins(&mut self, cx: &mut Context<'_>) {
        while let Some((link, join)) = self.throttle.next(cx.now) {
            self.join_or_refuse(cx, link, join);
        }
    }

    pub(super) fn on_join(&mut self, cx: &mut Context<'_>, link: LinkId, join: Join) -> Result<(), Refusal> {
        let too_fast = |message: &str| Err(Refusal::new(ErrorCode::TooFast, message));
        // Asking for an app that has yet to start costs nothing, and programs do it in a loop.
        let Some(app) = cx.apps.named(&join.app) else { return self.join(cx, link, join) };
        if !self.sessions.get_mut(&link).is_some_and(|session| session.join_rate.take(cx.now)) {
            return too_fast("this link has joined too often; wait a second");
        } else if join.code.is_none() || !app.host_link.app().needs_code() {
            return self.join(cx, link, join);
        }
        match self.throttle.submit(cx.now, self.ip(link), link, join) {
            Verdict::Pass(join) => self.join(cx, link, join),
            Verdict::Queued => Ok(()),
            Verdict::Overflow => too_fast("too many wrong codes have come from this address; try again in a while"),
        }
    }

    /// Puts a session in a group, and with it every other session of the same source.
    pub(super) fn enter_group(&mut self, cx: &mut Context<'_>, link: LinkId, group: u8) {
        let Some((name, source)) = self.participant(link).map(|own| (own.app.clone(), own.source)) else { return };
        let Some((app, roster)) = cx.apps.named_mut(&name).zip(self.rosters.get_mut(&name)) else { return };
        let mut moved = vec![link];
        if let Some(old) = app.parent.group_of(cx.now, source).filter(|&old| old != group) {
            app.parent.set_presence(cx.now, &app.host_link, GroupMember { group: old, source }, None, false);
            let is_twin = |other: &LinkId| {
                *other != link && self.sessions[other].participant.as_ref().is_some_and(|own| own.source == source)
            };
            moved.extend(roster.links.iter().copied().filter(is_twin));
        }
        app.parent.set_presence(cx.now, &app.host_link, GroupMember { group, source }, None, true);
        roster.admitted.get_or_insert_with(source, || ());
        let ranking = Ranking::new(cx.members, &app.host_link);
        let mut backlog = Vec::new();
        for link in moved {
            let Some(session) = self.sessions.get_mut(&link) else { continue };
            if let Some(participant) = &mut session.participant {
                participant.group = Some(group);
                backlog.extend(participant.backlog.drain(..).map(|request| (link, request)));
            }
            // After an edit everybody joins again at once. On a full channel their terms wait for the rollout.
            if !session.level.is_congested() || !roster.terms.is_before_edit(app.host_link.settings()) {
                roster.terms.send(cx.now, session, app, cx.rules, &ranking, cx.out);
            }
        }
        backlog.into_iter().for_each(|(link, request)| self.on_request(cx, link, Ok(request)));
    }

    /// The host has restarted with the same app: reminds it who was given which group.
    fn remind_host(&self, cx: &mut Context<'_>, name: &str) {
        let Some(app) = cx.apps.named_mut(name).filter(|app| app.host_link.app().spec().assign == Assign::Balance)
        else {
            return;
        };
        for (link, own) in self.rosters[name].links.iter().filter_map(|&link| Some((link, self.participant(link)?))) {
            let request = HostRequest::Assign { source: own.source, had: own.group, chosen: None };
            app.parent.host_queue.push(Pending::unnumbered(cx.now, link, request));
        }
    }

    /// The app that had the `old` settings has changed or ended. The source gets what a newcomer would.
    fn rejoin(&mut self, cx: &mut Context<'_>, link: LinkId, old: &Settings) {
        let Some(Participant { mut join, group, .. }) = self.remove_from_app(cx, link) else { return };
        let had = group.map(|group| &old.app.groups()[usize::from(group)].name);
        let still_exists = |name: &&String| {
            cx.apps.named(&join.app).is_some_and(|new| new.host_link.app().group_named(name).is_some())
        };
        (join.group, join.resume) = (had.filter(still_exists).cloned(), true);
        self.join_or_refuse(cx, link, *join);
    }

    fn join_or_refuse(&mut self, cx: &mut Context<'_>, link: LinkId, join: Join) {
        if let Err(refusal) = self.join(cx, link, join) {
            self.reply(cx, link, Reply::Error(refusal));
        }
    }

    fn join(&mut self, cx: &mut Context<'_>, link: LinkId, join: Join) -> Result<(), Refusal> {
        let (source, wanted) = admission::check(cx.apps, &join).inspect_err(|refusal| {
            if refusal.code == ErrorCode::BadCode && join.code.is_some() {
                self.throttle.on_wrong_code(cx.now, self.ip(link));
            }
        })?;
        let Some((name, _)) = self.rosters.get_key_value(join.app.as_str()) else { return Ok(()) };
        let follows = self.is_following(cx, &join);
        let new = Participant::new(source, join, name.clone());
        self.make_room(cx, link, &new)?;
        if let Some(old) = self.remove_from_app(cx, link).filter(|old| old.source != source) {
            old.leave(cx, None);
        }
        let (Some(session), Some(roster), Some(ServedApp { host_link, parent, .. })) =
            (self.sessions.get_mut(&link), self.rosters.get_mut(&new.app), cx.apps.named_mut(&new.app))
        else {
            return Ok(());
        };
        if parent.sources() >= limits::PARENT_SOURCES {
            return Err(Refusal::busy());
        }
        if follows {
            roster.admitted.get_or_insert_with(source, || ());
            parent.host_queue.push(Pending::unnumbered(cx.now, LinkId::LOCAL, HostRequest::Readmit(source)));
        }
        let only = (host_link.app().groups().len() == 1).then_some(0);
        let chosen = wanted.filter(|_| host_link.app().spec().assign == Assign::Choose);
        let chosen = chosen.or(only).or_else(|| parent.group_of(cx.now, source));
        let group = chosen.filter(|_| !host_link.controls().locked || roster.admitted.contains(&source));
        let request = HostRequest::Assign { source, had: wanted.filter(|_| new.join.resume), chosen };
        if group.is_none() && !parent.host_queue.push(Pending::unnumbered(cx.now, link, request)) {
            return Err(Refusal::busy());
        }
        roster.links.insert(link);
        roster.result_links.extend(new.join.results.then_some(link));
        session.participant = Some(new);
        self.advertise_count(cx);
        if let Some(group) = group {
            self.enter_group(cx, link, group);
        }
        Ok(())
    }

    /// Whether joins are locked, and this person has been in another app of the same host. They may follow the show.
    fn is_following(&self, cx: &Context<'_>, join: &Join) -> bool {
        let Some(own) = cx.apps.named(&join.app).filter(|own| own.host_link.controls().locked) else { return false };
        let siblings = cx.apps.host_links().filter(|other| other.settings().host == own.host_link.settings().host);
        (siblings.map(|other| other.app().name()).filter(|&name| name != join.app))
            .any(|name| self.rosters[name].admitted.contains(&admission::source_key(name, &join.id)))
    }

    /// A full server gives up a link that somebody can do without, rather than turn a person away.
    fn make_room(&mut self, cx: &mut Context<'_>, link: LinkId, new: &Participant) -> Result<(), Refusal> {
        let Some(app) = cx.apps.named(&new.app) else { return Ok(()) };
        let (links, spec, ip) = (&self.rosters[&new.app].links, app.host_link.app().spec(), self.ip(link));
        let neighbours = || links.iter().filter(|&&other| other != link && self.ip(other) == ip).count();
        if let Some(limit) = spec.max_clients_per_address.filter(|&limit| neighbours() >= limit as usize) {
            return Err(Refusal::new(
                ErrorCode::Full,
                format!("this address has {limit} links to this server already"),
            ));
        }
        let (used, limit) = match spec.max_clients {
            Some(limit) => (links.len() as u32, limit),
            None => (cx.members.own().clients, cx.members.own().room),
        };
        if used < limit || links.contains(&link) {
            return Ok(());
        }
        let presence = app.parent.period().stretched(millis(spec.presence_ms));
        let dispensable = |link: &LinkId| {
            let session = self.sessions.get(link)?;
            let own = session.participant.as_ref()?;
            let reasons = [own.source == new.source, cx.now - session.heard >= presence, own.join.spare];
            Some((reasons.iter().position(|&applies| applies)?, session.heard, *link))
        };
        let evicted = if new.join.spare { None } else { links.iter().filter_map(dispensable).min() };
        let refused = evicted.map_or(link, |(_, _, evicted)| evicted);
        let servers = Ranking::new(cx.members, &app.host_link).others(self.ip(refused));
        let full =
            Refusal { servers, ..Refusal::new(ErrorCode::Full, format!("this server is full, with {limit} sources")) };
        if refused == link {
            return Err(full);
        }
        self.remove_from_app(cx, refused);
        self.reply(cx, refused, Reply::Error(full));
        Ok(())
    }
}
