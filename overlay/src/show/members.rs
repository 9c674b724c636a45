//! Who has been let in, and what they are called.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use sage_aggregation::{SourceKey, Stamp};

use super::{Member, Nickname};

#[derive(Clone, Debug, Default)]
pub(super) struct Members {
    pub by_source: BTreeMap<SourceKey, Member>,
    /// How many members have each credential.
    credentials: BTreeMap<u64, u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Nicknames {
    pub by_source: BTreeMap<SourceKey, Nickname>,
    /// The sources that have a nickname, starting with the one who chose it last.
    by_time: BTreeSet<(Reverse<u64>, SourceKey)>,
}

impl Members {
    /// Adds a member, and returns the record that it replaces.
    pub fn insert(&mut self, mut member: Member) -> Option<Member> {
        member.nickname_stamp = self.nickname_stamp(member.source).or(member.nickname_stamp);
        for &credential in &member.credentials {
            *self.credentials.entry(credential).or_default() += 1;
        }
        let replaced = self.by_source.insert(member.source, member)?;
        for credential in &replaced.credentials {
            if let Some(holders @ 2..) = self.credentials.remove(credential) {
                self.credentials.insert(*credential, holders - 1);
            }
        }
        Some(replaced)
    }

    pub fn nickname_stamp(&self, source: SourceKey) -> Option<Stamp> {
        self.by_source.get(&source)?.nickname_stamp
    }

    pub fn has_any_of(&self, credentials: &[u64]) -> bool {
        credentials.iter().any(|credential| self.credentials.contains_key(credential))
    }
}

impl Nicknames {
    pub fn insert(&mut self, new: Nickname) {
        self.remove(new.source);
        if new.nickname.is_some() {
            self.by_time.insert((Reverse(new.at), new.source));
        }
        self.by_source.insert(new.source, new);
    }

    pub fn remove(&mut self, source: SourceKey) {
        if let Some(old) = self.by_source.remove(&source) {
            self.by_time.remove(&(Reverse(old.at), source));
        }
    }

    pub fn of(&self, source: SourceKey) -> Option<String> {
        self.by_source.get(&source)?.nickname.clone()
    }

    pub fn latest_first(&self) -> impl Iterator<Item = SourceKey> {
        self.by_time.iter().map(|&(_, source)| source)
    }

    /// Only the nicknames from after `time`.
    pub fn after(&self, time: u64) -> Self {
        let mut later = Self::default();
        self.by_source.values().filter(|named| named.at > time).for_each(|named| later.insert(named.clone()));
        later
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_kept_only_while_a_member_has_it() {
        let mut members = Members::default();
        for (source, credentials) in [(1, vec![10, 11]), (2, vec![11]), (1, vec![12])] {
            members.insert(Member {
                source: SourceKey(source),
                group: "all".into(),
                credentials,
                at: 1,
                nickname_stamp: None,
            });
        }
        assert_eq!([10, 11, 12].map(|credential| members.has_any_of(&[credential])), [false, true, true]);
    }
}
