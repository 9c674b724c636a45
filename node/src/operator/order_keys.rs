//! An order's keys and their values as text, which is how HTTP and OSC give them.

use std::time::Duration;

use sage_aggregation::quoted;
use sage_overlay::toml_file::suggest;
use sage_overlay::{Command, Cue, Order};

const TARGET_KEYS: [&str; 8] = ["app", "group", "action", "value", "from", "scene", "player", "fade_ms"];
const CUE_KEYS: [&str; 8] = ["app", "group", "text", "color", "vibrate_ms", "data", "pattern", "bpm"];

/// The keys that `order` may have.
pub(crate) fn keys_of(order: Order) -> &'static [&'static str] {
    if order == Order::Cue { &CUE_KEYS } else { &TARGET_KEYS }
}

/// The command that `pairs` of a key and its value make of `order`.
pub(crate) fn command(order: Order, pairs: &[(String, String)]) -> Result<Command, String> {
    for (index, (key, _)) in pairs.iter().enumerate() {
        if !keys_of(order).contains(&key.as_str()) {
            return Err(format!("unknown field {}; {}", quoted(key), suggest(key, keys_of(order).iter().copied())));
        } else if pairs[..index].iter().any(|(earlier, _)| earlier == key) {
            return Err(format!("`{key}` is given twice"));
        }
    }
    let mut command = if order == Order::Cue { Command::cue(cue(pairs)?) } else { Command::new(order) };
    for (key, value) in pairs {
        command = match key.as_str() {
            "app" => command.app(value),
            "group" => command.group(value),
            "action" => command.action(value),
            "value" => command.value(value.as_str()),
            "from" => command.from_choice(value),
            "scene" => command.scene(value),
            "player" => command.player(value),
            "fade_ms" => command.fade(length(key, value)?),
            _ => command,
        };
    }
    Ok(command)
}

/// A blank key is as good as absent, since a form sends all its fields.
fn cue(pairs: &[(String, String)]) -> Result<Cue, String> {
    let mut cue = Cue::default();
    for (key, value) in pairs.iter().filter(|(_, value)| !value.trim().is_empty()) {
        match key.as_str() {
            "text" => cue = cue.text(value),
            "color" => cue = cue.color(value),
            "vibrate_ms" => cue = cue.vibrate(length(key, value)?),
            "data" => cue.data = serde_json::from_str(value).map_err(|error| format!("`data` is not JSON: {error}"))?,
            "pattern" => cue.pattern = serde_json::from_str(value).unwrap_or_else(|_| colors(value)),
            "bpm" => cue.bpm = Some(number(key, value)?),
            _ => {}
        }
    }
    Ok(cue)
}

fn colors(list: &str) -> Vec<String> {
    list.split([',', ' ']).filter(|color| !color.is_empty()).map(Into::into).collect()
}

fn length(key: &str, millis: &str) -> Result<Duration, String> {
    Ok(Duration::from_millis(number(key, millis)?.round() as u64))
}

fn number(key: &str, text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| format!("`{key}` must be a number, 0 or more, and is {}", quoted(text)))
}
