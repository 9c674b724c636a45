//! What is allowed in an app file, but is most likely a slip of the hand.

use sage_aggregation::{Action, quoted};

use super::App;
use super::check::check_ballot_size;
use super::fields::CURLY_QUOTES;

impl App {
    /// A warning, with its cure on a second line, for each list of choices that looks mistyped or is too long to
    /// pick from, and for the first question that is asked twice.
    pub fn doubts(&self) -> Vec<String> {
        self.actions().filter_map(doubt).chain(self.repeated_question()).collect()
    }

    /// Votes belong to names, and the default names of two equal questions depend on their order.
    fn repeated_question(&self) -> Option<String> {
        let mut questions = self.scenes().iter().filter(|scene| scene.question);
        let name = quoted(&questions.find_map(|second| self.question(second.name.strip_suffix(" (2)")?))?.name);
        let cause = format!("the question {name} is asked twice, and moving one would swap their votes");
        Some(format!("{cause}\n  give each of them a `name`"))
    }
}

fn doubt(action: &Action) -> Option<String> {
    let choices = action.spec().choices.as_deref()?;
    if let Err(error) = check_ballot_size(action) {
        return Some(format!("{}\n  {}", error.cause, error.cure));
    }
    let name = quoted(action.name());
    let meant = meant_choices(choices);
    let line = format!("choices = [{}]", Vec::from_iter(meant.iter().copied().map(quoted)).join(", "));
    if let Some(choice) = choices.iter().find(|choice| is_run_together(choice)) {
        let cause = format!("curly quotes have joined several choices of action {name} into one: {}", quoted(choice));
        return Some(format!("{cause}\n  use straight ones: {line}"));
    } else if choices.len() == 1 && meant.len() > 1 {
        let cause = format!("action {name} has only one choice, {}", quoted(&choices[0]));
        return Some(format!("{cause}\n  for several, give each its own quotes: {line}"));
    }
    let (_, twin) = choices.iter().enumerate().find(|&(index, choice)| {
        choices[..index].iter().any(|earlier| earlier.split_whitespace().eq(choice.split_whitespace()))
    })?;
    let twin = quoted(twin);
    Some(format!("choice {twin} of action {name} differs from another only in spaces\n  remove it, or reword it"))
}

/// Whether a choice has a comma between curly quotes, as in `Yes”, “No`.
fn is_run_together(choice: &str) -> bool {
    let parts = || choice.split(',').map(str::trim);
    let mut neighbours = parts().zip(parts().skip(1));
    neighbours.any(|(before, after)| before.ends_with(CURLY_QUOTES) && after.starts_with(CURLY_QUOTES))
}

/// The choices, with those split up that look like several.
fn meant_choices(choices: &[String]) -> Vec<&str> {
    let parts = choices.iter().flat_map(|choice| {
        let is_several = choices.len() == 1 || is_run_together(choice);
        choice.split(move |letter| is_several && ",;，、".contains(letter))
    });
    parts.map(|part| part.trim().trim_matches(CURLY_QUOTES)).filter(|part| !part.is_empty()).collect()
}
