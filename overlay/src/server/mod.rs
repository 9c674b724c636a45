//! A node that takes sources, folds their values, and may host apps. It only routes inputs to the roles.

mod config;
mod desk;
mod explain;
mod fold_timer;
mod forwarding;
mod orders;
mod proposals;
mod status;
mod timers;
mod trust;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Time};
use sage_qos::{Proposal, Rules};

pub use self::config::ServerConfig;
use self::fold_timer::FoldTimer;
use self::forwarding::Forwarded;
use self::timers::Timers;
use crate::host::{self, Host, HostConfig, HostedApp};
use crate::identity::{AppId, Credential, LinkId, NetworkKey, NodeId, ShowId, token_hash};
use crate::limits;
use crate::machine::{Input, JournalId, Machine, Outbox, Output};
use crate::membership::{Keys, LinkEvent, Membership, RELAYED};
use crate::serving::{ServedApp, ServedApps};
use crate::sessions::{Context, Encoding, Received, Sessions};
use crate::wire::settings::AppTag;
use crate::wire::{self, Batch, Message};

/// The state machine of a server.
pub struct Server {
    rules: Rules,
    membership: Membership,
    sessions: Sessions,
    apps: ServedApps,
    host: Host,
    forwarded: Forwarded,
    timers: Timers,
    fold_timer: FoldTimer,
    /// While the server is stopping and waits for its successor to have its sources' values, when it gives that up.
    stop_by: Option<Time>,
    /// How long the next message has waited for this server.
    next_wait: Duration,
    /// Whether the driver has said which addresses the device has.
    has_addresses: bool,
    out: Outbox,
}

impl Server {
    /// A server that knows nobody yet.
    pub fn new(now: Time, config: ServerConfig) -> Self {
        let me = config.identity.id();
        let rules = config.rules;
        let offer = Proposal::empty(config.class, config.capacity.min(limits::CAPACITY));
        let device = config.device.unwrap_or_else(|| config.identity.clone());
        let show = ShowId::of(device.id(), config.key.as_ref());
        let credential = Credential::new(&device, me);
        let host_config = HostConfig {
            identity: config.identity,
            device,
            credential: credential.clone(),
            key_show: config.key.as_ref().map(|_| show),
            incarnation: config.incarnation,
            token_hash: token_hash(&config.desk_token),
            carries: config.carries,
        };
        let keys = Keys { network: config.key, user: config.user_secret.map(NetworkKey::from_secret), credential };
        let mut membership = Membership::new(now, me, config.incarnation, offer, rules, keys);
        let own = membership.members.own_mut();
        own.name = config.name.unwrap_or_else(|| me.short());
        own.room = own.room.min(config.link_limit);
        let mut apps = ServedApps::new(me, show, config.seed, config.adapter);
        let mut out = Outbox::default();
        let mut cx = host::Context {
            now,
            rules,
            membership: &mut membership,
            apps: &apps,
            source_heard: Time::LONG_AGO,
            source_queue: Duration::ZERO,
            out: &mut out,
        };
        let host = Host::new(&mut cx, host_config, config.hosting, config.mandate, config.kept);
        apps.own_show = host.own_show().map_or(show, |own| own.id());
        let sessions = Sessions::new(config.link_limit);
        let timers = Timers::new(now);
        Self {
            rules,
            membership,
            sessions,
            apps,
            host,
            forwarded: Forwarded::default(),
            timers,
            fold_timer: FoldTimer::default(),
            stop_by: None,
            next_wait: Duration::ZERO,
            has_addresses: false,
            out,
        }
    }

