//! An output of `type = "artnet"` or `"sacn"`.

use sage_aggregation::quoted;
use sage_overlay::toml_file::Fields;
use sage_overlay::{App, FileError, GroupOutline};
use serde::Serialize;

use super::{LONGEST_MS, Output, SHAPE_KEYS, Shape, Target, missing, read_address, read_shape, read_target};

const SLOTS: u32 = 512;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dmx {
    pub to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    pub standby: bool,
    pub universe: u16,
    /// The sender's priority, which only sACN has.
    pub priority: u8,
    /// How many of the app's earlier sACN outputs have this universe. Receivers must see each as a source of its own.
    #[serde(skip)]
    pub source: usize,
    pub on_exit: OnExit,
    pub fade_ms: u32,
    pub channels: Vec<Channel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnExit {
    Hold,
    Fade,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Channel {
    /// The DMX channel, from 1.
    pub number: u16,
    /// Whether the value takes the next channel too, for 16 bits.
    pub fine: bool,
    #[serde(flatten)]
    pub signal: Signal,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Signal {
    Fixed {
        value: u8,
    },
    Crowd {
        group: String,
        action: String,
        /// The axis of the result, from 1.
        axis: usize,
        /// A choice whose share of the votes is sent in place of the result.
        choice: Option<String>,
        /// The part of the result's colour that is sent in place of the result: 0, 1 or 2 for red, green or blue.
        #[serde(skip_serializing_if = "Option::is_none")]
        primary: Option<usize>,
    },
}

pub(super) fn read_artnet(table: Fields<'_>, app: &App, top_keys: &[&str]) -> Result<Output, FileError> {
    let nowhere =
        || table.error("to", "the output has no receiver", "add `to = \"192.168.1.30\"`, the Art-Net node's address");
    let universe = table.count("universe", 0, 32_767)?.unwrap_or(0) as u16;
    read(table, app, top_keys, &[], read_address(table, Some(6454))?.ok_or_else(nowhere)?, universe).map(Output::Artnet)
}

pub(super) fn read_sacn(table: Fields<'_>, app: &App, top_keys: &[&str]) -> Result<Output, FileError> {
    let universe = table.count("universe", 1, 63_999)?.unwrap_or(1) as u16;
    // E1.31 gives each universe a multicast group.
    let to = read_address(table, Some(5568))?.unwrap_or(format!("239.255.{}.{}:5568", universe >> 8, universe & 255));
    read(table, app, top_keys, &["priority"], to, universe).map(Output::Sacn)
}

fn read(
    table: Fields<'_>,
    app: &App,
    top_keys: &[&str],
    own_keys: &[&str],
    to: String,
    universe: u16,
) -> Result<Dmx, FileError> {
    let keys = ["type", "to", "interface", "standby", "universe", "channel", "on_exit", "fade_ms"];
    table.allow(&[&keys[..], &SHAPE_KEYS, own_keys].concat(), top_keys)?;
    let groups = app.outline().groups;
    let shape = read_shape(table, Shape::default())?;
    let mut channels = Vec::<Channel>::new();
    let mut users = vec![Vec::<usize>::new(); SLOTS as usize + 1];
    let mut listed = Vec::new();
    for entry in table.tables("channel")? {
        let channel = read_channel(entry, &groups, shape)?;
        listed.extend(channel.with_other_primaries().map(|channel| (entry, channel)));
    }
    for (entry, channel) in listed {
        for slot in channel.number..=channel.number + u16::from(channel.fine) {
            let users = &mut users[usize::from(slot)];
            if !users.iter().all(|&earlier| channels[earlier].takes_turns_with(&channel, app)) {
                let cure = "give each its own, unless their actions are in different scenes; a `fine` one takes two, and `rgb` three";
                return Err(entry.error("number", format!("channel {slot} is used twice"), cure));
            }
            users.push(channels.len());
        }
        channels.push(channel);
    }
    if channels.is_empty() {
        let cure = "add `channel = [{ number = 1, action = \"…\" }]`";
        return Err(table.error("channel", "the output has no channel", cure));
    }
    let fade_ms = table.count("fade_ms", 0, LONGEST_MS / 10)?;
    let on_exit = table.keyword("on_exit", &[("hold", OnExit::Hold), ("fade", OnExit::Fade)])?;
    Ok(Dmx {
        to,
        interface: table.text("interface")?,
        standby: table.flag("standby")?.unwrap_or(false),
        universe,
        priority: table.count("priority", 0, 200)?.unwrap_or(100) as u8,
        source: 0,
        on_exit: on_exit.unwrap_or(if fade_ms.is_some() { OnExit::Fade } else { OnExit::Hold }),
        fade_ms: fade_ms.unwrap_or(1000),
        channels,
    })
}

impl Channel {
    /// The name of the action that moves the channel, unless it is fixed.
    pub fn action(&self) -> Option<&str> {
        if let Signal::Crowd { action, .. } = &self.signal { Some(action) } else { None }
    }

    /// The channel, and if it is the red of a colour, the green and the blue that follow it.
    fn with_other_primaries(self) -> impl Iterator<Item = Self> {
        let count = if matches!(self.signal, Signal::Crowd { primary: Some(_), .. }) { 3 } else { 1 };
        (0..count).map(move |index: u16| {
            let mut channel = Self { number: self.number + index * (1 + u16::from(self.fine)), ..self.clone() };
            if let Signal::Crowd { primary: Some(primary), .. } = &mut channel.signal {
                *primary = index.into();
            }
            channel
        })
    }

    /// Whether the two are the same slots, and no scene has both their actions.
    fn takes_turns_with(&self, other: &Self, app: &App) -> bool {
        (self.number, self.fine) == (other.number, other.fine)
            && self.action().zip(other.action()).is_some_and(|(own, other)| !app.share_a_scene(own, other))
    }
}

fn read_channel(table: Fields<'_>, groups: &[GroupOutline], outer: Shape) -> Result<Channel, FileError> {
    let fine = table.flag("fine")?.unwrap_or(false);
    let rgb = table.flag("rgb")?.unwrap_or(false);
    let width = (1 + u32::from(fine)) * if rgb { 3 } else { 1 };
    let number =
        table.count("number", 1, SLOTS + 1 - width)?.ok_or_else(|| missing(table, "channel", "number", "1"))? as u16;
    if let Some(value) = table.count("value", 0, 255)? {
        table.allow(&["number", "value"], &[])?;
        return Ok(Channel { number, fine, signal: Signal::Fixed { value: value as u8 }, shape: Shape::default() });
    }
    let keys = ["number", "fine", "value", "group", "action", "axis", "choice", "rgb"];
    table.allow(&[&keys[..], &SHAPE_KEYS].concat(), &[])?;
    let Target { group, action: spec, choice, axis } = read_target(table, "channel", groups)?;
    let name = spec.name.clone();
    if rgb && spec.colors.is_none() {
        return Err(table.error("rgb", format!("action {} has no colours", quoted(&name)), "give the action `colors`"));
    } else if rgb && choice.is_some() {
        return Err(table.error("rgb", "the channel has both `rgb` and `choice`", "keep one"));
    }
    let shape = read_shape(table, outer)?;
    if shape.range.iter().flatten().any(|end| !(0.0..=255.0).contains(end)) {
        let cure = "that holds for a `fine` one too";
        return Err(table.error("range", "a channel's range must be within 0 to 255", cure));
    }
    let signal = Signal::Crowd { group: group.into(), action: name, axis, choice, primary: rgb.then_some(0) };
    Ok(Channel { number, fine, signal, shape })
}
