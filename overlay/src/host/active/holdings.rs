//! Tells the parents of each source what the host holds for it, once that is durable.
//!
//! A change only marks a source as stale. Its holding is read from the show when its turn comes, a limited number at a
//! time, so neither a reveal nor a new session holds up a frame.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use sage_aggregation::{Datum, SourceKey};
use smallvec::SmallVec;

use super::followers::Followers;
use crate::collections::RecentMap;
use crate::host::journal::Journal;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::Outbox;
use crate::show::{Change, Show};
use crate::wire::settings::AppTag;
use crate::wire::{Holding, Message, Receipt};

/// Parents that are remembered for one source. A further one replaces the oldest.
const PARENTS: usize = 32;
/// After a reset of more actions than this, each source is sent all that it has, and not the list of what is gone.
const FEW_ACTIONS: usize = 4;
/// The ballots that are read at one time. A holding counts as [`HOLDING_COST`] more.
const READ_AT_ONCE: usize = 8192;
const HOLDING_COST: usize = 8;

#[derive(Default)]
pub(super) struct Holdings {
    /// The servers that each source has joined, the latest first. A server that the source has left ignores news of it.
    parents: RecentMap<SourceKey, SmallVec<[Parent; 2]>>,
    stale: BTreeMap<SourceKey, Stale>,
    /// Where the next turn among the stale sources begins, so that none is passed over for ever.
    next_source: u64,
    /// What has changed for everybody since the last batch, if anything has.
    everybody: Option<Stale>,
    /// The version of the scores, and the revealed question, that sources have been marked stale for.
    scores_version: u64,
    revealed: Option<String>,
    /// The confirmations for the next batch, and the batches that wait for a disk.
    receipts: BTreeMap<LinkId, Vec<(u64, Receipt)>>,
    batches: VecDeque<Batch>,
    unconfirmed: usize,
}

#[derive(Clone, Copy)]
struct Parent {
    node: NodeId,
    wants_ballots: bool,
}

/// What a source's parents have yet to be told, besides its standing. A vote costs the same however many questions its
/// voter has answered, since only a join has all of them sent.
#[derive(Default)]
struct Stale {
    is_whole: bool,
    actions: BTreeSet<Arc<str>>,
}

/// What may be said once the record with the number `sequence` is durable.
struct Batch {
    sequence: u64,
    receipts: BTreeMap<LinkId, Vec<(u64, Receipt)>>,
    holdings: BTreeMap<LinkId, Vec<Holding>>,
}

impl Holdings {
    pub fn parents_of(&self, source: SourceKey) -> impl Iterator<Item = NodeId> {
        self.parents.get(&source).into_iter().flatten().map(|parent| parent.node)
    }

    /// Whether too many confirmations wait for a disk to take another ballot.
    pub fn is_full(&self) -> bool {
        self.unconfirmed >= limits::HOST_REQUESTS
    }

    pub fn on_join(&mut self, source: SourceKey, node: NodeId, wants_ballots: bool) {
        let parents = self.parents.get_or_insert_with(source, SmallVec::new);
        let wanted_before = parents.iter().any(|old| old.node == node && old.wants_ballots);
        parents.retain(|old| old.node != node);
        parents.truncate(PARENTS - 1);
        parents.insert(0, Parent { node, wants_ballots: wants_ballots || wanted_before });
        if wants_ballots {
            self.stale.entry(source).or_default().is_whole = true;
        }
    }

    pub fn on_change(&mut self, change: Change) {
        match change {
            Change::Ballot { source, action, .. } if self.is_wanted(source) => {
                self.stale.entry(source).or_default().actions.insert(action);
            }
            Change::Nickname(source) if self.is_wanted(source) => {
                self.stale.entry(source).or_default();
            }
            Change::Round { action, had_ballots: true } => {
                let stale = self.everybody.get_or_insert_default();
                stale.actions.insert(action.into());
                stale.is_whole |= stale.actions.len() > FEW_ACTIONS;
            }
            Change::Restored | Change::Session => self.everybody.get_or_insert_default().is_whole = true,
            _ => {}
        }
    }

    /// Holds a receipt back until all that has been appended is durable.
    pub fn confirm_when_durable(&mut self, link: LinkId, number: u64) {
        self.receipts.entry(link).or_default().push((number, Receipt::Done));
        self.unconfirmed += 1;
    }

