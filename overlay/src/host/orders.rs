//! Takes the operator's orders and edits to the apps that they are for, and gives each one answer.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, listed, quoted, same_text};

use super::common::Progress;
use super::{Context, HostedApp, HostedShow};
use crate::identity::LinkId;
use crate::machine::{Edit, Outbox, Output};
use crate::show::{Applied, Command, Order, OrderError, ShowCommand, UndoView};
use crate::wire::Message;

/// Who waits for an order, and under which number: this node's driver, or the node at the other end of a link.
#[derive(Clone, Copy)]
pub(crate) struct Requester {
    pub link: LinkId,
    pub request: u64,
}

/// The orders that some app has yet to decide or to save, by the numbers that the apps know them by.
#[derive(Default)]
pub(super) struct Orders {
    pending: BTreeMap<u64, Pending>,
    last_number: u64,
}

struct Pending {
    requester: Requester,
    /// How many of the order's apps have yet to decide it, and to save it.
    undecided: usize,
    unsaved: usize,
    is_saved: bool,
    applied: Applied,
}

impl Requester {
    pub fn local(request: u64) -> Self {
        Self { link: LinkId::LOCAL, request }
    }

    pub fn answer(self, result: Result<Applied, OrderError>, out: &mut Outbox) {
        match self.link {
            LinkId::LOCAL => out.push(Output::Answer(self.request, result)),
            link => out.send(link, Message::OrderAnswer(self.request, Box::new(result))),
        }
    }

    /// Answers an order that is done, and has nothing to save.
    pub fn answer_done(self, out: &mut Outbox) {
        self.answer(Ok(Applied::default()), out);
        self.report_saved(true, out);
    }

    fn report_saved(self, is_saved: bool, out: &mut Outbox) {
        match self.link {
            LinkId::LOCAL => out.push(Output::Saved(self.request, is_saved)),
            link => out.send(link, Message::OrderSaved(self.request, is_saved)),
        }
    }
}

impl Orders {
    /// Returns the order's number.
    fn expect(&mut self, requester: Requester, apps: usize) -> u64 {
        let pending =
            Pending { requester, undecided: apps, unsaved: apps, is_saved: true, applied: Applied::default() };
        self.last_number += 1;
        self.pending.insert(self.last_number, pending);
        self.last_number
    }

    pub fn on_progress(&mut self, progress: Progress, out: &mut Outbox) {
        let (Progress::Decided(number, _) | Progress::Saved(number, _)) = progress;
        let Some(pending) = self.pending.get_mut(&number) else { return };
        let requester = pending.requester;
        match progress {
            Progress::Decided(_, Err(cause)) => {
                self.pending.remove(&number);
                requester.answer(Err(cause), out);
            }
            Progress::Decided(_, Ok(mut applied)) => {
                applied.controls.append(&mut pending.applied.controls);
                pending.undecided -= 1;
                if pending.undecided == 0 {
                    requester.answer(Ok(applied), out);
                } else {
                    pending.applied = applied;
                }
            }
            Progress::Saved(_, is_saved) => {
                pending.is_saved &= is_saved;
                pending.unsaved -= 1;
                if pending.unsaved == 0 {
                    requester.report_saved(pending.is_saved, out);
                    self.pending.remove(&number);
                }
            }
        }
    }
}

impl HostedShow {
    /// Whether this node is the host or the standby of the apps that `command` is for, or has yet to hear of another.
    pub fn can_take(&self, command: &Command) -> bool {
        let apps = Vec::from_iter(self.apps_named(command));
        !apps.is_empty() && !apps.iter().any(|hosted| hosted.is_third_in_line())
    }

    pub fn on_command(&mut self, cx: &mut Context<'_>, requester: Requester, command: &Command) {
        let id = command.value.as_ref().and_then(Datum::as_str).filter(|_| command.order == Order::Dismiss);
        if id.is_some_and(|id| self.dismiss_offer(cx.membership, id)) {
            return requester.answer_done(cx.out);
        }
        let names = match self.apps_for(command) {
            Ok(names) => names,
            Err(cause) => return requester.answer(Err(cause), cx.out),
        };
        let request = self.orders.expect(requester, names.len());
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
            return cx.out.push(Output::Answer(request, Err(cause.into())));
        };
        hosted.on_edit(cx, self.orders.expect(Requester::local(request), 1), edit);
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

    /// The apps that `command` names, or leaves open.
    fn apps_named(&self, command: &Command) -> impl Iterator<Item = &HostedApp> {
        let is_named = |hosted: &&HostedApp| command.app.as_ref().is_none_or(|name| same_text(name, hosted.name()));
        self.apps.iter().filter(|hosted| !hosted.is_dormant()).filter(is_named)
    }

    /// The names of the apps that `command` is for.
    fn apps_for(&self, command: &Command) -> Result<Vec<String>, OrderError> {
        let all = listed(self.apps.iter().map(HostedApp::name));
        let mut chosen = Vec::from_iter(self.apps_named(command));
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
            return Err(OrderError::NoHost(format!("{app} has no active host; give the order again in a moment")));
        }
        match (&command.app, chosen.len()) {
            (None, 0) if command.order == Order::Dismiss => Err("there is no such notice".into()),
            (None, 0) => Err("this node hosts no app".into()),
            (Some(name), 0) => Err(format!("this node does not host {}; it hosts: {all}", quoted(name)).into()),
            (None, 2..) if !command.order.suits_all_apps() => Err(format!("give `app`; this node hosts: {all}").into()),
            _ => Ok(chosen.iter().map(|hosted| hosted.name().to_owned()).collect()),
        }
    }
}
