//! What a device has of a hosted app in every role.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::journal::Journal;
use super::press_numbers::PressNumbers;
use super::succession::{Partner, Suspicion};
use super::{AlgorithmMaker, Context, HostConfig, Hosting};
use crate::app::App;
use crate::identity::tickets::TicketHashes;
use crate::identity::{AppId, LinkId, cue_token_of, hash, token_hash};
use crate::machine::{Edit, LocalSetup, Outbox};
use crate::show::{Applied, Secrets, Show};
use crate::timeouts::SAVE_TIMEOUT;
use crate::wire::{self, Message, Pairing, StandbyMessage};

pub(super) struct Common {
    pub config: Arc<HostConfig>,
    pub file: AppFile,
    pub journal: Journal,
    /// When a frame was last made or passed on, and its tick.
    pub last_tick: Option<(Time, u64)>,
    pub press_numbers: PressNumbers,
    /// The other host of the pair, or the last that there was.
    pub partner: Option<Partner>,
    /// The latest pairing that this host has been offered.
    pub offered: Option<Pairing>,
    pub suspicion: Option<Suspicion>,
    /// When a standby last set its journal's clock, and the round trip that it went by.
    pub clock_set: Option<(Time, Duration)>,
    /// The orders whose records are not yet durable, oldest first.
    unsaved: VecDeque<Unsaved>,
    /// What has become of this device's own orders since the last flush.
    pub progress: Vec<Progress>,
}

/// The app as this device's user has given it. The show takes it on when this host is active.
pub(super) struct AppFile {
    pub app: Arc<App>,
    pub local: LocalSetup,
    pub hash: u64,
    pub ticket_secret: [u8; 32],
    pub algorithms: BTreeMap<String, AlgorithmMaker>,
    pub is_replayed: bool,
}

/// Who waits for an order: this device's driver, or the standby at the other end of a link.
#[derive(Clone, Copy)]
pub(super) struct Requester {
    pub link: LinkId,
    pub request: u64,
}

/// A step in the life of the order with this number.
pub(super) enum Progress {
    Decided(u64, Result<Applied, String>),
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
    /// A hash of the app and its outputs, by which two hosts compare their files.
    fn hash_of(app: &App, local: &LocalSetup) -> u64 {
        hash(&[&wire::encode(app), local.outputs.as_bytes()])
    }

    pub fn edit(&mut self, edit: &Edit) -> Result<(), String> {
        if let Some(name) = edit.app.algorithms().find(|&name| !self.algorithms.contains_key(name)) {
            return Err(format!("this program has registered no algorithm {}", quoted(name)));
        }
        self.hash = Self::hash_of(&edit.app, &edit.local);
        self.app = Arc::new(edit.app.clone());
        self.local = edit.local.clone();
        self.ticket_secret = edit.ticket_secret.unwrap_or(self.ticket_secret);
        Ok(())
    }
}

impl Common {
    pub fn new(now: Time, config: Arc<HostConfig>, hosting: Hosting) -> Self {
        let file = AppFile {
            hash: AppFile::hash_of(&hosting.app, &hosting.local),
            app: Arc::new(hosting.app),
            local: hosting.local,
            ticket_secret: hosting.ticket_secret,
            algorithms: hosting.algorithms,
            is_replayed: hosting.replayed,
        };
        let mut common = Self {
            journal: Journal::new(now, hosting.show, config.incarnation),
            config,
            file,
            last_tick: None,
            press_numbers: PressNumbers::default(),
            partner: None,
            offered: None,
            suspicion: None,
            clock_set: None,
            unsaved: VecDeque::new(),
            progress: Vec::new(),
        };
        if common.show().app().is_none() {
            common.apply_file(now);
        }
        common
    }

    pub fn show(&self) -> &Show {
        self.journal.show()
    }

    pub fn name(&self) -> &str {
        self.file.app.name()
    }

