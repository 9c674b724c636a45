//! What the operator, a scene or a game shows on the phones.

use std::ops::RangeInclusive;
use std::time::Duration;

use sage_aggregation::{SpecError, check_color, check_title};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::check::{check_given, refuse};
use super::draft::hex_color;

/// Bytes in a cue's `data`, as compact JSON.
const DATA_BYTES: usize = 1024;
/// How deep `data` may nest. Readers of the journal and the wire have limits of their own.
const DATA_DEPTH: usize = 32;
const PATTERN_COLORS: usize = 64;

/// Text, a colour, a vibration or JSON for phones. It stands until the next cue or scene; an empty one clears the last.
///
/// ```
/// # use sage_overlay::{Command, Cue};
/// let goal = Command::cue(Cue::default().text("Goal!").color("red")).group("Racket 1");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct Cue {
    /// One line, of up to 512 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Any CSS colour. Sources get it as `#rgb` or `#rrggbb`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// How long phones vibrate, up to 5 s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vibrate_ms: Option<u32>,
    /// Up to 1 kB, for pages of one's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    /// Up to 64 colours that phones show in turn, one to a beat, in place of `color`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pattern: Vec<String>,
    /// The pattern's beats a minute: by default 120, and at most 180, which is three flashes a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bpm: Option<f64>,
    /// A number that rises with each cue, for a source that sends its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<u64>,
    /// When the cue began, by the clock of a source that sends its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) started_ms: Option<u32>,
}

impl Cue {
    pub(crate) const VIBRATION_MS: RangeInclusive<u32> = 0..=5000;
    const BPM: RangeInclusive<f64> = 1.0..=180.0;

    /// The cue with this text.
    pub fn text(self, text: &str) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// The cue with this colour.
    pub fn color(self, color: &str) -> Self {
        Self { color: Some(color.into()), ..self }
    }

    /// The cue with a vibration of this length.
    pub fn vibrate(self, length: Duration) -> Self {
        Self { vibrate_ms: Some(length.as_millis().try_into().unwrap_or(u32::MAX)), ..self }
    }

    /// The cue with this JSON.
    pub fn data(self, data: impl Into<Json>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    /// The cue with these colours in turn, at this tempo.
    pub fn pattern(self, colors: impl IntoIterator<Item = impl Into<String>>, bpm: f64) -> Self {
        Self { pattern: colors.into_iter().map(Into::into).collect(), bpm: Some(bpm), ..self }
    }

    /// Whether the cue only clears the last.
    pub fn is_empty(&self) -> bool {
        self.without_timing() == Self::default()
    }

    pub(crate) fn without_timing(&self) -> Self {
        Self { id: None, started_ms: None, ..self.clone() }
    }

    /// The cue as sources get it: without blank keys, with colours in hex, and with a tempo if it has a pattern.
    pub(crate) fn normalized(&self) -> Self {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        Self {
            text: given(&self.text),
            color: given(&self.color).map(hex_color),
            vibrate_ms: self.vibrate_ms.filter(|&length| length > 0),
            data: self.data.clone().filter(|data| !data.is_null()),
            pattern: self.pattern.iter().cloned().map(hex_color).collect(),
            bpm: self.bpm.or((!self.pattern.is_empty()).then_some(120.0)),
            id: None,
            started_ms: None,
        }
    }

    /// Checks a cue that is [`Cue::normalized`].
    pub(crate) fn check(&self) -> Result<(), SpecError> {
        check_given("text", &self.text, check_title)?;
        check_given("color", &self.color, check_color)?;
        for color in &self.pattern {
            check_color("pattern", color)?;
        }
        if let Some(length) = self.vibrate_ms.filter(|length| !Self::VIBRATION_MS.contains(length)) {
            refuse("vibrate_ms", format!("`vibrate_ms = {length}` is too long"), "use up to 5000")
        } else if self.pattern.len() > PATTERN_COLORS {
            refuse("pattern", format!("the pattern has over {PATTERN_COLORS} colours"), "shorten it; it repeats")
        } else if self.bpm.is_some() && self.pattern.is_empty() {
            refuse("bpm", "`bpm` needs a pattern", "give `pattern`, a list of colours")
        } else if let Some(bpm) = self.bpm.filter(|bpm| !Self::BPM.contains(bpm)) {
            let cure = "use 1 to 180: more than three flashes a second can cause seizures";
            refuse("bpm", format!("`bpm = {bpm}` is out of bounds"), cure)
        } else if self.data.as_ref().is_some_and(|data| is_deeper(data, DATA_DEPTH)) {
            refuse("data", format!("`data` is nested over {DATA_DEPTH} deep"), "flatten it")
        } else if self.data.as_ref().is_some_and(|data| data.to_string().len() > DATA_BYTES) {
            refuse("data", format!("`data` has over {DATA_BYTES} bytes"), "send the name of a file to fetch instead")
        } else {
            Ok(())
        }
    }
}

fn is_deeper(json: &Json, levels: usize) -> bool {
    let is_too_deep = |inner| levels == 0 || is_deeper(inner, levels - 1);
    match json {
        Json::Array(items) => items.iter().any(is_too_deep),
        Json::Object(fields) => fields.values().any(is_too_deep),
        _ => false,
    }
}
