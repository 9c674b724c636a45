//! One show at a device that hosts it, stands by for it or carries it. It has what the show's apps share.

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::{Time, quoted};

use super::active::Requests;
use super::common::Common;
use super::crew::{Admissions, DeskTokens, Trust};
use super::orders::Orders;
use super::{Context, HostConfig, HostedApp, Hosting};
use crate::identity::{LinkId, Mandate, NodeId, ShowId};
use crate::machine::Output;
use crate::membership::Membership;
use crate::show::Show;
use crate::wire::settings::AppTag;
use crate::wire::{Commission, HostRequest};

pub(crate) struct HostedShow {
    pub(super) config: Arc<HostConfig>,
    pub apps: Vec<HostedApp>,
    /// Each app has the same.
    pub(super) trust: Arc<Trust>,
    pub(super) orders: Orders,
    pub(super) admissions: Admissions,
    pub(super) tokens: DeskTokens,
    /// When this device came into the show.
    pub(super) since: Time,
}

impl HostedShow {
    /// The show of the device's own user. It is the device's own, unless `mandate` is that of one which it has joined.
    pub fn own(cx: &mut Context<'_>, config: Arc<HostConfig>, hosting: Vec<Hosting>, mandate: Option<Mandate>) -> Self {
        let device = config.device.id();
        let mandate = mandate.filter(|mandate| mandate.is_crew() && mandate.is_held_by(device));
        let mut trust = Trust::new(&config, mandate.unwrap_or(Mandate::of_founder(device)));
        trust.is_guarded = !trust.has_key && hosting.iter().any(|hosting| hosting.app.is_guarded());
        let mut show = Self::new(cx.now, config, trust);
        for hosting in hosting {
            let common = Common::own(cx.now, show.config.clone(), show.trust.clone(), hosting);
            show.apps.push(HostedApp::start(cx, common));
        }
        show.follow_trust(cx.membership);
        show
    }

    /// Another's show, of which this device has nothing yet.
    pub fn carried(now: Time, config: Arc<HostConfig>, id: ShowId) -> Self {
        let trust = Trust::without_mandate(&config, id);
        Self::new(now, config, trust)
    }

    pub fn id(&self) -> ShowId {
        self.trust.show
    }

    /// Whether the device's own user has had it host the show.
    pub fn is_own(&self) -> bool {
        self.apps.iter().any(HostedApp::is_own)
    }

    /// Whether the device has a place in the show's line, and not only an old journal.
    pub fn is_awake(&self) -> bool {
        self.apps.iter().any(|hosted| !hosted.is_dormant())
    }

    /// Whether this device has the show from a guest, or is one.
    pub fn is_guest(&self) -> bool {
        self.trust.is_guest()
    }

    /// Whether the server on `link` may serve the show.
    pub fn admits(&self, membership: &Membership, link: LinkId) -> bool {
        !self.apps.iter().any(|hosted| hosted.common.is_guarded()) || self.trust.is_crew(membership, link)
    }

    /// Whether the server on `link` is crew, and so is every relay on the way.
    pub fn is_crew(&self, membership: &Membership, link: LinkId) -> bool {
        self.trust.is_crew(membership, link)
    }

    /// Adds a journal that an earlier run has left. It waits until the show runs again, and is then handed in.
    pub fn keep(&mut self, now: Time, journal: Show) {
        if let Some(name) = journal.app().map(|app| app.name().to_owned()) {
            self.carry(now, &name, journal);
        }
    }

    pub fn carry(&mut self, now: Time, name: &str, journal: Show) {
        let common = Common::carried(now, self.config.clone(), self.trust.clone(), name, journal);
        self.apps.push(HostedApp::waiting(now, common));
    }

