//! Sums the servers' censuses of congested links, and tells the operator when the channel is full.

use std::collections::BTreeMap;

use sage_aggregation::{Frame, Time, quoted};

use crate::air::{Census, Room};
use crate::app::App;
use crate::identity::NodeId;
use crate::machine::Outbox;
use crate::timeouts::{CENSUS_TTL, CHANNEL_WARNING_INTERVAL};

const CURE: &str = "What helps: a cable from this computer to the router, another access point on another channel, or a longer period_ms. Another laptop does not.";

#[derive(Default)]
pub(super) struct Congestion {
    /// Each server's last census, and when it came.
    reports: BTreeMap<NodeId, (Time, Census)>,
    pub room: Room,
    /// What the desk says, while the channel is full.
    pub warning: Option<String>,
    /// How many people the last line in the log had as affected, and when it was written.
    logged_affected: u32,
    logged_at: Time,
}

impl Congestion {
    pub fn on_census(&mut self, now: Time, from: NodeId, census: Census) {
        self.reports.insert(from, (now, census));
    }

    pub fn follow(&mut self, now: Time, app: &App, last_frame: &Frame, out: &mut Outbox) {
        self.reports.retain(|_, (at, _)| now - *at < CENSUS_TTL);
        let mut census = Census::default();
        for &(_, report) in self.reports.values() {
            census.merge(report);
        }
        let affected = census.affected;
        let population = last_frame.groups.values().fold(0, |all, group| group.population.saturating_add(all));
        let was_full = self.room.is_full;
        self.room.update(census, population.max(affected));
        self.warning = self.room.is_full.then(|| self.describe(app));
        let Some(warning) = &self.warning else {
            if was_full {
                out.info(format!("the Wi-Fi has room again, and {} is back on its own terms", quoted(app.name())));
            }
            return;
        };
        let has_grown = affected > self.logged_affected.saturating_add(self.logged_affected / 4);
        if !was_full || (has_grown && now - self.logged_at >= CHANNEL_WARNING_INTERVAL) {
            out.warn(warning.clone());
            self.logged_affected = affected;
            self.logged_at = now;
        }
    }

    fn describe(&self, app: &App) -> String {
        let name = quoted(app.name());
        let Room { census, people, .. } = self.room;
        let share = format!("about {} of {} people", rounded(census.affected), rounded(people));
        let given_up = census.given_up().join("; ");
        if !app.adapts() {
            format!("The Wi-Fi is full for {share}, and {name} is late because its `adaptation` is \"none\". {CURE}")
        } else if given_up.is_empty() {
            format!("The Wi-Fi is full for {share} in {name}. {CURE}")
        } else {
            format!("The Wi-Fi is full for {share} in {name}. For them, {given_up}. {CURE}")
        }
    }
}

/// A count to two significant digits, so that the desk's text does not change with each phone.
fn rounded(count: u32) -> u32 {
    let unit = 10_u32.pow(count.max(10).ilog10() - 1);
    count.saturating_add(unit / 2) / unit * unit
}
