//! Does for every device what the driver in `sage-node` does for one.
//!
//! Time passes in spans shorter than the quickest message. Within one span no device can affect another, so devices run
//! side by side on all cores. Their effects are then applied in the order of time.

use std::ops::RangeInclusive;
use std::time::Duration;

use rayon::prelude::*;
use sage_aggregation::Time;
use sage_overlay::{JournalId, JournalWrite, LinkId, Output};

use super::World;
use super::game::GAME_REQUESTS;
use super::wifi::WifiEvent;
use crate::DeviceId;
use crate::device::{Device, Effect, Effects, OwnedInput, Role, TimedEffect};
use crate::network::{End, Packet};

const PEER_RETRY: Duration = Duration::from_secs(1);
/// A span in which fewer devices run than this is not worth waking other threads for.
const MIN_PARALLEL: usize = 384;
/// A thread takes the runnable devices among this many ids at a time, up to the first server.
const CHUNK: usize = 2048;

/// A reason for a device to run in the current span.
pub(super) struct Activation {
    device: DeviceId,
    /// An input, with when it arrived. Without one, the device only runs its timers.
    input: Option<(Time, OwnedInput)>,
}

/// A device with its activations in the current span.
struct Runnable<'a> {
    id: DeviceId,
    device: &'a mut Device,
    activations: &'a mut [Activation],
}

pub(super) enum Event {
    Arrival(End, Packet),
    /// What is stalled at this end of a link may get through.
    Retry(End),
    /// What a full channel dropped on its way to this end is sent again.
    Resend(End),
    Wifi(WifiEvent),
    /// The page for the browser at this end gives up its place.
    PageTimeout(End),
    Alarm(DeviceId),
    /// An event for one start of one device.
    Device {
        id: DeviceId,
        generation: u32,
        event: Box<DeviceEvent>,
    },
}

pub(super) enum DeviceEvent {
    Input(OwnedInput),
    /// The device is given its `--peer` addresses again.
    Peers,
    /// The device sends an mDNS query, if it still browses at this interval.
    Query(Duration),
    /// The dial ends, unless it has been answered.
    DialTimeout(LinkId),
    Synced(JournalId, Box<JournalWrite>),
}

