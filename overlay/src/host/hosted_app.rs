//! One app at its host: its state, and the servers that follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Named, Time};

use serde::Serialize;

use super::balance::Balance;
use super::ballots::Ballots;
use super::distant::DistantServers;
use super::joins::Parents;
use super::journal::Journal;
use super::notices::Notices;
use super::placement::Budgets;
use super::presses::Presses;
use super::scenes::SceneView;
use super::script_results::ScriptResults;
use super::speeds::Speeds;
use super::standby::{Bridge, Succession, Surroundings};
use super::standings::Standings;
use super::{HostConfig, Hosting};
use crate::adapt::AdapterMaker;
use crate::air::AirController;
use crate::app::{App, Cue};
use crate::identity::tickets::TicketHashes;
use crate::identity::{Identity, LinkId, NodeId, hash, token_hash};
use crate::machine::{Outbox, Output};
use crate::membership::Membership;
use crate::serving::holder::CellSummaries;
use crate::serving::holder::Coverage;
use crate::show::{Controls, DeskNotice, KeyControls, Switch};
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table::{Assignment, Table};
use crate::wire::{self, CueChange, Gossip, GroupCues, HostingStatus, Message, OperatorPress, Report};

/// An app as its host alone knows it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostView {
    /// The app's name.
    pub app: String,
    /// The operator's controls.
    pub controls: Controls,
    /// The app's scenes.
    pub scenes: Vec<SceneView>,
    /// The name of the current one.
    pub scene: Option<String>,
    /// The cue of each group that has one.
    pub cues: Named<Cue>,
    /// Nicknames that the operator may want to remove.
    pub nicknames: Vec<String>,
    /// The last frame, with nothing hidden or forced.
    pub frame: Arc<Frame>,
    /// How long after its time the last frame was made.
    pub late_ms: f64,
    /// The coverage of each group in the last frame.
    pub coverage: Named<Coverage>,
    /// What has lately gone wrong in the app's scripts.
    pub faults: Vec<String>,
    /// What to tell the operator, while the radio channel is full.
    pub full_channel: Option<String>,
    /// What has been missing for a while: some of the crowd, or copies of a task.
    pub shortfalls: Vec<String>,
    /// What edits have done.
    pub notices: Vec<DeskNotice>,
    /// This host's role, and whether the pair is in step.
    pub hosting: HostingStatus,
    /// What the show would survive now, in one sentence.
    pub survival: String,
    /// What is wrong with the app's other host.
    pub standby_warnings: Vec<String>,
}

pub(crate) struct HostedApp {
    pub(super) settings: Arc<Settings>,
    /// The app of the settings, with the correct answers that they leave out.
    pub(super) with_answers: App,
    /// The fingerprint of each question that has a correct answer.
    pub(super) fingerprints: BTreeMap<String, u64>,
    pub(super) tag: AppTag,
    identity: Identity,
    /// A hash of the app and its outputs, by which two hosts compare their files.
    pub(super) app_file: u64,
    pub(super) token_hash: [u8; 32],
    pub(super) ticket_secret: [u8; 32],
    /// What the tickets in the settings are made from.
    pub(super) published_secrets: Vec<[u8; 32]>,
    pub(super) succession: Succession,
    /// The summaries of a host that is handing over to this one.
    pub(super) handed_over: Vec<Report>,
    pub(super) bridge: Option<Bridge>,
    pub(super) adapter: Option<AdapterMaker>,
    pub(super) replayed: bool,
    pub(super) table: Arc<Table>,
    pub(super) budgets: Budgets,
    /// By the index of the group.
    pub(super) speeds: BTreeMap<u8, Speeds>,
    pub(super) air: AirController,
    /// What the operator has been told of a full channel, and when that last changed.
    pub(super) air_warning: (Option<String>, Time),
    pub(super) distant: DistantServers,
    /// Servers that have the settings and get the table.
    pub(super) ready: BTreeMap<LinkId, NodeId>,
    pub(super) subscribers: BTreeSet<LinkId>,
    /// The last tick emitted.
    pub(super) tick: u64,
    /// The last tick for which scripts were asked to decide.
    pub(super) prepared: u64,
    /// The last frame, before the controls were applied to it.
    pub(super) last_frame: Arc<Frame>,
    pub(super) lateness: Duration,
    /// One for each group.
    pub(super) summaries: Vec<CellSummaries>,
    pub(super) presses: Presses,
    /// What the next frame gets besides the crowd's presses.
    pub(super) operator_presses: Vec<OperatorPress>,
    /// What the servers have been told.
    pub(super) published_cues: GroupCues,
    /// What the outputs have been told.
    key_controls: Option<KeyControls>,
    pub(super) journal: Journal,
    pub(super) ballots: Ballots,
    pub(super) standings: Standings,
    pub(super) parents: Parents,
    pub(super) balance: Balance,
    pub(super) script_results: ScriptResults,
    pub(super) notices: Notices,
}

