//! An output of `type = "osc"`.

use std::collections::BTreeSet;

use sage_aggregation::{Action, quoted};
use sage_overlay::toml_file::Fields;
use sage_overlay::{App, FileError};
use serde::Serialize;

use super::{Output, SHAPE_KEYS, Shape, read_address, read_shape, resolve};

/// OSC 1.0 gives these characters a meaning, so no part of an address may have them.
const RESERVED: &str = " #*,/?[]{}";
const PLACES: [&str; 3] = ["{app}", "{group}", "{action}"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Osc {
    pub to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    pub standby: bool,
    pub address: String,
    /// The type of every argument; or else each has its own.
    pub numbers: Option<Numbers>,
    pub weight: bool,
    pub bundle: bool,
    pub groups: Option<Vec<String>>,
    pub actions: Option<Vec<String>>,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Numbers {
    Float,
    Int,
}

impl Osc {
    /// Where the result of an action or an event goes, if this output sends it.
    pub fn address_of(&self, app: &str, group: &str, action: &str) -> Option<String> {
        let admits = |only: &Option<Vec<String>>, name: &str| {
            only.as_ref().is_none_or(|names| names.iter().any(|own| own == name))
        };
        let fill = |address: String, (place, name): (&str, &str)| address.replace(place, &spell(name));
        let names = PLACES.into_iter().zip([app, group, action]);
        (admits(&self.groups, group) && admits(&self.actions, action)).then(|| names.fold(self.address.clone(), fill))
    }
}

/// A name as one part of an address, which is printable ASCII.
pub fn spell(name: &str) -> String {
    let spell = |byte: u8| match char::from(byte) {
        letter if RESERVED.contains(letter) => "_".into(),
        letter if letter.is_ascii_graphic() => letter.to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(spell).collect()
}

pub(super) fn read(table: Fields<'_>, app: &App, top_keys: &[&str]) -> Result<Output, FileError> {
    let keys = ["type", "to", "interface", "standby", "address", "numbers", "weight", "bundle", "groups", "actions"];
    table.allow(&[&keys[..], &SHAPE_KEYS].concat(), top_keys)?;
    let nowhere = || table.error("to", "the output has no receiver", "add `to = \"127.0.0.1:9000\"`");
    let mut osc = Osc {
        to: read_address(table, None)?.ok_or_else(nowhere)?,
        interface: table.text("interface")?,
        standby: table.flag("standby")?.unwrap_or(false),
        address: table.text("address")?.unwrap_or("/sage/{app}/{group}/{action}".into()),
        numbers: table.keyword("numbers", &[("float", Numbers::Float), ("int", Numbers::Int)])?,
        weight: table.flag("weight")?.unwrap_or(true),
        bundle: table.flag("bundle")?.unwrap_or(false),
        groups: table.texts("groups")?,
        actions: table.texts("actions")?,
        shape: read_shape(table, Shape::default())?,
    };
    let filled = PLACES.into_iter().fold(osc.address.clone(), |address, place| address.replace(place, "name"));
    let is_part = |part: &str| !part.is_empty() && spell(part) == part;
    if filled.len() > 512 || !filled.strip_prefix('/').is_some_and(|parts| parts.split('/').all(is_part)) {
        let cure = "start with /, and use letters, digits, {app}, {group} and {action} between the slashes";
        return Err(table.error("address", format!("{} is not an OSC address", quoted(&osc.address)), cure));
    }
    let groups = app.outline().groups;
    for group in osc.groups.iter_mut().flatten() {
        resolve(table, "groups", group, groups.iter().map(|group| group.look.name.as_str()))?;
    }
    for action in osc.actions.iter_mut().flatten() {
        let known = resolve(table, "actions", action, app.actions().map(Action::name));
        // A script may emit events of any name.
        if !app.actions().any(Action::is_scripted) {
            known?;
        }
    }
    let mut seen = BTreeSet::new();
    for group in &groups {
        for action in &group.actions {
            let Some(address) = osc.address_of(app.name(), &group.look.name, &action.name) else { continue };
            if !seen.insert(address.clone()) {
                let cure =
                    "put {group} and {action} in `address`, choose some with `groups` and `actions`, or rename one";
                return Err(table.error("address", format!("two results would go to {address}"), cure));
            }
        }
    }
    Ok(Output::Osc(osc))
}
