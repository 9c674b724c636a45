//! The servers that follow the host, and the cues that they have been told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::app::Group;
use crate::host::common::Common;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::Membership;
use crate::wire::settings::AppTag;
use crate::wire::{CueChange, GroupCues, Message, TimedCue};

pub(super) struct Followers {
    /// The servers that have the settings and get the table.
    pub ready: BTreeMap<LinkId, NodeId>,
    /// The servers that get the frames.
    subscribers: BTreeSet<LinkId>,
    cues: GroupCues,
}

impl Followers {
    pub fn new(common: &Common) -> Self {
        Self { ready: BTreeMap::new(), subscribers: BTreeSet::new(), cues: standing_cues(common) }
    }

    pub fn add(&mut self, tag: AppTag, link: LinkId, node: NodeId, out: &mut Outbox) {
        self.ready.insert(link, node);
        out.send(link, Message::Cues(tag, CueChange::between(&[], &self.cues)));
    }

    pub fn remove(&mut self, link: LinkId) {
        self.ready.remove(&link);
        self.subscribers.remove(&link);
    }

    /// Forgets the servers that are not crew, if the show is guarded.
    pub fn drop_guests(&mut self, membership: &Membership, common: &Common) {
        if common.is_guarded() {
            self.ready.retain(|&link, _| common.trust.is_crew(membership, link));
            self.subscribers.retain(|&link| common.trust.is_crew(membership, link));
        }
    }

    pub fn subscribe(&mut self, link: LinkId, wanted: bool) {
        if wanted {
            self.subscribers.insert(link);
        } else {
            self.subscribers.remove(&link);
        }
    }

    pub fn links(&self) -> impl Iterator<Item = LinkId> {
        self.ready.keys().copied()
    }

    /// A server may have several links for a while, and only it knows which one it reads.
    pub fn links_to(&self, node: NodeId) -> impl Iterator<Item = LinkId> {
        self.ready.iter().filter(move |(_, other)| **other == node).map(|(&link, _)| link)
    }

    pub fn subscribers(&self) -> impl Iterator<Item = LinkId> {
        self.subscribers.iter().copied()
    }

    /// An edit may have changed the groups. Every server asks for all the cues again.
    pub fn follow_layout(&mut self, common: &Common) {
        self.cues = standing_cues(common);
    }

    /// Tells the servers of each cue that has changed.
    pub fn publish_cues(&mut self, tag: AppTag, common: &Common, out: &mut Outbox) {
        let cues = standing_cues(common);
        let changes = CueChange::between(&self.cues, &cues);
        if !changes.is_empty() {
            out.send_all(self.links(), &Message::Cues(tag, changes));
        }
        self.cues = cues;
    }
}

fn standing_cues(common: &Common) -> GroupCues {
    let stage = &common.show().stage;
    let timed = |group: &Group| {
        let (id, cue) = stage.cue(&group.name)?;
        Some(Arc::new(TimedCue { id, started: common.journal.clock.time_of(id), cue: cue.clone() }))
    };
    stage.app.groups().iter().map(timed).collect()
}
