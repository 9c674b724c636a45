//! `sage-node play` on a terminal.
//!
//! Most terminals never say that a key was let go, so a value stays until another key changes it.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use sage_aggregation::{ActionSpec, Datum, Kind};
use sage_overlay::Joined;

use super::live::plain;
use super::play::listen;
use super::shutdown::Shutdown;
use super::terminal::{Canvas, fit};
use crate::{Named, Player, Reply};

/// How many presses of an arrow lead from one end of a range to the other.
const STEPS: f64 = 10.0;

pub(super) fn play(shutdown: &Shutdown, player: &Arc<Player>, canvas: Canvas) {
    let (heard, replies) = mpsc::channel();
    listen(shutdown, player, move |reply| {
        let _ = heard.send(reply);
        Ok(())
    });
    let player = player.clone();
    shutdown.spawn(move || {
        let mut panel = KeyPanel::default();
        loop {
            for reply in replies.try_iter() {
                panel.on_reply(reply);
            }
            canvas.draw(panel.lines().iter().map(|line| fit(line, Canvas::size().0.into())).collect())?;
            let Some(Event::Key(key)) = event::poll(Duration::from_millis(100))?.then(event::read).transpose()? else {
                continue;
            };
            match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                _ if key.kind == KeyEventKind::Release => {}
                (KeyCode::Char('c' | 'd'), true) | (KeyCode::Char('q') | KeyCode::Esc, _) => return Ok(()),
                (code, _) => {
                    if let Some((action, value)) = panel.press(code) {
                        let _ = player.try_act(&action, value).inspect_err(|error| tracing::warn!("{error}"));
                    }
                }
            }
        }
    });
}

#[derive(Default)]
struct KeyPanel {
    /// The ballots that the host holds.
    ballots: Named<Datum>,
    heading: Option<String>,
    cue: String,
    rows: Vec<Row>,
    /// The row that the arrows and digits go to, if they suit it. Tab moves it.
    focus: usize,
}

struct Row {
    spec: ActionSpec,
    held: Datum,
    /// Whether the last key has yet to be answered.
    is_sending: bool,
    presses: u64,
}

impl KeyPanel {
    fn on_reply(&mut self, reply: Reply) {
        match reply {
            Reply::Joined(joined) => self.on_joined(*joined),
            Reply::Confirmed { action, value, .. } => {
                for row in self.rows.iter_mut().filter(|row| row.spec.name == action && row.held == value) {
                    row.is_sending = false;
                }
                self.ballots.insert(action, value);
            }
            Reply::Cue(cue) => self.cue = cue.text.unwrap_or_default(),
            Reply::Ballots(ballots) => self.ballots = ballots,
            Reply::Error(_) => {
                for row in &mut self.rows {
                    row.is_sending = false;
                }
            }
            _ => {}
        }
        for row in self.rows.iter_mut().filter(|row| row.spec.kind == Kind::Ballot && !row.is_sending) {
            row.held = self.ballots.get(&row.spec.name).cloned().unwrap_or_default();
        }
    }

    fn on_joined(&mut self, joined: Joined) {
        self.heading = Some(format!("{}, in group {}", joined.title.unwrap_or(joined.app), joined.group));
        if !self.rows.iter().map(|row| &row.spec).eq(&joined.actions) {
            let row = |spec| Row { spec, held: Datum::Null, is_sending: false, presses: 0 };
            self.rows = joined.actions.into_iter().map(row).collect();
            self.focus = 0;
        }
    }

    /// What a key means: it goes to the first row from the focus on that has a use for it.
    fn press(&mut self, key: KeyCode) -> Option<(String, Option<Datum>)> {
        let count = self.rows.len();
        if key == KeyCode::Tab && count > 0 {
            self.focus = (self.focus + 1) % count;
        }
        let (index, value) = (0..count)
            .map(|step| (self.focus + step) % count)
            .find_map(|index| Some((index, self.rows[index].take(key)?)))?;
        let row = &mut self.rows[index];
        row.held = value.clone().unwrap_or_default();
        row.is_sending = true;
        row.presses += 1;
        Some((row.spec.name.clone(), value))
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.heading.clone().unwrap_or("Looking for the app…".into()), self.cue.clone()];
        for (index, row) in self.rows.iter().enumerate() {
            let state = match row.spec.kind {
                Kind::Discrete => format!("pressed {}", row.presses),
                Kind::Ballot if !row.is_sending && !row.held.is_null() => format!("{} ✓", plain(&row.spec, &row.held)),
                _ => plain(&row.spec, &row.held),
            };
            let numbered = (1..=9).zip(row.spec.choices.iter().flatten());
            let choices = Vec::from_iter(numbered.map(|(digit, choice)| format!("{digit} {choice}"))).join("  ");
            let mark = if index == self.focus { '>' } else { ' ' };
            lines.push(format!("{mark} {} {} {choices}", fit(&row.spec.name, 12), fit(&state, 16)));
        }
        lines.push(String::new());
        lines.push("arrows steer · 0 lets go · 1-9 choose · space presses · tab next · q leaves".into());
        lines
    }
}

