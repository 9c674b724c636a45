//! One DMX universe, over Art-Net 4 or sACN (ANSI E1.31).

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use artnet_protocol::ArtCommand;
use sacn::packet::{
    AcnRootLayerProtocol, DataPacketDmpLayer, DataPacketFramingLayer, E131RootLayer, E131RootLayerData,
};
use sage_aggregation::{ActionSpec, Datum, Frame, Kind, Outcome, Summary};
use sage_overlay::{App, Lease};
use uuid::Uuid;

use super::level::{Level, share};
use super::merger::Levels;
use crate::app::outputs::{Channel, Dmx, OnExit, Output, Signal};

/// DMX itself carries up to 44 updates a second.
pub(super) const STEP: Duration = Duration::from_millis(25);
/// The interval between packets while nothing changes. Both protocols ask for 800 to 1,000 ms.
const KEEP_ALIVE: Duration = Duration::from_millis(800);
/// The same, where a standby may take over. That takes up to 2 s, and an sACN receiver gives a source up after 2.5 s.
const SHARED_KEEP_ALIVE: Duration = Duration::from_millis(300);
/// A receiver drops a packet whose number is up to 19 behind its last. Of two that are this far apart it takes one.
const SEQUENCE_LEAP: u8 = 64;
/// E1.31 asks for so many packets after the last change, and at the end of a stream.
const REPEATS: usize = 3;

type Slots = [u8; 512];

pub(super) struct Universe {
    /// The id of this sender, for sACN.
    pub id: Uuid,
    /// Each channel's level, by its number.
    levels: BTreeMap<u16, Level>,
    /// For each number, the index of the last channel with it whose scene has been on.
    owners: BTreeMap<u16, usize>,
    /// The channels with a press that no step has shown. Frames may come faster than steps.
    unshown: BTreeSet<u16>,
    /// The time of the last step. There is none before the first frame, which says where the lights should be.
    stepped: Option<Instant>,
    sent: Slots,
    sent_at: Instant,
    repeats: usize,
    sequence: u8,
    /// Whether a step has gone unsent since the last packet. Another host may have been sending under the same id.
    was_muted: bool,
}

impl Universe {
    pub fn new(id: Uuid) -> Self {
        Self {
            id,
            levels: BTreeMap::new(),
            owners: BTreeMap::new(),
            unshown: BTreeSet::new(),
            stepped: None,
            sent: [0; 512],
            sent_at: Instant::now(),
            repeats: 0,
            sequence: 0,
            was_muted: true,
        }
    }

    /// Sets each channel's target from `frame`. A channel whose result is null or hidden stays where it is. One whose
    /// action is of another scene does as if nobody contributed.
    pub fn aim(&mut self, dmx: &Dmx, app: &App, frame: &Frame) {
        self.stepped.get_or_insert_with(Instant::now);
        let is_current = |action: &str| app.is_current(frame.scene.as_deref(), action);
        self.owners.retain(|&number, &mut index| dmx.channels.get(index).is_some_and(|own| own.number == number));
        for (index, channel) in dmx.channels.iter().enumerate() {
            let owner = self.owners.entry(channel.number).or_insert(index);
            *owner = if channel.action().is_none_or(is_current) { index } else { *owner };
        }
        for channel in owners(&self.owners, dmx) {
            let Signal::Crowd { group, action, axis, choice, primary } = &channel.signal else { continue };
            let Some(own) = app.find(group, action) else { continue };
            let idle = (!is_current(action)).then(|| Summary::default().outcome(own, 0)).flatten();
            let outcome = frame.outcome(group, action).or(idle.as_ref());
            match outcome {
                Some(_) if own.kind() == Kind::Discrete => drop(self.unshown.insert(channel.number)),
                None if self.unshown.contains(&channel.number) => continue,
                _ => {}
            }
            let target = match *primary {
                Some(primary) => color_target(own.spec(), outcome, *axis, primary),
                None => target(own.spec(), outcome, *axis, choice.as_deref()),
            };
            if let Some(target) = target.map(|target| target.clamp(0.0, 1.0)) {
                self.levels.entry(channel.number).or_default().target = target;
            }
        }
    }

    /// Moves the levels on to `now`, and returns them unless there has been no frame yet.
    pub fn step(&mut self, dmx: &Dmx, now: Instant) -> Option<Levels> {
        let before = self.stepped?;
        self.stepped = Some(now);
        self.unshown.clear();
        for channel in owners(&self.owners, dmx) {
            self.levels.entry(channel.number).or_default().advance(channel.shape, now - before);
        }
        Some(self.levels_at(dmx, 1.0))
    }