    /// Takes presses, ballots, nicknames and joins from the parent `from`.
    pub fn on_requests(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        from: NodeId,
        tag: AppTag,
        requests: Vec<(u64, HostRequest)>,
    ) {
        // Whoever has been in any of the show's apps may follow it into another, through a lock.
        let has_admitted = |credentials: &[u64]| self.apps.iter().any(|hosted| hosted.show().has_admitted(credentials));
        let mut known = BTreeSet::new();
        for (_, request) in &requests {
            if let HostRequest::Join(join) = request
                && has_admitted(&join.credentials)
            {
                known.insert(join.source);
            }
        }
        if let Some(hosted) = self.apps.iter_mut().find(|hosted| hosted.tag() == Some(tag)) {
            hosted.on_requests(cx, Requests { link, parent: from, tag, numbered: requests, known });
        }
    }

    pub fn on_commission(&mut self, cx: &mut Context<'_>, link: LinkId, mut commission: Commission) {
        let is_own = self.is_own();
        if let Some(mandate) = commission.mandate.take().filter(|_| !is_own) {
            Arc::make_mut(&mut self.trust).mandate = Some(mandate);
        }
        self.follow_trust(cx.membership);
        let is_from_crew = self.trust.is_crew(cx.membership, link);
        let Some(hosted) = self.apps.iter_mut().find(|hosted| hosted.name() == commission.app) else { return };
        if !hosted.common.may_mirror(cx.membership, link) {
            return;
        }
        if let Some(giver) = cx.membership.devices_on(link).next().flatten() {
            self.tokens.insert(giver, &commission);
        }
        hosted.on_commission(cx, link, commission, is_from_crew);
    }

    /// The host on `link` has said that this device is a guest. Says whether that is believed.
    pub fn on_exclusion(&mut self, cx: &mut Context<'_>, link: LinkId) -> bool {
        if !self.is_own() {
            self.apps.iter_mut().for_each(|hosted| hosted.resign(cx));
            return true;
        }
        let own = Mandate::of_founder(self.config.device.id());
        let is_believed = own.show() != self.id() && self.trust.is_crew(cx.membership, link);
        if is_believed {
            cx.out.warn("the operator has expelled this node, so it hosts a show of its own again".into());
            self.move_to(cx, own);
        }
        is_believed
    }

    /// Takes this device's apps into another show.
    pub(super) fn move_to(&mut self, cx: &mut Context<'_>, mandate: Mandate) {
        self.apps.iter_mut().for_each(|hosted| hosted.leave_show(cx));
        cx.out.push(Output::Mandate(Box::new(mandate.clone())));
        self.trust = Arc::new(Trust::new(&self.config, mandate));
        self.admissions = Admissions::default();
        self.tokens = DeskTokens::default();
        self.follow_trust(cx.membership);
        cx.out.request_upkeep();
    }

    pub fn follow_roles(&mut self, cx: &mut Context<'_>) {
        self.follow_trust(cx.membership);
        self.apps.iter_mut().for_each(|hosted| hosted.follow_role(cx));
        for hosted in self.apps.extract_if(.., |hosted| hosted.can_be_discarded()) {
            cx.out.push(Output::Discard(hosted.common.journal_id()));
        }
    }

    /// Returns the links that should be closed.
    pub fn upkeep(&mut self, cx: &mut Context<'_>) -> Vec<LinkId> {
        self.apps.iter_mut().for_each(|hosted| hosted.upkeep(cx));
        self.record_crew(cx);
        self.tell_servers(cx)
    }

    pub fn flush(&mut self, cx: &mut Context<'_>) {
        self.share_lock(cx);
        for hosted in &mut self.apps {
            for progress in hosted.flush(cx) {
                self.orders.on_progress(progress, cx.out);
            }
        }
    }

    /// The names of the show's apps, for people.
    pub(super) fn app_names(&self) -> String {
        Vec::from_iter(self.apps.iter().map(|hosted| quoted(hosted.name()))).join(", ")
    }

    fn new(now: Time, config: Arc<HostConfig>, trust: Trust) -> Self {
        Self {
            config,
            apps: Vec::new(),
            trust: Arc::new(trust),
            orders: Orders::default(),
            admissions: Admissions::default(),
            tokens: DeskTokens::default(),
            since: now,
        }
    }
}
