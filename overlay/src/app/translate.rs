//! Carries what was said under an older version of an app over to an edited one, by the names of groups and actions.

use sage_aggregation::{History, Kind, Slot, Value};

use super::{ActionId, App};

impl App {
    /// What an action and a value of the `older` version are in this one.
    pub(crate) fn translate(
        &self,
        older: &Self,
        id: ActionId,
        value: Option<Value>,
    ) -> Option<(ActionId, Option<Value>)> {
        let old_group = older.groups.get(usize::from(id.group))?;
        let old = old_group.actions.get(usize::from(id.action))?;
        let id = self.id_of(&old_group.name, old.name())?;
        let action = self.action(id, old.kind())?;
        let Some(value) = value else { return Some((id, None)) };
        Some((id, action.read(&old.write_as_given(value)).ok()?))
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
        let mut translated = History::default();
        for (source, record) in history.records() {
            for (mut slot, &(mut update)) in record.updates() {
                if let Slot::Action(index) = slot {
                    let Some((id, value)) = self.translate(older, ids[index], update.value) else { continue };
                    slot = Slot::Action(self.groups[usize::from(id.group)].continuous_index(id.action));
                    update.value = value;
                }
                translated.record(source).apply(slot, update);
            }
        }
        translated
    }
}
