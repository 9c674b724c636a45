//! Frames as OSC 1.0.

use std::collections::BTreeMap;

use rosc::{OscBundle, OscMessage, OscPacket, OscTime, OscType};
use sage_aggregation::{ActionSpec, Datum, Frame};
use sage_overlay::App;

use super::level::{Level, share};
use crate::app::outputs::{Numbers, Osc};

/// A bundle is split before it would need two packets on an ordinary network.
const BUNDLE_BYTES: usize = 1400;
const IMMEDIATELY: OscTime = OscTime { seconds: 0, fractional: 1 };

#[derive(Default)]
pub(super) struct Messages {
    /// The smoothed levels, by address and axis.
    levels: BTreeMap<(String, usize), Level>,
}

impl Messages {
    /// The packets of one frame. A null result is left out, so its receiver keeps the last value.
    pub fn packets(&mut self, osc: &Osc, app: &App, frame: &Frame) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        for (group, shown) in &frame.groups {
            for (name, outcome) in shown.actions.iter().filter(|(_, outcome)| !outcome.value.is_null()) {
                let Some(addr) = osc.address_of(app.name(), group, name) else { continue };
                let spec = app.find(group, name).map(|action| action.spec());
                let mut args = self.arguments(osc, app, &addr, spec, &outcome.value);
                let is_float = osc.numbers == Some(Numbers::Float);
                let weight =
                    if is_float { OscType::Float(outcome.weight as f32) } else { OscType::Int(outcome.weight as i32) };
                if !args.is_empty() {
                    args.extend(osc.weight.then_some(weight));
                    messages.push(OscPacket::Message(OscMessage { addr, args }));
                }
            }
        }
        let packets = if osc.bundle { bundles(messages) } else { messages };
        packets.iter().filter_map(|packet| rosc::encoder::encode(packet).ok()).collect()
    }

    fn arguments(
        &mut self,
        osc: &Osc,
        app: &App,
        address: &str,
        spec: Option<&ActionSpec>,
        value: &Datum,
    ) -> Vec<OscType> {
        let numbers = match value {
            // A script's text may have a NUL, which would end the string and turn the rest into other arguments.
            Datum::Text(text) if osc.numbers.is_none() => return vec![OscType::String(text.replace('\0', " "))],
            Datum::Text(text) => {
                let index = spec.and_then(|spec| spec.choices.as_ref()?.iter().position(|choice| choice == text));
                Vec::from_iter(index.map(|index| index as f64))
            }
            Datum::Flag(flag) => vec![f64::from(*flag)],
            Datum::List(list) => list.clone(),
            other => Vec::from_iter(other.as_f64()),
        };
        let argument = |(axis, mut number): (usize, f64)| {
            if let Some(range) = spec.and_then(|spec| spec.range) {
                let target = share(number, range);
                let level = self.levels.entry((address.into(), axis)).or_insert(Level { target, now: target });
                level.target = target;
                level.advance(osc.shape, app.period());
                number = if osc.shape.range.is_none() && level.now == target {
                    number
                } else {
                    level.within(osc.shape.range.unwrap_or(range))
                };
            }
            if osc.numbers == Some(Numbers::Int) {
                OscType::Int(number.round() as i32)
            } else {
                OscType::Float(number as f32)
            }
        };
        numbers.into_iter().enumerate().map(argument).collect()
    }
}

fn bundles(messages: Vec<OscPacket>) -> Vec<OscPacket> {
    let (mut bundles, mut room) = (Vec::<OscBundle>::new(), 0);
    for message in messages {
        let size = 4 + rosc::encoder::encode(&message).map_or(0, |bytes| bytes.len());
        match bundles.last_mut().filter(|_| size <= room) {
            Some(bundle) => bundle.content.push(message),
            None => {
                bundles.push(OscBundle { timetag: IMMEDIATELY, content: vec![message] });
                room = BUNDLE_BYTES;
            }
        }
        room = room.saturating_sub(size);
    }
    bundles.into_iter().map(OscPacket::Bundle).collect()
}
