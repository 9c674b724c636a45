//! Warns of missing summaries and copies, once they have been missing for longer than placement takes.

use sage_aggregation::{Time, quoted};

use crate::host::Context;
use crate::timeouts::SHORTFALL_DELAY;
use crate::wire::settings::Settings;

#[derive(Default)]
pub(in crate::host) struct Shortfalls {
    /// Since when some cells have had no summary.
    uncovered: Option<Time>,
    /// Since when a task has had too few holders.
    short_of_copies: Option<Time>,
    pub warnings: Vec<String>,
}

impl Shortfalls {
    /// `covered` is the share of its cells that the worst covered group has.
    pub fn follow(&mut self, cx: &Context<'_>, settings: &Settings, covered: f64, is_channel_full: bool) {
        let members = &cx.membership.members;
        let lacks_copies =
            settings.tasks().any(|task| members.holders(task.id).count() < cx.rules.need(task.weights) as usize);
        // One laptop alone is a whole show, and its death ends that anyway.
        let is_short = lacks_copies && members.all().len() > 1 && !is_channel_full;
        self.uncovered = (covered < 1.0).then(|| self.uncovered.unwrap_or(cx.now));
        self.short_of_copies = is_short.then(|| self.short_of_copies.unwrap_or(cx.now));

        let name = quoted(settings.app.name());
        let has_lasted = |since: Time| cx.now - since >= SHORTFALL_DELAY + settings.app.period();
        self.warnings.clear();
        if self.uncovered.is_some_and(has_lasted) {
            let missing = 100.0 - 100.0 * covered;
            self.warnings.push(format!(
                "About {missing:.0} % of the crowd of {name} is not being counted: a node is not answering."
            ));
        }
        if self.short_of_copies.is_some_and(has_lasted) {
            self.warnings.push(format!("{name} has fewer copies than it asks for, so losing a node may show for a moment. Start sage-node on another laptop, or accept one that has offered."));
        }
    }
}
