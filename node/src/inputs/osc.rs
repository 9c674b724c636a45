//! Reads OSC as the desk's orders: `/sage/APP/ORDER`, and then words as further parts or as arguments.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;
use rosc::{OscPacket, OscType};
use sage_aggregation::{ActionSpec, Kind, listed, position_of_text, quoted, respell, same_text};
use sage_overlay::{App, Command, GroupOutline, Order};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::app::outputs::spell;
use crate::operator::order_keys;

/// Bytes in a packet. The longest cue fits.
pub const PACKET_BYTES: usize = 4096;

/// What a packet asks for.
#[derive(Debug, Default, PartialEq)]
pub struct Orders<'a> {
    /// Each command, with its app's name.
    pub commands: Vec<(&'a str, Command)>,
    /// Why a message to an app that is not here was left out. The name may be a slip.
    pub left_out: Option<String>,
}

/// A part of the address after the order, or an argument.
enum Word {
    Part(String),
    Text(String),
    Number(f64),
}

/// The orders in a packet for one of `apps`. A bundle's messages to other programs and other apps are left out. If a
/// message to one of `apps` is bad, there are no orders.
pub fn read<'a>(packet: &[u8], apps: &[&'a App]) -> Result<Orders<'a>, String> {
    if packet.len() > PACKET_BYTES {
        return Err(format!("it has over {PACKET_BYTES} bytes"));
    }
    let messages = split_bundles(packet).ok_or("it is not OSC")?;
    let mut orders = Orders::default();
    for bytes in &messages {
        let (address, arguments) = split_message(bytes).ok_or("it is not OSC")?;
        let blame = |cause: String| format!("{}: {cause}", quoted(address));
        let mut parts = address.trim_end_matches('/').split('/').skip(1);
        let (name, order) = match (parts.next(), parts.next(), parts.next()) {
            (Some("sage"), Some(name), Some(order)) => (name, order),
            (first, ..) if first != Some("sage") && messages.len() > 1 => continue,
            _ => return Err(blame("an order is like /sage/APP/next".into())),
        };
        let Some(place) = position_of_name(name, &Vec::from_iter(apps.iter().map(|app| app.name()))) else {
            let known = listed(apps.iter().map(|app| spell(app.name())));
            orders.left_out = Some(blame(format!("there is no such app here; there is: {known}")));
            continue;
        };
        let arguments = read_arguments(bytes, arguments).map_err(blame)?;
        let command = read_order(apps[place], order, parts, arguments).map_err(blame)?;
        orders.commands.extend(command.map(|command| (apps[place].name(), command)));
    }
    Ok(orders)
}

/// The bytes of each message in a packet, in order. They are not decoded, since another program's may have types of its own.
fn split_bundles(packet: &[u8]) -> Option<Vec<&[u8]>> {
    const TIME_TAG_BYTES: usize = 8;
    let (mut unread, mut messages) = (vec![packet], Vec::new());
    while let Some(bytes) = unread.pop() {
        let Some(bundle) = bytes.strip_prefix(b"#bundle\0") else {
            messages.push(bytes);
            continue;
        };
        let (mut rest, mut elements) = (bundle.get(TIME_TAG_BYTES..)?, Vec::new());
        while !rest.is_empty() {
            let (size, after) = rest.split_first_chunk()?;
            let (element, after) = after.split_at_checked(u32::from_be_bytes(*size) as usize)?;
            elements.push(element);
            rest = after;
        }
        unread.extend(elements.into_iter().rev());
    }
    Some(messages)
}

/// A message's address, and the bytes after its padding.
fn split_message(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let end = bytes.iter().position(|&byte| byte == 0)?;
    let address = str::from_utf8(&bytes[..end]).ok().filter(|address| address.starts_with('/'))?;
    Some((address, bytes.get((end + 1).next_multiple_of(4)..).unwrap_or_default()))
}

/// The arguments of `message`, which are its `rest`. OSC 1.0 asks receivers to allow for old senders that give no type tags.
fn read_arguments(message: &[u8], rest: &[u8]) -> Result<Vec<OscType>, String> {
    match rest {
        [b',', ..] => match rosc::decoder::decode_udp(message) {
            Ok(([], OscPacket::Message(message))) => Ok(message.args),
            _ => Err("its arguments do not fit its type tags".into()),
        },
        [] => Ok(Vec::new()),
        // Only a button's 0 and 1, as an integer or a float, cannot be taken for a string.
        [0, 0, 0, state @ (0 | 1)] => Ok(vec![OscType::Int((*state).into())]),
        _ if rest == 1.0_f32.to_be_bytes() => Ok(vec![OscType::Int(1)]),
        _ => Err("its arguments have no type tags".into()),
    }
}

