//! Tells the parents of each source what the host holds for it.

use std::collections::{BTreeMap, BTreeSet};

use sage_aggregation::{Datum, SourceKey};

use super::HostedApp;
use crate::identity::LinkId;
use crate::limits;
use crate::machine::Outbox;
use crate::wire::{Holding, Message};

/// Sources whose parents have news to come. A vote costs the same however many questions its voter has answered, since
/// only a join has all of them sent.
#[derive(Default)]
pub(super) struct Untold(BTreeMap<SourceKey, Changed>);

enum Changed {
    All,
    /// The ballots on these actions.
    Some(BTreeSet<String>),
}

impl Untold {
    pub fn note_all(&mut self, source: SourceKey) {
        self.0.insert(source, Changed::All);
    }

    pub fn note_ballot(&mut self, source: SourceKey, action: &str) {
        if let Changed::Some(actions) = self.0.entry(source).or_insert(Changed::Some(BTreeSet::new())) {
            actions.insert(action.into());
        }
    }

    /// Every holding has the source's standing.
    pub fn note_standing(&mut self, source: SourceKey) {
        self.0.entry(source).or_insert(Changed::Some(BTreeSet::new()));
    }
}

impl HostedApp {
    /// What the host holds for each source whose parents have yet to be told.
    pub(super) fn take_holdings(&mut self) -> Vec<(LinkId, Holding)> {
        let (untold, app, mut holdings) = (std::mem::take(&mut self.ballots.untold), &self.settings.app, Vec::new());
        for (source, changed) in untold.0 {
            let links = Vec::from_iter(self.parents.wanting_ballots(source).flat_map(|node| self.links_to(node)));
            if links.is_empty() {
                continue;
            }
            let mut holding = Holding { source, is_whole: true, ballots: Default::default(), standing: None };
            if let Changed::Some(actions) = changed {
                (holding.is_whole, holding.ballots) =
                    (false, actions.into_iter().map(|name| (name, Datum::Null)).collect());
            }
            for (group, name, value) in self.ballots.tallies.of(source) {
                let is_news = holding.is_whole || holding.ballots.contains_key(name);
                let action = is_news.then(|| app.find(&app.groups()[usize::from(group)].name, name)).flatten();
                holding.ballots.extend(action.map(|action| (name.to_owned(), action.write(value))));
            }
            holding.standing = self.standing(source);
            holdings.extend(links.into_iter().map(|link| (link, holding.clone())));
        }
        holdings
    }

    /// Sends `holdings` in messages that stay well under their limit.
    pub(super) fn send_holdings(&self, link: LinkId, holdings: Vec<Holding>, out: &mut Outbox) {
        let text = |(name, value): (&String, &Datum)| {
            name.len() + 32 + value.choices().iter().map(|own| own.len() + 4).sum::<usize>()
        };
        let (mut holdings, mut bytes) = (holdings.into_iter().peekable(), 0);
        while holdings.peek().is_some() {
            let mut has_room = |holding: &Holding| {
                let before = bytes;
                bytes += 384 + holding.ballots.iter().map(text).sum::<usize>();
                before == 0 || bytes < limits::MESSAGE_BYTES / 4
            };
            let some = std::iter::from_fn(|| holdings.next_if(&mut has_room)).collect();
            out.send(link, Message::Holdings(self.tag, some));
            bytes = 0;
        }
    }
}
