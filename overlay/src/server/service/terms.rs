//! The terms on which a server's sources take part: the period in force, and what the operator has set.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Slot, Time, quoted};

use super::Service;
use crate::outbox::Outbox;
use crate::server::Members;
use crate::server::courier::Pending;
use crate::table::Switches;
use crate::wire::Errand;
use crate::{LinkId, NodeId, limits, millis};

/// How long a source may take to hear that the period is shorter again.
const GRACE: Duration = Duration::from_secs(6);

/// What can change in the terms of a running app.
#[derive(Default, PartialEq)]
pub(in crate::server) struct Told {
    version: (u64, u32),
    live: bool,
    servers: Vec<NodeId>,
    period_ms: u32,
    pub rounds: BTreeMap<String, u64>,
    pub switches: Switches,
    /// The app that phones should show.
    pub featured: Option<String>,
}

impl Service {
    /// A TTL or a presence grows with the period, or slowed sources would expire between sends.
    pub fn stretched(&self, lifetime: Duration) -> Duration {
        let base = self.app().spec().period_ms;
        if self.period_ms <= base { lifetime } else { lifetime * self.period_ms / base }
    }

    /// Takes on the longest period that this server or one above it asks for.
    pub fn follow_period(&mut self, now: Time, members: &Members, out: &mut Outbox) {
        let spec = self.settings.app.spec();
        let above = self.table().into_iter().flat_map(|table| table.ancestors(self.me)).chain([self.settings.host]);
        let asked = above.filter_map(|node| members.beacon(node)?.periods.iter().find(|(tag, _)| *tag == self.tag));
        let longest = (f64::from(spec.period_ms) * spec.adapt.max) as u32;
        let period_ms = asked.map(|&(_, period_ms)| period_ms.min(longest)).fold(self.governor.period_ms(), u32::max);
        let (before, base, name) =
            (std::mem::replace(&mut self.period_ms, period_ms), spec.period_ms, quoted(&spec.name));
        if before <= base && period_ms > base {
            let who = if self.governor.period_ms() == period_ms { "this device" } else { "a server above this one" };
            out.warn(format!("{who} is overloaded, so sources of {name} send less often for now"));
        } else if before > base && period_ms <= base {
            out.tell(format!("{name} is back at its own period"));
        }
        if before > period_ms.max(base) {
            self.grace = (if now < self.grace.1 { before.max(self.grace.0) } else { before }, now + GRACE);
        } else if period_ms > before.max(base) {
            let groups = self.settings.app.groups();
            self.relay.prolong(now, |group, slot| match slot {
                Slot::Presence => millis(spec.presence_ms) * period_ms / base,
                Slot::Action(index) => groups[group].continuous[index].ttl() * period_ms / base,
            });
            self.plan_batch(now);
        }
    }

    /// Notes what sources should now be told. If that is news, none of them has been.
    pub fn gather_news(&mut self, now: Time, members: &Members, featured: Option<String>) {
        let serving = members.all().filter(|(node, beacon)| *node != self.me && beacon.serving.contains(&self.tag));
        let told = Told {
            version: self.settings.version(),
            live: self.is_live(),
            servers: serving.map(|(node, _)| node).collect(),
            period_ms: self.period_ms,
            rounds: self.table().map_or(&self.told.rounds, |table| &table.rounds).clone(),
            switches: self.switches().clone(),
            featured,
        };
        let mut before = std::mem::replace(&mut self.told, told);
        // One more server is no news to those who have been told of enough.
        if before.servers.len() >= limits::OFFERS
            && before.servers.iter().all(|old| self.told.servers.binary_search(old).is_ok())
        {
            before.servers.clone_from(&self.told.servers);
        }
        if before != self.told {
            self.untold = self.clients.iter().copied().collect();
        }
        // Only the host can tell another server that a source was in before the lock.
        if self.told.switches.locked && (!before.switches.locked || before.version != self.told.version) {
            for &source in self.met.keys() {
                self.courier.carry(Pending::plain(now, LinkId::LOCAL, Errand::Vouch(source)));
            }
        }
    }

    /// As the host last said.
    pub fn switches(&self) -> &Switches {
        self.table().map_or(&self.told.switches, |table| &table.switches)
    }
}