    /// The packets that are due, if the universe is `slots`. Without a `lease` there are none.
    pub fn packets(&mut self, output: &Output, slots: Slots, now: Instant, lease: Option<Lease>) -> Vec<Vec<u8>> {
        let resumes = std::mem::replace(&mut self.was_muted, lease.is_none());
        let Some(lease) = lease else { return Vec::new() };
        self.repeats = if slots == self.sent && !resumes { self.repeats + 1 } else { 0 };
        if self.repeats > REPEATS && now - self.sent_at < if lease.is_shared { SHARED_KEEP_ALIVE } else { KEEP_ALIVE } {
            return Vec::new();
        }
        (self.sent, self.sent_at) = (slots, now);
        let mut packets = Vec::from_iter(self.packet(output, slots, false));
        if resumes && lease.is_shared && matches!(output, Output::Sacn(_)) {
            self.sequence = self.sequence.wrapping_add(SEQUENCE_LEAP);
            packets.extend(self.packet(output, slots, false));
        }
        packets
    }

    /// Has the next step send a packet, even if nothing has changed.
    pub fn repeat(&mut self) {
        self.repeats = 0;
    }

    /// The last levels, one set for each [`STEP`].
    pub fn final_levels(&self, dmx: &Dmx) -> Vec<Levels> {
        let mut gains = vec![1.0];
        if dmx.on_exit == OnExit::Fade {
            let steps = dmx.fade_ms.div_ceil(STEP.as_millis() as u32);
            gains = (1..steps).rev().map(|left| f64::from(left) / f64::from(steps)).chain([0.0; REPEATS]).collect();
        }
        gains.into_iter().filter(|_| self.stepped.is_some()).map(|gain| self.levels_at(dmx, gain)).collect()
    }

    /// The packets that end an sACN stream, if this output has been sending one.
    pub fn goodbyes(&mut self, output: &Output) -> Vec<Vec<u8>> {
        let count = if matches!(output, Output::Sacn(_)) && !self.was_muted { REPEATS } else { 0 };
        (0..count).filter_map(|_| self.packet(output, self.sent, true)).collect()
    }

    fn levels_at(&self, dmx: &Dmx, gain: f64) -> Levels {
        let mut levels = Levels::new();
        for channel in owners(&self.owners, dmx) {
            let level = self.levels.get(&channel.number).copied().unwrap_or_default();
            let level = gain * level.within(channel.shape.range.unwrap_or([0.0, 255.0]));
            let numbers = channel.number..;
            match channel.signal {
                // A fixture's mode is no level, and passing through its neighbours could strobe or reset it.
                Signal::Fixed { value } => levels.extend(numbers.zip([value])),
                _ if channel.fine => levels.extend(numbers.zip(((level * 257.0).round() as u16).to_be_bytes())),
                _ => levels.extend(numbers.zip([level.round() as u8])),
            }
        }
        levels
    }

    fn packet(&mut self, output: &Output, slots: Slots, is_end: bool) -> Option<Vec<u8>> {
        // To Art-Net, 0 means that packets are not numbered.
        self.sequence = self.sequence.wrapping_add(1).max(u8::from(matches!(output, Output::Artnet(_))));
        match output {
            Output::Artnet(dmx) => {
                let (port_address, data) = (dmx.universe.try_into().ok()?, slots.to_vec().into());
                let packet =
                    artnet_protocol::Output { sequence: self.sequence, port_address, data, ..Default::default() };
                ArtCommand::Output(packet).write_to_buffer().ok()
            }
            Output::Sacn(dmx) => {
                let data = E131RootLayerData::DataPacket(DataPacketFramingLayer {
                    source_name: "Sage".into(),
                    priority: dmx.priority,
                    synchronization_address: 0,
                    sequence_number: self.sequence,
                    preview_data: false,
                    stream_terminated: is_end,
                    force_synchronization: false,
                    universe: dmx.universe,
                    // The slots follow 0, the start code for levels.
                    data: DataPacketDmpLayer { property_values: [&[0], &slots[..]].concat().into() },
                });
                AcnRootLayerProtocol { pdu: E131RootLayer { cid: self.id, data } }.pack_alloc().ok()
            }
            Output::Osc(_) | Output::Keys(_) => None,
        }
    }
}

/// One channel for each number. Until the frame after an edit an index may be out of date, and the first channel stands in.
fn owners<'a>(owners: &'a BTreeMap<u16, usize>, dmx: &'a Dmx) -> impl Iterator<Item = &'a Channel> {
    let mut numbers = BTreeSet::new();
    dmx.channels.iter().filter(move |channel| numbers.insert(channel.number)).map(|first| {
        let owner = owners.get(&first.number).and_then(|&index| dmx.channels.get(index));
        owner.filter(|owner| owner.number == first.number).unwrap_or(first)
    })
}