    /// Ends a batch, with the next holdings as the show has them now.
    pub fn seal(&mut self, journal: &Journal, followers: &Followers, out: &mut Outbox) {
        self.mark_everybody_if_due(journal.show());
        if self.stale.is_empty() && self.receipts.is_empty() {
            return;
        }
        let holdings = self.read_stale(journal.show(), followers);
        self.batches.push_back(Batch {
            sequence: journal.appended,
            receipts: std::mem::take(&mut self.receipts),
            holdings,
        });
        if !self.stale.is_empty() {
            out.request_upkeep();
        }
    }

    /// Sends the batches up to the record that is `durable`. Receipts go first, so that a parent can tell a holding
    /// which is no news to the voter.
    pub fn release(&mut self, tag: AppTag, durable: u64, out: &mut Outbox) {
        while let Some(batch) = self.batches.pop_front_if(|batch| batch.sequence <= durable) {
            for (link, receipts) in batch.receipts {
                self.unconfirmed -= receipts.len();
                out.send(link, Message::Receipts(tag, receipts));
            }
            for (link, holdings) in batch.holdings {
                send_holdings(tag, link, holdings, out);
            }
        }
    }

    fn is_wanted(&self, source: SourceKey) -> bool {
        self.parents.get(&source).is_some_and(|parents| parents.iter().any(|parent| parent.wants_ballots))
    }

    /// Any change of a score can change every rank. Parents send their sources only what is news.
    fn mark_everybody_if_due(&mut self, show: &Show) {
        let revealed = show.stage.revealed_answer().and(show.stage.scene_name());
        let has_verdicts = revealed.is_some() && revealed != self.revealed.as_deref();
        if has_verdicts || self.scores_version != show.scores_version() {
            self.everybody.get_or_insert_default();
        }
        self.scores_version = show.scores_version();
        self.revealed = revealed.map(Into::into);
        let Some(everybody) = self.everybody.take() else { return };
        for (&source, _) in self.parents.iter().filter(|(_, parents)| parents.iter().any(|parent| parent.wants_ballots))
        {
            let stale = self.stale.entry(source).or_default();
            stale.is_whole |= everybody.is_whole;
            if !stale.is_whole {
                stale.actions.extend(everybody.actions.iter().cloned());
            }
        }
    }

    fn read_stale(&mut self, show: &Show, followers: &Followers) -> BTreeMap<LinkId, Vec<Holding>> {
        let standings = show.standings();
        let mut holdings = BTreeMap::<_, Vec<_>>::new();
        let mut read = 0;
        while read < READ_AT_ONCE {
            let next = self.stale.range(SourceKey(self.next_source)..).chain(&self.stale).next();
            let Some(source) = next.map(|(&source, _)| source) else { break };
            self.next_source = source.0;
            let Stale { is_whole, actions } = self.stale.remove(&source).unwrap_or_default();
            let ballots = if is_whole {
                show.counted_ballots(source)
            } else {
                let held =
                    |action: &Arc<str>| (action.to_string(), show.counted_ballot(action, source).unwrap_or_default());
                actions.iter().map(held).collect()
            };
            read += HOLDING_COST + ballots.len();
            let standing = standings.as_ref().map(|standings| standings.of(source));
            let holding = Holding { source, is_whole, ballots, standing };
            let parents = self.parents.get(&source).into_iter().flatten().filter(|parent| parent.wants_ballots);
            for link in parents.flat_map(|parent| followers.links_to(parent.node)) {
                holdings.entry(link).or_default().push(holding.clone());
            }
        }
        holdings
    }
}

/// Sends `holdings` in messages that stay well under their limit.
fn send_holdings(tag: AppTag, link: LinkId, holdings: Vec<Holding>, out: &mut Outbox) {
    let ballot_bytes = |(name, value): (&String, &Datum)| {
        name.len() + 32 + value.choices().iter().map(|choice| choice.len() + 4).sum::<usize>()
    };
    let mut message = Vec::new();
    let mut bytes = 0;
    for holding in holdings {
        if bytes >= limits::MESSAGE_BYTES / 4 {
            out.send(link, Message::Holdings(tag, std::mem::take(&mut message)));
            bytes = 0;
        }
        bytes += 384 + holding.ballots.iter().map(ballot_bytes).sum::<usize>();
        message.push(holding);
    }
    out.send(link, Message::Holdings(tag, message));
}
