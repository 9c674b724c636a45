//! The operator's orders. The desk, the command line, a Rust program and the simulator all give them this way.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Datum, GameState};
use serde::{Deserialize, Serialize};

use super::{Controls, GameUpdate};
use crate::app::Cue;
use crate::identity::ShowId;

/// An [`Order`] to a host, and what it applies to. What is not named means all that the order suits; in an app with
/// scenes, all of that in the current scene, unless the order is a reset or a release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Command {
    pub(crate) order: Order,
    #[serde(skip)]
    pub(crate) show: Option<ShowId>,
    pub(crate) app: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) action: Option<String>,
    pub(crate) value: Option<Datum>,
    pub(crate) from: Option<String>,
    pub(crate) scene: Option<String>,
    pub(crate) player: Option<String>,
    pub(crate) fade: Duration,
    pub(crate) cue: Cue,
    pub(crate) game: GameUpdate,
}

/// What a [`Command`] does. In lower case, each is the last part of its path on the desk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Order {
    /// Phones and the projector move to the app.
    Show,
    /// A ballot takes votes again.
    Open,
    /// A ballot takes no more votes.
    Close,
    /// Frames leave out a result: that of every ballot, or of any action that is named.
    Hide,
    /// Frames show a hidden result again.
    Reveal,
    /// Voids the ballots that have been cast. With the value `reworded`, only an action's from before it was reworded.
    Reset,
    /// A result stays as it is, whatever the crowd does.
    Freeze,
    /// A result becomes the command's value, whatever the crowd does.
    Override,
    /// The crowd moves a frozen or overridden result again.
    Release,
    /// Nobody new may join any of the host's apps.
    Lock,
    /// Anybody may join again.
    Unlock,
    /// The votes for a choice that an edit has removed go to the choice that is the command's value.
    Move,
    /// Takes the notice whose id is the command's value off the desk.
    Dismiss,
    /// The standby becomes the active host, and this one stands by. The command's value may name another device instead.
    HandOver,
    /// The device that is the command's value becomes crew. The value is its label, its id, or the code of its offer.
    Accept,
    /// The device that is the command's value becomes a guest again.
    Expel,
    /// The next scene begins, if there is one.
    Next,
    /// The scene before begins again, if there is one.
    Back,
    /// The command's scene begins.
    Go,
    /// Archives the session, and puts the votes, the nicknames, the switches and the scene back as a new host has them.
    Afresh,
    /// Archives the session, and brings back the one before it.
    Resume,
    /// Takes back the last order that removed or moved something, or the one whose id is the command's value.
    Undo,
    /// Takes the nickname that is the command's value from the last who chose it, for the rest of the session.
    Unname,
    /// Phones show the command's [`Cue`].
    Cue,
    /// The next frame has a press, even if it is frozen or short of its quorum. The command's value is its choice.
    Press,
    /// Outputs of `type = "keys"` press keys.
    Arm,
    /// Outputs of `type = "keys"` let every key go, and press no more.
    Disarm,
    /// Sets the game's state, or claims the game.
    #[doc(hidden)]
    Game,
}

/// What a [`Command`] has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Applied {
    /// The new controls of each app that the command has set them for.
    pub controls: BTreeMap<String, Controls>,
    /// How many ballots a reset has voided.
    pub cleared: usize,
    /// How many votes a move has moved.
    pub moved: usize,
    /// How many votes an undo or a resumed session has brought back.
    pub restored: usize,
    /// The state from which a runner goes on, that has just claimed the game.
    pub game: Option<GameState>,
}

/// Why a [`Command`] was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum OrderError {
    /// The command makes no sense, for this reason. Nothing has changed.
    #[error("{0}")]
    Invalid(String),
    /// No active host has answered. One may have carried the command out all the same.
    #[error("{0}")]
    NoHost(String),
    /// Somebody else runs the game. Nothing has changed.
    #[error("this runner does not have the game; claim it again, and go on from the state that the claim returns")]
    NotRunner,
}

impl From<String> for OrderError {
    fn from(cause: String) -> Self {
        Self::Invalid(cause)
    }
}

impl From<&str> for OrderError {
    fn from(cause: &str) -> Self {
        Self::Invalid(cause.into())
    }
}

impl Order {
    /// Whether the order can be narrowed to one group.
    #[doc(hidden)]
    pub fn takes_group(self) -> bool {
        matches!(self, Self::Freeze | Self::Override | Self::Release | Self::Press | Self::Cue)
    }

    /// Whether the order can be narrowed to one action.
    #[doc(hidden)]
    pub fn takes_action(self) -> bool {
        matches!(self, Self::Open | Self::Close | Self::Hide | Self::Reveal | Self::Reset | Self::Move)
            || (self.takes_group() && self != Self::Cue)
    }

    /// Whether the order applies to all of a host's apps, if it names none.
    pub(crate) fn suits_all_apps(self) -> bool {
        matches!(
            self,
            Self::Lock | Self::Unlock | Self::Arm | Self::Disarm | Self::HandOver | Self::Accept | Self::Expel
        )
    }
}

impl Command {
    /// The order, for the only app that the node hosts. Locking, arming, accepting, their opposites and handing over apply to all of its apps.
    pub fn new(order: Order) -> Self {
        Self {
            order,
            show: None,
            app: None,
            group: None,
            action: None,
            value: None,
            from: None,
            scene: None,
            player: None,
            fade: Duration::ZERO,
            cue: Cue::default(),
            game: GameUpdate::default(),
        }
    }

    /// The order to show `cue`, on every phone or on those of one [`Command::group`].
    pub fn cue(cue: Cue) -> Self {
        Self { cue, ..Self::new(Order::Cue) }
    }

    /// Sets the game's `state`, if `runner` has the game or is not given. With no state, it claims the game for `runner`.
    #[doc(hidden)]
    pub fn game(state: Option<GameState>, runner: Option<String>) -> Self {
        Self { game: GameUpdate { state, runner }, ..Self::new(Order::Game) }
    }

    /// For this show, of those that a plain server carries.
    #[doc(hidden)]
    pub fn of_show(self, show: ShowId) -> Self {
        Self { show: Some(show), ..self }
    }

    /// Only for the app with this name.
    pub fn app(self, name: &str) -> Self {
        Self { app: Some(name.into()), ..self }
    }

    /// Only for the group with this name. Freezing, overriding, releasing, a press and a cue take a group.
    pub fn group(self, name: &str) -> Self {
        Self { group: Some(name.into()), ..self }
    }

    /// Only for the action with this name.
    pub fn action(self, name: &str) -> Self {
        Self { action: Some(name.into()), ..self }
    }

    /// The value of an override, a press or a move, or the device that an order is about. Numbers may also be text, with commas between axes.
    pub fn value(self, value: impl Into<Datum>) -> Self {
        Self { value: Some(value.into()), ..self }
    }

    /// The choice whose votes a move takes.
    pub fn from_choice(self, choice: &str) -> Self {
        Self { from: Some(choice.into()), ..self }
    }

    /// The scene to go to.
    pub fn scene(self, name: &str) -> Self {
        Self { scene: Some(name.into()), ..self }
    }

    /// The player whose nickname is to be removed, by the id that the desk has.
    pub fn player(self, id: &str) -> Self {
        Self { player: Some(id.into()), ..self }
    }

    /// How long an override or a release takes to move a number, up to ten minutes. A choice changes at once.
    pub fn fade(self, length: Duration) -> Self {
        Self { fade: length, ..self }
    }

    /// The order that the command gives.
    pub fn order(&self) -> Order {
        self.order
    }
}
