//! The servers that follow the host, and the cues and tokens that they have been told.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::Frame;

use crate::app::Group;
use crate::host::common::Common;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::Membership;
use crate::wire::settings::AppTag;
use crate::wire::{CueChange, GroupCues, Message, Subscription, TimedCue, TokenCheck};

pub(super) struct Followers {
    /// The servers that have the settings and get the table.
    pub ready: BTreeMap<LinkId, NodeId>,
    /// The servers that get the frames.
    subscribers: BTreeMap<LinkId, Subscription>,
    cues: GroupCues,
    /// The tokens that each server has last been told.
    tokens: BTreeMap<LinkId, Vec<TokenCheck>>,
}

impl Followers {
    pub fn new(common: &Common) -> Self {
        Self {
            ready: BTreeMap::new(),
            subscribers: BTreeMap::new(),
            cues: standing_cues(common),
            tokens: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, tag: AppTag, link: LinkId, node: NodeId, out: &mut Outbox) {
        self.ready.insert(link, node);
        self.tokens.remove(&link);
        out.send(link, Message::Cues(tag, CueChange::between(&[], &self.cues)));
    }

    pub fn remove(&mut self, link: LinkId) {
        self.ready.remove(&link);
        self.subscribers.remove(&link);
        self.tokens.remove(&link);
    }

    /// Forgets the servers that are not crew, if the show is guarded.
    pub fn drop_guests(&mut self, membership: &Membership, common: &Common) {
        if common.is_guarded() {
            self.ready.retain(|&link, _| common.trust.is_crew(membership, link));
            self.subscribers.retain(|&link, _| common.trust.is_crew(membership, link));
        }
    }

    pub fn subscribe(&mut self, link: LinkId, wanted: Subscription) {
        self.subscribers.insert(link, wanted);
    }

    pub fn links(&self) -> impl Iterator<Item = LinkId> {
        self.ready.keys().copied()
    }

    /// A server may have several links for a while, and only it knows which one it reads.
    pub fn links_to(&self, node: NodeId) -> impl Iterator<Item = LinkId> {
        self.ready.iter().filter(move |(_, other)| **other == node).map(|(&link, _)| link)
    }

    /// Sends a frame to the servers that want it. `with_game` is the same frame with the game's state, if there is one.
    pub fn send_frame(&self, frame: Arc<Frame>, with_game: Option<Arc<Frame>>, out: &mut Outbox) {
        let wanting = |wanted: &'static [Subscription]| {
            self.subscribers.iter().filter(move |(_, own)| wanted.contains(own)).map(|(&link, _)| link)
        };
        if let Some(with_game) = with_game {
            out.send_all(wanting(&[Subscription::Frames]), &Message::Frame(with_game));
            out.send_all(wanting(&[Subscription::Results]), &Message::Results(frame));
        } else {
            out.send_all(wanting(&[Subscription::Frames, Subscription::Results]), &Message::Frame(frame));
        }
    }

    /// Tells the crew for which tokens they may pass orders on, and guests that they may not.
    pub fn publish_tokens(&mut self, tag: AppTag, membership: &Membership, common: &Common, out: &mut Outbox) {
        let mut remote = self.ready.keys().copied().filter(|&link| link != LinkId::LOCAL).peekable();
        let for_crew = remote.peek().map(|_| common.crews_token_checks()).unwrap_or_default();
        for link in remote {
            let tokens = if common.trust.is_crew(membership, link) { &for_crew[..] } else { &[] };
            // A server that has yet to be told may have tokens from before it was expelled, if the show has any.
            let is_told = self.tokens.get(&link).map_or(for_crew.is_empty(), |told| told == tokens);
            if !is_told {
                self.tokens.insert(link, tokens.to_vec());
                out.send(link, Message::Tokens(tag, tokens.to_vec()));
            }
        }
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
