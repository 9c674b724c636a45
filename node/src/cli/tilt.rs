//! `sage-node play --tilt`: an Android phone's own sensor, through Termux.
//!
//! `termux-sensor` prints one JSON object after another, as `{"SENSOR": {"values": [x, y, z]}}`. For an
//! accelerometer those are the pull that holds the phone up, along its right edge, its top and out of its screen.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{anyhow, bail};
use parking_lot::Mutex;
use sage_aggregation::{ActionSpec, Datum, Kind, Tilt};
use serde::Deserialize;

use super::play::listen;
use super::shutdown::Shutdown;
use crate::{Player, Reply};

const PROGRAM: &str = "termux-sensor";
/// The lean that reaches the end of a range, and the least share of that which is a direction, as on the page.
const FULL_DEGREES: f64 = 45.0;
const DIRECTION: f64 = 12.0 / FULL_DEGREES;

/// The process that reads the sensor. Dropping it lets go of the sensor, which would otherwise drain the battery.
pub(super) struct Sensor(Child);

#[derive(Deserialize)]
struct Reading {
    values: Vec<f64>,
}

pub(super) fn play(shutdown: &Shutdown, player: &Arc<Player>, sensor: &str) -> anyhow::Result<Sensor> {
    let child =
        Command::new(PROGRAM).args(["-s", sensor, "-d", "50"]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| {
        anyhow!("cannot run {PROGRAM}: {error}\n  install the Termux:API app, and run `pkg install termux-api`")
    })?;
    let output = child.stdout.take().expect("it is piped");
    let actions = Arc::new(Mutex::new(Vec::new()));
    let offered = actions.clone();
    listen(shutdown, player, move |reply| {
        if let Reply::Joined(terms) = reply {
            *offered.lock() = tilted(terms.actions);
        }
        Ok(())
    });
    let player = player.clone();
    shutdown.spawn(move || {
        let mut level = None;
        for readings in serde_json::Deserializer::from_reader(BufReader::new(output)).into_iter::<BTreeMap<String, Reading>>() {
            let Ok(readings) = readings else { break };
            // The object is empty until the sensor's first reading.
            let Some(&[x, y, z, ..]) = readings.values().next().map(|reading| &reading.values[..]) else { continue };
            let right = (-x).atan2(y.hypot(z)).to_degrees();
            let forwards = (-y).atan2(z).to_degrees();
            // Nobody holds a phone flat, so the first angle is level.
            let lean = [right, forwards - *level.get_or_insert(forwards)].map(|angle| (angle / FULL_DEGREES).clamp(-1.0, 1.0));
            for action in actions.lock().iter() {
                let _ = player.try_act(&action.name, Some(steer(action, lean)));
            }
        }
        bail!("{PROGRAM} gives no readings\n  `{PROGRAM} -l` lists this phone's sensors; give its accelerometer as --tilt=NAME")
    });
    Ok(Sensor(child))
}

impl Drop for Sensor {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
        let _ = Command::new(PROGRAM).arg("-c").stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    }
}

/// The actions that the app names for tilt; or else its first with directions and its first with a range.
fn tilted(mut actions: Vec<ActionSpec>) -> Vec<ActionSpec> {
    let has_directions =
        |action: &ActionSpec| ["left", "right", "up", "down"].iter().any(|word| choice(action, word).is_some());
    actions.retain(|action| action.kind == Kind::Continuous && action.tilt != Some(Tilt::None));
    actions.retain(|action| action.range.is_some() || has_directions(action));
    if actions.iter().any(|action| action.tilt.is_some()) {
        actions.retain(|action| action.tilt.is_some());
        return actions;
    }
    let first = |ranged| actions.iter().find(|action| action.range.is_some() == ranged).cloned();
    [false, true].into_iter().filter_map(first).collect()
}

fn steer(action: &ActionSpec, [right, forwards]: [f64; 2]) -> Datum {
    let [x, y] = if action.tilt == Some(Tilt::Y) { [forwards; 2] } else { [right, forwards] };
    if let Some([low, high]) = action.range {
        let mut point = [x, y, 0.0].map(|lean| low.midpoint(high) + lean * (high - low) / 2.0).to_vec();
        point.truncate(action.axes.unwrap_or(1) as usize);
        return if point.len() == 1 { point[0].into() } else { Datum::List(point) };
    }
    let leans =
        [("left", -x), ("right", x), ("down", -y), ("up", y)].into_iter().filter(|&(_, lean)| lean >= DIRECTION);
    let strongest =
        leans.filter_map(|(word, lean)| Some((choice(action, word)?, lean))).max_by(|a, b| a.1.total_cmp(&b.1));
    strongest.map_or(action.rest.clone(), |(choice, _)| choice.into())
}

fn choice<'a>(action: &'a ActionSpec, word: &str) -> Option<&'a str> {
    action.choices.iter().flatten().map(String::as_str).find(|choice| choice.eq_ignore_ascii_case(word))
}
