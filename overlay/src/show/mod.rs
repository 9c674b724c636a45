//! The show: all that a host must remember of an app, as one state machine over one log.
//!
//! ```text
//! command ─ Show::decide ─> records ─ Show::apply ─> state ─> frames, desk, export, each phone's view
//! ```
//!
//! `decide` refuses a command or gives records, and changes nothing. `apply` is the only thing that changes the state,
//! and refuses nothing. So whoever applies the same records has the same show: the active host, its standby, a host
//! that restarts, and a command on a host that is stopped. The module knows nothing of links, clients or roles.

mod ballot_box;
mod command;
mod compaction;
mod controls;
mod decide;
mod devices;
mod forced;
mod game;
mod history;
mod members;
mod nickname;
mod notices;
mod record;
mod removals;
mod results;
mod scoreboard;
mod stage;
mod state;
mod tally;
mod view;

pub use self::command::{Applied, Command, Order, OrderError};
pub use self::controls::{Controls, CurrentScene, KeyControls, Switch, Timer};
pub(crate) use self::decide::{
    Admission, Arrival, Cast, Decision, FileNews, OperatorPress, Rejection, SessionTag, ShowCommand,
};
pub use self::forced::{Fade, Forced};
pub use self::game::Game;
pub(crate) use self::game::GameUpdate;
pub use self::history::{Removal, Undoable};
pub(crate) use self::nickname::clean_nickname;
pub use self::notices::DeskNotice;
pub(crate) use self::notices::Remedy;
pub use self::record::{Ballot, CrewMember, HostFile, Member, Nickname, Record, Run, Secrets, Wording};
pub use self::results::{
    ActionResults, AnswerCount, GivenAnswer, NamedPlayer, PlayerAnswers, PlayerScore, SessionResults, Snapshot,
};
pub(crate) use self::stage::Stage;
pub use self::state::{Change, Show};
pub use self::view::{PlayerView, SceneView, SessionView, Standing, UndoView};
