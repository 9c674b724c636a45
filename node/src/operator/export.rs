//! A session's results as tables.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sage_aggregation::Datum;
use sage_overlay::{ActionResults, AnswerCount, PlayerAnswers, SessionResults};

use crate::{state, text};

const COLUMNS: [&str; 16] = [
    "app", "group", "action", "result", "voters", "choice", "votes", "date", "scene", "question", "answer", "correct",
    "tie", "rank", "nickname", "score",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    /// A row for each choice or number, or for each action that has none; and then the scores.
    Results,
    /// A row for each named player, with a column for each question.
    Players,
}

impl Table {
    pub fn csv(self, sessions: &[SessionResults]) -> String {
        let text = match self {
            Self::Results => text::csv(&result_rows(sessions)),
            Self::Players => sessions.iter().map(|session| players_csv(&session.players)).collect(),
        };
        // Without the mark, Excel reads UTF-8 as its own code page.
        format!("\u{feff}{text}")
    }

    /// The app's name and the date of its last ballot. From the second file of that name on, its `number` follows.
    pub fn file_name(self, sessions: &[SessionResults], number: u32) -> String {
        let app = if let [only] = sessions { &only.app } else { "sage" };
        let app = app.replace(|letter: char| !letter.is_alphanumeric() && !" _-".contains(letter), "_");
        let date = date(sessions.iter().filter_map(|session| session.at).max());
        let table = if self == Self::Players { "-players" } else { "" };
        let number = if number > 1 { format!("-{number}") } else { String::new() };
        format!("{}-{date}{table}{number}.csv", app.trim())
    }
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
        Datum::Choices(choices) => choices.join(" / "),
        other => other.to_string(),
    }
}

fn yes_or_no(flag: Option<bool>) -> &'static str {
    flag.map_or("", |flag| if flag { "yes" } else { "no" })
}

fn result_rows(sessions: &[SessionResults]) -> Vec<Vec<String>> {
    let mut rows = vec![Row(COLUMNS.map(String::from))];
    for session in sessions {
        for results in &session.actions {
            rows.extend(action_rows(session, results));
        }
        rows.extend(score_rows(session));
    }
    rows.into_iter().map(|row| Vec::from(row.0)).collect()
}

/// A question that has a right answer gets a second column, with the verdicts.
fn players_csv(table: &PlayerAnswers) -> String {
    let mut is_scored = vec![false; table.questions.len()];
    for answer in table.answers.iter().filter(|answer| answer.is_right.is_some()) {
        if let Some(is_scored) = is_scored.get_mut(answer.question) {
            *is_scored = true;
        }
    }
    let mut header = Vec::from(["rank", "nickname", "score"].map(String::from));
    let mut columns = Vec::new();
    for (question, is_scored) in table.questions.iter().zip(is_scored) {
        columns.push(header.len());
        header.push(question.clone());
        header.extend(is_scored.then(|| format!("correct: {question}")));
    }
    let width = header.len();
    let mut text = text::csv(&[header]);
    for player in &table.players {
        let rank = player.rank.map(|rank| rank.to_string()).unwrap_or_default();
        let mut row = vec![rank, player.nickname.clone(), player.score.to_string()];
        row.resize(width, String::new());
        for answer in player.answers.iter().filter_map(|&index| table.answers.get(index as usize)) {
            let Some(&column) = columns.get(answer.question) else { continue };
            row[column] = plain(&answer.value);
            if answer.is_right.is_some() {
                row[column + 1] = yes_or_no(answer.is_right).into();
            }
        }
        text += &text::csv(&[row]);
    }
    text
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
