//! A session's results as a table.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sage_aggregation::Datum;
use sage_overlay::{ActionResults, AnswerCount, SessionResults};

use crate::{state, text};

const COLUMNS: [&str; 16] = [
    "app", "group", "action", "result", "voters", "choice", "votes", "date", "scene", "question", "answer", "correct",
    "tie", "rank", "nickname", "score",
];

/// A row for each choice or number, or for each action that has none; and then the scores.
pub(crate) fn csv(sessions: &[SessionResults]) -> String {
    let mut rows = vec![Row(COLUMNS.map(String::from))];
    for session in sessions {
        for results in &session.actions {
            rows.extend(action_rows(session, results));
        }
        rows.extend(score_rows(session));
    }
    let cells = Vec::from_iter(rows.into_iter().map(|row| Vec::from(row.0)));
    // Without the mark, Excel reads UTF-8 as its own code page.
    format!("\u{feff}{}", text::csv(&cells))
}

/// The name for a download: the app's, and the date of its last ballot.
pub(crate) fn file_name(sessions: &[SessionResults]) -> String {
    let app = if let [only] = sessions { &only.app } else { "sage" };
    let safe = app.replace(|letter: char| !letter.is_alphanumeric() && !" _-".contains(letter), "_");
    format!("{}-{}.csv", safe.trim(), date(sessions.iter().filter_map(|session| session.at).max()))
}

/// A time in milliseconds since 1970, by this machine's time zone, in a `format` of strftime's.
pub(crate) fn local_time(at: u64, format: &str) -> String {
    let time = i64::try_from(at).ok().and_then(|at| Timestamp::from_millisecond(at).ok());
    time.unwrap_or_default().to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

fn date(at: Option<u64>) -> String {
    local_time(at.unwrap_or_else(state::since_1970), "%F")
}

#[derive(Clone, Default)]
struct Row([String; COLUMNS.len()]);

impl Row {
    fn with(mut self, column: &str, cell: impl ToString) -> Self {
        self.0[COLUMNS.iter().position(|own| *own == column).expect("the column is listed")] = cell.to_string();
        self
    }
}

fn plain(value: &Datum) -> String {
    match value {
        Datum::Null => String::new(),
        Datum::Text(choice) => choice.clone(),
        other => other.to_string(),
    }
}

fn yes_or_no(flag: Option<bool>) -> &'static str {
    flag.map_or("", |flag| if flag { "yes" } else { "no" })
}

fn action_rows(session: &SessionResults, results: &ActionResults) -> Vec<Row> {
    let is_tie = !results.tied.is_empty();
    let result = if results.is_uncounted {
        "no longer in the app".into()
    } else if is_tie {
        format!("tie: {}", results.tied.join(" / "))
    } else {
        plain(&results.value)
    };
    let common = Row::default()
        .with("app", &session.app)
        .with("group", &results.group)
        .with("action", &results.action)
        .with("result", result)
        .with("voters", results.voters)
        .with("date", date(results.at.or(session.at)))
        .with("scene", results.scene.as_deref().unwrap_or_default())
        .with("question", results.question.as_ref().unwrap_or(&results.action));
    let row = |answer: &AnswerCount| {
        let choice = plain(&answer.value);
        (common.clone().with("choice", &choice).with("votes", answer.votes))
            .with("answer", answer.label.as_ref().unwrap_or(&choice))
            .with("correct", yes_or_no(answer.is_correct))
            .with("tie", yes_or_no(is_tie.then(|| results.tied.contains(&choice))))
    };
    if results.answers.is_empty() { vec![common] } else { results.answers.iter().map(row).collect() }
}

/// A row for each player if there is a leaderboard. If not, a row for each score, with how many have it.
fn score_rows(session: &SessionResults) -> Vec<Row> {
    let common = Row::default().with("app", &session.app).with("date", date(session.at));
    let row = |same: &[sage_overlay::PlayerScore]| {
        let row = common.clone().with("score", same[0].score).with("voters", same.len());
        if !session.has_leaderboard {
            return row;
        }
        row.with("rank", same[0].rank).with("nickname", same[0].nickname.as_deref().unwrap_or_default())
    };
    session.scores.chunk_by(|a, b| !session.has_leaderboard && a.score == b.score).map(row).collect()
}
