//! The run with two hosts: one is lost while all else is healthy, and then both are among the victims.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use sage_overlay::{Command, HostRole, HostingStatus, Order};

use super::history::{HostLoss, MAX_PEOPLE, RECOVERY, Takeover};
use super::workload::{FaultRun, STEP};
use super::{GivenOrder, History, RunKind};
use crate::DeviceId;

const LOSSES: [HostLoss; 6] =
    [HostLoss::Crash, HostLoss::PowerCut, HostLoss::Freeze, HostLoss::Cable, HostLoss::Stop, HostLoss::HandOver];

/// Simulates the run with two hosts that `seed` chooses.
pub fn run_seed_with_standby(seed: u64) -> History {
    let mut run = FaultRun::new(seed, RunKind::TwoHosts);
    run.await_pair();
    run.open_show();
    run.lose_host_for_a_while();
    run.divide_and_settle();
    run.history
}

impl FaultRun {
    /// Lets the first people in, begins the quiz, and records a healthy second.
    pub fn open_show(&mut self) {
        let early = self.rng.random_range(3..=MAX_PEOPLE / 3);
        self.add_people(early);
        self.advance(Duration::from_millis(1500), true);
        self.begin_quiz();
        let calm = self.world.now();
        self.advance(Duration::from_secs(1), false);
        self.history.healthy.push(calm..self.world.now());
        self.advance(Duration::from_millis(500), true);
    }

    /// The servers that can be the active host.
    pub fn hosts(&self) -> &[DeviceId] {
        &self.servers[..self.host_starts.len()]
    }

    /// The running hosts in this role.
    pub fn hosts_that_are(&self, role: HostRole) -> Vec<DeviceId> {
        self.hosts().iter().copied().filter(|&host| self.hosting(host).is_some_and(|own| own.role == role)).collect()
    }

    /// Lets time pass until one host is active and another is in step with it, or that is long overdue. A plain server
    /// that is neither must have handed its journal in.
    pub fn await_pair(&mut self) {
        let start = self.world.now();
        let is_paired = |run: &Self| {
            let mut present =
                run.hosts().iter().filter(|&&host| run.world.is_online(host) && !run.world.is_frozen(host));
            let roles = Vec::from_iter(present.clone().filter_map(|&host| run.hosting(host)));
            let in_step = |role| roles.iter().filter(|own| own.role == role && own.in_step).count();
            let is_pair = (in_step(HostRole::Active), in_step(HostRole::Standby)) == (1, 1);
            let has_handed_in = |host: DeviceId| match run.hosting(host) {
                Some(own) => own.in_step || own.role == HostRole::Waiting,
                None => run.world.journal(host, run.show).is_none(),
            };
            is_pair && present.all(|&host| has_handed_in(host))
        };
        while self.world.now() - start <= RECOVERY && !is_paired(self) {
            self.advance(STEP, true);
        }
        if !is_paired(self) {
            for host in self.hosts().to_vec() {
                let has_journal = self.world.journal(host, self.show).is_some();
                self.trace(format!("no pair: {host:?} is {:?}; with a journal: {has_journal}", self.hosting(host)));
            }
        }
        self.history.pairings.push(start..self.world.now());
    }

