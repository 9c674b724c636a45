//! All that a host must remember of an app. Records use names, so they outlast edits to the app file.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use sage_aggregation::{Datum, SourceKey, Stamp};
use serde::{Deserialize, Serialize};

use crate::app::Cue;
use crate::limits;
use crate::show::{Controls, Switch, SwitchKey};

/// How long after their last join somebody is forgotten, in milliseconds.
const MEMBER_TTL: u64 = 7 * 24 * 3_600_000;

/// One line of a journal. Its times are milliseconds since 1970 by the host's clock, which never goes back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Record {
    /// A ballot was cast or withdrawn.
    Cast(Ballot),
    /// All ballots of an action so far are void.
    Reset {
        /// The action's name.
        reset: String,
        /// Names the round that begins. It is higher than the last.
        round: u64,
    },
    /// Somebody was let in, or changed group.
    Member(Member),
    /// The operator set a switch.
    Switch {
        /// The switch, and its position.
        switch: Switch,
        /// When it was set.
        at: u64,
    },
    /// A host began to run from a journal. If that is another journal than so far, nothing before this record counts.
    Run(Run),
    /// A host that shares the journal has these secrets.
    Secrets(Secrets),
    /// Somebody chose a nickname, or the operator removed it.
    Nickname(Nickname),
    /// A new session began. Earlier ballots, nicknames and switches are void, but for which app phones show.
    Afresh {
        /// When it began. This is the round of every ballot that has not been reset since.
        afresh: u64,
    },
}

/// What a leaderboard calls a source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nickname {
    /// The source.
    #[serde(rename = "named")]
    pub source: SourceKey,
    /// None if the operator has removed it.
    pub nickname: Option<String>,
    /// When it was chosen or removed.
    pub at: u64,
}

/// What lets one host's desk link and printed tickets work on another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    /// The host's id.
    pub host: String,
    /// A hash of the desk's token.
    pub token: [u8; 32],
    /// What the host's tickets are made from, if its app has any.
    pub tickets: Option<[u8; 32]>,
    /// When the host recorded them.
    pub at: u64,
}

/// A ballot as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// The action's name.
    pub action: Arc<str>,
    /// Who cast the ballot. A later ballot of the same source and action replaces this one.
    pub source: SourceKey,
    /// The group that the ballot counts in.
    pub group: Arc<str>,
    /// Null if the ballot was withdrawn.
    pub value: Datum,
    /// The source's number for the ballot.
    pub stamp: Option<Stamp>,
    /// When the voter acted. It is later than that of the ballot that this one replaces.
    #[serde(default)]
    pub at: u64,
    /// The round that the ballot belongs to. Format 1 has none.
    #[serde(default)]
    pub round: u64,
}

/// A source that has been let in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The source.
    #[serde(rename = "member")]
    pub source: SourceKey,
    /// The source's group.
    pub group: Arc<str>,
    /// Hashes of the ids and the ticket that it came with. They are the same in every app, so a person can follow a show.
    pub credentials: Vec<u64>,
    /// When it joined that group.
    pub at: u64,
}

/// Names a journal, and the last start of a host from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The journal's random id.
    pub journal: u64,
    /// When the journal was begun. This is the round of a ballot that has never been reset.
    pub created: u64,
    /// The host's epoch.
    pub epoch: u64,
}

/// What some records add up to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    run: Option<Run>,
    ballots: BTreeMap<Arc<str>, BTreeMap<SourceKey, Ballot>>,
    rounds: BTreeMap<String, u64>,
    members: BTreeMap<SourceKey, Member>,
    /// How many members have each credential.
    credentials: BTreeMap<u64, u32>,
    nicknames: BTreeMap<SourceKey, Nickname>,
    /// When the operator last started afresh.
    afresh: Option<u64>,
    switches: BTreeMap<SwitchKey, (u64, Switch)>,
    controls: Controls,
    /// The latest first.
    secrets: Vec<Secrets>,
    latest: u64,
    last_act: u64,
}

impl Record {
    fn time(&self) -> u64 {
        match *self {
            Self::Cast(Ballot { at, .. }) | Self::Member(Member { at, .. }) | Self::Switch { at, .. } => at,
            Self::Reset { round: at, .. } | Self::Afresh { afresh: at } | Self::Nickname(Nickname { at, .. }) => at,
            Self::Run(Run { epoch: at, .. }) | Self::Secrets(Secrets { at, .. }) => at,
        }
    }
}