    fn route(&mut self, now: Time, input: Input<'_>) {
        let Self { membership, sessions, apps, host, out, .. } = self;
        match input {
            Input::Wake => self.on_wake(now),
            Input::Found(address, node) => membership.on_found(now, address, node, out),
            Input::Reached(_) | Input::User(_) | Input::UserIfReady(_) | Input::Finish | Input::Slot(..) => {}
            Input::Opened(link, node, address) => membership.on_opened(now, link, node, address, out),
            Input::Accepted(link, address) => {
                self.with_sessions(now, |sessions, cx| sessions.open(cx, link, address, Encoding::Json))
            }
            Input::Received(link, bytes) => self.on_bytes(now, link, bytes),
            Input::Closed(link) => self.on_closed(now, link),
            Input::Foreign(link) => membership.on_foreign(now, link),
            Input::Gossip(author, bytes) => membership.on_gossip(now, author, bytes, out),
            Input::Addresses { listen, http, networks } => {
                let is_offline = |listen: &[SocketAddr]| listen.iter().all(|address| address.ip().is_loopback());
                let before = &membership.members.own().listen;
                if self.has_addresses && is_offline(before) && !is_offline(listen) {
                    host.iter_mut().for_each(|hosted| hosted.on_network_return(now, out));
                }
                self.has_addresses = true;
                membership.set_addresses(listen, http, networks);
            }
            Input::Waited(wait) => {
                self.next_wait = wait;
                self.note_lag(now, wait);
            }
            Input::Behind(lag) => self.note_lag(now, lag),
            Input::Took(took) => self.on_took(took),
            Input::Reading(exists) => sessions.set_local_reader(exists, out),
            Input::Stored(id) => self.with_journal(now, id, HostedApp::on_stored),
            Input::JournalLost(id) => self.with_journal(now, id, HostedApp::on_journal_lost),
            Input::Pages(app, files) => {
                if let Some(hosted) = host.named(app) {
                    hosted.set_page_files(files);
                }
            }
            Input::Computed(finished) => {
                apps.iter_mut().for_each(|app| app.holder.on_computed(now, &app.host_link, finished, out));
                self.with_host(now, |host, cx| host.iter_mut().for_each(|app| app.on_computed(now, finished, cx.out)));
            }
            Input::Command(request, command) => self.on_command(now, request, command),
            Input::Edit(request, edit) => self.with_host(now, |host, cx| host.on_edit(cx, request, edit)),
            Input::Replay(frame) => {
                self.with_host(now, |host, cx| {
                    host.named(&frame.app).map(|own| own.on_replay(now, frame.clone(), cx.out))
                });
            }
            Input::LowBattery(is_low) => membership.set_low_battery(is_low, out),
            Input::Pin(tasks) => {
                let id = |&(app, group): &(&str, usize)| {
                    Some(apps.iter().find(|own| own.name() == app)?.host_link.settings().tasks().nth(group)?.id)
                };
                membership.pin(tasks.iter().filter_map(id).collect());
            }
            Input::Headcounts { app, headcounts } => {
                if let Some(hosted) = host.named(app) {
                    hosted.set_headcounts(headcounts);
                }
            }
            Input::Stop => self.on_stop(now),
        }
    }

    fn on_bytes(&mut self, now: Time, link: LinkId, bytes: &[u8]) {
        let wait = std::mem::take(&mut self.next_wait);
        match self.with_sessions(now, |sessions, cx| sessions.on_message(cx, link, bytes, wait)) {
            Received::Handled => return,
            Received::AsksStatus => return self.out.send(link, Message::Status(Box::new(self.status()))),
            Received::NotAClient => {}
        }
        if let Some(node) = self.membership.links.on_message(now, link) {
            match wire::decode(bytes) {
                Ok(message) => self.on_message(now, link, node, message),
                Err(error) => {
                    let name = self.membership.members.name(node);
                    self.membership.warn_once(node, format!("node {name}: {error}"), &mut self.out)
                }
            }
        } else if let Some(address) = self.membership.on_hello(now, link, bytes, &mut self.out) {
            self.with_sessions(now, |sessions, cx| sessions.open(cx, link, address, Encoding::Cbor));
        }
    }

