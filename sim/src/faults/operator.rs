//! The operator's part in the chaos: edits, resets, undoing, closed polls, locked joins and handovers.

use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::{App, Command, Cue, HostRole, HostView, Order, UndoView};
use serde_json::json;

use super::GivenOrder;
use super::workload::{FaultRun, STEP};
use crate::DeviceId;

/// How long the operator waits for a host to take an order and save it.
const ORDER_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the operator waits at a standby's desk, which may have to give up on the active host.
const STANDBY_ORDER_TIMEOUT: Duration = Duration::from_secs(7);

impl FaultRun {
    /// Does one thing at the desk, unless the host is in no state to take it.
    pub fn operate(&mut self) {
        let Some(host) = self.any_desk() else { return };
        let order = match self.rng.random_range(0..8) {
            0 | 1 => GivenOrder::new(Order::Reset),
            2 => GivenOrder::about(Order::Close, "poll"),
            3 => GivenOrder::about(Order::Open, "poll"),
            4 => GivenOrder::new(Order::Lock),
            5 => GivenOrder::new(Order::Unlock),
            _ if self.hosts().len() > 1 => GivenOrder::new(Order::HandOver),
            _ => {
                let has_poll = self.rng.random_bool(0.5);
                let has_extra = self.rng.random_bool(0.5);
                return self.edit(has_poll, has_extra);
            }
        };
        self.order(host, order);
    }

    /// Takes back the last order that the desk offers to undo.
    pub fn undo(&mut self) {
        let Some(host) = self.any_desk() else { return };
        let id = self.last_undoable(host);
        let Some(index) = self.history.orders.iter().position(|given| id.is_some() && given.undo_id == id) else {
            return;
        };
        // A reset that found no votes is passed over, and so is a session in which nothing happened.
        let first = if self.history.orders[index].order == Order::Afresh { 0 } else { index };
        for given in &mut self.history.orders[first..] {
            given.undo_began.get_or_insert(self.world.now());
        }
        let before = self.history.orders.len();
        self.order(host, GivenOrder::about(Order::Undo, &id.unwrap_or_default()));
        if self.history.orders.get(before).is_some_and(|undo| undo.is_saved) {
            self.history.orders[index].undo_saved.get_or_insert(self.world.now());
        }
    }

    fn last_undoable(&self, host: DeviceId) -> Option<String> {
        Some(self.desk_view(host)?.undo.first()?.id.clone())
    }

    fn desk_view(&self, host: DeviceId) -> Option<HostView> {
        let hosted = self.world.is_running(host).then(|| self.world.server(host).hosted())?;
        hosted.into_iter().map(|(_, view)| view).find(|view| view.show == self.show)
    }

    /// An active host, unless a host is stalled.
    pub fn any_desk(&mut self) -> Option<DeviceId> {
        if self.history.host_stalls.last().is_some_and(|stall| stall.end > self.world.now()) {
            return None;
        }
        let mut active = self.hosts_that_are(HostRole::Active);
        active.retain(|&host| !self.world.is_frozen(host));
        match active[..] {
            [] => None,
            [host] => Some(host),
            [first, second, ..] => Some(if self.rng.random_bool(0.5) { first } else { second }),
        }
    }

    /// Puts the app, the poll and the lock back as they began.
    pub fn restore_show(&mut self) {
        if !self.is_operated {
            return;
        }
        if self.hosts().len() == 1 {
            self.edit(true, false);
        }
        if let Some(&host) = self.hosts_that_are(HostRole::Active).first() {
            self.order(host, GivenOrder::about(Order::Open, "poll"));
            self.order(host, GivenOrder::new(Order::Unlock));
        }
    }

    /// Gives an order at a host's desk, and records it unless it certainly changed nothing.
    pub fn order(&mut self, host: DeviceId, mut given: GivenOrder) {
        let start = self.world.now();
        let is_active = self.hosts_that_are(HostRole::Active).contains(&host);
        let GivenOrder { order, subject, group, .. } = &given;
        self.trace(format!("the operator orders {order:?} {subject:?} for {group:?} on {host:?}, active {is_active}"));
        let earlier = self.last_undoable(host);
        self.world.post_command(host, given.command().of_show(self.show));
        let answer = self.await_host(host, is_active);
        if let Err(refusal) = &answer {
            self.trace(format!("the order is refused: {refusal}"));
        }
        given.during = start..self.world.now();
        given.is_saved = answer.is_ok();
        // A merge may have brought another host's order meanwhile.
        if let Some(view) = self.desk_view(host).filter(|_| given.is_saved) {
            let is_own = |last: &&UndoView| last.order == given.order && Some(&last.id) != earlier.as_ref();
            given.undo_id = view.undo.first().filter(is_own).map(|last| last.id.clone());
        }
        // A standby that gets no answer cannot know whether the active host has obeyed.
        if given.is_saved || !is_active {
            self.history.orders.push(given);
        }
    }

    /// Saves the app with its poll as a ballot or as a continuous action, and with or without one more action in front.
    fn edit(&mut self, has_poll: bool, has_extra: bool) {
        let mut app = json!(self.history.app);
        let actions = app["actions"].as_array_mut().expect("an app has actions");
        let pick = actions.iter().find(|action| action["name"] == "pick").expect("the app has it").clone();
        if !has_poll {
            let poll = actions.iter_mut().find(|action| action["name"] == "poll").expect("the app has it");
            poll["kind"] = json!("continuous");
            poll["ttl_ms"] = pick["ttl_ms"].clone();
        }
        if has_extra {
            let extra = json!({"name": "extra", "kind": "discrete", "aggregate": "count", "groups": pick["groups"]});
            actions.insert(0, extra);
        }
        let app: App = serde_json::from_value(app).expect("the edit is valid");
        self.trace(format!("the operator edits the app: poll {has_poll}, extra {has_extra}"));
        let had_poll = self.history.has_poll_at(self.world.now());
        if had_poll && !has_poll {
            self.history.without_poll.push(self.world.now()..Time::NEVER);
        }
        self.world.post_edit(self.servers[0], app);
        self.await_host(self.servers[0], true).expect("the host takes the edit");
        if let Some(span) = self.history.without_poll.last_mut().filter(|_| has_poll && !had_poll) {
            span.end = self.world.now();
        }
    }

    /// Lets time pass until a host has answered, and what it was told is saved.
    fn await_host(&mut self, host: DeviceId, is_active: bool) -> Result<(), String> {
        self.is_operated = true;
        let deadline = self.world.now() + if is_active { ORDER_TIMEOUT } else { STANDBY_ORDER_TIMEOUT };
        let mut answer = None;
        while self.world.now() < deadline {
            self.advance(STEP, true);
            answer = answer.or(self.world.take_answer(host));
            if let Some(answer) = answer.take_if(|_| self.world.is_saved(host)) {
                return answer.map(drop);
            }
        }
        // The active host may have been cut off between its answer and its word that the order is saved.
        assert!(!is_active && answer.is_some(), "seed {}: an order was not saved", self.history.seed);
        Err("the order may not be saved".into())
    }
}

impl GivenOrder {
    fn command(&self) -> Command {
        let command = match self.order {
            Order::Go => Command::new(self.order).scene(&self.subject),
            Order::Open | Order::Close | Order::Reveal => Command::new(self.order).action(&self.subject),
            Order::Unname | Order::Undo => Command::new(self.order).value(self.subject.as_str()),
            Order::Cue => Command::cue(Cue::default().text(&self.subject)),
            _ => Command::new(self.order),
        };
        match &self.group {
            Some(group) => command.group(group),
            None => command,
        }
    }
}
