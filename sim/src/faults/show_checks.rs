//! One checker for each rule of scenes, cues, scores, nicknames and sessions.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use sage_aggregation::{Outcome, Time};
use sage_overlay::{Order, SessionResults};

use super::checks::{Check, ensure};
use super::game::the_game_goes_on;
use super::history::{CONCURRENT, seconds};
use super::people::choice;
use super::quiz::{QUESTIONS, TIME_LIMIT, TIMED};
use super::{EmittedFrame, GivenOrder, History, Person, Tab};

/// In the order of `docs/guarantees.md`.
pub const SHOW_CHECKS: [(&str, Check); 9] = [
    ("orders last", orders_last),
    ("phones follow the show", phones_follow_the_show),
    ("answers stay secret", answers_stay_secret),
    ("answers count in their session", answers_count_in_their_session),
    ("scores add up", scores_add_up),
    ("nicknames last", nicknames_last),
    ("archives are whole", archives_are_whole),
    ("questions close on time", questions_close_on_time),
    ("the game goes on", the_game_goes_on),
];

/// A host's own work, and the drift of two hosts' clocks.
const SLACK: Duration = Duration::from_millis(100);

fn orders_last(history: &History) -> Result<(), String> {
    let closed = history.poll_closed();
    for shown in history.frames.iter().filter(|shown| history.has_poll_at(shown.at)) {
        let is_closed = shown.is_closed("poll");
        ensure!(closed.allows(history, shown.at, &is_closed), shown.at, "the poll has closed = {is_closed}");
    }
    let (scenes, _) = history.scene();
    for shown in history.frames.iter().filter(|_| history.has_scenes()) {
        let scene = shown.frame.scene.as_deref().unwrap_or_default();
        ensure!(scenes.at(history, shown.at).any(|&allowed| allowed == scene), shown.at, "the scene is {scene:?}");
    }
    for question in QUESTIONS {
        let revealed = history.revealed(question);
        for shown in &history.frames {
            let is_hidden = outcomes(shown, question).any(|outcome| outcome.hidden || outcome.correct.is_none());
            ensure!(!is_hidden || revealed.allows(history, shown.at, &false), shown.at, "{question} is hidden again");
        }
    }
    Ok(())
}

fn phones_follow_the_show(history: &History) -> Result<(), String> {
    let Some(end) = history.frames.last() else { return Ok(()) };
    for (index, person) in history.people.iter().enumerate() {
        for Tab { scene, group, cue, .. } in open_tabs(person) {
            ensure!(*scene == end.frame.scene, end.at, "person {index} has the scene {scene:?}");
            let cues = history.cue(group.as_deref().unwrap_or_default());
            ensure!(cues.allows(history, end.at, &cue.as_deref()), end.at, "person {index} has the cue {cue:?}");
        }
    }
    let tabs = Vec::from_iter(history.people.iter().flat_map(open_tabs));
    for Tab { group, cue, .. } in &tabs {
        let is_shared = tabs.iter().all(|other| other.group != *group || other.cue == *cue);
        ensure!(is_shared, end.at, "group {group:?} has two cues");
    }
    Ok(())
}

fn answers_stay_secret(history: &History) -> Result<(), String> {
    let tells = |outcome: &Outcome| outcome.correct.is_some() || outcome.tally.is_some() || !outcome.value.is_null();
    for question in QUESTIONS {
        let revealed = history.revealed(question);
        for shown in history.frames.iter().filter(|shown| outcomes(shown, question).any(tells)) {
            ensure!(revealed.allows(history, shown.at, &true), shown.at, "a frame gives {question} away");
        }
    }
    // A phone may hear of a reveal long after it has been taken back.
    for (index, person) in history.people.iter().enumerate() {
        for (at, question) in &person.told_answers {
            let mut reveals = history.given(Order::Reveal).filter(|order| order.subject == *question);
            ensure!(reveals.any(|order| order.during.start <= *at), *at, "person {index} is told of {question}");
        }
    }
    Ok(())
}