impl Ledger {
    /// Adds the next record.
    pub fn apply(&mut self, record: Record) {
        if self.is_replaced_by(&record) {
            *self = Self::default();
        }
        self.latest = self.latest.max(record.time());
        if !matches!(record, Record::Run(_) | Record::Secrets(_)) {
            self.last_act = self.last_act.max(record.time());
        }
        match record {
            Record::Cast(ballot) => {
                self.ballots.entry(ballot.action.clone()).or_default().insert(ballot.source, ballot);
            }
            Record::Reset { reset, round } => {
                self.ballots.remove(reset.as_str());
                self.rounds.insert(reset, round);
            }
            Record::Member(member) => self.insert_member(member),
            Record::Switch { switch, at } => {
                self.controls.set(&switch);
                self.switches.insert(switch.key(), (at, switch));
            }
            Record::Run(run) => self.run = Some(run),
            Record::Nickname(nickname) => drop(self.nicknames.insert(nickname.source, nickname)),
            // What is later has come from another host, in a partition.
            Record::Afresh { afresh } => {
                self.rounds.retain(|_, round| *round > afresh);
                self.ballots.values_mut().for_each(|cast| cast.retain(|_, ballot| ballot.at > afresh));
                self.ballots.retain(|_, cast| !cast.is_empty());
                self.nicknames.retain(|_, nickname| nickname.at > afresh);
                self.switches.retain(|key, (at, _)| *at > afresh || *key == SwitchKey::Featured);
                (self.afresh, self.controls) = (Some(afresh), Controls::default());
                self.switches.values().for_each(|(_, switch)| self.controls.set(switch));
            }
            Record::Secrets(secrets) => {
                self.secrets.retain(|held| held.host != secrets.host);
                self.secrets.push(secrets);
                self.secrets.sort_by(|a, b| (b.at, &b.host).cmp(&(a.at, &a.host)));
                self.secrets.truncate(limits::HOST_SECRETS);
            }
        }
    }

    fn insert_member(&mut self, member: Member) {
        member.credentials.iter().for_each(|&credential| *self.credentials.entry(credential).or_default() += 1);
        for credential in self.members.insert(member.source, member).into_iter().flat_map(|old| old.credentials) {
            match self.credentials.entry(credential) {
                Entry::Occupied(holders) if *holders.get() == 1 => drop(holders.remove()),
                holders => drop(holders.and_modify(|count| *count -= 1)),
            }
        }
    }

    /// Whether `record` begins another journal.
    fn is_replaced_by(&self, record: &Record) -> bool {
        matches!((record, self.run), (Record::Run(new), Some(old)) if new.journal != old.journal)
    }

