//! The host's part in fitting the channel: it takes the servers' reports, and tells the operator.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::HostedApp;
use crate::air::AirReport;
use crate::identity::NodeId;
use crate::machine::Outbox;
use crate::membership::Members;

/// The level moves several times at the start of a jam, and the log need not have each step.
const WARNING_INTERVAL: Duration = Duration::from_secs(2);
const CURE: &str = "What helps: a cable from this computer to the router, another access point on another channel, or a longer period_ms. Another laptop does not.";

impl HostedApp {
    pub fn on_air_report(&mut self, now: Time, from: NodeId, report: AirReport) {
        self.air.on_report(now, from, report);
    }

    /// Moves the level, which the next table carries.
    pub fn follow_air(&mut self, now: Time, members: &Members, out: &mut Outbox) {
        let servers = members.all().filter(|(_, beacon)| beacon.serving.contains(&self.tag));
        self.air.decide(now, self.settings.host, servers.map(|(node, beacon)| (node, beacon.clients)));
        if now - self.air_warning.1 < WARNING_INTERVAL {
            return;
        }
        let (spec, name) = (self.app().spec(), quoted(self.app().name()));
        let given_up = self.air.air().level.given_up(spec.period_ms, spec.adapt.max).join("; ");
        let warning = match given_up.is_empty() {
            false => Some(format!("The Wi-Fi is full, so in {name} {given_up}. {CURE}")),
            true => (self.air.has_lasting_queue(now))
                .then(|| format!("The Wi-Fi is full, and {name} is late because its `adaptation` is \"none\". {CURE}")),
        };
        if warning != self.air_warning.0 {
            match &warning {
                Some(warning) => out.warn(warning.clone()),
                None => out.info(format!("the Wi-Fi has room again, and {name} is back on its own terms")),
            }
            self.air_warning = (warning, now);
        }
    }
}