/// None if the message is a button's release.
fn read_order<'a>(
    app: &App,
    order: &str,
    parts: impl Iterator<Item = &'a str>,
    arguments: Vec<OscType>,
) -> Result<Option<Command>, String> {
    let order = Order::deserialize(StrDeserializer::<Error>::new(order));
    let order = order.map_err(|_| "the desk has no such order; it has next, back, go, cue, override and more")?;

    let (mut pairs, mut words) = (vec![("app".into(), app.name().into())], VecDeque::new());
    let has_one_argument = arguments.len() == 1;
    words.extend(parts.map(|part| Word::Part(part.into())));
    for argument in arguments {
        let word = Word::of(argument)?;
        let keyed = if let Word::Text(text) = &word { text.split_once('=') } else { None };
        match keyed.filter(|(key, _)| order_keys::keys_of(order).contains(key)) {
            Some((key, value)) => pairs.push((key.into(), value.into())),
            None => words.push_back(word),
        }
    }
    let action = take_target(order, app, &mut words, &mut pairs);
    if order == Order::Override
        && let Some(value) = action.as_ref().and_then(|action| fader_value(action, words.make_contiguous()))
    {
        words = VecDeque::from([value]);
    }
    for key in positional_keys(order, action.as_ref()) {
        if pairs.iter().any(|(given, _)| given == key) {
            continue;
        }
        let Some(word) = words.pop_front() else { break };
        let text = match (*key, &word) {
            ("fade_ms", Word::Number(0.0)) if has_one_argument => return Ok(None),
            ("scene", _) => scene_name(app, &word),
            ("value", Word::Number(_)) => {
                let axes = action.as_ref().and_then(|action| action.axes).unwrap_or(1) as usize;
                let others = words.drain(..words.len().min(axes - 1));
                Vec::from_iter([word].into_iter().chain(others).map(|word| word.text())).join(",")
            }
            _ => word.among(action.iter().flat_map(|action| action.choices.iter().flatten())).unwrap_or(word.text()),
        };
        pairs.push((key.to_string(), text));
    }
    let order = match words.make_contiguous() {
        // A console's button sends 1 as it goes down, and 0 as it comes up. A toggle sends 0 as it is switched off.
        [Word::Number(0.0)] if has_one_argument => switched_off(order),
        [Word::Number(_)] if has_one_argument => Some(order),
        [] => Some(order),
        [extra, ..] => return Err(format!("this order has no use for {}", quoted(&extra.text()))),
    };
    order.map(|order| order_keys::command(order, &pairs)).transpose()
}

/// The order that ends the state that `order` begins, if it suits a toggle. `close` and `hide` do not: a button that comes
/// up must never reopen a vote or give an answer away.
fn switched_off(order: Order) -> Option<Order> {
    match order {
        Order::Arm => Some(Order::Disarm),
        Order::Lock => Some(Order::Unlock),
        Order::Freeze => Some(Order::Release),
        _ => None,
    }
}

/// The value of `action` at a grandMA3 fader's place. The console sends the fader's function, such as "FaderMaster", a
/// number of its own, and then the place in percent.
fn fader_value(action: &ActionSpec, words: &[Word]) -> Option<Word> {
    let share = match words {
        [Word::Text(function), Word::Number(_), Word::Number(percent)] if function.starts_with("Fader") => {
            (percent / 100.0).clamp(0.0, 1.0)
        }
        _ => return None,
    };
    if let Some(choices) = &action.choices {
        let place = (share * choices.len().saturating_sub(1) as f64).round() as usize;
        return choices.get(place).cloned().map(Word::Text);
    }
    action.range.map(|[low, high]| Word::Number(low + share * (high - low)))
}