fn answers_count_in_their_session(history: &History) -> Result<(), String> {
    for question in QUESTIONS {
        let ballots = Vec::from_iter(history.people.iter().map(|person| history.ballot(person, question)));
        for shown in undivided(history).filter(|shown| shown.frame.scene.as_deref() == Some(question)) {
            let weight = outcomes(shown, question).map(|outcome| outcome.weight as usize).sum();
            let least = ballots.iter().filter(|ballot| !ballot.allows(history, shown.at, &None)).count();
            let most = ballots.iter().filter(|ballot| ballot.at(history, shown.at).any(Option::is_some)).count();
            ensure!((least..=most).contains(&weight), shown.at, "{question} counts {weight}, not {least} to {most}");
            if outcomes(shown, question).any(|outcome| outcome.hidden) {
                continue;
            }
            for (index, ballot) in ballots.iter().enumerate() {
                let values = shown.values(question, index);
                let is_allowed = values.len() <= 1 && ballot.allows(history, shown.at, &values.first().copied());
                ensure!(is_allowed, shown.at, "person {index} has {values:?} in {question}");
            }
        }
    }
    Ok(())
}

fn scores_add_up(history: &History) -> Result<(), String> {
    let Some(end) = history.frames.last() else { return Ok(()) };
    let revealed = QUESTIONS.map(|question| history.revealed(question));
    for (index, person) in history.people.iter().enumerate() {
        let ballots = QUESTIONS.map(|question| history.ballot(person, question));
        let due = |at: Time| -> RangeInclusive<u32> {
            let mut least = 0;
            let mut most = 0;
            for (revealed, ballot) in revealed.iter().zip(&ballots) {
                let is_right = ballot.at(history, at).all(|&side| side == Some(true));
                least += u32::from(is_right && !revealed.allows(history, at, &false));
                most += u32::from(ballot.allows(history, at, &Some(true)) && revealed.allows(history, at, &true));
            }
            least..=most
        };
        let on_phones = open_tabs(person).map(|tab| (end.at, tab.standing.score));
        let on_screen = leaderboard_rows(history, person).map(|(at, score, _)| (at, score));
        for (at, score) in on_phones.chain(on_screen) {
            ensure!(due(at).contains(&score), at, "person {index} has {score} points, not {:?}", due(at));
        }
    }
    Ok(())
}

fn nicknames_last(history: &History) -> Result<(), String> {
    let Some(end) = history.frames.last() else { return Ok(()) };
    for (index, person) in history.people.iter().enumerate() {
        let chosen = history.nickname(person);
        let removed = history.removed(person);
        let check = |at: Time, nickname: Option<&str>| {
            ensure!(removed.allows(history, at, &false), at, "person {index} was removed, and is {nickname:?}");
            let is_chosen = chosen.at(history, at).any(|&allowed| allowed == nickname);
            ensure!(is_chosen, at, "person {index} has the nickname {nickname:?}");
            Ok(())
        };
        for (at, _, nickname) in leaderboard_rows(history, person) {
            check(at, Some(nickname))?;
        }
        for Tab { standing, .. } in open_tabs(person) {
            if standing.removed && standing.nickname.is_none() {
                ensure!(removed.allows(history, end.at, &true), end.at, "person {index} is told of a removal");
            } else {
                check(end.at, standing.nickname.as_deref())?;
            }
        }
    }
    Ok(())
}

fn archives_are_whole(history: &History) -> Result<(), String> {
    // A session that comes back before a partition ends is whole in the show, and not in an archive.
    let stays_ended =
        |order: &GivenOrder| order.undo_began.is_none() || history.division_at(order.during.start).is_none();
    for afresh in history.given(Order::Afresh).filter(|order| order.is_saved && stays_ended(order)) {
        let start = afresh.during.start;
        // The other side of a partition archives its ballots when the two meet.
        let end = history.division_at(start).map_or(afresh.during.end, |division| division.end);
        let archives = history.archives.iter().filter(|(at, _)| *at >= start);
        for (index, person) in history.people.iter().enumerate() {
            for action in QUESTIONS.into_iter().chain(["poll"]) {
                let ballot = history.ballot(person, action).without(afresh);
                // On a host that has not heard of the new session, a person's next ballot replaces their last.
                if history.division_at(start).is_some() && may_have_voted(person, action, start..end) {
                    continue;
                }
                let is_kept = |side: &Option<bool>| {
                    side.is_none_or(|side| archives.clone().any(|(_, archive)| has_vote(archive, action, index, side)))
                };
                ensure!(ballot.between(start, end).any(is_kept), start, "no archive has {action} of person {index}");
            }
        }
    }
    Ok(())
}

