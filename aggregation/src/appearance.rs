//! How an action is shown on a phone and a screen. None of it changes a value.

use serde::{Deserialize, Serialize};

use crate::name::check_line;
use crate::{ActionSpec, Kind, SpecError, quoted};

/// What a player touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Control {
    /// Choices that count while they are held down.
    Pad,
    /// Choices that stay chosen; or presses.
    Buttons,
    /// A number that stays where it is left.
    Slider,
    /// One or two numbers that count while they are held.
    Joystick,
    /// A number that is typed. Its result has a histogram.
    Number,
}

/// Which lean of a phone steers an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tilt {
    /// Left and right; and forwards and back, if the action has a second direction.
    X,
    /// Forwards and back.
    Y,
    /// No lean steers the action.
    None,
}

impl Control {
    /// Every control, by its word in the app file.
    pub const WORDS: &[(&str, Self)] = &[
        ("pad", Self::Pad),
        ("buttons", Self::Buttons),
        ("slider", Self::Slider),
        ("joystick", Self::Joystick),
        ("number", Self::Number),
    ];
}

impl Tilt {
    /// Every lean, by its word in the app file.
    pub const WORDS: &[(&str, Self)] = &[("x", Self::X), ("y", Self::Y), ("none", Self::None)];
}

/// Checks the text under `key` that is shown instead of a name. It may have line breaks and tabs.
pub fn check_label(key: &'static str, label: &str) -> Result<(), SpecError> {
    check_shown(key, &label.replace(['\n', '\t'], " "), "use a short text")
}

/// Checks a text under `key` that is shown on one line.
pub fn check_title(key: &'static str, title: &str) -> Result<(), SpecError> {
    check_shown(key, title, "use a short text on one line")
}

fn check_shown(key: &'static str, line: &str, cure: &str) -> Result<(), SpecError> {
    const LONGEST: usize = 512;
    check_line(line, LONGEST).map_err(|fault| SpecError::new(key, format!("a text in `{key}` {fault}"), cure))
}

/// Checks the colour under `key`. Pages put it in a style, so nothing else may pass.
pub fn check_color(key: &'static str, color: &str) -> Result<(), SpecError> {
    let digits = color.strip_prefix('#').unwrap_or_default();
    if matches!(digits.len(), 3 | 6) && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Ok(());
    }
    let cause = format!("{} is not a colour", quoted(color));
    Err(SpecError::new(key, cause, "write it like \"orange\" or \"#ff8800\""))
}

impl ActionSpec {
    pub(crate) fn check_appearance(&self) -> Result<(), SpecError> {
        let name = quoted(&self.name);
        self.label.iter().try_for_each(|label| check_label("label", label))?;
        self.labels.iter().flatten().try_for_each(|label| check_label("labels", label))?;
        self.colors.iter().flatten().try_for_each(|color| check_color("colors", color))?;

        let choices = self.choices.as_ref().map(Vec::len);
        for (key, list, counts, cure) in [
            ("labels", &self.labels, 2..=2, "a range has two, for its ends; a press has `label`"),
            ("colors", &self.colors, 1..=16, "a range has up to 16, from end to end; a press has one"),
        ] {
            let Some(count) = list.as_ref().map(Vec::len) else { continue };
            let (fits, cure) = match choices {
                Some(choices) => (count == choices, format!("give one for each of its {choices} choices")),
                None if self.range.is_some() => (counts.contains(&count), cure.into()),
                None => (key == "colors" && count == 1, cure.into()),
            };
            if !fits {
                return Err(SpecError::new(key, format!("action {name} cannot have {count} {key}"), cure));
            }
        }

        let held = self.kind == Kind::Continuous;
        let (fits, needs) = match self.control {
            None => (true, ""),
            Some(Control::Pad) => (held && choices.is_some(), "continuous actions with `choices`"),
            Some(Control::Buttons) => (self.range.is_none(), "actions without a `range`"),
            Some(Control::Slider) => (self.range.is_some(), "actions with a `range`"),
            Some(Control::Number) => (self.is_exact(), "ballots with a `range` on one axis"),
            Some(Control::Joystick) => (
                held && self.range.is_some() && self.axes < Some(3),
                "continuous actions with a `range` on one or two axes",
            ),
        };
        if !fits {
            let cause = format!("that control does not suit action {name}");
            return Err(SpecError::new("control", cause, format!("remove it: it is for {needs}")));
        } else if !held && self.tilt.is_some_and(|tilt| tilt != Tilt::None) {
            let cause = format!("tilt cannot steer action {name}");
            return Err(SpecError::new("tilt", cause, "remove it: it is only for continuous actions"));
        }
        Ok(())
    }
}
