//! Carries what was said under an older version of an app over to an edited one, by the names of groups and actions.

use sage_aggregation::{History, Kind, Slot, Update, Value};

use super::App;
use crate::app::ActionId;

impl App {
    /// What an action and a value of the `older` version are in this one.
    pub(crate) fn translate(
        &self,
        older: &Self,
        id: ActionId,
        value: Option<Value>,
    ) -> Option<(ActionId, Option<Value>)> {
        let was = older.groups.get(usize::from(id.group))?;
        let (group, was) = (self.group_named(&was.name)?, was.actions.get(usize::from(id.action))?);
        let mut actions = (0..).zip(&self.groups[usize::from(group)].actions);
        let (index, action) = actions.find(|(_, action)| (action.name(), action.kind()) == (was.name(), was.kind()))?;
        let value = value.map(|value| action.read(&was.write(value))).transpose().ok()?.flatten();
        Some((ActionId { group, action: index }, value))
    }

    /// Each group that both versions have: its index in the `older` one, and in this one.
    pub(crate) fn kept_groups(&self, older: &Self) -> impl Iterator<Item = (u8, u8)> {
        (0..).zip(&older.groups).filter_map(|(was, group)| Some((was, self.group_named(&group.name)?)))
    }

    /// The records of a `group` of the `older` version, as far as this one has a place for them.
    pub(crate) fn translate_history(&self, older: &Self, group: u8, history: &History) -> History {
        let actions = (0..).zip(&older.groups[usize::from(group)].actions);
        let continuous = actions.filter(|(_, action)| action.kind() == Kind::Continuous);
        let ids: Vec<_> = continuous.map(|(action, _)| ActionId { group, action }).collect();
        let slot_of = |id: ActionId| Slot::Action(self.groups[usize::from(id.group)].continuous_index(id.action));
        let mut translated = History::default();
        for (source, record) in history.records() {
            for (slot, &update) in record.updates() {
                let moved = match slot {
                    Slot::Presence => Some((slot, update.value)),
                    Slot::Action(index) => {
                        self.translate(older, ids[index], update.value).map(|(id, value)| (slot_of(id), value))
                    }
                };
                if let Some((slot, value)) = moved {
                    translated.record(source).apply(slot, Update { value, ..update });
                }
            }
        }
        translated
    }
}
