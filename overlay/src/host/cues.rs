//! Which cue each group has, and how servers hear of it. Cues are in the journal, so they outlast a takeover.

use std::sync::Arc;

use sage_aggregation::Named;

use super::HostedApp;
use crate::app::{Cue, Group};
use crate::machine::Outbox;
use crate::show::{Command, Switch};
use crate::wire::{CueChange, GroupCues, Message, TimedCue};

impl HostedApp {
    /// The switch that a cue order sets.
    pub(super) fn cue_switch(&self, command: &Command) -> Result<Switch, String> {
        let cue = command.cue.normalized();
        cue.check().map_err(|error| format!("{}; {}", error.cause, error.cure))?;
        command.group.iter().try_for_each(|group| self.check_group(group))?;
        Ok(Switch::Cue { group: command.group.clone(), cue })
    }

    /// Tells the servers of each cue that has changed.
    pub fn publish_cues(&mut self, out: &mut Outbox) {
        let cues = self.standing_cues();
        let changes = CueChange::between(&self.published_cues, &cues);
        if !changes.is_empty() && cues.iter().chain(&self.published_cues).any(Option::is_some) {
            out.send_all(self.ready.keys().copied(), &Message::Cues(self.tag, changes));
        }
        self.published_cues = cues;
    }

    /// The cues that stand, by the names of their groups.
    pub(super) fn cue_views(&self) -> Named<Cue> {
        let named = self.app().groups().iter().zip(self.standing_cues());
        named.filter_map(|(group, timed)| Some((group.name.clone(), timed?.cue.clone()))).collect()
    }

    /// For each group: the last cue that was ordered for it in this scene, or else the scene's own.
    pub(super) fn standing_cues(&self) -> GroupCues {
        let (ledger, scene) = (self.journal.ledger(), self.scene());
        let since = scene.and(self.controls().scene.as_ref()).map_or(0, |current| current.since);
        let standing = |group: &Group| {
            let ordered = [None, Some(group.name.as_str())].into_iter().filter_map(|group| ledger.cue(group));
            let latest = ordered.filter(|&(at, _)| at >= since).max_by_key(|&(at, _)| at);
            let (id, cue) = latest.or_else(|| Some((since, scene?.cue_for(&group.name)?)))?;
            (!cue.is_empty()).then(|| Arc::new(TimedCue { id, started: self.journal.time_of(id), cue: cue.clone() }))
        };
        self.app().groups().iter().map(standing).collect()
    }
}
