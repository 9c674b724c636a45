//! The run with a standby: one host is lost while all else is healthy, and then both are among the victims.

use std::ops::Range;
use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use sage_aggregation::Time;
use sage_overlay::{Command, HostRole, Order};

use super::history::{HostLoss, MAX_PEOPLE, RECOVERY, Takeover};
use super::workload::{FaultRun, STEP};
use super::{GivenOrder, History};
use crate::DeviceId;

const LOSSES: [HostLoss; 6] =
    [HostLoss::Crash, HostLoss::PowerCut, HostLoss::Freeze, HostLoss::Cable, HostLoss::Stop, HostLoss::HandOver];

/// Simulates the run with two hosts that `seed` chooses.
pub fn run_seed_with_standby(seed: u64) -> History {
    let mut run = FaultRun::new(seed, 2);
    run.await_pair();
    let early = run.rng.random_range(3..=MAX_PEOPLE / 3);
    run.add_people(early);
    run.advance(Duration::from_millis(1500), true);
    run.begin_quiz();
    let calm = run.world.now();
    run.advance(Duration::from_secs(1), false);
    run.history.healthy.push(calm..run.world.now());
    run.advance(Duration::from_millis(500), true);
    run.lose_host();

    let start = run.world.now();
    let earlier_orders = run.history.orders.len();
    run.chaos();
    // A standby that has just been cut off may yet take over, although it still seems to be in step.
    run.advance(Duration::from_secs(2), true);
    run.await_pair();
    run.history.divided.push(start..run.world.now());
    // An order that a standby gave up on may be on its way until the two meet.
    for given in &mut run.history.orders[earlier_orders..] {
        if !given.is_saved {
            given.during.end = run.world.now();
        }
    }
    run.restore_show();
    run.settle();

    let shows = run.hosts().iter().filter_map(|&host| run.world.show(host, run.history.app.name()));
    let contents = shows.map(|show| {
        let ballots = show.ballots().map(|ballot| (ballot.source, ballot.value, ballot.group));
        (Vec::from_iter(ballots), show.controls().clone())
    });
    run.history.disks_agree = matches!(&Vec::from_iter(contents)[..], [first, second] if first == second);
    run.history
}

impl FaultRun {
    pub fn hosts(&self) -> &[DeviceId] {
        &self.servers[..self.host_starts.len()]
    }

    /// The running hosts in this role.
    pub fn hosts_that_are(&self, role: HostRole) -> Vec<DeviceId> {
        let has_role =
            |&host: &DeviceId| self.world.is_running(host) && self.world.server(host).hosting()[0].role == role;
        self.hosts().iter().copied().filter(has_role).collect()
    }

    /// Lets time pass until one host is active and the other is in step with it, or that is long overdue.
    fn await_pair(&mut self) {
        let start = self.world.now();
        let is_in_step = |run: &Self, &host: &DeviceId| run.world.server(host).hosting()[0].in_step;
        while self.world.now() - start <= RECOVERY
            && (self.hosts_that_are(HostRole::Active).len() != 1
                || !self.hosts().iter().all(|host| is_in_step(self, host)))
        {
            self.advance(STEP, true);
        }
        self.history.pairings.push(start..self.world.now());
    }

    /// Takes the active host away just after an order, and brings it back once the standby has had its time.
    fn lose_host(&mut self) {
        let Some(&victim) = self.hosts_that_are(HostRole::Active).first() else { return };
        let loss = *LOSSES.choose(&mut self.rng).expect("there are some");
        let locks = self.rng.random_bool(0.5);
        if self.rng.random_bool(0.3) {
            self.order(victim, GivenOrder::new(Order::Reset));
        }
        self.present();
        if locks {
            self.order(victim, GivenOrder::new(Order::Lock));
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
        let survivor = self.hosts()[usize::from(self.hosts()[0] == victim)];
        let is_locked = self.world.show(survivor, self.history.app.name()).is_some_and(|show| show.controls().locked);
        let during: Range<Time> = start..self.world.now();

        self.trace(format!("{victim:?} returns"));
        self.world.plug_in(victim);
        self.world.thaw(victim);
        if !self.world.is_running(victim) {
            self.world.wipe_disk(victim);
            self.restart(victim);
        }
        self.await_pair();
        if loss == HostLoss::Cable {
            self.history.divided.push(during.end..self.world.now());
        }
        self.advance(Duration::from_millis(500), true);
        self.history.takeover =
            Some(Takeover { loss, during, ended: self.world.now(), kept_order: is_locked == locks });
    }
}
