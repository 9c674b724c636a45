//! The host's part in fitting the channel: it takes the servers' reports, and tells the operator.

use sage_aggregation::{Time, quoted};

use crate::air::AirController;
use crate::app::App;
use crate::host::Context;
use crate::host::common::Common;
use crate::timeouts::CHANNEL_WARNING_INTERVAL;
use crate::wire::settings::Settings;

const CURE: &str = "What helps: a cable from this computer to the router, another access point on another channel, or a longer period_ms. Another laptop does not.";

pub(super) struct Congestion {
    pub controller: AirController,
    /// What the operator has been told of a full channel, and when that last changed.
    pub warning: Option<String>,
    warned: Time,
}

impl Congestion {
    pub fn new(app: &App, common: &Common) -> Self {
        Self {
            controller: AirController::new(app, common.config.adapter.as_ref()),
            warning: None,
            warned: Time::LONG_AGO,
        }
    }

    pub fn retune(&mut self, app: &App, common: &Common) {
        self.controller.retune(app, common.config.adapter.as_ref());
    }

    /// Moves the level, which the next table carries.
    pub fn follow(&mut self, cx: &mut Context<'_>, settings: &Settings) {
        let tag = settings.tag();
        let servers = cx.membership.members.all().filter(|(_, beacon)| beacon.serving.contains(&tag));
        self.controller.decide(cx.now, settings.host, servers.map(|(node, beacon)| (node, beacon.clients)));
        if cx.now - self.warned < CHANNEL_WARNING_INTERVAL {
            return;
        }
        let spec = settings.app.spec();
        let name = quoted(&spec.name);
        let given_up = self.controller.air().level.given_up(spec.period_ms, spec.adapt.max).join("; ");
        let warning = if !given_up.is_empty() {
            Some(format!("The Wi-Fi is full, so in {name} {given_up}. {CURE}"))
        } else if self.controller.has_lasting_queue(cx.now) {
            Some(format!("The Wi-Fi is full, and {name} is late because its `adaptation` is \"none\". {CURE}"))
        } else {
            None
        };
        if warning != self.warning {
            match &warning {
                Some(warning) => cx.out.warn(warning.clone()),
                None => cx.out.info(format!("the Wi-Fi has room again, and {name} is back on its own terms")),
            }
            self.warning = warning;
            self.warned = cx.now;
        }
    }
}
