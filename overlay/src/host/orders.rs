//! Takes the operator's orders and edits to the apps that they are for, and gives each one answer.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, listed, quoted, same_text};

use super::common::Progress;
use super::{Context, HostedApp, HostedShow};
use crate::machine::{Edit, Outbox, Output};
use crate::show::{Applied, Command, Order, ShowCommand, UndoView};

/// The orders that some app has yet to decide or to save, by their numbers.
#[derive(Default)]
pub(super) struct Orders(BTreeMap<u64, Pending>);

struct Pending {
    /// How many of the order's apps have yet to decide it, and to save it.
    undecided: usize,
    unsaved: usize,
    is_saved: bool,
    applied: Applied,
}

impl Orders {
    fn expect(&mut self, request: u64, apps: usize) {
        self.0.insert(request, Pending { undecided: apps, unsaved: apps, is_saved: true, applied: Applied::default() });
    }

    pub fn on_progress(&mut self, progress: Progress, out: &mut Outbox) {
        let (Progress::Decided(request, _) | Progress::Saved(request, _)) = progress;
        let Some(pending) = self.0.get_mut(&request) else { return };
        match progress {
            Progress::Decided(_, Err(cause)) => {
                self.0.remove(&request);
                out.push(Output::Answer(request, Err(cause)));
            }
            Progress::Decided(_, Ok(applied)) => {
                pending.applied.controls.extend(applied.controls);
                pending.applied.cleared = applied.cleared;
                pending.applied.moved = applied.moved;
                pending.applied.restored = applied.restored;
                pending.undecided -= 1;
                if pending.undecided == 0 {
                    out.push(Output::Answer(request, Ok(std::mem::take(&mut pending.applied))));
                }
            }
            Progress::Saved(_, is_saved) => {
                pending.is_saved &= is_saved;
                pending.unsaved -= 1;
                if pending.unsaved == 0 {
                    out.push(Output::Saved(request, pending.is_saved));
                    self.0.remove(&request);
                }
            }
        }
    }
}

impl HostedShow {
    pub fn on_command(&mut self, cx: &mut Context<'_>, request: u64, command: &Command) {
        let id = command.value.as_ref().and_then(Datum::as_str).filter(|_| command.order == Order::Dismiss);
        if id.is_some_and(|id| self.dismiss_offer(cx.membership, id)) {
            cx.out.push(Output::Answer(request, Ok(Applied::default())));
            return cx.out.push(Output::Saved(request, true));
        }
        let names = match self.apps_for(command) {
            Ok(names) => names,
            Err(cause) => return cx.out.push(Output::Answer(request, Err(cause))),
        };
        self.orders.expect(request, names.len());
        let published =
            cx.apps.iter().filter(|app| app.show() == self.id()).map(|app| app.host_link.controls().featured);
        let featured =
            published.chain(self.apps.iter().map(|hosted| hosted.show().controls().featured)).max().unwrap_or(0);
        for hosted in self.apps.iter_mut().filter(|hosted| names.iter().any(|name| name == hosted.name())) {
            hosted.on_command(cx, request, command, featured);
        }
    }

    pub fn on_edit(&mut self, cx: &mut Context<'_>, request: u64, edit: &Edit) {
        let Some(hosted) = self.apps.iter_mut().find(|hosted| hosted.name() == edit.app.name()) else {
            let cause = format!("this node does not host {}", quoted(edit.app.name()));
            return cx.out.push(Output::Answer(request, Err(cause)));
        };
        hosted.on_edit(cx, request, edit);
        self.orders.expect(request, 1);
    }

    /// The lock is the whole show's, so an app that is new, or has started afresh, takes it on from the others.
    pub(super) fn share_lock(&mut self, cx: &mut Context<'_>) {
        if self.apps.iter().all(|hosted| !hosted.show().controls().locked) {
            return;
        }
        let lacks_lock = |hosted: &&mut HostedApp| hosted.active().is_some() && !hosted.show().stage.has_lock_setting();
        for hosted in self.apps.iter_mut().filter(lacks_lock) {
            let command = &Command::new(Order::Lock);
            hosted.common.journal.record(cx.now, ShowCommand::Order { command, crowd: None, featured: 0 });
        }
    }

    /// The names of the apps that `command` is for.
    fn apps_for(&self, command: &Command) -> Result<Vec<String>, String> {
        let all = listed(self.apps.iter().map(HostedApp::name));
        let is_named = |hosted: &&HostedApp| command.app.as_ref().is_none_or(|name| same_text(name, hosted.name()));
        let mut chosen = Vec::from_iter(self.apps.iter().filter(|hosted| !hosted.is_dormant()).filter(is_named));
        if matches!(command.order, Order::Lock | Order::Unlock | Order::Accept | Order::Expel) && !chosen.is_empty() {
            chosen = self.apps.iter().filter(|hosted| !hosted.is_dormant()).collect();
        }
        if command.order == Order::Undo && chosen.len() > 1 {
            let id = command.value.as_ref().and_then(|id| id.as_str());
            let is_meant = |order: &UndoView| id.is_none_or(|id| id == order.id);
            let last_order =
                |hosted: &&HostedApp| hosted.show().undo_views().into_iter().find(is_meant).map(|own| own.at);
            chosen = Vec::from_iter(chosen.into_iter().max_by_key(last_order));
        }
        if command.order == Order::Dismiss && chosen.len() > 1 {
            let id = command.value.as_ref().and_then(|id| id.as_str());
            chosen.retain(|hosted| hosted.show().notices().iter().any(|notice| Some(&*notice.id) == id));
            chosen.truncate(1);
        }
        if command.order == Order::HandOver
            && command.value.is_none()
            && chosen.iter().any(|hosted| hosted.can_hand_over())
        {
            chosen.retain(|hosted| hosted.can_hand_over());
        }
        if let Some(waiting) = chosen.iter().find(|hosted| hosted.is_third_in_line()) {
            let app = quoted(waiting.name());
            return Err(format!("this host of {app} only waits in line; give the order on the active one"));
        }
        match (&command.app, chosen.len()) {
            (None, 0) if command.order == Order::Dismiss => Err("there is no such notice".into()),
            (None, 0) => Err("this node hosts no app".into()),
            (Some(name), 0) => Err(format!("this node does not host {}; it hosts: {all}", quoted(name))),
            (None, 2..) if !command.order.suits_all_apps() => Err(format!("give `app`; this node hosts: {all}")),
            _ => Ok(chosen.iter().map(|hosted| hosted.name().to_owned()).collect()),
        }
    }
}
