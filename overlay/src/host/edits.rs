//! A host goes on with an edited app, without a break in its frames.

use std::sync::Arc;

use sage_aggregation::{Action, Time, quoted};

use super::{Balance, Host};
use crate::App;
use crate::app::Group;
use crate::picks::Picks;
use crate::settings::Settings;
use crate::table::{Seat, Table};

impl Host {
    /// Whether it could run `app`.
    pub fn can_run(&self, app: &App) -> Result<(), String> {
        let missing = app.algorithms().find(|name| !self.decisions.has_algorithm(name));
        missing.map_or(Ok(()), |name| Err(format!("this program has registered no algorithm {}", quoted(name))))
    }

    pub fn adopt(&mut self, now: Time, settings: Arc<Settings>) {
        let older = std::mem::replace(&mut self.settings, settings.clone());
        let (older, app) = (&older.app, &settings.app);
        self.decisions.adopt(older, &settings);
        if std::mem::replace(&mut self.tag, settings.tag()) == self.tag {
            return;
        }
        self.presses.rearrange(older, app);
        self.ballots.rearrange(older, app);
        if !app.groups().iter().map(|group| &group.name).eq(older.groups().iter().map(|group| &group.name)) {
            self.balance = Balance::new(now, app);
        }
        // What holders last reported stands in until they have the new settings.
        let mut picks = std::mem::take(&mut self.picks);
        let carry_over = |group: &Group| {
            let Some(was) = older.group_named(&group.name).map(usize::from) else {
                return (Picks::default(), vec![Seat::alone(settings.host)]);
            };
            let origin = |action| older.groups()[was].continuous.iter().position(|old| sums_alike(old, action));
            picks[was].rearrange(&Vec::from_iter(group.continuous.iter().map(origin)));
            (std::mem::take(&mut picks[was]), self.table.groups[was].clone())
        };
        let groups;
        (self.picks, groups) = app.groups().iter().map(carry_over).unzip();
        // Ticks go on from where they are.
        let last_frame = self.table.origin.micros() + self.tick as i64 * older.period().as_micros() as i64;
        let start = if app.period() == older.period() { last_frame } else { now.micros() };
        let origin = Time::from_micros(start - self.tick as i64 * self.period_micros());
        self.table = Arc::new(Table { origin, groups, ..(*self.table).clone() });
    }
}

/// Whether a summary of one is a summary of the other.
fn sums_alike(a: &Action, b: &Action) -> bool {
    let (a, b) = (a.spec(), b.spec());
    (&a.name, a.aggregate, &a.choices, a.range, a.axes, a.granularity)
        == (&b.name, b.aggregate, &b.choices, b.range, b.axes, b.granularity)
}