    /// Routes a message from another server, or from this one to itself.
    fn on_message(&mut self, now: Time, link: LinkId, from: NodeId, message: Message) {
        if link != LinkId::LOCAL && message.served_tag().is_some_and(|tag| !self.admits(link, from, tag)) {
            return;
        }
        let Self { membership, apps, host, out, .. } = self;
        match message {
            Message::Introduction(introduction) => membership.on_introduction(link, &introduction, out),
            Message::Exclusion(exclusion) => self.on_exclusion(now, link, from, &exclusion),
            Message::Enlistment(enlistment) => {
                self.with_host(now, |host, cx| host.on_enlistment(cx, link, *enlistment))
            }
            Message::Commission(commission) => {
                self.with_host(now, |host, cx| host.on_commission(cx, link, from, *commission))
            }
            Message::Ping(ping) => membership.links.on_ping(now, link, &ping, out),
            Message::Member(member) => membership.on_member(now, link, from, *member, out),
            Message::Settings(announcement) => membership.on_settings(now, Some(link), from, announcement, out),
            Message::Relay(relay) => match membership.on_relay(now, link, from, relay, out) {
                Some(LinkEvent::Opened(link, node)) => membership.on_opened(now, link, node, RELAYED, out),
                Some(LinkEvent::Received(link, bytes)) => self.on_bytes(now, link, &bytes),
                Some(LinkEvent::Closed(link)) => self.on_closed(now, link),
                None => {}
            },
            Message::Ready(tag) => {
                if let Some(active) = host.tagged(tag) {
                    active.on_ready(link, from, out);
                }
            }
            Message::Subscribe { tag, wanted } => {
                if let Some(active) = host.tagged(tag) {
                    active.on_subscribe(link, wanted);
                }
            }
            Message::Census(tag, census) => {
                if let Some(active) = host.tagged(tag) {
                    active.on_census(now, from, census);
                }
            }
            Message::HostRequests(tag, requests) => {
                self.with_host(now, |host, cx| {
                    host.show_tagged(tag).map(|show| show.on_requests(cx, link, from, tag, requests))
                });
            }
            Message::Report(report) => match (host.tagged(report.tag), apps.tagged(report.tag)) {
                (Some(app), _) => app.on_report(now, report),
                (_, Some(app)) => app.holder.on_report(&app.host_link, report, out),
                _ => {}
            },
            Message::Batch(batch) => match (batch.to, apps.tagged(batch.tag)) {
                (Some(holder), _) => {
                    let show = host.show_tagged(batch.tag);
                    let is_safe = |&link: &LinkId| show.is_some_and(|show| show.admits(membership, link));
                    let onward = membership.links.to(now, holder).filter(is_safe);
                    out.send_all(onward, &Message::Batch(Batch { to: None, ..batch }))
                }
                (None, Some(app)) => app.holder.on_batch(now, &app.host_link, batch),
                _ => {}
            },
            Message::Table(tag, table) => {
                if let Some(app) = apps.tagged(tag) {
                    app.on_table(now, link, table, &membership.links, out);
                }
            }
            Message::Amendment(tag, amendment) => {
                // An amendment that does not fit was sent before the table that this server is waiting for.
                if let Some(table) = apps.tagged(tag).and_then(|app| amendment.apply(app.host_link.table()?)) {
                    self.on_message(now, link, from, Message::Table(tag, Arc::new(table)));
                }
            }
            Message::Receipts(tag, receipts) => {
                self.tell_sessions(now, tag, link, |sessions, cx, app| sessions.on_receipts(cx, app, receipts))
            }
            Message::Holdings(tag, holdings) => {
                self.tell_sessions(now, tag, link, |sessions, cx, app| sessions.on_holdings(cx, app, holdings))
            }
            Message::Cues(tag, changes) => {
                self.tell_sessions(now, tag, link, |sessions, cx, app| sessions.on_cues(cx, app, changes))
            }
            Message::Moved { tag, source, group } => {
                self.tell_sessions(now, tag, link, |sessions, cx, app| sessions.on_moved(cx, app, source, group))
            }
            Message::Frame(frame) => self.on_frame(now, link, frame, true),
            Message::Results(frame) => self.on_frame(now, link, frame, false),
            Message::Tokens(tag, tokens) => {
                if let Some(app) = apps.tagged(tag) {
                    app.host_link.adopt_tokens(link, tokens);
                }
            }
            Message::Order(order) => self.on_forwarded(now, link, *order),
            Message::OrderAnswer(request, result) => self.forwarded.on_answer(link, request, *result, out),
            Message::OrderSaved(request, is_saved) => self.forwarded.on_saved(link, request, is_saved, out),
            Message::Standby(app, message) => {
                self.with_host(now, |host, cx| host.get(app).map(|hosted| hosted.on_message(cx, link, from, *message)));
            }
            _ => {}
        }
    }