    /// Takes the active host away just after an order, and gives the standby its time.
    pub fn lose_host(&mut self, victim: DeviceId, loss: HostLoss) {
        let locks = self.rng.random_bool(0.5);
        if self.rng.random_bool(0.3) {
            self.order(victim, GivenOrder::new(Order::Reset));
        }
        self.present();
        if locks || !self.history.takeovers.is_empty() {
            self.order(victim, GivenOrder::new(if locks { Order::Lock } else { Order::Unlock }));
        }
        let delay = Duration::from_millis(self.rng.random_range(0..50));
        self.world.run_for(delay);
        self.record();
        self.trace(format!("{victim:?} is lost: {loss:?}"));
        let start = self.world.now();
        match loss {
            HostLoss::Crash => self.world.kill(victim),
            HostLoss::PowerCut => {
                self.world.unplug(victim);
                self.world.kill(victim);
            }
            HostLoss::Freeze => self.world.freeze(victim),
            HostLoss::Cable => self.world.unplug(victim),
            HostLoss::Stop => self.world.stop(victim),
            HostLoss::HandOver => self.world.post_command(victim, Command::new(Order::HandOver)),
        }
        self.advance(Duration::from_millis(5400), true);
        self.world.take_answer(victim);
        let survivor = self.hosts_that_are(HostRole::Active);
        let survivor = survivor.into_iter().find(|&host| host != victim && !self.world.is_frozen(host));
        let journal = survivor.and_then(|survivor| self.world.journal(survivor, self.show));
        let kept_order = journal.is_some_and(|show| show.controls().locked == locks);
        let now = self.world.now();
        self.history.takeovers.push(Takeover { loss, during: start..now, ended: now, kept_order });
    }

    /// Makes all hosts victims of random faults, and then lets them find each other and the show recover.
    pub fn divide_and_settle(&mut self) {
        let start = self.world.now();
        let earlier_orders = self.history.orders.len();
        self.chaos();
        // A standby that has just been cut off may yet take over, although it still seems to be in step.
        self.advance(Duration::from_secs(2), true);
        self.await_pair();
        if self.history.kind == RunKind::Successors {
            self.await_quiet_line();
        }
        self.history.divided.push(start..self.world.now());
        // An order that a standby gave up on may be on its way until the two meet.
        for given in &mut self.history.orders[earlier_orders..] {
            if !given.is_saved {
                given.during.end = self.world.now();
            }
        }
        self.restore_show();
        self.settle();

        let pair = [HostRole::Active, HostRole::Standby].map(|role| self.hosts_that_are(role)).concat();
        let contents = pair.iter().filter_map(|&host| self.world.journal(host, self.show)).map(|show| {
            let ballots = show.ballots().map(|ballot| (ballot.source, ballot.value, ballot.group));
            (Vec::from_iter(ballots), show.controls().clone())
        });
        self.history.disks_agree = matches!(&Vec::from_iter(contents)[..], [first, second] if first == second);
    }

    fn hosting(&self, host: DeviceId) -> Option<HostingStatus> {
        self.world.is_running(host).then(|| self.world.server(host).hosting_in(self.show).next()).flatten()
    }

    /// A pair of plain servers is not the end while the host is on its way back, so the pair must last for a while.
    fn await_quiet_line(&mut self) {
        let start = self.history.pairings.last().map_or(self.world.now(), |pairing| pairing.start);
        let pair = |run: &Self| [HostRole::Active, HostRole::Standby].map(|role| run.hosts_that_are(role));
        let mut last: [Vec<DeviceId>; 2] = Default::default();
        while pair(self) != last || !last.concat().contains(&self.servers[0]) {
            if self.world.now() - start > RECOVERY {
                break;
            }
            last = pair(self);
            self.advance(Duration::from_secs(1), true);
            self.history.pairings.pop();
            self.await_pair();
        }
        if let Some(pairing) = self.history.pairings.last_mut() {
            pairing.start = start;
        }
    }

    /// Loses the active host, and brings it back.
    fn lose_host_for_a_while(&mut self) {
        let Some(&victim) = self.hosts_that_are(HostRole::Active).first() else { return };
        let loss = *LOSSES.choose(&mut self.rng).expect("there are some");
        self.lose_host(victim, loss);
        let returned = self.world.now();
        self.trace(format!("{victim:?} returns"));
        self.world.plug_in(victim);
        self.world.thaw(victim);
        if !self.world.is_running(victim) {
            self.world.wipe_disk(victim);
            self.restart(victim);
        }
        self.await_pair();
        if loss == HostLoss::Cable {
            self.history.divided.push(returned..self.world.now());
        }
        self.advance(Duration::from_millis(500), true);
        self.history.takeovers.iter_mut().for_each(|takeover| takeover.ended = self.world.now());
    }
}
