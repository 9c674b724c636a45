//! All that a host must remember.

mod command;
mod controls;
mod desk_notice;
mod forced;
mod ledger;
mod scoreboard;
mod session_results;

pub use self::command::{Applied, Command, Order};
pub(crate) use self::controls::SwitchKey;
pub use self::controls::{Controls, CurrentScene, KeyControls, Switch};
pub use self::desk_notice::{DeskNotice, Remedy};
pub use self::forced::{Fade, Forced};
pub use self::ledger::{Ballot, Ledger, Member, Nickname, Record, Run, Secrets};
pub(crate) use self::scoreboard::Scoreboard;
pub use self::session_results::{ActionResults, AnswerCount, PlayerScore, SessionResults};
