//! Takes in the other host's records. The active host decides between two that conflict, and the standby keeps the later.

use super::{HostedApp, Surroundings};
use crate::app::App;
use crate::host::ballots::follows;
use crate::identity::tickets::TicketHashes;
use crate::identity::{cue_token_of, token_hash};
use crate::machine::Outbox;
use crate::show::{Ballot, Member, Record, Secrets};
use crate::wire::HostRole;

impl HostedApp {
    pub(super) fn merge(&mut self, records: Vec<Record>, out: &mut Outbox) {
        self.journal.on_received(records.len());
        for record in records {
            match (self.succession.role, record) {
                (HostRole::Active, Record::Cast(ballot)) => self.merge_ballot(ballot),
                (HostRole::Active, record) if self.journal.ledger().is_news(&record, true) => match record {
                    Record::Reset { reset, round } => drop(self.begin_round(&reset, round)),
                    Record::Member(member) => self.merge_member(member, out),
                    Record::Nickname(nickname) => self.record_nickname(nickname),
                    Record::Afresh { afresh } => drop(self.start_afresh(afresh, true, out)),
                    Record::Run(_) => {}
                    record => {
                        self.journal.append(record);
                        out.request_upkeep();
                    }
                },
                (HostRole::Standby, record) if self.journal.ledger().is_news(&record, false) => match record {
                    Record::Afresh { afresh } => drop(self.start_afresh(afresh, false, out)),
                    record => self.journal.absorb(record),
                },
                _ => {}
            }
        }
    }

    /// Puts this host's secrets in the journal, and publishes the tickets of both hosts. Either may have printed them.
    pub(super) fn share_secrets(&mut self, cx: &mut Surroundings<'_>) {
        let (ledger, host) = (self.journal.ledger(), cx.membership.members.me().to_string());
        let tickets = self.app().tickets().map(|_| self.ticket_secret);
        let held = ledger.secrets().find(|secrets| secrets.host == host);
        if held.is_none_or(|held| (held.token, held.tickets) != (self.token_hash, tickets)) {
            let at = self.journal.order_time(cx.now);
            self.journal.append(Record::Secrets(Secrets { host, token: self.token_hash, tickets, at }));
        }
        if self.is_published() && self.ticket_secrets(self.app()) != self.published_secrets {
            self.published_secrets = self.ticket_secrets(self.app());
            let tickets = TicketHashes::of(self.app().tickets(), &self.published_secrets);
            self.amend_settings(cx, |settings| settings.tickets = tickets);
        }
    }

    /// What the app's tickets are made from: this host's secret, and those of its partners.
    pub(crate) fn ticket_secrets(&self, app: &App) -> Vec<[u8; 32]> {
        let others = self.journal.ledger().secrets().filter_map(|secrets| secrets.tickets);
        let others = others.filter(|&secret| self.succession.can_pair && secret != self.ticket_secret);
        let mut secrets = Vec::from_iter([self.ticket_secret].into_iter().chain(others));
        secrets.truncate(TicketHashes::most_secrets(app.tickets()));
        secrets.sort_unstable();
        secrets
    }

    /// Whether this is the desk's token on a host that shares the journal. Hashes are compared, so the time tells nothing.
    pub fn knows_token(&self, token: &str) -> bool {
        self.partners_token_hashes().any(|known| known == token_hash(token))
    }

    pub fn knows_cue_token(&self, token: &str) -> bool {
        let mut all = self.partners_token_hashes().chain([self.token_hash]);
        all.any(|known| token_hash(&cue_token_of(&known)) == token_hash(token))
    }

    fn partners_token_hashes(&self) -> impl Iterator<Item = [u8; 32]> {
        let is_partners =
            |secrets: &&Secrets| self.succession.can_pair && secrets.host != self.settings.host.to_string();
        self.journal.ledger().secrets().filter(is_partners).map(|secrets| secrets.token)
    }

    fn merge_ballot(&mut self, theirs: Ballot) {
        let ledger = self.journal.ledger();
        let winner = match ledger.ballot(&theirs.action, theirs.source) {
            _ if !ledger.is_of_current_round(&theirs) => return,
            None => theirs,
            Some(ours) if (ours.at, &ours.value, &ours.group) == (theirs.at, &theirs.value, &theirs.group) => return,
            // The same ballot differs if the operator has moved it, or its voter has changed group.
            Some(ours) if follows(theirs.stamp.filter(|_| theirs.stamp != ours.stamp), theirs.at, ours) => theirs,
            // The standby keeps the later time, so the ballot that stands must have it.
            Some(ours) if theirs.at >= ours.at => Ballot { at: theirs.at.saturating_add(1), ..ours.clone() },
            Some(_) => return,
        };
        let source = winner.source;
        self.record_ballot(winner);
        self.move_ballots_with(source);
    }

    fn merge_member(&mut self, member: Member, out: &mut Outbox) {
        let (source, group) = (member.source, self.app().group_named(&member.group));
        self.journal.append(Record::Member(member));
        group.into_iter().for_each(|group| self.announce_group(source, group, out));
        self.move_ballots_with(source);
    }
}
