//! What a source's user has been told, so that two links or a new link never tell it twice.

use litemap::LiteMap;
use sage_aggregation::{Datum, Named};

use crate::app::Cue;
use crate::identity::LinkId;
use crate::machine::{Outbox, Output};
use crate::source_protocol::Reply;

#[derive(Default)]
pub(super) struct UserView {
    /// The ballots that the host holds, as each parent last said.
    pub held: LiteMap<LinkId, Named<Datum>>,
    ballots: Named<Datum>,
    cue: Option<Box<Cue>>,
    /// Whether any parent works; unknown before the first does.
    is_connected: Option<bool>,
}

impl UserView {
    /// The parent on `link` confirms a ballot. `number` is the user's for it, unless it has been answered before.
    pub fn on_confirmed(&mut self, link: LinkId, action: String, value: Datum, number: Option<u64>, out: &mut Outbox) {
        let record = |ballots: &mut Named<Datum>| match value {
            Datum::Null => ballots.shift_remove(&action),
            _ => ballots.insert(action.clone(), value.clone()),
        };
        if let Some(held) = self.held.get_mut(&link) {
            record(held);
        }
        if number.is_some() {
            record(&mut self.ballots);
            out.push(Output::Reply(Reply::Confirmed { action, value, seq: number }));
        }
    }

    pub fn show_ballots(&mut self, link: LinkId, out: &mut Outbox) {
        if let Some(held) = self.held.get(&link).filter(|&held| *held != self.ballots) {
            self.ballots.clone_from(held);
            out.push(Output::Reply(Reply::Ballots(held.clone())));
        }
    }

    pub fn show_cue(&mut self, mut cue: Box<Cue>, out: &mut Outbox) {
        // A better clock brings the same cue again, with another start.
        cue.started_ms = None;
        let shown = cue.without_timing();
        let standing = if cue.is_empty() { None } else { Some(cue) };
        if self.cue != standing {
            self.cue = standing;
            out.push(Output::Reply(Reply::Cue(Box::new(shown))));
        }
    }

    pub fn show_connected(&mut self, is_connected: bool, out: &mut Outbox) {
        match self.is_connected {
            None if !is_connected => return,
            Some(true) if !is_connected => out.warn("lost the way to the host; looking for another".into()),
            Some(false) if is_connected => out.info("connected again".into()),
            _ => {}
        }
        self.is_connected = Some(is_connected);
    }
}
