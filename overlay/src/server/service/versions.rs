//! A service goes on when its host restarts, or its app is edited.

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{History, Kind, Slot, Time, Update};

use super::Service;
use crate::adapt::Governor;
use crate::settings::Settings;
use crate::{AdapterMaker, App};

/// How long the table for an edited app may take to come.
const CHANGE: Duration = Duration::from_secs(1);

impl Service {
    /// Goes on under a new run of the same app, with the sources and values that it has.
    pub fn resume(&mut self, now: Time, settings: Arc<Settings>) {
        self.live = self.live.filter(|_| settings.host == self.settings.host);
        (self.tag, self.settings) = (settings.tag(), settings);
        self.courier.void_presses();
        self.detach(now);
    }

    /// Takes on an edit that has left the layout as it was.
    pub fn amend(&mut self, settings: Arc<Settings>, adapter: Option<&AdapterMaker>) {
        let (old, new) = (self.app().spec(), settings.app.spec());
        if (old.adaptation, old.adapt) != (new.adaptation, new.adapt) {
            self.governor = Governor::new(settings.app.period(), new.adaptation, new.adapt, adapter);
        }
        self.settings = settings;
    }

    /// Takes over from the service of another layout, if that was in the same run of the host.
    pub fn inherit(&mut self, now: Time, old: &mut Self) {
        if (self.settings.host, self.settings.epoch) != (old.settings.host, old.settings.epoch) {
            return;
        }
        let (older, app) = (&old.settings.app, &self.settings.app);
        for (index, was) in older.groups().iter().enumerate() {
            let Some(group) = app.group_named(&was.name).map(usize::from) else { continue };
            let carry = |history: &History| translate(history, (older, index as u8), (app, group));
            *self.relay.history(group) = carry(old.relay.history(index));
            self.holders[group].cells =
                old.holders[index].cells.iter().map(|(&cell, history)| (cell, carry(history))).collect();
        }
        std::mem::swap(&mut self.courier, &mut old.courier);
        self.courier.rearrange(&old.settings.app, &self.settings.app);
        (self.met, self.told) = (std::mem::take(&mut old.met), std::mem::take(&mut old.told));
        (self.live, self.changing_until) = (old.live, Some(now + CHANGE));
    }
}

/// The records of a group of an `older` version of the app, as far as `app` has a place for them.
fn translate(history: &History, (older, was): (&App, u8), (app, group): (&App, usize)) -> History {
    let actions = (0..).zip(&older.groups()[usize::from(was)].actions);
    let places: Vec<u8> =
        actions.filter(|(_, action)| action.kind() == Kind::Continuous).map(|(place, _)| place).collect();
    let mut translated = History::default();
    for (source, record) in history.records() {
        for (slot, &update) in record.updates() {
            let moved = match slot {
                Slot::Presence => Some((slot, update.value)),
                Slot::Action(held) => app
                    .translate(older, (was, places[held]), update.value)
                    .map(|((_, place), value)| (Slot::Action(app.groups()[group].continuous_index(place)), value)),
            };
            moved
                .into_iter()
                .for_each(|(slot, value)| _ = translated.record(source).apply(slot, Update { value, ..update }));
        }
    }
    translated
}
