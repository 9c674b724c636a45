//! A host goes on with an edited app, without a break in its frames.

use std::sync::Arc;

use sage_aggregation::{Action, AggregateKind, Time, quoted};

use super::HostedApp;
use super::balance::Balance;
use super::hosted_app::app_file_hash;
use super::tallies::Tallies;
use crate::app::{App, Group};
use crate::host::LocalSetup;
use crate::identity::tickets::TicketHashes;
use crate::serving::holder::CellSummaries;
use crate::show::{Forced, Switch};
use crate::wire::settings::Settings;
use crate::wire::table::{Assignment, Table};

impl HostedApp {
    /// Goes on with `app`.
    pub(super) fn edit(
        &mut self,
        now: Time,
        app: App,
        ticket_secret: Option<[u8; 32]>,
        local: &LocalSetup,
    ) -> Result<(), String> {
        if let Some(name) = app.algorithms().find(|name| !self.script_results.has_algorithm(name)) {
            return Err(format!("this program has registered no algorithm {}", quoted(name)));
        }
        self.ticket_secret = ticket_secret.unwrap_or(self.ticket_secret);
        self.app_file = app_file_hash(&app, &local.outputs);
        (self.fingerprints, self.with_answers) = (app.fingerprints(), app);
        let app = self.with_answers.without_answers();
        self.air.retune(&app, self.adapter.as_ref());
        self.published_secrets = self.ticket_secrets(&app);
        let (old, tickets) = (&self.settings, TicketHashes::of(app.tickets(), &self.published_secrets));
        let (counter, layout) = (old.counter + 1, old.layout + u32::from(!app.has_layout_of(&old.app)));
        let (older, settings) =
            (old.clone(), Settings { counter, layout, app, tickets, pages: local.pages.clone(), ..**old });
        if !self.is_published() {
            self.ballots.tallies = Tallies::new(&older.app, self.journal.ledger());
        }
        let counted = older.app.ballots().map(|name| (name.into(), self.ballots.tallies.votes(name))).collect();
        self.adopt(now, Arc::new(settings));
        // The file of a host that is not active has no say in the show yet.
        let released =
            if self.is_published() { self.release_impossible_results(now, Some(&older.app)) } else { Vec::new() };
        self.follow_scene(now);
        self.note_edit(&older.app, &counted, &released);
        Ok(())
    }

    /// Releases the frozen and overridden results that the app could not give, and returns their actions' names.
    pub(super) fn release_impossible_results(&mut self, now: Time, older: Option<&App>) -> Vec<String> {
        let is_impossible = |forced: &&Forced| {
            let Some(action) = self.app().find(&forced.group, &forced.action) else { return false };
            // A sum may be any number, so only a change of range tells against it.
            let shape = |action: &Action| {
                (action.kind(), action.spec().range.filter(|_| action.spec().aggregate == AggregateKind::Sum))
            };
            let before = older.and_then(|older| older.find(&forced.group, &forced.action));
            !forced.is_possible(action) || before.is_some_and(|before| shape(before) != shape(action))
        };
        let impossible = Vec::from_iter(self.controls().forced.iter().filter(is_impossible).cloned());
        let release = |Forced { group, action, .. }| {
            self.journal.set(now, Switch::Released { group, action: String::clone(&action) });
            action
        };
        impossible.into_iter().map(release).collect()
    }

    fn adopt(&mut self, now: Time, settings: Arc<Settings>) {
        let older = std::mem::replace(&mut self.settings, settings.clone());
        let (older, app) = (&older.app, &settings.app);
        self.script_results.adopt(older, &settings);
        if std::mem::replace(&mut self.tag, settings.tag()) == self.tag {
            return;
        }
        self.presses.translate(older, app);
        self.ballots.tallies = Tallies::new(app, self.journal.ledger());
        if !app.groups().iter().map(|group| &group.name).eq(older.groups().iter().map(|group| &group.name)) {
            self.balance = Balance::new(now, app);
        }
        // What holders last reported stands in until they have the new settings.
        let mut summaries = std::mem::take(&mut self.summaries);
        let carry_over = |group: &Group| {
            let Some(was) = older.group_named(&group.name).map(usize::from) else {
                return (CellSummaries::default(), vec![Assignment::alone(settings.host)]);
            };
            let origin = |action| older.groups()[was].continuous.iter().position(|old| sums_alike(old, action));
            summaries[was].translate(&Vec::from_iter(group.continuous.iter().map(origin)));
            (std::mem::take(&mut summaries[was]), self.table.groups[was].clone())
        };
        let groups;
        (self.summaries, groups) = app.groups().iter().map(carry_over).unzip();
        // Ticks go on from where they are.
        let last_frame = self.table.origin.micros() + self.tick as i64 * older.period().as_micros() as i64;
        let start = if app.period() == older.period() { last_frame } else { now.micros() };
        let origin = Time::from_micros(start - self.tick as i64 * self.period_micros());
        self.table = Arc::new(Table { origin, groups, ..(*self.table).clone() });
    }
}

/// Whether a summary of one action is a summary of the other.
fn sums_alike(a: &Action, b: &Action) -> bool {
    let (a, b) = (a.spec(), b.spec());
    (&a.name, a.aggregate, &a.choices, a.range, a.axes, a.granularity)
        == (&b.name, b.aggregate, &b.choices, b.range, b.axes, b.granularity)
}