impl Row {
    /// The value that `key` gives this action, if it gives one. A plain press has none.
    fn take(&self, key: KeyCode) -> Option<Option<Datum>> {
        let choices = self.spec.choices.as_deref().unwrap_or_default();
        let chosen = |index: usize| choices.get(index).map(|choice| Some(choice.as_str().into()));
        let (word, axis, step): (_, usize, isize) = match (key, self.spec.kind) {
            (KeyCode::Char(digit @ '1'..='9'), _) => return chosen(digit as usize - '1' as usize),
            (KeyCode::Char(' '), Kind::Discrete) => return chosen(0).or(Some(None)),
            (_, Kind::Discrete) => return None,
            (KeyCode::Char('0') | KeyCode::Backspace, _) => return Some(Some(Datum::Null)),
            (KeyCode::Left, _) => ("left", 0, -1),
            (KeyCode::Right, _) => ("right", 0, 1),
            (KeyCode::Down, _) => ("down", 1, -1),
            (KeyCode::Up, _) => ("up", 1, 1),
            _ => return None,
        };
        if let Some([low, high]) = self.spec.range {
            let axes = self.spec.axes.unwrap_or(1).clamp(1, 3) as usize;
            let mut point = match &self.held {
                Datum::List(point) => point.clone(),
                held => vec![held.as_f64().unwrap_or(low.midpoint(high)); axes],
            };
            let last = point.len() - 1;
            let number = &mut point[axis.min(last)];
            *number = rounded(*number + step as f64 * (high - low) / STEPS, high - low).max(low).min(high);
            return Some(Some(if last == 0 { Datum::Number(point[0]) } else { Datum::List(point) }));
        }
        let at = |value: &Datum| choices.iter().position(|choice| Some(choice.as_str()) == value.as_str());
        let named = choices.iter().position(|choice| choice.eq_ignore_ascii_case(word));
        match (named, at(&self.held).or(at(&self.spec.rest))) {
            (Some(named), _) => chosen(named),
            // Up and down stop a racket that only goes sideways.
            _ if axis == 1 && self.spec.kind == Kind::Continuous => Some(Some(self.spec.rest.clone())),
            (_, Some(held)) => {
                chosen(held.saturating_add_signed(if axis == 1 { -step } else { step }).min(choices.len() - 1))
            }
            _ => chosen(0),
        }
    }
}

/// `number` to about a millionth of a range's `width`. A ballot is kept as it is sent, so three steps of 0.1 must make 0.3.
fn rounded(number: f64, width: f64) -> f64 {
    let places = (6.0 - width.log10()).ceil().clamp(0.0, 15.0) as usize;
    // Adding zero turns -0 into 0.
    format!("{number:.places$}").parse().unwrap_or(number) + 0.0
}

#[cfg(test)]
mod tests {
    use super::KeyCode::{Char, Down, Left, Right, Tab, Up};
    use super::*;

    #[test]
    fn each_key_goes_to_an_action_that_it_suits() {
        let actions = r#"action = [{ name = "fire" }, { name = "move", choices = ["left", "middle", "right"], rest = "middle" },
            { name = "aim", range = [-10, 10], axes = 2 }]"#;
        let app = crate::App::from_toml(format!("name = 'a'\n{actions}")).unwrap();
        let mut joined = Joined::default();
        joined.actions = app.published.outline().groups.remove(0).actions;
        let mut panel = KeyPanel::default();
        panel.on_joined(joined);
        let keys = [Char(' '), Right, Down, Char('1'), Tab, Tab, Up, Left];
        let sent: Vec<String> = (keys.into_iter().filter_map(|key| panel.press(key)))
            .map(|(action, value)| format!("{action} {}", plain(&ActionSpec::default(), &value.unwrap_or_default())))
            .collect();
        assert_eq!(sent, ["fire -", "move right", "move middle", "move left", "aim 0, 2", "aim -2, 2"]);
    }

    #[test]
    fn arrows_on_a_ballot_give_round_numbers_which_are_shown_whole() {
        let file = "name = 'a'\naction = [{ name = 'dose', kind = 'ballot', range = [0, 0.01] }]";
        let mut joined = Joined::default();
        joined.actions = crate::App::from_toml(file).unwrap().published.outline().groups.remove(0).actions;
        let mut panel = KeyPanel::default();
        panel.on_joined(joined);
        let sent = [Right; 4].map(|key| panel.press(key).unwrap().1.unwrap());
        assert_eq!(sent, [0.006, 0.007, 0.008, 0.009].map(Datum::from));
        assert!(panel.lines()[2].contains(" 0.009 "), "{:?}", panel.lines());
    }
}