fn questions_close_on_time(history: &History) -> Result<(), String> {
    let timer = history.timer();
    let revealed = history.revealed(TIMED);
    let is_timed = |shown: &EmittedFrame| shown.frame.scene.as_deref() == Some(TIMED);
    for pair in history.frames.windows(2).filter(|pair| is_timed(&pair[1])) {
        let (before, shown) = (&pair[0], &pair[1]);
        let mut starts = timer.at(history, shown.at);
        if !shown.is_closed(TIMED) {
            let is_stalled = history.host_stalls.iter().any(|stall| stall.contains(&shown.at));
            let has_time = starts.any(|start| shown.at <= start.end + TIME_LIMIT + SLACK);
            ensure!(has_time || is_stalled, shown.at, "the question is still open");
        } else if is_timed(before) && !before.is_closed(TIMED) {
            let is_over = starts.any(|start| shown.at + SLACK >= start.start + TIME_LIMIT);
            ensure!(is_over || revealed.allows(history, shown.at, &true), shown.at, "the question closes early");
        }
    }
    for (index, person) in history.people.iter().enumerate() {
        // A closed question still confirms the answer that it has, so only the first of each kind is judged.
        for is_right in [false, true] {
            let first = person.answers.iter().find(|answer| answer.question == TIMED && answer.is_right == is_right);
            let Some((at, confirmed)) = first.and_then(|answer| Some((answer.at, answer.confirmed?))) else { continue };
            let had_time = timer.between(Time::ZERO, confirmed).any(|start| at <= start.end + TIME_LIMIT + SLACK);
            ensure!(had_time, at, "person {index} answers too late, and it is confirmed");
        }
    }
    Ok(())
}

/// The outcome of a question in each group. A frame of another scene has none.
fn outcomes<'a>(shown: &'a EmittedFrame, question: &'a str) -> impl Iterator<Item = &'a Outcome> {
    shown.frame.groups.values().filter_map(move |group| group.actions.get(question))
}

/// The frames of a host that has all the ballots. While both hosts are active, each has only those of its own side.
fn undivided(history: &History) -> impl Iterator<Item = &EmittedFrame> {
    history.frames.iter().filter(|shown| history.division_at(shown.at).is_none())
}

/// The time, the score and the nickname whenever a leaderboard named the person.
fn leaderboard_rows<'a>(history: &'a History, person: &'a Person) -> impl Iterator<Item = (Time, u32, &'a str)> {
    undivided(history).flat_map(move |shown| {
        shown.frame.leaderboard.iter().flatten().filter_map(move |leader| {
            let chosen = person.nicknames.iter().find(|chosen| Some(&chosen.text) == leader.nickname.as_ref())?;
            Some((shown.at, leader.score, chosen.text.as_str()))
        })
    })
}

/// The tabs that are in the show when the run ends.
fn open_tabs(person: &Person) -> impl Iterator<Item = &Tab> {
    person.tabs.iter().filter(|tab| person.left.is_none() && !tab.is_locked_out)
}

/// Whether a ballot of the person's may have reached a host during `span`.
fn may_have_voted(person: &Person, action: &str, span: Range<Time>) -> bool {
    let answers = person.answers.iter().filter(|own| own.question == action).map(|own| (own.at, own.confirmed));
    let polls = person.cast.iter().enumerate().map(|(number, own)| (own.at, person.confirmed_at(number)));
    let mut ballots = answers.chain(polls.filter(|_| action == "poll"));
    ballots.any(|(at, confirmed)| at < span.end && confirmed.unwrap_or(at + CONCURRENT) >= span.start)
}

fn has_vote(archive: &SessionResults, action: &str, person: usize, side: bool) -> bool {
    let mut counts = archive.actions.iter().filter(|results| results.action == action).flat_map(|own| &own.answers);
    let choice = choice(person, side);
    counts.any(|count| count.value == choice && count.votes > 0)
}
