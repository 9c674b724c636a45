//! An output of `type = "keys"`.

use sage_aggregation::{Kind, quoted};
use sage_overlay::toml_file::{Fields, suggest};
use sage_overlay::{App, FileError, GroupOutline};
use serde::Serialize;

use super::{Key, Output, Target, missing, read_target};

const MOST_BINDINGS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Keys {
    pub armed: bool,
    #[serde(rename = "keys")]
    pub bindings: Vec<Binding>,
}

/// A key, and the result that presses it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Binding {
    pub key: Key,
    pub group: String,
    pub action: String,
    /// Whether each press is a tap. If not, the key is down while the result matches.
    pub taps: bool,
    pub choice: Option<String>,
    /// The axis of the result, from 1, and the bounds that it must be within.
    pub axis: usize,
    pub above: Option<f64>,
    pub below: Option<f64>,
}

impl Keys {
    /// Whether keys are pressed, given what the operator has `ordered`.
    pub fn is_armed(&self, ordered: Option<bool>) -> bool {
        ordered.unwrap_or(self.armed)
    }
}

pub(super) fn read(table: Fields<'_>, app: &App, top_keys: &[&str]) -> Result<Output, FileError> {
    table.allow(&["type", "armed", "key"], top_keys)?;
    let (entries, groups) = (table.tables("key")?, app.outline().groups);
    if entries.is_empty() {
        return Err(missing(table, "output", "key", "[{ action = \"…\", choice = \"…\", key = \"Left\" }]"));
    } else if entries.len() > MOST_BINDINGS {
        return Err(table.error("key", "the output has too many keys", format!("the limit is {MOST_BINDINGS}")));
    }
    let bindings = entries.into_iter().map(|entry| read_binding(entry, &groups)).collect::<Result<_, _>>()?;
    Ok(Output::Keys(Keys { armed: table.flag("armed")?.unwrap_or(false), bindings }))
}

fn read_binding(table: Fields<'_>, groups: &[GroupOutline]) -> Result<Binding, FileError> {
    table.allow(&["key", "group", "action", "choice", "axis", "above", "below"], &[])?;
    let name = table.text("key")?.ok_or_else(|| missing(table, "entry", "key", "\"Space\""))?;
    let unknown = || table.error("key", format!("there is no key {}", quoted(&name)), suggest(&name, Key::names()));
    let key = Key::named(&name).ok_or_else(unknown)?;
    let Target { group, action, choice, axis } = read_target(table, "key", groups)?;
    let (taps, above, below) = (action.kind == Kind::Discrete, table.number("above")?, table.number("below")?);
    let (bound, name) = (if above.is_some() { "above" } else { "below" }, quoted(&action.name));
    match (above.or(below), &action.choices, action.range) {
        (Some(_), _, range) if taps || range.is_none() => {
            Err(table.error(bound, format!("action {name} has no number to compare"), format!("remove `{bound}`")))
        }
        (Some(_), ..) if above.zip(below).is_some_and(|(above, below)| above >= below) => {
            Err(table.error("above", "no number is both that high and that low", "give each its own entry"))
        }
        (None, Some(choices), _) if !taps && choice.is_none() => {
            Err(missing(table, "key", "choice", &quoted(&choices[0])))
        }
        (None, _, Some([low, high])) if !taps => {
            let cure = format!("add `above = {0}` or `below = {0}`", (low + high) / 2.0);
            Err(table.error("key", format!("nothing says at which value of {name} the key goes down"), cure))
        }
        _ => Ok(Binding { key, group: group.into(), action: action.name.clone(), taps, choice, axis, above, below }),
    }
}