/// Takes the first words if they name a group and an action, and returns the first action that the order is for.
fn take_target(
    order: Order,
    app: &App,
    words: &mut VecDeque<Word>,
    pairs: &mut Vec<(String, String)>,
) -> Option<ActionSpec> {
    let groups = app.outline().groups;
    // A cue's first argument is its text, so only a part of the address can name its group.
    let takes_group = order.takes_group() && (order != Order::Cue || matches!(words.front(), Some(Word::Part(_))));
    let group = take_name("group", groups.iter().filter(|_| takes_group).map(|group| &group.look.name), words, pairs);
    if order == Order::Cue
        && let Some(Word::Part(unknown)) = words.front().filter(|_| group.is_none())
    {
        // The host says which groups there are.
        pairs.push(("group".into(), unknown.clone()));
        return words.pop_front().and(None);
    }
    let is_meant = |own: &&GroupOutline| group.as_ref().is_none_or(|name| *name == own.look.name);
    let mut actions = groups.iter().filter(is_meant).flat_map(|group| &group.actions).filter(|_| order.takes_action());
    let name = take_name("action", actions.clone().map(|action| &action.name), words, pairs);
    let is_press = |action: &ActionSpec| action.kind == Kind::Discrete;
    actions
        .find(|action| name.as_ref().map_or(is_press(action) == (order == Order::Press), |name| *name == action.name))
        .cloned()
}

/// The value of `key`: as it was given, or else the first word if that is one of `names`.
fn take_name<'a>(
    key: &str,
    names: impl Iterator<Item = &'a String> + Clone,
    words: &mut VecDeque<Word>,
    pairs: &mut Vec<(String, String)>,
) -> Option<String> {
    if let Some((_, given)) = pairs.iter_mut().find(|(given, _)| given == key) {
        respell(given, names.map(String::as_str));
        return Some(given.clone());
    }
    let name = words.front().filter(|word| !matches!(word, Word::Number(_)))?.among(names)?;
    words.pop_front();
    pairs.push((key.into(), name.clone()));
    Some(name)
}

/// The keys that an order's other words fill, in turn.
fn positional_keys(order: Order, action: Option<&ActionSpec>) -> &'static [&'static str] {
    match order {
        Order::Go => &["scene"],
        Order::Cue => &["text", "color", "vibrate_ms"],
        Order::Override => &["value", "fade_ms"],
        Order::Release => &["fade_ms"],
        Order::Move => &["from", "value"],
        Order::Press if action.is_none_or(|action| action.choices.is_none() && action.range.is_none()) => &[],
        Order::Press | Order::Dismiss | Order::Unname => &["value"],
        _ => &[],
    }
}

/// A scene goes by its name, or else by its number.
fn scene_name(app: &App, word: &Word) -> String {
    let numbered = || Some(app.scene_names().nth(word.text().parse::<usize>().ok()?.checked_sub(1)?)?.into());
    word.among(app.scene_names()).or_else(numbered).unwrap_or(word.text())
}

/// The place of the one of `names` that `word` is, or spells as a part of an address. An exact spelling comes first.
fn position_of_name(word: &str, names: &[&str]) -> Option<usize> {
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    position_of_text(names.iter().copied(), word)
        .or_else(|| names.iter().position(|name| spell(name) == word))
        .or_else(|| names.iter().position(|name| same_text(&decoded(&spell(name)), &decoded(word))))
}

impl Word {
    fn of(argument: OscType) -> Result<Self, String> {
        Ok(match argument {
            OscType::String(text) => Self::Text(text),
            OscType::Int(number) => Self::Number(number.into()),
            OscType::Long(number) => Self::Number(number as f64),
            // By way of its digits, so that 0.1 stays 0.1.
            OscType::Float(number) => Self::Number(number.to_string().parse().unwrap_or(f64::NAN)),
            OscType::Double(number) => Self::Number(number),
            OscType::Bool(flag) => Self::Number(u8::from(flag).into()),
            // An impulse.
            OscType::Inf => Self::Number(1.0),
            OscType::Color(color) => Self::Text(format!("#{:02x}{:02x}{:02x}", color.red, color.green, color.blue)),
            _ => return Err("an argument must be a string, a number or a colour".into()),
        })
    }