pub(super) fn app_file_hash(app: &App, outputs: &str) -> u64 {
    hash(&[&wire::encode(app), outputs.as_bytes()])
}

impl HostedApp {
    pub fn new(now: Time, config: &HostConfig, hosting: Hosting) -> Self {
        let (host, incarnation) = (config.identity.id(), config.incarnation);
        let Hosting { app, ledger, ticket_secret, local, algorithms, replayed } = hosting;
        let journal = Journal::new(now, ledger, incarnation, hash(&[host.bytes(), &incarnation.to_be_bytes()]));
        let (tickets, app, with_answers) = (TicketHashes::default(), app.without_answers(), app);
        let settings = Settings {
            host,
            incarnation,
            epoch: 0,
            counter: 0,
            layout: 0,
            app,
            tickets,
            pages: local.pages,
            is_withdrawn: false,
        };
        let (settings, adapter) = (Arc::new(settings), config.adapter.clone());
        let app = &settings.app;
        let mut hosted = Self {
            identity: config.identity.clone(),
            tag: settings.tag(),
            app_file: app_file_hash(&with_answers, &local.outputs),
            fingerprints: with_answers.fingerprints(),
            with_answers,
            standings: Standings::default(),
            token_hash: token_hash(&config.desk_token),
            ticket_secret,
            published_secrets: Vec::new(),
            replayed,
            succession: Succession::new(now, config.has_key && !replayed, config.is_discovering && !replayed),
            handed_over: Vec::new(),
            bridge: None,
            table: Arc::default(),
            budgets: Budgets::default(),
            speeds: BTreeMap::new(),
            air: AirController::new(app, adapter.as_ref()),
            adapter,
            air_warning: (None, Time::LONG_AGO),
            distant: DistantServers::default(),
            tick: 0,
            prepared: 0,
            last_frame: Arc::default(),
            lateness: Duration::ZERO,
            ready: BTreeMap::new(),
            subscribers: BTreeSet::new(),
            summaries: Vec::new(),
            presses: Presses::default(),
            operator_presses: Vec::new(),
            published_cues: GroupCues::new(),
            key_controls: None,
            ballots: Ballots::new(app, journal.ledger()),
            journal,
            parents: Parents::default(),
            balance: Balance::new(now, app),
            script_results: ScriptResults::new(&settings, algorithms),
            notices: Notices::default(),
            settings,
        };
        match hosted.is_published() {
            true => hosted.start_run(now, 0),
            false => hosted.start_table(now),
        }
        hosted
    }

    /// Begins a run whose epoch is `least` or more. It has the journal, and knows no server yet.
    pub(super) fn start_run(&mut self, now: Time, least: u64) {
        let epoch = self.journal.begin_run(now, least);
        self.published_secrets = self.ticket_secrets(self.app());
        let (tickets, old) =
            (TicketHashes::of(self.app().tickets(), &self.published_secrets), Settings::clone(&self.settings));
        self.settings = Arc::new(Settings { epoch, counter: 0, layout: 0, tickets, is_withdrawn: false, ..old });
        let app = &self.settings.app;
        (self.tag, self.balance) = (self.settings.tag(), Balance::new(now, app));
        (self.air, self.ballots) =
            (AirController::new(app, self.adapter.as_ref()), Ballots::new(app, self.journal.ledger()));
        (self.ready, self.subscribers, self.parents, self.budgets, self.distant) = Default::default();
        self.presses.void();
        // Whatever has the focus now is unknown, so only a takeover keeps the keys as the operator left them.
        if self.succession.last_tick.is_none() && self.controls().armed.is_some() {
            self.journal.set(now, Switch::Armed(None));
        }
        self.release_impossible_results(now, None);
        self.follow_scene(now);
        self.start_table(now);
    }

    /// Makes a table in which the host folds everything, and whose ticks count from `now`.
    fn start_table(&mut self, now: Time) {
        (self.tick, self.prepared, self.summaries) = (0, 0, self.empty_summaries());
        self.table = Arc::new(Table {
            origin: now,
            budget_ms: self.budgets.hop.millis(),
            groups: vec![vec![Assignment::alone(self.settings.host)]; self.summaries.len()],
            rounds: self.rounds(),
            controls: self.published_controls(),
            ..Table::default()
        });
    }

