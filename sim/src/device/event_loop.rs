//! Runs one device for a span of time so short that nothing it does can reach another device within it.

use std::ops::RangeInclusive;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Input, Machine, Output};

use super::costs::Meter;
use super::{Device, DeviceId, OwnedInput, Role};
use crate::network::{End, Payload};

/// What a device does to the rest of the world.
pub(crate) enum Effect {
    Send(End, Payload),
    /// The device must run again at this time.
    Alarm(Time),
    Other(Box<Output>),
}

pub(crate) struct TimedEffect {
    pub at: Time,
    pub device: DeviceId,
    pub effect: Effect,
}

#[derive(Default)]
pub(crate) struct Effects {
    pub caused: Vec<TimedEffect>,
    /// A scratch buffer for a machine's outputs, kept for its allocation.
    outputs: Vec<Output>,
}

impl Effects {
    pub fn with_capacity(effects: usize) -> Self {
        Self { caused: Vec::with_capacity(effects), outputs: Vec::new() }
    }
}

impl Device {
    /// Handles the device's timers and the inputs in `arrives`, as far as its processor gets within `span`.
    pub fn run_span(
        &mut self,
        id: DeviceId,
        span: &RangeInclusive<Time>,
        arrives: impl Iterator<Item = (Time, OwnedInput)>,
        effects: &mut Effects,
    ) {
        let (mut arrives, until) = (arrives.peekable(), *span.end());
        self.processor.free_at = self.processor.free_at.max(*span.start());
        let next = loop {
            let free_at = self.processor.free_at;
            if !self.running || self.frozen {
                break Time::NEVER;
            } else if free_at > until {
                break free_at;
            } else if !self.processor.pending.is_empty() {
                effects.outputs = std::mem::take(&mut self.processor.pending);
                self.emit(id, free_at, effects);
                continue;
            }
            let when = |input: Option<&(Time, OwnedInput)>| input.map_or(Time::NEVER, |&(at, _)| at);
            let (arrived, computed) =
                (when(self.processor.waiting.front().or(arrives.peek())), when(self.processor.computing.front()));
            let (input_at, due) = (arrived.min(computed), self.due());
            let now = input_at.min(due).max(free_at);
            if now > until {
                break now;
            }
            // When the device is behind, timers and input alternate, so that neither starves the other. At one instant,
            // input is first.
            let is_behind = input_at.min(due) < now;
            let input = if due <= now && (input_at > now || (is_behind && self.processor.may_wake(now))) {
                self.count_wake(now);
                None
            } else if computed < arrived {
                self.processor.computing.pop_front()
            } else {
                self.processor.waiting.pop_front().or_else(|| arrives.next())
            };
            let (since, input) = input.unwrap_or((now, OwnedInput::Wake));
            self.handle(now, input.input(), now - since, &mut effects.outputs);
            match self.processor.free_at > now {
                true => self.processor.pending = std::mem::take(&mut effects.outputs),
                false => self.emit(id, now, effects),
            }
        };
        if self.running {
            self.processor.waiting.extend(arrives);
        }
        if self.alarm <= until {
            self.alarm = Time::NEVER;
        }
        if next < self.alarm {
            self.alarm = next;
            effects.caused.push(TimedEffect { at: until, device: id, effect: Effect::Alarm(next) });
        }
    }

    /// Loads what `run_span` reads first into the cache. A large crowd does not fit there, and if this is done for
    /// several devices in a row, their misses overlap.
    pub fn prefetch(&self) {
        let queued = self.processor.waiting.len() + self.processor.pending.len() + self.processor.computing.len();
        std::hint::black_box((
            queued,
            self.links.first().map(|(&link, _)| link),
            self.log.wakes,
            self.log.bytes_sent,
            self.alarm,
        ));
        if let Role::Source(source) = &self.role {
            std::hint::black_box((source.deadline(), source.is_ready()));
        }
    }

    /// The deadline of the device's machine, by the world's clock.
    pub fn due(&mut self) -> Time {
        self.machine().map(|machine| machine.deadline()).map_or(Time::NEVER, |deadline| self.clock.global(deadline))
    }

    /// Counts a wake, and panics on a deadline that waking does not move: that would burn a real device's CPU.
    fn count_wake(&mut self, now: Time) {
        self.log.wakes += 1;
        self.repeated_wakes = if self.last_wake == now { self.repeated_wakes + 1 } else { 0 };
        self.last_wake = now;
        assert!(self.repeated_wakes < 10_000, "{:?} spins at {now:?}", self.node);
    }

    fn handle(&mut self, now: Time, input: Input<'_>, waited: Duration, outputs: &mut Vec<Output>) {
        let (local, log) = (self.local(now), &mut self.log);
        self.processor.free_at = now;
        if let (Some(heard), Input::Received(_, bytes) | Input::Gossip(_, bytes)) = (&mut log.heard, input) {
            heard.push((now, bytes.to_vec()));
        }
        match input {
            Input::Received(_, bytes) => {
                (log.bytes_received, log.messages_received) =
                    (log.bytes_received + bytes.len() as u64, log.messages_received + 1)
            }
            Input::Gossip(_, bytes) => log.gossip_bytes += bytes.len() as u64,
            _ => {}
        }
        match (&mut self.role, self.processor.costs.as_deref(), input) {
            (Role::Server(server, _), Some(costs), _) => {
                let meter = Meter::start(server, &input, costs);
                if !waited.is_zero() {
                    let wait = if matches!(input, Input::Received(..)) { Input::Waited } else { Input::Behind };
                    server.handle(local, wait(waited), outputs);
                }
                server.handle(local, input, outputs);
                let cost = self.processor.slowed(meter.read(server, outputs, costs));
                log.busy += cost;
                self.processor.add_work(now, cost, matches!(input, Input::Wake));
            }
            (Role::Socket, _, Input::Received(_, bytes)) => {
                log.messages.push(serde_json::from_slice(bytes).expect("a server sends JSON to a socket"));
            }
            _ => self.machine().into_iter().for_each(|machine| machine.handle(local, input, outputs)),
        }
    }

    fn emit(&mut self, id: DeviceId, now: Time, Effects { caused, outputs }: &mut Effects) {
        let timed = |effect| TimedEffect { at: now, device: id, effect };
        for output in outputs.drain(..) {
            match output {
                _ if !self.running => {}
                Output::Send(link, bytes) => {
                    caused.extend(self.sending(link, &bytes).map(|end| timed(Effect::Send(end, payload(bytes)))))
                }
                Output::Compute(job) => {
                    self.log.script_folds += u64::from(job.folds().is_some());
                    self.log.scripting += self.processor.compute(now, *job);
                }
                Output::Frame(frame) | Output::Seen(frame) | Output::Relayed(frame, _) => {
                    self.log.frames.push((now, frame))
                }
                Output::Lease(app, lease) => drop(self.leases.insert(app, lease.until)),
                Output::Drive(frame) => {
                    let may_drive = self.leases.get(&frame.app).is_some_and(|&until| self.local(now) < until);
                    self.log.driven.extend(may_drive.then_some((now, frame)));
                }
                Output::Keys(..) => {}
                Output::Reply(reply) => self.log.replies.push(reply),
                Output::Notice(notice) => self.log.notices.push(notice.text),
                output => {
                    self.running = !matches!(output, Output::Done(_));
                    caused.push(timed(Effect::Other(Box::new(output))));
                }
            }
        }
    }
}

fn payload(bytes: Vec<u8>) -> Payload {
    if bytes.len() <= Payload::new().inline_size() { Payload::from_slice(&bytes) } else { Payload::from_vec(bytes) }
}
