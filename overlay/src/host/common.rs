//! What a device has of a hosted or carried app in every role.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::crew::Trust;
use super::journal::{Clock, Journal};
use super::pages::Pages;
use super::press_numbers::PressNumbers;
use super::succession::{Partner, Suspicion};
use super::{AlgorithmMaker, Context, HostConfig, Hosting, Requester};
use crate::app::App;
use crate::identity::{AppId, LinkId, NodeId};
use crate::machine::{Edit, JournalId, LocalSetup, Outbox};
use crate::membership::Membership;
use crate::show::{Applied, OrderError, Show};
use crate::timeouts::SAVE_TIMEOUT;
use crate::wire::settings::OwnPages;
use crate::wire::{Message, Pairing, SavedScript, StandbyMessage};

pub(super) struct Common {
    pub config: Arc<HostConfig>,
    pub trust: Arc<Trust>,
    name: String,
    id: AppId,
    /// None at a plain server.
    pub file: Option<AppFile>,
    pub journal: Journal,
    /// When a frame was last made or passed on, and its tick.
    pub last_tick: Option<(Time, u64)>,
    pub press_numbers: PressNumbers,
    /// The scripts' states, as the active host has last sent them.
    pub scripts: Vec<SavedScript>,
    pub pages: Pages,
    /// What a plain server has been told of the hosts' outputs and inputs, and of their tokens.
    pub carried_rig: Vec<String>,
    pub carried_checks: Vec<[u8; 32]>,
    /// The other device of the pair, or the last that there was.
    pub partner: Option<Partner>,
    /// The latest pairing that this device has been offered.
    pub offered: Option<Pairing>,
    /// The journal's sequence number when it was last emptied, to take a copy of the active host's.
    pub emptied_at: Option<u64>,
    pub suspicion: Option<Suspicion>,
    /// When a standby last set its journal's clock, and the round trip that it went by.
    pub clock_set: Option<(Time, Duration)>,
    /// The journal's clock as it began, or as crew have last set it.
    pub trusted_clock: Clock,
    /// Whether a plain server has no place in the line, so that it takes nothing over.
    pub is_dormant: bool,
    /// Whether the journal may have records that no other device has.
    pub has_unique_records: bool,
    /// The orders whose records are not yet durable, oldest first.
    unsaved: VecDeque<Unsaved>,
    /// What has become of this device's own orders since the last flush.
    pub progress: Vec<Progress>,
}

/// The app as this device's user has given it. What the user changes in it is an edit of the show.
pub(super) struct AppFile {
    pub app: Arc<App>,
    pub local: LocalSetup,
    /// Rises with each edit.
    pub version: u64,
    pub ticket_secret: [u8; 32],
    pub algorithms: BTreeMap<String, AlgorithmMaker>,
    pub is_replayed: bool,
}

/// A step in the life of the order with this number.
pub(super) enum Progress {
    Decided(u64, Result<Applied, OrderError>),
    /// Whether its records have become durable in time.
    Saved(u64, bool),
}

struct Unsaved {
    requester: Requester,
    /// The sequence number of the order's last record.
    sequence: u64,
    since: Time,
}

impl AppFile {
    pub fn edit(&mut self, edit: &Edit) -> Result<(), String> {
        if let Some(name) = edit.app.algorithms().find(|&name| !self.algorithms.contains_key(name)) {
            return Err(format!("this program has registered no algorithm {}", quoted(name)));
        }
        self.version += 1;
        self.app = Arc::new(edit.app.clone());
        self.local = edit.local.clone();
        self.ticket_secret = edit.ticket_secret.unwrap_or(self.ticket_secret);
        Ok(())
    }
}

impl Common {
    pub fn own(now: Time, config: Arc<HostConfig>, trust: Arc<Trust>, hosting: Hosting) -> Self {
        let mut common = Self::carried(now, config, trust, hosting.app.name(), hosting.show);
        common.is_dormant = false;
        common.file = Some(AppFile {
            app: Arc::new(hosting.app),
            local: hosting.local,
            version: 0,
            ticket_secret: hosting.ticket_secret,
            algorithms: hosting.algorithms,
            is_replayed: hosting.replayed,
        });
        if common.show().app().is_none() {
            common.apply_file(now);
        }
        common
    }

    pub fn carried(now: Time, config: Arc<HostConfig>, trust: Arc<Trust>, name: &str, show: Show) -> Self {
        let journal = Journal::new(now, show, config.incarnation);
        Self {
            has_unique_records: journal.show().run().is_some(),
            trusted_clock: journal.clock,
            journal,
            id: trust.show.app(name),
            name: name.into(),
            config,
            trust,
            file: None,
            last_tick: None,
            press_numbers: PressNumbers::default(),
            scripts: Vec::new(),
            pages: Pages::default(),
            carried_rig: Vec::new(),
            carried_checks: Vec::new(),
            partner: None,
            offered: None,
            emptied_at: None,
            suspicion: None,
            clock_set: None,
            is_dormant: true,
            unsaved: VecDeque::new(),
            progress: Vec::new(),
        }
    }

    /// Takes on the show's crew, or another show.
    pub fn set_trust(&mut self, trust: Arc<Trust>) {
        if trust.show != self.trust.show {
            self.id = trust.show.app(&self.name);
        }
        self.trust = trust;
    }

