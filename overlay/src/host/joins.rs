//! Who is in, in which group, and through which parents.

use sage_aggregation::{SourceKey, Time};
use smallvec::SmallVec;

use super::HostedApp;
use crate::app::Assign;
use crate::collections::RecentMap;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::Outbox;
use crate::show::{Member, Record};
use crate::wire::{JoinRequest, Message, Receipt};

/// Parents and credentials that are remembered for one source. A further one replaces the oldest.
const PARENTS: usize = 32;
const CREDENTIALS: usize = 8;
/// A member who joins again after this many milliseconds is recorded again, so that the ledger keeps them.
const REFRESH_MS: u64 = 24 * 3_600_000;

/// The servers that each source has joined. A server that the source has left ignores news of it.
#[derive(Default)]
pub(super) struct Parents(RecentMap<SourceKey, SmallVec<[Parent; 2]>>);

#[derive(Clone, Copy)]
struct Parent {
    node: NodeId,
    wants_ballots: bool,
}

impl Parents {
    pub fn wanting_ballots(&self, source: SourceKey) -> impl Iterator<Item = NodeId> {
        self.of(source).filter(|parent| parent.wants_ballots).map(|parent| parent.node)
    }

    fn of(&self, source: SourceKey) -> impl Iterator<Item = &Parent> {
        self.0.get(&source).into_iter().flatten()
    }
}

impl HostedApp {
    /// Lets a source in unless joins are locked to it, and settles its group. `is_known` if any of the host's apps has
    /// let this person in.
    pub(super) fn join(
        &mut self,
        now: Time,
        parent: NodeId,
        request: JoinRequest,
        is_known: bool,
        out: &mut Outbox,
    ) -> Receipt {
        let JoinRequest { source, credentials, group: wanted, is_choice, is_inside, wants_ballots, at } = request;
        let (app, ledger) = (&self.settings.app, self.journal.ledger());
        if ledger.controls().locked && !is_inside && !is_known && !ledger.has_voted(source) {
            return Receipt::Locked;
        }
        let (member, at) = (ledger.member(source), self.journal.millis_at(at.min(now)));
        let wanted = wanted.filter(|&group| usize::from(group) < app.groups().len());
        let may_choose = app.spec().assign == Assign::Choose;
        let held = member.and_then(|member| app.group_named(&member.group));
        let chosen = wanted.filter(|_| is_choice && may_choose && member.is_none_or(|member| at >= member.at));
        let believed = wanted.filter(|_| may_choose || is_inside || (!is_choice && self.balance.is_resuming(now)));
        let group = chosen.or(held).or(believed).unwrap_or_else(|| self.balance.assign(now));

        let mut known = member.map_or(Vec::new(), |member| member.credentials.clone());
        let is_same = member.is_some_and(|member| held == Some(group) && at.saturating_sub(member.at) < REFRESH_MS)
            && credentials.iter().all(|credential| known.contains(credential));
        if !is_same && (member.is_some() || ledger.member_count() < limits::MEMBERS_OF_APP) {
            known.retain(|credential| !credentials.contains(credential));
            let credentials = credentials.into_iter().chain(known).take(CREDENTIALS).collect();
            let at = member.map_or(at, |member| at.max(member.at.saturating_add(1)));
            let group = app.groups()[usize::from(group)].name.as_str().into();
            self.journal.append(Record::Member(Member { source, group, credentials, at }));
        }

        let parents = self.parents.0.get_or_insert_with(source, SmallVec::new);
        let wanted_before = parents.iter().any(|old| old.node == parent && old.wants_ballots);
        parents.retain(|old| old.node != parent);
        parents.truncate(PARENTS - 1);
        parents.insert(0, Parent { node: parent, wants_ballots: wants_ballots || wanted_before });
        if held.is_some_and(|held| held != group) {
            self.announce_group(source, group, out);
        }
        if wants_ballots {
            self.move_ballots_with(source);
            self.ballots.untold.note_all(source);
        }
        Receipt::Group(group)
    }

    /// Tells the parents of a source that it is in another group.
    pub(super) fn announce_group(&self, source: SourceKey, group: u8, out: &mut Outbox) {
        let links = self.parents.of(source).flat_map(|parent| self.links_to(parent.node));
        out.send_all(links, &Message::Moved { tag: self.tag, source, group });
    }

    /// A server may have several links for a while, and only it knows which one it reads.
    pub(super) fn links_to(&self, node: NodeId) -> impl Iterator<Item = LinkId> {
        self.ready.iter().filter(move |(_, other)| **other == node).map(|(&link, _)| link)
    }
}