/// Where a result's colour puts the channel of one `primary`, from 0 to 1. A press flashes its colour, or that of the
/// choice that was pressed most.
fn color_target(action: &ActionSpec, outcome: Option<&Outcome>, axis: usize, primary: usize) -> Option<f64> {
    let (colors, share) = (action.colors.as_ref()?, target(action, outcome, axis, None)?.clamp(0.0, 1.0));
    let level = |index: usize| {
        // The app's check has made it `#rgb` or `#rrggbb`.
        let digits = &colors.get(index)?[1..];
        let width = digits.len() / 3;
        let level = u8::from_str_radix(&digits[primary * width..][..width], 16).ok()?;
        Some(f64::from(level) / if width == 1 { 15.0 } else { 255.0 })
    };
    if action.kind == Kind::Discrete {
        let leader = outcome.and_then(|outcome| outcome.leaders().next());
        let index = action.choices.iter().flatten().position(|choice| Some(choice.as_str()) == leader);
        return Some(share * level(index.unwrap_or(0))?);
    }
    let place = share * (colors.len() - 1) as f64;
    let (before, after) = (level(place.floor() as usize)?, level(place.ceil() as usize)?);
    Some(before + (after - before) * place.fract())
}

/// Where a result puts a channel, from 0 to 1.
fn target(action: &ActionSpec, outcome: Option<&Outcome>, axis: usize, choice: Option<&str>) -> Option<f64> {
    let tally = outcome.and_then(|outcome| outcome.tally.as_ref());
    match (outcome.map(|outcome| &outcome.value), choice) {
        (None, _) => Some(0.0),
        _ if outcome.is_some_and(|outcome| outcome.hidden) => None,
        (_, Some(choice)) => {
            // A ballot with `pick` is in the tally several times, and a share is that of the voters.
            let voters = outcome.filter(|_| action.pick.is_some()).map(|outcome| f64::from(outcome.weight));
            let whole = voters.unwrap_or(tally?.values().map(|&count| count as f64).sum());
            Some(*tally?.get(choice)? as f64 / whole.max(1.0))
        }
        (Some(Datum::Flag(flag)), _) => Some(f64::from(*flag)),
        _ if action.kind == Kind::Discrete => Some(1.0),
        (Some(Datum::Text(text)), _) => {
            let choices = action.choices.as_ref()?;
            Some(choices.iter().position(|choice| choice == text)? as f64 / (choices.len() - 1).max(1) as f64)
        }

        (Some(Datum::List(list)), _) => Some(share(*list.get(axis - 1)?, action.range?)),
        (Some(number), _) => Some(share(number.as_f64()?, action.range.unwrap_or([0.0, 1.0]))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_press_between_two_steps_is_shown_unless_it_is_hidden_or_false() {
        let file = "name = 'a'\naction = [{ name = 'fire' }]
            output = [{ type = 'sacn', channel = [{ number = 1, action = 'fire' }] }]";
        let (crate::App { published: app, local }, mut universe) =
            (crate::App::from_toml(file).unwrap(), Universe::new(Uuid::nil()));
        let dmx = local.outputs[0].dmx().unwrap();
        let frame = |actions: &str| -> Frame {
            let text =
                format!(r#"{{"app":"a","tick":1,"groups":{{"all":{{"population":1,"actions":{{{actions}}}}}}}}}"#);
            serde_json::from_str(&text).unwrap()
        };
        for (actions, level) in [
            (r#""fire":{"value":1,"weight":1}"#, 255),
            ("", 0),
            (r#""fire":{"value":null,"weight":1,"hidden":true}"#, 0),
            (r#""fire":{"value":false,"weight":1}"#, 0),
        ] {
            universe.aim(dmx, &app, &frame(actions));
            universe.aim(dmx, &app, &frame(""));
            assert_eq!(universe.step(dmx, Instant::now()).unwrap()[&1], level, "{actions}");
        }
    }

    #[test]
    fn a_channel_follows_the_action_of_the_current_scene_and_otherwise_rests() {
        let file = "name = 'a'
            action = [{ name = 'dusk', range = [0, 10], rest = 0 }, { name = 'dawn', range = [0, 10], rest = 2 }]
            scene = [{ actions = ['dusk'] }, { actions = ['dawn'] }, { label = 'pause' }]
            output = [{ type = 'sacn', channel = [{ number = 1, action = 'dusk' }, { number = 1, action = 'dawn', range = [0, 100] }] }]";
        let (crate::App { published: app, local }, mut universe) =
            (crate::App::from_toml(file).unwrap(), Universe::new(Uuid::nil()));
        let dmx = local.outputs[0].dmx().unwrap();
        for (scene, level) in [("dusk", 255), ("dawn", 100), ("pause", 20), ("dusk", 255), ("pause", 0)] {
            let group = serde_json::json!({"population": 1, "actions": {scene: {"value": 10, "weight": 1}}});
            let frame = serde_json::json!({"app": "a", "tick": 1, "scene": scene, "groups": {"all": group}});
            universe.aim(dmx, &app, &serde_json::from_value(frame).unwrap());
            assert_eq!(universe.step(dmx, Instant::now()).unwrap()[&1], level, "{scene}");
        }
        let together = crate::App::from_toml(file.replace("['dawn']", "['dawn', 'dusk']")).unwrap_err();
        assert_eq!(together.cause, "channel 1 is used twice");
    }

    #[test]
    fn three_channels_take_the_colour_of_a_choice_or_of_a_place_on_a_range() {
        let file = "name = 'a'
            action = [{ name = 'way', choices = ['x', 'y'], colors = ['#f80', 'navy'] }, { name = 'hue', range = [0, 4], colors = ['red', 'lime', 'blue'] }]
            output = [{ type = 'sacn', channel = [{ number = 1, action = 'way', rgb = true }, { number = 4, action = 'hue', rgb = true }] }]";
        let (crate::App { published: app, local }, mut universe) =
            (crate::App::from_toml(file).unwrap(), Universe::new(Uuid::nil()));
        let dmx = local.outputs[0].dmx().unwrap();
        for (way, hue, slots) in [("x", 1, [255, 136, 0, 128, 128, 0]), ("y", 4, [0, 0, 128, 0, 0, 255])] {
            let actions = serde_json::json!({"way": {"value": way, "weight": 1}, "hue": {"value": hue, "weight": 1}});
            let frame =
                serde_json::json!({"app": "a", "tick": 1, "groups": {"all": {"population": 1, "actions": actions}}});
            universe.aim(dmx, &app, &serde_json::from_value(frame).unwrap());
            assert_eq!(Vec::from_iter(universe.step(dmx, Instant::now()).unwrap().into_values()), slots);
        }
        assert_eq!(
            crate::App::from_toml(file.replace("number = 4", "number = 3")).unwrap_err().cause,
            "channel 3 is used twice"
        );
    }

    #[test]
    fn a_minute_of_stillness_has_no_second_without_a_packet() {
        let file = "name = 'a'\naction = [{ name = 'level', range = [0, 1] }]
            output = [{ type = 'sacn', channel = [{ number = 1, action = 'level' }] }]";
        let (crate::App { published: app, local }, mut universe) =
            (crate::App::from_toml(file).unwrap(), Universe::new(Uuid::nil()));
        let dmx = local.outputs[0].dmx().unwrap();
        universe.aim(dmx, &app, &Frame::default());
        let start = Instant::now();
        let sent: Vec<u32> = (1..=2400)
            .filter(|&step| {
                !universe.packets(&local.outputs[0], [0; 512], start + STEP * step, Some(Lease::NONE)).is_empty()
            })
            .collect();
        assert!(sent.windows(2).all(|pair| STEP * (pair[1] - pair[0]) < Duration::from_secs(1)));
        assert_eq!((sent.len(), sent[sent.len() - 1] > 2360), (78, true));
    }

    #[test]
    fn with_pick_a_choices_share_is_that_of_the_voters() {
        let file = "name = 'a'\naction = [{ name = 'days', kind = 'ballot', choices = ['Mon', 'Tue', 'Wed'], pick = 3 }]
            [[output]]\ntype = 'sacn'
            channel = [{ number = 1, action = 'days', choice = 'Mon' }, { number = 2, action = 'days', choice = 'Wed' }]";
        let app = crate::App::from_toml(file).unwrap();
        let dmx = app.local.outputs[0].dmx().unwrap();
        let days = serde_json::json!({"value": "Mon", "weight": 3, "tally": {"Mon": 3, "Tue": 3, "Wed": 1}});
        let group = serde_json::json!({"population": 5, "actions": {"days": days}});
        let frame = serde_json::json!({"app": "a", "tick": 1, "groups": {"all": group}});
        let mut universe = Universe::new(Uuid::nil());
        universe.aim(dmx, &app.published, &serde_json::from_value(frame).unwrap());
        assert_eq!(Vec::from_iter(universe.step(dmx, Instant::now()).unwrap().into_values()), [255, 85]);
    }
}
