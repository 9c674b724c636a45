//! What can go wrong in a [`World`].

use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::{JournalId, Server, ServerConfig};

use super::World;
use super::driver::{DeviceEvent, Event};
use crate::DeviceId;
use crate::device::{Device, Role};
use crate::tcp::Flow;

impl World {
    /// Kills a device's process. Its system resets its links, unless it is also unplugged.
    pub fn kill(&mut self, device: DeviceId) {
        let in_flight = self.now + self.delay.base + self.delay.jitter;
        for (link, end) in self.devices[device.0].links.clone() {
            // What has yet to leave the device goes with the process.
            let severed = if self.network.stalled.remove(&end.other()).is_some() { Time::LONG_AGO } else { in_flight };
            self.network.dropped.remove(&end.other());
            self.wifi.flows.entry(end.other()).and_modify(Flow::discard);
            let side = self.network.side(end.other());
            (side.severed, side.last_arrival) = (severed, side.last_arrival.min(severed));
            self.close(device, link);
        }
        self.network.frozen.remove(&device);
        let device = &mut self.devices[device.0];
        (device.running, device.frozen, device.browsing, device.alarm) = (false, false, None, Time::NEVER);
        device.generation += 1;
        device.processor.clear();
        device.leases.clear();
        device.game_requests.clear();
        device.stuck_writes.iter_mut().for_each(Vec::clear);
    }

    /// Has every write to a device's disk fail, or work again.
    pub fn set_disk_full(&mut self, device: DeviceId, is_full: bool) {
        let stuck = std::mem::replace(&mut self.devices[device.0].stuck_writes, is_full.then(Vec::new));
        for (journal, write) in stuck.into_iter().flatten() {
            self.schedule(self.now + self.disk_sync, device, DeviceEvent::Synced(journal, Box::new(write)));
        }
    }

    /// Loses a device's state folder, apart from its key.
    pub fn wipe_disk(&mut self, device: DeviceId) {
        self.devices[device.0].disk.clear();
    }

    /// Starts a server again with the same state folder. `configure` may change its configuration first.
    pub fn restart(&mut self, server: DeviceId, configure: impl FnOnce(&mut ServerConfig)) {
        self.kill(server);
        let (incarnation, seed, now) = (self.incarnation(), self.rng.random(), self.devices[server.0].local(self.now));
        let Device { role: Role::Server(machine, config), disk, running, node, .. } = &mut self.devices[server.0]
        else {
            panic!("{server:?} is not a server");
        };
        (config.incarnation, config.seed) = (incarnation.max(config.incarnation + 1), seed);
        configure(config);
        for hosting in &mut config.hosting {
            hosting.show = disk.get(&JournalId::own(hosting.app.name())).cloned().unwrap_or_default();
        }
        config.kept = disk.iter().filter_map(|(id, show)| Some((id.carried?, show.clone()))).collect();
        (**machine, *running, *node) = (Server::new(now, (**config).clone()), true, config.identity.id());
        self.boot(server);
    }

    /// Stops a device's process, as sleep or SIGSTOP does. Its clock runs on, and its links stay open.
    pub fn freeze(&mut self, device: DeviceId) {
        self.devices[device.0].frozen = true;
        self.network.frozen.entry(device).or_default();
    }

    /// Lets a frozen device go on.
    pub fn thaw(&mut self, device: DeviceId) {
        self.devices[device.0].frozen = false;
        self.run_now(device, None);
        for end in self.network.frozen.remove(&device).into_iter().flatten() {
            self.events.push(self.now, Event::Retry(end));
        }
    }

    /// Makes all of a server's work take so many times as long as its costs say.
    pub fn slow_down(&mut self, server: DeviceId, factor: f64) {
        self.devices[server.0].processor.slowness = factor;
    }

    /// Puts a server on a poor link: every message to or from it takes this much longer.
    pub fn weaken_link(&mut self, server: DeviceId, extra: Duration) {
        self.network.extra_delay.insert(server, extra);
    }

    /// Makes a device's clock run fast by so many parts in a million.
    pub fn drift(&mut self, device: DeviceId, parts: i64) {
        self.devices[device.0].clock.set_drift(self.now, parts);
        self.set_alarm(device);
    }

    /// Cuts a device off from all others, silently.
    pub fn unplug(&mut self, device: DeviceId) {
        self.network.unplugged.insert(device);
    }

    /// Ends [`World::unplug`].
    pub fn plug_in(&mut self, device: DeviceId) {
        self.network.unplugged.remove(&device);
        self.retransmit();
    }

    /// Cuts two devices off from each other, silently.
    pub fn cut(&mut self, a: DeviceId, b: DeviceId) {
        self.cut_one_way(a, b);
        self.cut_one_way(b, a);
    }

    /// Lets nothing pass from one device to another.
    pub fn cut_one_way(&mut self, from: DeviceId, to: DeviceId) {
        self.network.cuts.insert((from, to));
    }

    /// Ends every cut.
    pub fn heal(&mut self) {
        self.network.unplugged.clear();
        self.network.cuts.clear();
        self.retransmit();
    }

    /// Schedules the stalled packets. TCP doubles its wait after each try, so what was held up for some time may take
    /// as long again.
    pub(super) fn retransmit(&mut self) {
        for (&end, packets) in &mut self.network.stalled {
            let Some((at, _)) = packets.front_mut().filter(|(at, _)| *at <= self.now) else { continue };
            let backoff = Duration::from_micros(self.rng.random_range(0..=(self.now - *at).as_micros() as u64));
            *at = self.now + self.delay.draw(&mut self.rng) + backoff;
            self.events.push(*at, Event::Retry(end));
        }
    }
}
