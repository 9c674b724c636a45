//! What the desk, `/status` and `/metrics` say about a hosted app.

use std::sync::Arc;

use sage_aggregation::{Frame, Named, Time};
use serde::Serialize;

use super::hosted_app::Role;
use super::{HostedApp, TimingView};
use crate::air::Room;
use crate::app::Cue;
use crate::identity::ShowId;
use crate::membership::Members;
use crate::serving::holder::Coverage;
use crate::show::{Controls, DeskNotice, PlayerView, SceneView, SessionView, Snapshot, UndoView};
use crate::wire::{HostRole, HostingStatus};

/// An app as its operator sees it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostView {
    /// The app's show.
    pub show: ShowId,
    /// How well the frames are made.
    #[serde(flatten)]
    pub health: HostHealth,
    /// The operator's controls.
    pub controls: Controls,
    /// The app's scenes.
    pub scenes: Vec<SceneView>,
    /// The name of the current scene.
    pub scene: Option<String>,
    /// The cue of each group that has one.
    pub cues: Named<Cue>,
    /// The players whose nicknames the operator may want to remove.
    pub players: Vec<PlayerView>,
    /// The orders that can be undone, the latest first.
    pub undo: Vec<UndoView>,
    /// The session that is on.
    pub session: SessionView,
    /// What has been missing for a while: some of the crowd, or copies of a task.
    pub shortfalls: Vec<String>,
    /// What edits and orders have done.
    pub notices: Vec<DeskNotice>,
    /// This host's role, and whether the pair is in step.
    pub hosting: HostingStatus,
    /// What the show would survive now, in one sentence.
    pub survival: String,
    /// What is wrong with the standby, and what has stopped while a plain server carries the app.
    pub standby_warnings: Vec<String>,
}

/// How well an app's frames are made. It costs the same however large the show is, so anybody may ask.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct HostHealth {
    /// The app's name.
    pub app: String,
    /// The last frame, with nothing hidden or forced.
    pub frame: Arc<Frame>,
    /// How long after its time the last frame was made.
    pub late_ms: f64,
    /// The coverage of each group in the last frame.
    pub coverage: Named<Coverage>,
    /// What has lately gone wrong in the app's scripts.
    pub faults: Vec<String>,
    /// What to tell the operator, while the radio channel is full.
    pub full_channel: Option<String>,
    /// The mean time from a change to its frame in the last few seconds, by the host's schedule and what came late.
    pub input_to_frame_ms: Option<f64>,
    /// The edits since this host became the active one.
    pub edits: u64,
    /// What a recent change of weights has done, in sentences.
    pub weights_effect: Vec<String>,
}

impl HostedApp {
    pub fn view(&self) -> HostView {
        let show = self.show();
        HostView {
            show: self.common.trust.show,
            health: self.health(),
            controls: show.controls().clone(),
            scenes: show.scene_views(),
            scene: show.stage.scene_name().map(Into::into),
            cues: show.cue_views(),
            players: show.player_views(),
            undo: show.undo_views(),
            session: show.session_view(),
            shortfalls: self.making_frames().map(|active| active.shortfalls.warnings.clone()).unwrap_or_default(),
            notices: show.notices(),
            hosting: self.status(),
            survival: self.survival(),
            standby_warnings: [self.pair_warning(), self.outputs_warning(), self.rig_warning()]
                .into_iter()
                .flatten()
                .collect(),
        }
    }

    pub fn health(&self) -> HostHealth {
        let own = self.making_frames().map(|active| active.health()).unwrap_or_default();
        HostHealth { app: self.name().into(), frame: self.common.journal.frame.clone(), ..own }
    }

    pub(crate) fn timing(&self, now: Time, members: &Members) -> TimingView {
        self.making_frames().map(|active| active.timing(now, members)).unwrap_or_default()
    }

    /// The census of all servers, if this host is the active one.
    pub(crate) fn room(&self) -> Option<Room> {
        self.making_frames().map(|active| active.room())
    }