    pub fn show(&self) -> &Show {
        self.journal.show()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn id(&self) -> AppId {
        self.id
    }

    pub fn me(&self) -> NodeId {
        self.config.identity.id()
    }

    pub fn journal_id(&self) -> JournalId {
        JournalId { carried: (!self.is_own()).then_some(self.trust.show), app: self.name.clone() }
    }

    pub fn quoted_name(&self) -> String {
        quoted(self.name())
    }

    pub fn partner_name(&self) -> String {
        quoted(self.partner.as_ref().map_or("", |partner| &partner.name))
    }

    /// Whether this device's own user has had it host the app. Only then does it run outputs and inputs.
    pub fn is_own(&self) -> bool {
        self.file.is_some()
    }

    pub fn is_replayed(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_replayed)
    }

    /// The people in the last frame.
    pub fn population(&self) -> u32 {
        self.journal.frame.groups.values().fold(0, |people, group| group.population.saturating_add(people))
    }

    /// The names of the app's outputs and inputs.
    pub fn rig(&self) -> &[String] {
        self.file.as_ref().map_or(&self.carried_rig, |file| &file.local.rig)
    }

    /// Whether this device's own file names pages that it has.
    pub fn has_own_pages(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.local.pages != OwnPages::default())
    }

    /// Where this device serves the app's own pages.
    pub fn own_pages(&self) -> OwnPages {
        self.file.as_ref().filter(|_| self.has_own_pages()).map_or(&self.pages.paths, |file| &file.local.pages).clone()
    }

    /// Whether only crew may serve the app. An edit makes this so at once.
    pub fn is_guarded(&self) -> bool {
        self.trust.is_guarded || (!self.trust.has_key && self.show().stage.app.is_guarded())
    }

    /// Whether a guest may have the journal.
    pub fn is_open(&self) -> bool {
        !self.is_guarded() && !self.show().has_secrets()
    }

    /// Whether the server on `link` may have the journal.
    pub fn may_mirror(&self, membership: &Membership, link: LinkId) -> bool {
        self.trust.is_crew(membership, link) || self.is_open()
    }

    /// Whether the show has yet to see this device's file as it is now.
    pub fn has_unseen_file(&self) -> bool {
        let seen = self.show().devices.file_of(self.me());
        self.file.as_ref().is_some_and(|file| seen.is_none_or(|seen| seen.app != file.app))
    }

    /// Edits the show, as far as this device's file has changed.
    pub fn apply_file(&mut self, now: Time) {
        if let Some(file) = &self.file {
            self.journal.follow_file(now, Some(self.config.identity.id()), &file.app, self.last_tick.is_none());
        }
    }

    /// Whether the device has what it takes to run the app.
    pub fn can_take_over(&self) -> bool {
        !self.is_dormant && self.show().app().is_some_and(|app| self.is_own() || app.name() == self.name)
    }

    /// A plain server leaves the line.
    pub fn retire(&mut self) {
        self.is_dormant = !self.is_own();
        if self.is_dormant {
            self.pages = Pages::default();
        }
    }

    /// Sends a message to another device that has the app's journal.
    pub fn tell(&self, link: LinkId, message: StandbyMessage, out: &mut Outbox) {
        out.send(link, Message::Standby(self.id, Box::new(message)));
    }

    /// Answers an order. If it was taken, its requester also hears when the records so far are durable.
    pub fn answer(&mut self, cx: &mut Context<'_>, requester: Requester, result: Result<Applied, OrderError>) {
        if result.is_ok() {
            self.await_save(cx.now, requester);
        }
        self.report_decided(requester, result, cx.out);
    }

    /// Answers an order that waits for no disk.
    pub fn answer_unsaved(&mut self, cx: &mut Context<'_>, requester: Requester, result: Result<Applied, OrderError>) {
        let is_taken = result.is_ok();
        self.report_decided(requester, result, cx.out);
        if is_taken {
            self.report_save(requester, true, cx.out);
        }
    }

    pub fn await_save(&mut self, now: Time, requester: Requester) {
        self.unsaved.push_back(Unsaved { requester, sequence: self.journal.appended, since: now });
    }

    /// Tells the requesters whose records are `durable`, and those who have waited too long.
    pub fn report_saved(&mut self, cx: &mut Context<'_>, durable: u64) {
        let is_over = |order: &mut Unsaved| order.sequence <= durable || cx.now - order.since >= SAVE_TIMEOUT;
        while let Some(Unsaved { requester, sequence, .. }) = self.unsaved.pop_front_if(is_over) {
            self.report_save(requester, sequence <= durable, cx.out);
        }
    }

    fn report_decided(&mut self, requester: Requester, result: Result<Applied, OrderError>, out: &mut Outbox) {
        let Requester { link, request } = requester;
        match link {
            LinkId::LOCAL => self.progress.push(Progress::Decided(request, result)),
            link => self.tell(link, StandbyMessage::Answer { request, result, sequence: self.journal.appended }, out),
        }
    }

    fn report_save(&mut self, requester: Requester, is_saved: bool, out: &mut Outbox) {
        let Requester { link, request } = requester;
        match link {
            LinkId::LOCAL => self.progress.push(Progress::Saved(request, is_saved)),
            link => self.tell(link, StandbyMessage::Saved { request, is_saved }, out),
        }
    }
}

#[cfg(test)]
impl Common {
    /// A lone host of this app file, whose clock begins at 1.
    pub fn of_file(file: &str) -> Self {
        use crate::identity::{Credential, Identity, Mandate};

        let identity = Identity::from_secret([1; 32]);
        let config = Arc::new(HostConfig {
            credential: Credential::new(&identity, identity.id()),
            device: identity.clone(),
            identity,
            incarnation: 1,
            token_hash: [0; 32],
            key_show: None,
            carries: true,
        });
        let trust = Arc::new(Trust::new(&config, Mandate::of_founder(config.device.id())));
        Self::own(Time::ZERO, config, trust, Hosting::new(App::from_toml(file).unwrap()))
    }
}
