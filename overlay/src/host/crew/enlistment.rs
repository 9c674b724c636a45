//! A second host of the same app joins the show that has accepted it, and gives up its own.
//!
//! A stranger could accept this host too. So it joins only if its own operator has accepted the other as well, or if it is
//! plainly the second: it has nobody in its show, has started later, and has only files that the other has. A
//! stranger can feign that for an open show, so a host that presses keys always waits for its own operator.

use sage_aggregation::quoted;

use crate::app::App;
use crate::host::{Context, HostedApp, HostedShow};
use crate::identity::{LinkId, NodeId, hash};
use crate::timeouts::ENLISTMENT_INTERVAL;
use crate::wire::{self, Enlistment, Message};

impl HostedShow {
    /// Asks each device that is accepted as a second host, and is still in another show, to join.
    pub(super) fn enlist_hosts(&mut self, cx: &mut Context<'_>) {
        let Some(mandate) = &self.trust.mandate else { return };
        if self.admissions.enlisted.is_some_and(|at| cx.now - at < ENLISTMENT_INTERVAL) {
            return;
        }
        let records = self.crew_records();
        let mut has_enlisted = false;
        for link in cx.membership.links.all().filter(|link| self.trust.is_crew(cx.membership, link.id)) {
            let Some(device) = link.device.map(|device| device.id) else { continue };
            let is_accepted = records.get(&device).is_some_and(|member| member.is_host);
            if !is_accepted || !self.hosts_namesake(cx.membership, link.node) || !mandate.can_grant(device) {
                continue;
            }
            let enlistment = Enlistment {
                mandate: mandate.grant(&self.config.device, device, true),
                apps: self.apps.iter().flat_map(known_apps).map(|app| proof_of(app, link.node)).collect(),
                has_people: self.has_people(),
                age_ms: cx.now.millis_since(self.since),
            };
            cx.out.send(link.id, Message::Enlistment(Box::new(enlistment)));
            has_enlisted = true;
        }
        self.admissions.enlisted = has_enlisted.then_some(cx.now);
    }

    pub(in crate::host) fn on_enlistment(&mut self, cx: &mut Context<'_>, link: LinkId, enlistment: Enlistment) {
        let Enlistment { mandate, apps, has_people, age_ms } = enlistment;
        let Some(sender) = cx.membership.links.get(link) else { return };
        let is_valid = !self.trust.has_key
            && mandate.show() != self.id()
            && mandate.is_crew()
            && mandate.is_held_by(self.config.device.id());
        let Some(device) = sender.device.filter(|device| is_valid && mandate.crew().any(|crew| crew == device.id))
        else {
            return;
        };
        let own_age_ms = cx.now.millis_since(self.since);
        let is_accepted = self.trust.is_crew(cx.membership, link)
            && self.crew_records().get(&device.id).is_some_and(|member| member.is_host);
        let me = cx.membership.members.me();
        let has_same_files = self.apps.iter().all(|hosted| apps.contains(&proof_of(&hosted.show().stage.app, me)));
        let presses_keys = self.apps.iter().flat_map(|hosted| &hosted.common.file).any(|file| file.local.presses_keys);
        let is_willing = if is_accepted {
            (self.has_people(), own_age_ms) < (has_people, age_ms)
        } else {
            has_same_files && !presses_keys && !self.has_people() && own_age_ms < age_ms
        };
        if is_willing {
            let host = quoted(&cx.membership.members.name(sender.node));
            cx.out.info(format!("{host} has accepted this node, so it joins that show with {}", self.app_names()));
            self.move_to(cx, mandate);
        }
    }

    fn has_people(&self) -> bool {
        self.apps.iter().any(|hosted| hosted.common.population() > 0)
    }
}

/// The show's app, and its hosts' files.
fn known_apps(hosted: &HostedApp) -> impl Iterator<Item = &App> {
    let show = hosted.show();
    [&*show.stage.app].into_iter().chain(show.devices.files.iter().map(|file| &*file.app))
}

fn proof_of(app: &App, receiver: NodeId) -> u64 {
    hash(&[b"enlist", receiver.bytes(), &wire::encode(app)])
}
