//! The operator's part in the chaos: edits, resets, closed polls, locked joins and handovers.

use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::{App, Command, HostRole, Order};
use serde_json::json;

use super::workload::{FaultRun, STEP};
use crate::DeviceId;

/// How long the operator waits for a host to take an order and save it.
const ORDER_TIMEOUT: Duration = Duration::from_secs(3);

impl FaultRun {
    /// Does one thing at the desk, unless the host is in no state to take it.
    pub fn operate(&mut self) {
        let is_stalled = self.history.host_stalls.last().is_some_and(|stall| stall.end > self.world.now());
        let host = match self.hosts_that_are(HostRole::Active)[..] {
            _ if is_stalled => return,
            [] => return,
            [host] => host,
            [first, second, ..] => {
                if self.rng.random_bool(0.5) {
                    first
                } else {
                    second
                }
            }
        };
        match self.rng.random_range(0..8) {
            0 | 1 => self.reset(host),
            2 => drop(self.order(host, Command::new(Order::Close))),
            3 => drop(self.order(host, Command::new(Order::Open))),
            4 => drop(self.order(host, Command::new(Order::Lock))),
            5 => drop(self.order(host, Command::new(Order::Unlock))),
            _ if self.hosts().len() > 1 => drop(self.order(host, Command::new(Order::HandOver))),
            _ => {
                let (has_poll, has_extra) = (self.rng.random_bool(0.5), self.rng.random_bool(0.5));
                self.edit(has_poll, has_extra);
            }
        }
    }

    /// Puts the app and its switches back as they began.
    pub fn restore_show(&mut self) {
        if self.is_operated && self.hosts().len() == 1 {
            self.edit(true, false);
        }
        if let Some(&host) = self.hosts_that_are(HostRole::Active).first().filter(|_| self.is_operated) {
            [Order::Open, Order::Unlock].into_iter().for_each(|order| _ = self.order(host, Command::new(order)));
        }
    }

    pub fn reset(&mut self, host: DeviceId) {
        let start = self.world.now();
        if self.order(host, Command::new(Order::Reset)) {
            self.history.resets.push(start..self.world.now());
        }
    }

    /// Gives an order, and says whether the host took it.
    pub fn order(&mut self, host: DeviceId, command: Command) -> bool {
        self.trace(format!("the operator orders {:?} on {host:?}", command.order()));
        self.world.post_command(host, command);
        self.await_host(host)
    }

    /// Saves the app with its poll as a ballot or as a continuous action, and with or without one more action in front.
    fn edit(&mut self, has_poll: bool, has_extra: bool) {
        let mut app = json!(self.history.app);
        let actions = app["actions"].as_array_mut().expect("an app has actions");
        if !has_poll {
            (actions[3]["kind"], actions[3]["ttl_ms"]) = (json!("continuous"), actions[0]["ttl_ms"].clone());
        }
        if has_extra {
            actions.insert(
                0,
                json!({"name": "extra", "kind": "discrete", "aggregate": "count", "groups": actions[0]["groups"]}),
            );
        }
        let app: App = serde_json::from_value(app).expect("the edit is valid");
        self.trace(format!("the operator edits the app: poll {has_poll}, extra {has_extra}"));
        let is_without = self.history.without_poll.last().is_some_and(|span| span.end == Time::NEVER);
        self.history.without_poll.extend((!has_poll && !is_without).then_some(self.world.now()..Time::NEVER));
        self.world.post_edit(self.servers[0], app);
        self.await_host(self.servers[0]);
        if let Some(span) = self.history.without_poll.last_mut().filter(|_| has_poll && is_without) {
            span.end = self.world.now();
        }
    }

    fn await_host(&mut self, host: DeviceId) -> bool {
        self.is_operated = true;
        let (start, mut answer) = (self.world.now(), None);
        while answer.is_none() || !self.world.is_saved(host) {
            assert!(self.world.now() - start < ORDER_TIMEOUT, "seed {}: an order was not saved", self.history.seed);
            self.advance(STEP, true);
            answer = answer.or(self.world.take_answer(host));
        }
        answer.is_some_and(|answer| answer.is_ok())
    }
}