    pub(super) fn empty_summaries(&self) -> Vec<CellSummaries> {
        self.app().groups().iter().map(|_| CellSummaries::default()).collect()
    }

    /// Makes the settings known here, on every link and by gossip.
    pub(super) fn publish(&self, now: Time, membership: &mut Membership, out: &mut Outbox) {
        membership.catalog.publish(now, self.settings.clone(), self.settings.sign(&self.identity));
        let own = membership.catalog.announcements(now, Some(self.settings.host));
        let is_heard = membership.links.all().next().is_some();
        for announcement in own.filter(|announcement| is_heard && announcement.tag == self.tag) {
            out.send_all(membership.links.all().map(|link| link.id), &Message::Settings(announcement.clone()));
            membership.gossip(&Gossip::Settings(announcement), out);
        }
        out.request_upkeep();
    }

    /// Publishes a change to the settings that is no edit of the app.
    pub(super) fn amend_settings(&mut self, cx: &mut Surroundings<'_>, change: impl FnOnce(&mut Settings)) {
        let settings = Arc::make_mut(&mut self.settings);
        change(settings);
        settings.counter += 1;
        self.publish(cx.now, cx.membership, cx.out);
    }

    pub fn view(&self) -> HostView {
        let coverage = self.settings.app.groups().iter().zip(&self.summaries);
        HostView {
            app: self.settings.app.name().into(),
            controls: self.controls().clone(),
            scenes: self.scene_views(),
            scene: self.scene_name().map(Into::into),
            cues: self.cue_views(),
            nicknames: self.nicknames(),
            frame: self.last_frame.clone(),
            late_ms: self.lateness.as_secs_f64() * 1000.0,
            coverage: coverage
                .map(|(group, summaries)| (group.name.clone(), summaries.coverage(self.tick)))
                .filter(|_| self.succession.makes_frames())
                .collect(),
            full_channel: self.air_warning.0.clone(),
            shortfalls: if self.succession.makes_frames() { self.notices.shortfalls.clone() } else { Vec::new() },
            notices: self.desk_notices(),
            hosting: self.hosting_status(),
            survival: self.survival(),
            standby_warnings: self.standby_warnings(),
            faults: self.script_results.faults(&self.settings.app).collect(),
        }
    }

    pub fn on_ready(&mut self, link: LinkId, node: NodeId, out: &mut Outbox) {
        self.publish_cues(out);
        self.ready.insert(link, node);
        out.send(link, Message::Cues(self.tag, CueChange::between(&[], &self.published_cues)));
        out.send(link, Message::Table(self.tag, self.table.clone()));
    }

    /// Tells the outputs what the operator allows the keys, if that has changed.
    pub fn report_key_controls(&mut self, out: &mut Outbox) {
        let controls = self.controls().for_keys();
        if self.key_controls.as_ref() != Some(&controls) {
            out.push(Output::Keys(self.app().name().into(), controls.clone()));
            self.key_controls = Some(controls);
        }
    }

    pub fn set_headcounts(&mut self, headcounts: &[u32]) {
        self.balance.set_headcounts(headcounts);
    }

    pub fn on_subscribe(&mut self, link: LinkId, wanted: bool) {
        match wanted {
            true => self.subscribers.insert(link),
            false => self.subscribers.remove(&link),
        };
    }

    pub fn on_closed(&mut self, link: LinkId) {
        self.ready.remove(&link);
        self.subscribers.remove(&link);
        self.on_pair_closed(link);
    }

    pub fn on_report(&mut self, now: Time, report: Report) {
        let latest = self.latest_tick(now);
        for (holder, took_ms) in report.fold_ms {
            self.budgets.longest_fold_ms = self.budgets.longest_fold_ms.max(Some(took_ms));
            self.speeds.entry(report.group).and_modify(|speeds| speeds.on_report(now, holder, took_ms));
        }
        if let Some(summaries) = self.summaries.get_mut(usize::from(report.group)) {
            summaries.absorb(report.slices, latest);
        }
    }

    pub fn app(&self) -> &App {
        &self.settings.app
    }

    pub fn controls(&self) -> &Controls {
        self.journal.ledger().controls()
    }

    pub fn ballot_count(&self) -> usize {
        self.journal.ledger().ballot_count()
    }

    pub fn is_saving_order(&self) -> bool {
        self.journal.is_saving_order()
    }

    /// The round of each ballot that is current.
    pub(super) fn rounds(&self) -> BTreeMap<String, u64> {
        self.current_ballots().map(|name| (name.into(), self.journal.ledger().round(name))).collect()
    }
}
