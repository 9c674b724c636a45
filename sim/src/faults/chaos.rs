//! Injects random faults into a run.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use sage_aggregation::Time;
use sage_overlay::Identity;

use super::RunKind;
use super::workload::FaultRun;
use crate::{Airtime, Delay, DeviceId, Loss};

impl FaultRun {
    /// Injects faults that pile up for a while, and then ends them all at once.
    pub fn chaos(&mut self) {
        // Now and then the faults outlast the 30 s after which servers forget an app.
        let (length, pause) =
            if self.rng.random_bool(0.04) { (45_000, 12_000) } else { (self.rng.random_range(1000..10_000), 1500) };
        let end = self.world.now() + Duration::from_millis(length);
        while self.world.now() < end {
            self.fault();
            self.present();
            if self.undoes && self.rng.random_bool(0.3) {
                self.undo();
            }
            let pause = Duration::from_millis(self.rng.random_range(50..pause));
            self.advance(pause, true);
        }
        self.trace("all faults end".into());
        self.clear_faults();
        for server in self.servers.clone() {
            let is_needed = self.hosts().contains(&server) || self.relays.first() == Some(&server);
            if !self.world.is_running(server) && (is_needed || self.rng.random_bool(0.5)) {
                self.restart(server);
            }
        }
    }

    fn fault(&mut self) {
        let server = *self.servers.choose(&mut self.rng).expect("there is a host");
        let everybody: Vec<DeviceId> = self.servers.iter().chain(self.devices.iter().flatten()).copied().collect();
        let what = match self.rng.random_range(0..19) {
            0 => {
                self.world.kill(server);
                format!("{server:?} crashes")
            }
            1 | 2 => return self.restart(server),
            3 => {
                self.stall(server);
                self.world.freeze(server);
                format!("{server:?} freezes")
            }
            4 => {
                let factor = self.rng.random_range(10.0..300.0);
                self.stall(server);
                self.world.slow_down(server, factor);
                format!("{server:?} is {factor:.0} times slower")
            }
            5 => {
                self.world.unplug(server);
                format!("{server:?} is unplugged")
            }
            kind @ (6 | 7) => {
                let (here, there): (Vec<_>, Vec<_>) = everybody.iter().partition(|_| self.rng.random_bool(0.5));
                for (from, to) in here.iter().flat_map(|from| there.iter().map(move |to| (*from, *to))) {
                    if kind == 6 { self.world.cut(from, to) } else { self.world.cut_one_way(from, to) }
                }
                format!("a {} partition cuts off {here:?}", if kind == 6 { "two-way" } else { "one-way" })
            }
            8 => {
                self.world.loss =
                    Loss { stalls: self.rng.random_range(0.01..0.2), resets: self.rng.random_range(0.0..0.02) };
                format!("{:?}", self.world.loss)
            }
            9 => {
                let base = Duration::from_millis(self.rng.random_range(1..=400));
                let jitter = Duration::from_millis(self.rng.random_range(1..=100));
                self.world.delay = Delay { base, jitter };
                format!("{:?}", self.world.delay)
            }
            10 => return self.add_people(16),
            11 => return self.remove_people(self.devices.len() / 2),
            12 if self.has_radio => self.crowd_an_access_point(everybody),
            12 => {
                let packets = self.rng.random_range(100..1000);
                self.world.airtime = Some(Airtime::of_packets(packets));
                self.jammed = true;
                format!("the channel carries {packets} packets a second")
            }
            13 => return self.open_tabs(),
            14..18 => return self.operate(),
            _ => {
                self.clear_faults();
                "the network and the processors recover".into()
            }
        };
        self.trace(what);
    }

    /// Moves some of the devices to an access point that has little room. The rest have all that they need.
    fn crowd_an_access_point(&mut self, mut devices: Vec<DeviceId>) -> String {
        let busy = self.rng.random_range(0.8..0.98);
        let share = self.rng.random_range(0.3..1.0);
        let access_point = self.world.add_access_point(busy);
        devices.retain(|_| self.rng.random_bool(share));
        for &device in &devices {
            self.world.associate(device, Some(access_point));
        }
        self.jammed = true;
        format!("an access point that is {:.0} % busy has {devices:?}", 100.0 * busy)
    }

    pub fn restart(&mut self, server: DeviceId) {
        self.record();
        let host = self.hosts().iter().position(|&host| host == server);
        let secret = self.rng.random();
        // A plain server has a new key at each start.
        let is_plain = host.is_none_or(|host| host > 0 && self.history.kind == RunKind::Successors);
        self.world.restart(server, |config| {
            config.identity = if is_plain { Identity::from_secret(secret) } else { config.identity.clone() }
        });
        if let Some(host) = host {
            self.host_starts[host] = self.world.now();
        }
        self.trace(format!("{server:?} restarts"));
    }

    fn stall(&mut self, server: DeviceId) {
        if self.hosts().contains(&server) {
            self.history.host_stalls.push(self.world.now()..Time::NEVER);
        }
    }

    fn clear_faults(&mut self) {
        self.world.delay = Delay::LAN;
        self.world.loss = Loss::NONE;
        self.world.airtime = None;
        self.world.leave_access_points();
        self.world.heal();
        for server in self.servers.clone() {
            self.world.slow_down(server, 1.0);
            self.world.thaw(server);
        }
        // A server that was frozen or slow only now reads what people sent before they left.
        for person in self.history.people.iter_mut().filter(|person| person.left.is_some()) {
            person.late_deliveries.push(self.world.now());
        }
        // A stalled host has a backlog to work off, and may be in the middle of something slow.
        let recovered = self.world.now() + Duration::from_secs(2);
        for stall in &mut self.history.host_stalls {
            stall.end = stall.end.min(recovered);
        }
    }
}