    pub fn id(&self) -> AppId {
        self.config.show.app(self.name())
    }

    pub fn quoted_name(&self) -> String {
        quoted(self.name())
    }

    pub fn partner_name(&self) -> String {
        quoted(self.partner.as_ref().map_or("", |partner| &partner.name))
    }

    /// Whether the app can have a standby. That takes a key, since the journal has ballots and secrets.
    pub fn can_pair(&self) -> bool {
        self.config.has_key && !self.file.is_replayed
    }

    /// Edits the show, if its app is not this device's.
    pub fn apply_file(&mut self, now: Time) {
        self.journal.follow_file(now, &self.file.app, self.last_tick.is_none());
    }

    /// Sends a message to another host of the app.
    pub fn tell(&self, link: LinkId, message: StandbyMessage, out: &mut Outbox) {
        out.send(link, Message::Standby(self.name().into(), Box::new(message)));
    }

    /// Answers an order. If it was taken, its requester also hears when the records so far are durable.
    pub fn answer(&mut self, cx: &mut Context<'_>, requester: Requester, result: Result<Applied, String>) {
        if result.is_ok() {
            self.await_save(cx.now, requester);
        }
        let Requester { link, request } = requester;
        if link == LinkId::LOCAL {
            self.progress.push(Progress::Decided(request, result));
        } else {
            self.tell(link, StandbyMessage::Answer { request, result, sequence: self.journal.appended }, cx.out);
        }
    }

    pub fn await_save(&mut self, now: Time, requester: Requester) {
        self.unsaved.push_back(Unsaved { requester, sequence: self.journal.appended, since: now });
    }

    /// Tells the requesters whose records are `durable`, and those who have waited too long.
    pub fn report_saved(&mut self, cx: &mut Context<'_>, durable: u64) {
        let is_over = |order: &mut Unsaved| order.sequence <= durable || cx.now - order.since >= SAVE_TIMEOUT;
        while let Some(Unsaved { requester: Requester { link, request }, sequence, .. }) =
            self.unsaved.pop_front_if(is_over)
        {
            let is_saved = sequence <= durable;
            match link {
                LinkId::LOCAL => self.progress.push(Progress::Saved(request, is_saved)),
                link => self.tell(link, StandbyMessage::Saved { request, is_saved }, cx.out),
            }
        }
    }
}

/// Either host may have printed tickets or a desk link, so the journal has the secrets of both.
impl Common {
    pub fn secrets(&self) -> Secrets {
        Secrets {
            host: self.config.identity.id().to_string(),
            token: self.config.token_hash,
            tickets: self.file.app.tickets().map(|_| self.file.ticket_secret),
            at: 0,
        }
    }

    /// What the app's tickets are made from: this host's secret, and those of its partners.
    pub fn ticket_secrets(&self) -> Vec<[u8; 32]> {
        let own = self.file.ticket_secret;
        let others = self.partners_secrets().filter_map(|secrets| secrets.tickets).filter(|&secret| secret != own);
        let mut secrets = Vec::from_iter([own].into_iter().chain(others));
        secrets.truncate(TicketHashes::most_secrets(self.file.app.tickets()));
        secrets.sort_unstable();
        secrets
    }

    /// Whether this is the desk's token on a partner. Hashes are compared, so the time taken tells nothing.
    pub fn knows_token(&self, token: &str) -> bool {
        self.partners_secrets().any(|secrets| secrets.token == token_hash(token))
    }

    pub fn knows_cue_token(&self, token: &str) -> bool {
        let mut all = self.partners_secrets().map(|secrets| secrets.token).chain([self.config.token_hash]);
        all.any(|known| token_hash(&cue_token_of(&known)) == token_hash(token))
    }

    fn partners_secrets(&self) -> impl Iterator<Item = &Secrets> {
        let me = self.config.identity.id().to_string();
        self.show().secrets.iter().filter(move |secrets| self.can_pair() && secrets.host != me)
    }
}