    fn text(&self) -> String {
        match self {
            Self::Part(text) | Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }

    /// The one of `names` that the word is, or spells as a part of an address.
    fn among(&self, names: impl Iterator<Item = impl AsRef<str>>) -> Option<String> {
        let names = Vec::from_iter(names);
        let names = Vec::from_iter(names.iter().map(AsRef::<str>::as_ref));
        position_of_name(&self.text(), &names).map(|place| names[place].into())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rosc::OscMessage;
    use rosc::OscType::{Bool, Float, Int};
    use sage_overlay::Cue;

    use super::*;

    fn commands(address: &str, args: Vec<OscType>) -> Result<Vec<Command>, String> {
        let file = "name = 'my show'\ngroup = [{ name = 'Racket 1' }, { name = 'b' }]
            action = [{ name = 'dim', range = [0, 1] }, { name = 'aim', range = [0, 9], axes = 2 }, { name = 'fire' }]
            scene = [{ name = 'Act one' }, { name = '1' }, { name = 'end' }]";
        let packet = OscPacket::Message(OscMessage { addr: format!("/sage/my_show/{address}"), args });
        let app = App::from_toml(file).unwrap();
        Ok(read(&rosc::encoder::encode(&packet).unwrap(), &[&app])?
            .commands
            .into_iter()
            .map(|(_, command)| command)
            .collect())
    }

    #[test]
    fn words_are_parts_or_arguments_and_fill_an_orders_keys_in_turn() {
        let (new, text, second) = (Command::new, |text: &str| OscType::from(text), Duration::from_secs(1));
        let dim = new(Order::Override).action("dim").value("0.1");
        for (address, args, command) in [
            ("next", vec![], new(Order::Next)),
            ("next", vec![Float(1.0)], new(Order::Next)),
            ("go", vec![text("Act one")], new(Order::Go).scene("Act one")),
            ("go/Act_one", vec![Bool(true)], new(Order::Go).scene("Act one")),
            ("go", vec![Int(3)], new(Order::Go).scene("end")),
            ("go", vec![Int(1)], new(Order::Go).scene("1")),
            ("override/dim", vec![Float(0.1)], dim.clone()),
            ("override/dim", vec![Float(0.0)], dim.clone().value("0")),
            (
                "override",
                vec![text("Racket 1"), text("dim"), Float(0.1), Int(1000)],
                dim.clone().group("Racket 1").fade(second),
            ),
            ("override/Racket_1/aim", vec![Int(1), Int(2)], dim.group("Racket 1").action("aim").value("1,2")),
            (
                "override/dim",
                vec![text("FaderMaster"), Int(3), Float(25.0)],
                new(Order::Override).action("dim").value("0.25"),
            ),
            ("freeze/dim", vec![Bool(false)], new(Order::Release).action("dim")),
            ("release", vec![text("fade_ms=1000")], new(Order::Release).fade(second)),
            ("press/b/fire", vec![Float(1.0)], new(Order::Press).group("b").action("fire")),
            ("cue", vec![text("b"), text("red")], Command::cue(Cue::default().text("b").color("red"))),
            ("cue/b", vec![text("1+1=2")], Command::cue(Cue::default().text("1+1=2")).group("b")),
            (
                "cue",
                vec![text("pattern=red,blue"), text("bpm=90")],
                Command::cue(Cue::default().pattern(["red", "blue"], 90.0)),
            ),
        ] {
            assert_eq!(commands(address, args), Ok(vec![command.app("my show")]), "{address}");
        }
    }

    #[test]
    fn a_button_that_comes_up_gives_no_order_and_a_stray_word_is_refused() {
        for address in ["next", "go/end", "press/fire", "release", "reset", "close", "hide", "disarm", "unlock"] {
            assert_eq!(commands(address, vec![Float(0.0)]), Ok(Vec::new()), "{address}");
        }
        assert!(commands("reset", vec!["dmi".into()]).unwrap_err().ends_with("this order has no use for \"dmi\""));
        assert!(commands("nxt", vec![]).unwrap_err().contains("no such order"));
    }

    #[test]
    fn a_name_is_found_in_any_unicode_spelling() {
        let file = "name = 'Caf\u{e9}'\nscene = [{ name = 'E\u{301}t\u{e9} 1', question = 'q', choices = ['a'] }]";
        let app = App::from_toml(file).unwrap();
        for (addr, args) in
            [("/sage/Cafe\u{301}/go", vec!["\u{c9}t\u{e9} 1".into()]), ("/sage/Cafe%CC%81/go/%C3%89t%C3%A9_1", vec![])]
        {
            let packet = rosc::encoder::encode(&OscPacket::Message(OscMessage { addr: addr.into(), args })).unwrap();
            let command = Command::new(Order::Go).app("Caf\u{e9}").scene("E\u{301}t\u{e9} 1");
            assert_eq!(read(&packet, &[&app]).unwrap().commands, [("Caf\u{e9}", command)]);
        }
    }
}
