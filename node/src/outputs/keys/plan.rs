//! Which keys should be down, given the frames so far.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use sage_aggregation::{Datum, Frame, Outcome};
use sage_overlay::KeyControls;

use crate::app::outputs::{Binding, Key, Keys};

/// A game that reads the keyboard 30 times a second sees a tap this long.
const TAP_DOWN: Duration = Duration::from_millis(40);
const TAP_UP: Duration = Duration::from_millis(20);
/// Taps of one key that may wait. A crowd presses faster than a key can, and more would be seconds late.
const MOST_TAPS: u64 = 32;

#[derive(Default)]
pub(super) struct KeyPlan {
    /// The indexes of the bindings whose results match.
    held: Vec<usize>,
    taps: BTreeMap<Key, Taps>,
    /// The scene of the last frame, if there has been one.
    scene: Option<Option<String>>,
}

#[derive(Default)]
struct Taps {
    waiting: u64,
    is_down: bool,
    /// When the key next moves.
    until: Option<Instant>,
}

impl KeyPlan {
    /// The first frame of a scene only lets every key go.
    pub fn on_frame(&mut self, keys: &Keys, frame: &Frame) {
        if self.scene.replace(frame.scene.clone()).is_some_and(|last| last != frame.scene) {
            return self.release_all();
        }
        self.held.clear();
        for (index, binding) in keys.bindings.iter().enumerate() {
            match frame.outcome(&binding.group, &binding.action) {
                Some(outcome) if binding.taps => {
                    let taps = self.taps.entry(binding.key).or_default();
                    taps.waiting = taps.waiting.saturating_add(presses(binding, outcome)).min(MOST_TAPS);
                }
                Some(outcome) if matches(binding, &outcome.value) => self.held.push(index),
                _ => {}
            }
        }
    }

    pub fn release_all(&mut self) {
        (self.held, self.taps) = Default::default();
    }

    /// Drops the taps that wait for a press that has just been frozen.
    pub fn on_freeze(&mut self, keys: &Keys, before: &KeyControls, controls: &KeyControls) {
        for binding in keys.bindings.iter().filter(|own| is_frozen(own, controls) && !is_frozen(own, before)) {
            self.taps.remove(&binding.key);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.held.is_empty() && self.taps.is_empty()
    }

    /// The keys that should be down from `now` on.
    pub fn step(&mut self, now: Instant, keys: &Keys, controls: &KeyControls) -> BTreeSet<Key> {
        self.taps.retain(|_, taps| taps.step(now));
        let held = self.held.iter().filter_map(|&index| keys.bindings.get(index));
        let held = held.filter(|binding| !is_frozen(binding, controls)).map(|binding| binding.key);
        held.chain(self.taps.iter().filter(|(_, taps)| taps.is_down).map(|(&key, _)| key)).collect()
    }
}

impl Taps {
    /// Moves the key if that is due, and says whether there is more to do.
    fn step(&mut self, now: Instant) -> bool {
        if self.until.is_some_and(|until| now < until) {
            return true;
        } else if !self.is_down && self.waiting == 0 {
            return false;
        }
        self.is_down = !self.is_down;
        self.waiting -= u64::from(self.is_down);
        self.until = Some(now + if self.is_down { TAP_DOWN } else { TAP_UP });
        true
    }
}

fn is_frozen(binding: &Binding, controls: &KeyControls) -> bool {
    controls.frozen.iter().any(|(group, action)| (group, action) == (&binding.group, &binding.action))
}

fn presses(binding: &Binding, outcome: &Outcome) -> u64 {
    match (&outcome.value, &binding.choice) {
        (Datum::Text(text), Some(choice)) => (text == choice).into(),
        (_, Some(choice)) => outcome.tally.as_ref().and_then(|tally| tally.get(choice)).copied().unwrap_or(0),
        (&Datum::Count(count), None) => count,
        (value, None) => u64::from(!matches!(value, Datum::Null | Datum::Flag(false))),
    }
}

fn matches(binding: &Binding, value: &Datum) -> bool {
    let number = if let Datum::List(axes) = value { axes.get(binding.axis - 1).copied() } else { value.as_f64() };
    match &binding.choice {
        Some(choice) => value.as_str() == Some(choice),
        None => number.is_some_and(|number| {
            binding.above.is_none_or(|above| number > above) && binding.below.is_none_or(|below| number < below)
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_storm_of_presses_is_a_bounded_run_of_taps_and_a_number_holds_a_key_past_its_bound() {
        let file = "name = 'a'\naction = [{ name = 'fire' }, { name = 'aim', range = [-1, 1], axes = 2 }]
            output = [{ type = 'keys', key = [{ action = 'fire', key = 'x' }, { action = 'aim', axis = 2, below = -0.5, key = 'ArrowUp' }] }]";
        let (app, mut plan, start) = (crate::App::from_toml(file).unwrap(), KeyPlan::default(), Instant::now());
        let keys = app.local.outputs[0].keys().unwrap();
        for (round, (pressed, aim, tapped, is_held)) in
            (0..).zip([(3, [-1.0, 0.0], 3, false), (400, [0.0, -0.6], 32, true)])
        {
            let actions = json!({"fire": {"value": pressed, "weight": 1}, "aim": {"value": aim, "weight": 1}});
            let frame = json!({"app": "a", "tick": 1, "groups": {"all": {"population": 1, "actions": actions}}});
            plan.on_frame(keys, &serde_json::from_value(frame).unwrap());
            let step = |step: u32| {
                plan.step(start + Duration::from_millis(10) * (1000 * round + step), keys, &KeyControls::default())
            };
            let (steps, [x, up]) =
                (Vec::from_iter((0..1000).map(step)), ["X", "Up"].map(|name| Key::named(name).unwrap()));
            assert_eq!(steps.windows(2).filter(|pair| pair[0].contains(&x) && !pair[1].contains(&x)).count(), tapped);
            assert!(steps.iter().all(|down| down.contains(&up) == is_held));
        }
    }
}