    /// Whether the desk and `/status` have the app. A plain server has it only while it stands by or carries it.
    pub fn is_listed(&self) -> bool {
        self.is_own() || (self.role() != HostRole::Waiting && self.show().app().is_some())
    }

    pub fn status(&self) -> HostingStatus {
        let in_step = match &self.role {
            Role::Active(active) => active.replication.is_in_step(),
            Role::Standby(standby) => standby.is_in_step(),
            Role::Waiting(_) => false,
        };
        HostingStatus { app: self.name().into(), role: self.role(), in_step }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.common.journal.snapshot()
    }

    fn survival(&self) -> String {
        let partner = self.common.partner_name();
        let is_relayed = self.common.partner.as_ref().is_some_and(|partner| partner.is_relayed);
        let but = if is_relayed { ", other than a relay between the hosts" } else { "" };
        let is_rig_lost = self.is_own() && self.common.partner.as_ref().is_some_and(|partner| !partner.is_own);
        let rig =
            if is_rig_lost && !self.common.rig().is_empty() { ", but outputs and inputs run only here" } else { "" };
        let survives = format!("The show survives the loss of any one node{but}{rig}");
        match (self.role(), self.status().in_step) {
            (HostRole::Active, true) => format!("{survives}: {partner} stands by, in step."),
            (HostRole::Standby, true) => format!("{survives}: {partner} hosts it, and this one stands by, in step."),
            (HostRole::Active, false) if self.pair_link().is_some() => {
                format!("If this node fails, {partner} goes on without the latest votes.")
            }
            (HostRole::Standby, false) => format!("If {partner} fails, this node goes on without the latest votes."),
            (HostRole::Active, false) => format!("The show stops if this node fails{}.", self.cure()),
            (HostRole::Waiting, _) => "This node waits in line, and becomes the standby when there is none.".into(),
        }
    }

    /// How the app could get a standby.
    fn cure(&self) -> &'static str {
        if self.common.is_replayed() {
            ""
        } else if self.show().stage.app.algorithms().next().is_some() {
            ", until the same program runs on a second one"
        } else if self.common.trust.has_key {
            ", until sage-node runs on a second one with the same --key"
        } else if self.common.is_open() {
            ", until sage-node runs on a second one"
        } else {
            ", until sage-node runs on a second one and you accept that"
        }
    }

    fn pair_warning(&self) -> Option<String> {
        let app = self.common.quoted_name();
        let partner = self.common.partner_name();
        match &self.role {
            Role::Active(_)
                if self.pair_link().is_none() && self.common.partner.as_ref().is_some_and(|own| own.is_own) =>
            {
                Some(format!("{app} has no standby, since {partner} has stopped answering."))
            }
            Role::Active(active) if active.replication.is_behind() => {
                Some(format!("The standby {partner} is behind, so votes on {app} are confirmed without it."))
            }
            Role::Standby(standby) if standby.is_behind => {
                Some(format!("This standby is behind {partner}, and may lack the latest votes on {app}."))
            }
            _ => None,
        }
    }

    fn outputs_warning(&self) -> Option<String> {
        self.pair_link().and(self.common.partner.as_ref()).filter(|partner| partner.has_other_outputs(&self.common))?;
        let app = self.common.quoted_name();
        let partner = self.common.partner_name();
        Some(format!("The outputs of {app} differ on {partner}. After a takeover that node drives its own."))
    }

    /// Says which outputs and inputs have stopped, while a plain server carries the app.
    fn rig_warning(&self) -> Option<String> {
        let carrier = match &self.role {
            Role::Active(_) if !self.is_own() => "This node".into(),
            Role::Standby(_) if self.common.partner.as_ref().is_some_and(|own| !own.is_own) => {
                self.common.partner_name()
            }
            _ => return None,
        };
        let stopped = Some(self.common.rig().join("; ")).filter(|names| !names.is_empty())?;
        let app = self.common.quoted_name();
        Some(format!(
            "{carrier} carries {app}, and runs no outputs or inputs. Stopped until a host has the show again: {stopped}."
        ))
    }
}