    /// Takes a frame from a host. Readers get it only if it `is_whole`.
    fn on_frame(&mut self, now: Time, link: LinkId, frame: Arc<Frame>, is_whole: bool) {
        let Self { sessions, apps, host, out, .. } = self;
        let Some(app) = apps.iter().find(|app| app.host_link.link() == Some(link) && app.name() == frame.app) else {
            return;
        };
        if let Some(hosted) = host.get(app.id()) {
            hosted.on_frame(now, &frame, out);
        }
        sessions.on_results(now, app, &frame);
        if is_whole {
            sessions.send_to_readers(now, apps, app, frame, out);
        }
    }

    fn on_closed(&mut self, now: Time, link: LinkId) {
        self.forwarded.on_closed(link, &mut self.out);
        self.with_sessions(now, |sessions, cx| sessions.on_closed(cx, link));
        self.membership.on_closed(link, &mut self.out);
        self.host.iter_mut().for_each(|app| app.on_closed(now, link));
        for circuit in self.membership.circuits.on_closed(link, &mut self.out) {
            self.on_closed(now, circuit);
        }
    }

    /// Gives the sessions a message about the app with this tag, if it comes from that app's host.
    fn tell_sessions(
        &mut self,
        now: Time,
        tag: AppTag,
        link: LinkId,
        tell: impl FnOnce(&mut Sessions, &mut Context<'_>, AppId),
    ) {
        // What an earlier link still delivers may be older than what the current one has. All is asked for again there.
        let app = self.apps.tagged(tag).filter(|app| app.host_link.link() == Some(link));
        if let Some(id) = app.map(|app| app.id()) {
            self.with_sessions(now, |sessions, cx| tell(sessions, cx, id));
        }
    }

    fn note_lag(&mut self, now: Time, lag: Duration) {
        self.apps.note_lag(lag);
        self.sessions.note_lag(now, lag);
    }

    /// Delivers this server's messages to itself.
    fn deliver_local(&mut self, now: Time) {
        while let Some(message) = self.out.local.pop_front() {
            self.on_message(now, LinkId::LOCAL, self.membership.members.me(), message);
        }
    }

    /// Calls the host, which then writes, mirrors and answers whatever that has caused.
    fn with_host<T>(&mut self, now: Time, call: impl FnOnce(&mut Host, &mut host::Context<'_>) -> T) -> T {
        let Self { rules, membership, sessions, apps, host, out, .. } = self;
        let source_heard = sessions.heard.unwrap_or(Time::LONG_AGO);
        let source_queue = sessions.queue_delay();
        let mut cx = host::Context { now, rules: *rules, membership, apps, source_heard, source_queue, out };
        let result = call(host, &mut cx);
        host.flush(&mut cx);
        apps.own_show = host.own_show().map_or(apps.own_show, |own| own.id());
        result
    }

    /// [`Server::with_host`], for the app that has this journal.
    fn with_journal(&mut self, now: Time, id: &JournalId, call: fn(&mut HostedApp)) {
        self.with_host(now, |host, _| host.iter_mut().find(|hosted| hosted.has_journal(id)).map(call));
    }

    fn with_sessions<T>(&mut self, now: Time, call: impl FnOnce(&mut Sessions, &mut Context<'_>) -> T) -> T {
        let Self { rules, membership, sessions, apps, out, .. } = self;
        call(sessions, &mut Context { now, rules: *rules, apps, members: &mut membership.members, out })
    }
}

impl Machine for Server {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        // After a stall the backlog may be read before the timers run.
        if let Some(stall) = self.timers.stall(now) {
            self.sessions.note_backlog(now, stall);
            self.host.iter_mut().for_each(|hosted| hosted.on_stall(now, stall));
        }
        if !matches!(input, Input::Wake | Input::Took(_)) && std::mem::take(&mut self.timers.is_resting) {
            self.membership.links.excuse(now);
            self.timers.upkeep_now(now);
        }
        self.route(now, input);
        self.deliver_local(now);
        if self.out.take_upkeep_request() {
            self.timers.upkeep_soon(now);
        }
        self.membership.circuits.wrap(&mut self.out);
        out.append(&mut self.out.outputs);
    }

    fn deadline(&self) -> Time {
        let own = self.timers.deadline().min(self.host.deadline()).min(self.sessions.deadline());
        self.apps.iter().map(ServedApp::deadline).fold(own, Time::min)
    }

    fn is_resting(&self) -> bool {
        self.timers.is_resting
    }
}