impl World {
    /// Lets time pass.
    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        let span = self.delay.base.min(self.disk_sync).saturating_sub(Duration::from_micros(1));
        while let Some(first) = self.events.pop(end) {
            let (span, mut next) = (first.0..=end.min(first.0 + span), Some(first));
            while let Some((at, event)) = next {
                self.now = at;
                self.dispatch(event);
                next = self.events.pop(*span.end());
            }
            self.run_devices(span);
        }
        self.now = end;
    }

    /// Runs a device at once, with an input if there is one.
    pub(super) fn run_now(&mut self, id: DeviceId, input: Option<OwnedInput>) {
        self.activations.push(Activation { device: id, input: input.map(|input| (self.now, input)) });
        self.run_devices(self.now..=self.now);
    }

    /// Queues an input that a device handles in the current span.
    pub(super) fn queue_input(&mut self, id: DeviceId, input: OwnedInput) {
        self.activations.push(Activation { device: id, input: Some((self.now, input)) });
    }

    /// Brings a device's alarm forward if its deadline has come nearer.
    pub(super) fn set_alarm(&mut self, id: DeviceId) {
        let device = &mut self.devices[id.0];
        let at = device.due().max(self.now);
        if at < device.alarm {
            device.alarm = at;
            self.events.push(at, Event::Alarm(id));
        }
    }

    pub(super) fn schedule(&mut self, at: Time, id: DeviceId, event: DeviceEvent) {
        self.events.push(at, Event::Device { id, generation: self.devices[id.0].generation, event: Box::new(event) });
    }

    fn dispatch(&mut self, event: Event) {
        let (id, event) = match event {
            Event::Arrival(end, packet) => return self.arrive(end, packet),
            Event::Retry(end) => return self.retry(end),
            Event::Resend(end) => return self.resend(end),
            Event::Wifi(event) => return self.on_wifi_event(event),
            Event::PageTimeout(end) => return self.free_place(end),
            Event::Alarm(id) => return self.activations.push(Activation { device: id, input: None }),
            Event::Device { id, generation, event } if self.devices[id.0].generation == generation => (id, *event),
            Event::Device { .. } => return,
        };
        match event {
            DeviceEvent::Input(input) => self.queue_input(id, input),
            DeviceEvent::Peers => {
                for peer in self.devices[id.0].peers.clone() {
                    self.queue_input(id, OwnedInput::found(self.network.address(peer, id), None));
                }
                self.schedule(self.now + PEER_RETRY, id, DeviceEvent::Peers);
            }
            DeviceEvent::Query(interval) if self.devices[id.0].browsing == Some(interval) => self.query(id, interval),
            DeviceEvent::Query(_) => {}
            DeviceEvent::DialTimeout(link) => {
                if self.devices[id.0].links.get(&link).is_none_or(|&end| !self.network.side(end).opened) {
                    self.close(id, link);
                    self.queue_input(id, OwnedInput::Closed(link));
                }
            }
            DeviceEvent::Synced(journal, write) => {
                if let Some(stuck) = &mut self.devices[id.0].stuck_writes {
                    return stuck.push((journal, *write));
                }
                self.devices[id.0].write(journal.clone(), *write);
                self.queue_input(id, OwnedInput::Stored(Box::new(journal)));
            }
        }
    }

    /// Runs every activated device, and applies the effects. The result does not depend on the number of threads.
    fn run_devices(&mut self, span: RangeInclusive<Time>) {
        sort(&mut self.activations, |activation| activation.device);
        let (mut devices, mut passed) = (self.devices.iter_mut(), 0);
        let runnable = self.activations.chunk_by_mut(|a, b| a.device == b.device).filter_map(|activations| {
            let id = activations[0].device;
            let skipped = id.0 - std::mem::replace(&mut passed, id.0 + 1);
            Some(Runnable { id, device: devices.nth(skipped)?, activations })
        });
        let mut runnable: Vec<Runnable<'_>> = runnable.collect();
        let run = |chunk: &mut [Runnable<'_>], effects: &mut Effects| {
            for Runnable { id, device, activations } in chunk {
                let inputs = activations.iter_mut().filter_map(|activation| activation.input.take());
                device.run_span(*id, &span, inputs, effects);
            }
        };
        let mut effects = std::mem::take(&mut self.effects);
        if runnable.len() < MIN_PARALLEL {
            run(&mut runnable, &mut effects);
        } else {
            let run_chunk = |chunk: &mut [Runnable<'_>]| {
                let mut effects = Effects::with_capacity(4 * chunk.len());
                chunk.iter().for_each(|runnable| runnable.device.prefetch());
                run(chunk, &mut effects);
                effects
            };
            let together = |a: &Runnable<'_>, b: &Runnable<'_>| {
                a.id.0 / CHUNK == b.id.0 / CHUNK && self.servers.binary_search(&a.id).is_err()
            };
            let chunks = Vec::from_iter(runnable.chunk_by_mut(together)).into_par_iter().with_max_len(1);
            let chunks: Vec<Effects> = chunks.map(run_chunk).collect();
            chunks.into_iter().for_each(|chunk| effects.caused.extend(chunk.caused));
        }
        self.activations.clear();
        sort(&mut effects.caused, |timed| timed.at);
        self.network.prefetch(effects.caused.iter().filter_map(|timed| match timed.effect {
            Effect::Send(end, _) => Some(end.other()),
            _ => None,
        }));
        for TimedEffect { at, device, effect } in effects.caused.drain(..) {
            self.now = at;
            match effect {
                Effect::Send(end, bytes) => self.send(end, bytes),
                Effect::Alarm(at) => self.events.push(at, Event::Alarm(device)),
                Effect::Other(output) => self.apply_output(device, *output),
            }
        }
        self.effects = effects;
    }

    fn apply_output(&mut self, id: DeviceId, output: Output) {
        let device = &mut self.devices[id.0];
        match output {
            Output::Dial(link, node, addresses) => self.dial(id, link, node, &addresses),
            Output::Close(link) => self.close(id, link),
            Output::Gossip(bytes) => self.gossip(id, bytes),
            Output::Browse(_) if device.is_browser => {}
            Output::Browse(interval) => {
                device.browsing = interval;
                interval.into_iter().for_each(|interval| self.query(id, interval));
            }
            Output::Store(app, write) => self.schedule(self.now + self.disk_sync, id, DeviceEvent::Synced(app, write)),
            Output::Discard(journal) => drop(device.disk.remove(&journal)),
            Output::Mandate(mandate) => {
                if let Role::Server(_, config) = &mut device.role {
                    config.mandate = Some(*mandate);
                }
            }
            Output::Done(exit_result) => {
                (device.log.exit_result, device.log.ended) = (Some(exit_result), Some(self.now));
                self.kill(id);
            }
            // `Device::emit` has dealt with these outputs.
            Output::Send(..)
            | Output::Compute(_)
            | Output::Frame(_)
            | Output::Drive(_)
            | Output::Lease(..)
            | Output::Keys(..)
            | Output::Seen(_)
            | Output::Relayed(..)
            | Output::Reply(_)
            | Output::Notice(_) => {}
            Output::Answer(request @ GAME_REQUESTS.., answer) => _ = device.game_requests.insert(request, Some(answer)),
            Output::Saved(GAME_REQUESTS.., _) => {}
            Output::Answer(request, answer) => {
                if answer.is_err() {
                    device.finished = device.finished.max(request);
                }
                if request == device.requests {
                    device.answer = Some(Box::new(answer));
                }
            }
            Output::Saved(request, is_saved) => {
                if is_saved {
                    device.finished = device.finished.max(request);
                }
            }
            Output::Status(_) | Output::Acted(_) | Output::NotReady | Output::Slot(..) => {}
        }
    }

    /// Sends an mDNS query, which every server in reach answers. If a server asks, every browsing device overhears its
    /// answer.
    fn query(&mut self, id: DeviceId, interval: Duration) {
        self.schedule(self.now + interval, id, DeviceEvent::Query(interval));
        let listeners: Vec<DeviceId> = match self.devices[id.0].serves() {
            true => {
                (0..self.devices.len()).map(DeviceId).filter(|other| self.devices[other.0].browsing.is_some()).collect()
            }
            false => self.servers.clone(),
        };
        for other in listeners.into_iter().filter(|&other| other != id) {
            for (server, listener) in [(other, id), (id, other)] {
                if self.multicast && self.devices[server.0].serves() && self.network.passes(server, listener) {
                    let at = self.now + self.delay.draw(&mut self.rng) * 2;
                    self.schedule(
                        at,
                        listener,
                        DeviceEvent::Input(OwnedInput::found(
                            self.network.address(server, listener),
                            Some(self.node(server)),
                        )),
                    );
                }
            }
        }
    }
}

/// A stable sort. The items are large and the keys small, so each item is moved once.
fn sort<T: Send, K: Ord + Send>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if items.len() < 4 * MIN_PARALLEL { items.sort_by_cached_key(key) } else { items.par_sort_by_cached_key(key) }
}
