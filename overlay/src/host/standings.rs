//! What players are told of a quiz: whether they were right, their scores and ranks, and the leaderboard.

use sage_aggregation::{Leader, SourceKey, Time, quoted};

use super::HostedApp;
use crate::limits;
use crate::show::{Nickname, Record, Scoreboard};
use crate::source_protocol::Standing;
use crate::wire::Receipt;

/// As many as an operator could look through.
const LISTED_NICKNAMES: usize = 1000;

#[derive(Default)]
pub(super) struct Standings {
    /// Over the revealed questions alone, or a score would give an answer away.
    scoreboard: Scoreboard,
    /// The revealed question that is on, whose verdicts players have been told.
    judged: Option<String>,
    /// The journal's revision and the settings' version that the scoreboard is of.
    version: (u64, (u64, u32)),
}

impl HostedApp {
    /// Brings the scores up to date, and notes whose standing has changed.
    pub(super) fn follow_scores(&mut self) {
        let version = (self.journal.revision(), self.settings.version());
        if std::mem::replace(&mut self.standings.version, version) == version {
            return;
        }
        let ledger = self.journal.ledger();
        let new = Scoreboard::new(&self.with_answers, ledger, |name| self.is_disclosed(name));
        let old = std::mem::replace(&mut self.standings.scoreboard, new);
        let judged = self.revealed_answer().and(self.scene_name()).map(str::to_owned);
        let is_same_scene = std::mem::replace(&mut self.standings.judged, judged.clone()) == judged;
        let (new, untold) = (&self.standings.scoreboard, &mut self.ballots.untold);
        let is_all_news = (judged.is_some() && !is_same_scene) || new.ranked().len() != old.ranked().len();
        for (source, _) in new.ranked().chain(old.ranked()) {
            if is_all_news || new.place(source) != old.place(source) {
                untold.note_standing(source);
            }
        }
    }

    /// None unless the app has a leaderboard or a correct answer.
    pub(super) fn standing(&self, source: SourceKey) -> Option<Standing> {
        let (app, ledger, scoreboard) = (&self.with_answers, self.journal.ledger(), &self.standings.scoreboard);
        app.scenes().iter().find(|scene| scene.leaderboard || scene.correct.is_some())?;
        let verdict = self.scene().filter(|_| self.revealed_answer().is_some()).and_then(|scene| {
            let answer = ledger.ballot(&scene.name, source).filter(|ballot| !ballot.value.is_null())?;
            Some((scene.name.clone(), scene.is_right(app.ballot(&scene.name)?, &answer.value)))
        });
        let (place, named) = (scoreboard.place(source), ledger.nickname(source).filter(|_| app.has_leaderboard()));
        let (question, right) = verdict.unzip();
        Some(Standing {
            question,
            right,
            score: place.map_or(0, |place| place.score),
            rank: place.map(|place| place.rank),
            players: place.map_or(0, |_| scoreboard.ranked().len() as u32),
            nickname: named.and_then(|named| named.nickname.clone()),
            removed: named.is_some_and(|named| named.nickname.is_none()),
        })
    }

    pub(super) fn leaders(&self) -> Vec<Leader> {
        let nickname = |source| self.journal.ledger().nickname(source)?.nickname.clone();
        let best = self.standings.scoreboard.ranked().take(limits::LEADERS).filter(|(_, place)| place.score > 0);
        best.map(|(source, place)| Leader::new(place.rank, place.score, nickname(source))).collect()
    }

    /// The nicknames for the desk: those of the best players, and then the latest.
    pub(super) fn nicknames(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.journal.ledger().nicknames().filter(|_| self.app().has_leaderboard()));
        let rank = |source| {
            Some(self.standings.scoreboard.place(source)?.rank).filter(|&rank| rank as usize <= limits::LEADERS)
        };
        all.sort_by_cached_key(|named| (rank(named.source).unwrap_or(u32::MAX), std::cmp::Reverse(named.at)));
        all.into_iter().filter_map(|named| named.nickname.clone()).take(LISTED_NICKNAMES).collect()
    }

    /// Takes a source's nickname, or says why not. Its receipt must wait for the disk.
    pub(super) fn name(&mut self, now: Time, source: SourceKey, given: &str) -> Result<(), Receipt> {
        let nickname = Standing::clean_nickname(given).ok().filter(|_| self.app().has_leaderboard());
        let (nickname, ledger) = (nickname.ok_or(Receipt::Unfit)?, self.journal.ledger());
        match ledger.nickname(source).map(|held| held.nickname.as_ref()) {
            Some(None) => return Err(Receipt::Closed),
            Some(Some(held)) if *held == nickname => {}
            None if ledger.nicknames().len() >= limits::MEMBERS_OF_APP => return Err(Receipt::Busy),
            _ => self.record_nickname(Nickname { source, nickname: Some(nickname), at: self.journal.order_time(now) }),
        }
        Ok(())
    }

    pub(super) fn remove_nickname(&mut self, now: Time, nickname: Option<&str>) -> Result<(), String> {
        let (nickname, at) = (nickname.ok_or("give the nickname as `value`")?, self.journal.order_time(now));
        let bearers = self.journal.ledger().nicknames().filter(|named| named.nickname.as_deref() == Some(nickname));
        let removals = Vec::from_iter(bearers.map(|named| Nickname { source: named.source, nickname: None, at }));
        if removals.is_empty() {
            return Err(format!("nobody has the nickname {}", quoted(nickname)));
        }
        self.journal.await_as_order();
        removals.into_iter().for_each(|removal| self.record_nickname(removal));
        Ok(())
    }

    pub(super) fn record_nickname(&mut self, nickname: Nickname) {
        self.ballots.untold.note_standing(nickname.source);
        self.journal.append(Record::Nickname(nickname));
    }
}
