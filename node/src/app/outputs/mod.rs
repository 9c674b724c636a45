//! The `[[output]]` tables of an app file, checked against the app. `docs/outputs.md` says what each key means.

mod dmx;
mod key_names;
mod keys;
mod osc;

use sage_aggregation::{ActionSpec, Kind, position_of_text, quoted, respell};
use sage_overlay::toml_file::{Fields, suggest};
use sage_overlay::{App, FileError, GroupOutline};
use serde::Serialize;

pub use self::dmx::{Channel, Dmx, OnExit, Signal};
pub use self::key_names::Key;
pub use self::keys::{Binding, Keys};
pub use self::osc::{Numbers, Osc, spell};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Output {
    Osc(Osc),
    Artnet(Dmx),
    Sacn(Dmx),
    Keys(Keys),
}

/// How a number is scaled, and how fast it may move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Shape {
    /// What the ends of the action's range are scaled to.
    pub range: Option<[f64; 2]>,
    /// The time constant of smoothing.
    pub smooth_ms: u32,
    /// The least time in which the number may cross its whole range.
    pub slew_ms: u32,
}

const SHAPE_KEYS: [&str; 3] = ["range", "smooth_ms", "slew_ms"];
const MOST_OUTPUTS: usize = 32;
const LONGEST_MS: u32 = 600_000;

impl Output {
    /// The receiver's host name or address, with its port, if the output uses the network.
    pub fn to(&self) -> Option<&str> {
        match self {
            Self::Osc(osc) => Some(&osc.to),
            Self::Artnet(dmx) | Self::Sacn(dmx) => Some(&dmx.to),
            Self::Keys(_) => None,
        }
    }

    pub fn dmx(&self) -> Option<&Dmx> {
        if let Self::Artnet(dmx) | Self::Sacn(dmx) = self { Some(dmx) } else { None }
    }

    pub fn keys(&self) -> Option<&Keys> {
        if let Self::Keys(keys) = self { Some(keys) } else { None }
    }

    /// The name or address of the interface to send from, if the routing table is not to decide.
    pub fn interface(&self) -> Option<&str> {
        match self {
            Self::Osc(osc) => osc.interface.as_deref(),
            Self::Artnet(dmx) | Self::Sacn(dmx) => dmx.interface.as_deref(),
            Self::Keys(_) => None,
        }
    }

    /// Whether the output sends while another host is active, as one to a game on the same device should.
    pub fn runs_on_standby(&self) -> bool {
        match self {
            Self::Osc(osc) => osc.standby,
            Self::Artnet(dmx) | Self::Sacn(dmx) => dmx.standby,
            Self::Keys(_) => false,
        }
    }

    /// Names the output. The name stays the same through edits to any key but the receiver, the interface and the
    /// universe.
    pub fn name(&self) -> String {
        let from = self.interface().map(|interface| format!(" from {}", quoted(interface))).unwrap_or_default();
        match self {
            Self::Osc(osc) => format!("OSC to {}{from}", osc.to),
            Self::Artnet(dmx) => format!("Art-Net universe {} to {}{from}", dmx.universe, dmx.to),
            Self::Sacn(dmx) => format!("sACN universe {} to {}{from}", dmx.universe, dmx.to),
            Self::Keys(_) => "keys".into(),
        }
    }
}