    /// The fewest records that add up to the ledger, less the members who have not been seen for a week.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let resets = self.rounds.iter().map(|(action, &round)| Record::Reset { reset: action.clone(), round });
        let switches = self.switches.values().map(|(at, switch)| Record::Switch { switch: switch.clone(), at: *at });
        let members = self.members.values().filter(|member| self.latest - member.at < MEMBER_TTL);
        let ballots = self.ballots().map(|ballot| Ballot { round: self.round(&ballot.action), ..ballot.clone() });
        let afresh = self.afresh.map(|afresh| Record::Afresh { afresh });
        (self.run.map(Record::Run).into_iter().chain(afresh).chain(resets).chain(switches))
            .chain(self.nicknames().cloned().map(Record::Nickname))
            .chain(self.secrets.iter().cloned().map(Record::Secrets))
            .chain(members.cloned().map(Record::Member))
            .chain(ballots.map(Record::Cast))
    }

    /// The last ballot of each source and action, withdrawals included.
    pub fn ballots(&self) -> impl Iterator<Item = &Ballot> {
        self.ballots.values().flat_map(BTreeMap::values)
    }

    /// The actions that have had ballots or a reset, even if the app no longer has them.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.ballots.keys().map(|name| &**name).chain(self.rounds.keys().map(String::as_str))
    }

    /// The operator's switches.
    pub fn controls(&self) -> &Controls {
        &self.controls
    }

    /// The last cue for the group with this name, or for everybody, and its time.
    pub(crate) fn cue(&self, group: Option<&str>) -> Option<(u64, &Cue)> {
        match self.switches.get(&SwitchKey::Cue(group.map(Into::into)))? {
            (at, Switch::Cue { cue, .. }) => Some((*at, cue)),
            _ => None,
        }
    }

    /// The time of the latest record. A new one must be later.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// When somebody last joined or voted, or the operator gave an order.
    pub(crate) fn last_act(&self) -> u64 {
        self.last_act
    }

    /// Whether a record of another host's is later than what the ledger has in its place. With `wins_ties`, one of the
    /// same time that differs is too.
    pub(crate) fn is_news(&self, record: &Record, wins_ties: bool) -> bool {
        let held = match record {
            Record::Afresh { afresh } => return Some(*afresh) > self.afresh,
            Record::Switch { switch, at } if Some(*at) <= self.afresh && switch.key() != SwitchKey::Featured => {
                return false;
            }
            Record::Nickname(new) if Some(new.at) <= self.afresh => return false,
            Record::Nickname(new) => self.nickname(new.source).map(|held| (held.at, held == new)),
            Record::Cast(ballot) if !self.is_of_current_round(ballot) => return false,
            Record::Cast(ballot) => {
                self.ballot(&ballot.action, ballot.source).map(|held| (held.at, held.value == ballot.value))
            }
            Record::Reset { reset, round } => return *round > self.round(reset),
            Record::Member(member) => self.member(member.source).map(|held| (held.at, held == member)),
            Record::Switch { switch, .. } => self.switches.get(&switch.key()).map(|(at, held)| (*at, held == switch)),
            Record::Run(run) => {
                return self.run.is_some_and(|held| held.journal == run.journal && held.epoch < run.epoch);
            }
            Record::Secrets(secrets) => {
                self.secrets().find(|held| held.host == secrets.host).map(|held| (held.at, held == secrets))
            }
        };
        held.is_none_or(|(at, is_same)| record.time() > at || (wins_ties && record.time() == at && !is_same))
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &Secrets> {
        self.secrets.iter()
    }

    /// The record that names the journal. One of format 1 has none.
    pub fn run(&self) -> Option<Run> {
        self.run
    }

    pub(crate) fn round(&self, action: &str) -> u64 {
        self.rounds.get(action).copied().or(self.afresh).or(self.run.map(|run| run.created)).unwrap_or(0)
    }

    /// Whether a ballot of another host's belongs to the current round. One that was cast after this session began does,
    /// though that host had not heard of it, unless there has been a reset since.
    pub(crate) fn is_of_current_round(&self, ballot: &Ballot) -> bool {
        let round = self.round(&ballot.action);
        ballot.round == round || (self.afresh == Some(round) && ballot.round < round && ballot.at > round)
    }

    pub(crate) fn ballot(&self, action: &str, source: SourceKey) -> Option<&Ballot> {
        self.ballots.get(action)?.get(&source)
    }

    /// The ballots of one action, withdrawals included.
    pub(crate) fn ballots_of(&self, action: &str) -> impl Iterator<Item = &Ballot> {
        self.ballots.get(action).into_iter().flat_map(BTreeMap::values)
    }

    pub(crate) fn ballot_count(&self) -> usize {
        self.ballots.values().map(BTreeMap::len).sum()
    }

    /// How many ballots one action has, withdrawals included.
    pub(crate) fn ballot_count_of(&self, action: &str) -> usize {
        self.ballots.get(action).map_or(0, BTreeMap::len)
    }

    pub(crate) fn nickname(&self, source: SourceKey) -> Option<&Nickname> {
        self.nicknames.get(&source)
    }

    pub(crate) fn nicknames(&self) -> impl ExactSizeIterator<Item = &Nickname> {
        self.nicknames.values()
    }

    pub(crate) fn member(&self, source: SourceKey) -> Option<&Member> {
        self.members.get(&source)
    }

    pub(crate) fn member_count(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn has_admitted(&self, credentials: &[u64]) -> bool {
        credentials.iter().any(|credential| self.credentials.contains_key(credential))
    }

    pub(crate) fn has_voted(&self, source: SourceKey) -> bool {
        self.ballots.values().any(|cast| cast.contains_key(&source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::show::Forced;

    fn ledger_of(records: impl IntoIterator<Item = Record>) -> Ledger {
        let mut ledger = Ledger::default();
        records.into_iter().for_each(|record| ledger.apply(record));
        ledger
    }

    #[test]
    fn a_credential_is_kept_only_while_a_member_has_it() {
        let member = |source, credentials: &[u64]| {
            Record::Member(Member {
                source: SourceKey(source),
                group: "all".into(),
                credentials: credentials.into(),
                at: 1,
            })
        };
        let ledger = ledger_of([member(1, &[10, 11]), member(2, &[11]), member(1, &[12])]);
        assert_eq!([10, 11, 12].map(|credential| ledger.has_admitted(&[credential])), [false, true, true]);
        assert_eq!(ledger_of(ledger.records()), ledger);
    }

    #[test]
    fn overrides_keep_their_order_through_compaction() {
        let forced = |action| {
            let forced: Forced =
                serde_json::from_value(serde_json::json!({"group": "all", "action": action, "value": 1})).unwrap();
            Record::Switch { switch: Switch::Forced(forced), at: 1 }
        };
        let ledger = ledger_of([forced("tilt"), forced("level")]);
        assert_eq!(ledger_of(ledger.records()).controls(), ledger.controls());
    }
}
