//! Who is let in, into which group, and under which nickname.

use sage_aggregation::{Datum, SourceKey, Stamp, quoted, same_text};

use super::{Draft, Rejection, ballots};
use crate::app::Assign;
use crate::limits;
use crate::show::notices::ORDER;
use crate::show::view::player_id;
use crate::show::{Command, Member, Nickname, Record, Removal, clean_nickname};

/// Credentials that are remembered for one source. A further one replaces the oldest.
const CREDENTIALS: usize = 8;
/// A member who joins again after this many milliseconds is recorded again, so that the log keeps them.
const REFRESH_MS: u64 = 24 * 3_600_000;

/// A source's wish to be let in.
pub(crate) struct Admission {
    pub source: SourceKey,
    pub credentials: Vec<u64>,
    pub at: u64,
    /// Whether the person is in already, or has been in another app of this host. A lock does not concern them.
    pub is_known: bool,
    /// The group that the person has just chosen.
    pub chosen: Option<u8>,
    /// The group that the source says it has been in. The log's word wins over this.
    pub remembered: Option<u8>,
    /// Whether `remembered` is to be believed even where the host assigns the groups.
    pub is_resuming: bool,
    /// The group for somebody who has none.
    pub smallest: u8,
}

pub(super) fn join(draft: &mut Draft<'_>, admission: Admission) -> Result<(), Rejection> {
    let Admission { source, mut credentials, .. } = admission;
    let show = draft.show;
    let has_voted = || show.ballots.values().any(|ballots| ballots.get(source).is_some());
    if show.controls().locked && !admission.is_known && !has_voted() {
        return Err(Rejection::Locked);
    }
    let at = admission.at.min(draft.now);
    let member = show.members.by_source.get(&source);
    let may_choose = draft.app.spec().assign == Assign::Choose;
    let exists = |&group: &u8| usize::from(group) < draft.app.groups().len();
    let chosen = admission.chosen.filter(|_| may_choose && member.is_none_or(|member| at >= member.at));
    let believed = admission.remembered.filter(|_| may_choose || admission.is_resuming);
    let group = chosen.filter(exists).or(show.group_of(source)).or(believed.filter(exists));
    draft.decision.is_balanced = group.is_none();
    draft.decision.group = group.unwrap_or(admission.smallest);

    let group = &draft.app.groups()[usize::from(draft.decision.group)].name;
    let Some(member) = member else {
        if show.members.by_source.len() < limits::MEMBERS_OF_APP {
            credentials.truncate(CREDENTIALS);
            admit(draft, Member { source, group: group.clone(), credentials, at, nickname_stamp: None });
        }
        return Ok(());
    };
    let has_credentials = credentials.iter().all(|credential| member.credentials.contains(credential));
    if member.group != *group || !has_credentials || at.saturating_sub(member.at) >= REFRESH_MS {
        let older = member.credentials.iter().filter(|credential| !credentials.contains(credential));
        let credentials = credentials.iter().chain(older).copied().take(CREDENTIALS).collect();
        let at = at.max(draft.time_after(member.at));
        admit(draft, Member { group: group.clone(), credentials, at, ..*member });
    }
    Ok(())
}

pub(super) fn admit(draft: &mut Draft<'_>, member: Member) {
    ballots::follow_member(draft, member.source, &member.group);
    draft.push(Record::Member(member));
}

pub(super) fn name(
    draft: &mut Draft<'_>,
    source: SourceKey,
    given: &str,
    stamp: Option<Stamp>,
) -> Result<(), Rejection> {
    let nickname = clean_nickname(given).filter(|_| draft.app.has_leaderboard()).ok_or(Rejection::Unfit)?;
    let nicknames = &draft.show.nicknames.by_source;
    let held = nicknames.get(&source);
    let last = held.map_or(draft.show.members.nickname_stamp(source), |held| held.stamp);
    let is_late_copy = last.zip(stamp).is_some_and(|(last, new)| last.covers(new));
    let at = match held {
        Some(Nickname { nickname: None, .. }) => return Err(Rejection::Closed),
        _ if is_late_copy => return Ok(()),
        Some(held) if held.nickname.as_ref() == Some(&nickname) => held.at,
        None if nicknames.len() >= limits::MEMBERS_OF_APP => return Err(Rejection::Full),
        _ => draft.now,
    };
    let named = Nickname { source, nickname: Some(nickname), stamp, at };
    // The member lacks the number if another host took the first copy.
    if !draft.show.is_late_copy(&named) {
        draft.push(Record::Nickname(named));
    }
    Ok(())
}

/// Takes a nickname from the command's player; or else from whoever was the last to choose the command's value.
pub(super) fn unname(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let nicknames = &draft.show.nicknames;
    let mut named = nicknames.latest_first().map(|source| &nicknames.by_source[&source]);
    let named = match (&command.player, command.value.as_ref().and_then(Datum::as_str)) {
        (Some(id), _) => named.find(|own| player_id(own.source) == *id).ok_or("that player has no nickname")?,
        (None, Some(given)) => {
            let has_it = |own: &&Nickname| own.nickname.as_ref().is_some_and(|nickname| same_text(nickname, given));
            named.find(has_it).ok_or_else(|| format!("nobody has the nickname {}", quoted(given)))?
        }
        (None, None) => return Err("give the nickname as `value`".into()),
    };
    let text = format!("Removed the nickname {}.", quoted(named.nickname.as_deref().unwrap_or_default()));
    draft.begin_removal(Removal::Unname, Vec::new(), &text);
    draft.report(ORDER, text);
    draft.keep(Record::Nickname(named.clone()));
    draft.push(Record::Nickname(Nickname { nickname: None, at: draft.order_time, ..*named }));
    Ok(())
}