/// Reads the outputs from the `top` table of a file, which may have `top_keys`.
pub fn read(top: Fields<'_>, app: &App, top_keys: &[&str]) -> Result<Vec<Output>, FileError> {
    type Reader = fn(Fields<'_>, &App, &[&str]) -> Result<Output, FileError>;
    const TYPES: &[(&str, Reader)] =
        &[("osc", osc::read), ("artnet", dmx::read_artnet), ("sacn", dmx::read_sacn), ("keys", keys::read)];
    let mut outputs = Vec::<Output>::new();
    for table in top.tables("output")? {
        let cure = r#"add `type = "osc"`, `"artnet"`, `"sacn"` or `"keys"`"#;
        let untyped = || table.error("type", "the output has no type", cure);
        let mut output = table.keyword("type", TYPES)?.ok_or_else(untyped)?(table, app, top_keys)?;
        if let Output::Sacn(dmx) = &mut output {
            let shares_universe =
                |other: &&Output| matches!(other, Output::Sacn(other) if other.universe == dmx.universe);
            dmx.source = outputs.iter().filter(shares_universe).count();
        }
        let priority = |output: &Output| output.dmx().map(|dmx| dmx.priority);
        let is_same = |other: &Output| other.name() == output.name() && priority(other) == priority(&output);
        if outputs.len() == MOST_OUTPUTS {
            return Err(table.error("type", "there are too many outputs", format!("the limit is {MOST_OUTPUTS}")));
        } else if !matches!(output, Output::Osc(_)) && outputs.iter().any(is_same) {
            let cure = if output.keys().is_some() { "put all the keys in one" } else { "put all its channels in one" };
            return Err(table.error("type", format!("two outputs send {}", output.name()), cure));
        }
        outputs.push(output);
    }
    Ok(outputs)
}

/// The address under `to`, with the protocol's own `port` if it has one and none is given.
fn read_address(table: Fields<'_>, port: Option<u16>) -> Result<Option<String>, FileError> {
    let Some(given) = table.text("to")? else { return Ok(None) };
    let (host, port) = match given.trim().rsplit_once(':').filter(|_| !given.trim().ends_with(']')) {
        Some((host, digits)) => (host, digits.parse().ok().filter(|&port| port != 0)),
        None => (given.trim(), port),
    };
    let is_name = host.contains(|letter: char| letter.is_ascii_alphabetic())
        && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
    let whole = port.map(|port| format!("{host}:{port}"));
    let cause = format!("{} is not an address with a port", quoted(&given));
    let refuse = || table.error("to", cause, "write it like \"192.168.1.30:9000\"");
    whole.filter(|whole| is_name || whole.parse::<std::net::SocketAddr>().is_ok()).map(Some).ok_or_else(refuse)
}

fn read_shape(table: Fields<'_>, outer: Shape) -> Result<Shape, FileError> {
    Ok(Shape {
        range: table.pair("range")?.or(outer.range),
        smooth_ms: table.count("smooth_ms", 0, LONGEST_MS)?.unwrap_or(outer.smooth_ms),
        slew_ms: table.count("slew_ms", 0, LONGEST_MS)?.unwrap_or(outer.slew_ms),
    })
}

/// The result that a table names by `group`, `action` and `choice`.
struct Target<'a> {
    group: &'a str,
    action: &'a ActionSpec,
    choice: Option<String>,
    /// From 1.
    axis: usize,
}

/// `what` is what the table describes.
fn read_target<'a>(table: Fields<'_>, what: &str, groups: &'a [GroupOutline]) -> Result<Target<'a>, FileError> {
    let group = match (table.text("group")?, groups) {
        (Some(name), groups) => {
            &groups[position(table, "group", &name, groups.iter().map(|group| group.look.name.as_str()))?]
        }
        (None, [only]) => only,
        (None, groups) => return Err(missing(table, what, "group", &quoted(&groups[0].look.name))),
    };
    let name = table.text("action")?.ok_or_else(|| missing(table, what, "action", "\"…\""))?;
    let action =
        &group.actions[position(table, "action", &name, group.actions.iter().map(|action| action.name.as_str()))?];
    let mut choice = table.text("choice")?;
    if let Some(choice) = &mut choice {
        let none = || table.error("choice", format!("action {} has no choices", quoted(&name)), "remove `choice`");
        resolve(table, "choice", choice, action.choices.as_ref().ok_or_else(none)?.iter().map(String::as_str))?;
    }
    let axes = action.axes.filter(|_| action.kind != Kind::Discrete).unwrap_or(1);
    Ok(Target { group: &group.look.name, action, choice, axis: table.count("axis", 1, axes)?.unwrap_or(1) as usize })
}

fn missing(table: Fields<'_>, what: &str, key: &str, example: &str) -> FileError {
    table.error(key, format!("the {what} has no `{key}`"), format!("add `{key} = {example}`"))
}

/// Where the name given under `key` is among the `known` names of such things.
fn position<'a>(
    table: Fields<'_>,
    key: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, FileError> {
    let noun = key.trim_end_matches('s');
    let unknown = || table.error(key, format!("there is no {noun} {}", quoted(name)), suggest(name, known.clone()));
    position_of_text(known.clone(), name).ok_or_else(unknown)
}

/// Checks that the `name` given under `key` is one of the `known` ones, and spells it as that one is.
fn resolve<'a>(
    table: Fields<'_>,
    key: &str,
    name: &mut String,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), FileError> {
    respell(name, known.clone());
    position(table, key, name, known).map(drop)
}
