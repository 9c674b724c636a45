//! The task of an output that sends OSC, Art-Net or sACN.

use std::time::Instant;

use sage_overlay::{App, Lease};
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;

use super::dmx::{self, Universe};
use super::merger::{Destination, Levels, Merger, Part};
use super::osc::Messages;
use super::udp::Udp;
use super::{Config, OutputKey, Permits};
use crate::Frames;
use crate::app::outputs::Output;

pub(super) struct Sender {
    pub key: OutputKey,
    pub permits: Permits,
    pub merger: Merger,
    pub universe: Universe,
    pub udp: Udp,
    pub has_begun: bool,
}

impl Sender {
    /// A host that may not send still follows the frames, so it has the levels when it takes over.
    pub async fn run(mut self, mut configs: watch::Receiver<Config>, mut frames: Frames) {
        let (mut messages, mut steps) = (Messages::default(), tokio::time::interval(dmx::STEP));
        steps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut output, mut app) = configs.borrow_and_update().clone();
        loop {
            tokio::select! {
                // Frames first, so that the last ones are sent before the end.
                biased;
                Some(frame) = frames.recv() => match &output {
                    _ if frame.app != app.name() => {}
                    Output::Osc(osc) => {
                        let packets = messages.packets(osc, &app, &frame);
                        self.udp.send(self.lease(&output, &app).map(|_| packets).unwrap_or_default()).await;
                    }
                    _ => output.dmx().into_iter().for_each(|dmx| self.universe.aim(dmx, &app, &frame)),
                },
                changed = configs.changed() => match changed {
                    Ok(()) => (output, app) = configs.borrow_and_update().clone(),
                    Err(_) => break,
                },
                _ = steps.tick(), if output.dmx().is_some() => {
                    let levels = output.dmx().and_then(|dmx| self.universe.step(dmx, Instant::now()));
                    self.send_levels(&output, &app, levels.unwrap_or_default(), self.lease(&output, &app)).await;
                }
            }
        }
        // After a handover the stream is the other host's, and must neither fade nor end.
        let (lease, mut last) = (self.lease(&output, &app), Levels::new());
        for levels in output.dmx().map(|dmx| self.universe.final_levels(dmx)).unwrap_or_default() {
            last.clone_from(&levels);
            if lease.is_some() {
                steps.tick().await;
                self.universe.repeat();
                self.send_levels(&output, &app, levels, lease).await;
            }
        }
        for packet in lease.map(|_| self.universe.goodbyes(&output)).unwrap_or_default() {
            steps.tick().await;
            self.udp.send(vec![packet]).await;
        }
        if let Some(destination) = Destination::of(&output, self.udp.receiver()) {
            let part = Part { destination, levels: last, is_sending: false, has_ended: true };
            self.merger.merge(&self.key, part);
        }
    }

    fn lease(&self, output: &Output, app: &App) -> Option<Lease> {
        self.permits.lease(app.name()).or(output.runs_on_standby().then_some(Lease::NONE))
    }

    async fn send_levels(&mut self, output: &Output, app: &App, levels: Levels, lease: Option<Lease>) {
        let Some(destination) = Destination::of(output, self.udp.receiver()) else { return };
        let has_levels = !levels.is_empty();
        let part = Part { destination, levels, is_sending: lease.is_some(), has_ended: false };
        let merged = self.merger.merge(&self.key, part);
        // After a restart, lamps must not blink while another app has yet to make its first frame.
        self.has_begun |= has_levels && merged.is_whole;
        let lease = lease.filter(|_| merged.is_sender && self.has_begun);
        // The host may have joined another's show.
        self.universe.id = self.permits.source_id(app.name(), output.dmx().map_or(0, |dmx| dmx.source));
        let packets = self.universe.packets(output, merged.slots, Instant::now(), lease);
        self.udp.send(packets).await;
    }
}
