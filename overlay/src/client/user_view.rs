//! What a source's user has been told, so that two links or a new link never tell it twice.

use litemap::LiteMap;
use sage_aggregation::{Datum, Named};

use crate::app::Cue;
use crate::identity::LinkId;
use crate::machine::{Outbox, Output};
use crate::show::Standing;
use crate::source_protocol::Reply;

#[derive(Default)]
pub(super) struct UserView {
    /// What each parent has last said. One that is cut off from the host may be behind, so the user gets the primary's.
    heard: LiteMap<LinkId, Heard>,
    ballots: Named<Datum>,
    standing: Option<Box<Standing>>,
    cue: Option<Box<Cue>>,
    /// Whether any parent works; unknown before the first does.
    is_connected: Option<bool>,
}

#[derive(Default)]
pub(super) struct Heard {
    pub ballots: Option<Named<Datum>>,
    pub standing: Option<Box<Standing>>,
    pub cue: Option<Box<Cue>>,
}

impl UserView {
    pub fn heard_on(&mut self, link: LinkId) -> &mut Heard {
        self.heard.entry(link).or_default()
    }

    pub fn retain_links(&mut self, is_kept: impl Fn(LinkId) -> bool) {
        self.heard.retain(|&link, _| is_kept(link));
    }

    /// The parent on `link` confirms a ballot. `number` is the user's for it, unless it has been answered before.
    pub fn on_confirmed(&mut self, link: LinkId, action: String, value: Datum, number: Option<u64>, out: &mut Outbox) {
        let record = |ballots: &mut Named<Datum>| match value {
            Datum::Null => ballots.shift_remove(&action),
            _ => ballots.insert(action.clone(), value.clone()),
        };
        if let Some(held) = &mut self.heard_on(link).ballots {
            record(held);
        }
        if number.is_some() {
            record(&mut self.ballots);
            out.push(Output::Reply(Reply::Confirmed { action, value, seq: number }));
        }
    }

    /// Tells the user what the parent on `link` has said, as far as that is news.
    pub fn show(&mut self, link: LinkId, out: &mut Outbox) {
        let Some(heard) = self.heard.get(&link) else { return };
        if let Some(ballots) = heard.ballots.as_ref().filter(|&ballots| *ballots != self.ballots) {
            self.ballots.clone_from(ballots);
            out.push(Output::Reply(Reply::Ballots(ballots.clone())));
        }
        if let Some(standing) = heard.standing.as_ref().filter(|_| heard.standing != self.standing) {
            self.standing = Some(standing.clone());
            out.push(Output::Reply(Reply::Standing(standing.clone())));
        }
        if let Some(cue) = &heard.cue {
            let standing = Some(cue).filter(|cue| !cue.is_empty());
            if self.cue.as_ref() != standing {
                self.cue = standing.cloned();
                out.push(Output::Reply(Reply::Cue(Box::new(cue.without_timing()))));
            }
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
