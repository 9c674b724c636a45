//! Presses the key that a file names, with the modifiers that the layout asks for, and repeats it as a real keyboard does.

use std::time::{Duration, Instant};

use crate::app::outputs::Key;

/// A key repeats after this, which is the default of Windows and macOS.
const REPEAT_DELAY: Duration = Duration::from_millis(500);
const REPEAT_INTERVAL: Duration = Duration::from_millis(30);

pub(super) type Failure = Box<dyn std::error::Error>;

/// One system's way to press keys.
pub(super) trait System: Sized {
    /// What to do if it fails.
    const CURE: &str;
    /// Whether the system repeats a key that a program holds down.
    const REPEATS: bool;

    fn open() -> Result<Self, Failure>;

    /// How `key` is typed in the present layout.
    fn stroke(&self, key: Key) -> Result<Stroke, Failure>;

    fn send(&mut self, code: u32, is_down: bool) -> Result<(), Failure>;
}

/// The system's code for a key, and those of the modifiers that it needs, such as Shift for a French `1`.
#[derive(Clone)]
pub(super) struct Stroke {
    pub code: u32,
    pub modifiers: Vec<u32>,
}

pub(super) struct Keyboard<S> {
    system: S,
    /// The keys that are down, the latest last. The layout may change before one comes up.
    down: Vec<(Key, Stroke)>,
    /// The modifiers that are down for a key's sake.
    modifiers: Vec<u32>,
    /// The key that repeats, and when it next does.
    repeating: Option<(u32, Instant)>,
}

impl<S: System> Keyboard<S> {
    pub fn open() -> Result<Self, Failure> {
        Ok(Self { system: S::open()?, down: Vec::new(), modifiers: Vec::new(), repeating: None })
    }

    /// Moves a key under its own modifiers. Those of the latest key then stay down, since that is the one that repeats.
    pub fn set(&mut self, key: Key, is_down: bool, now: Instant) -> Result<(), Failure> {
        let known = self.down.extract_if(.., |(own, _)| *own == key).last();
        let stroke = known.map_or_else(|| self.system.stroke(key), |(_, stroke)| Ok(stroke))?;
        if is_down && !key.is_modifier() {
            self.repeating = Some((stroke.code, now + REPEAT_DELAY));
        } else if !is_down {
            self.repeating.take_if(|(code, _)| *code == stroke.code);
        }
        self.hold_modifiers(stroke.modifiers.clone())?;
        self.system.send(stroke.code, is_down)?;
        self.down.extend(is_down.then_some((key, stroke)));
        self.hold_modifiers(self.down.last().map(|(_, latest)| latest.modifiers.clone()).unwrap_or_default())
    }

    /// Repeats the latest key if that is due, and the system will not.
    pub fn repeat(&mut self, now: Instant) -> Result<(), Failure> {
        match &mut self.repeating {
            Some((code, due)) if !S::REPEATS && now >= *due => {
                *due = now + REPEAT_INTERVAL;
                self.system.send(*code, true)
            }
            _ => Ok(()),
        }
    }

    /// A modifier that the crowd holds as a key of its own is left as it is.
    fn hold_modifiers(&mut self, wanted: Vec<u32>) -> Result<(), Failure> {
        let before = std::mem::replace(&mut self.modifiers, wanted);
        for &code in before.iter().chain(&self.modifiers) {
            let is_down = self.modifiers.contains(&code);
            if is_down != before.contains(&code) && self.down.iter().all(|(_, stroke)| stroke.code != code) {
                self.system.send(code, is_down)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A system that repeats nothing, and notes each event. Its codes are characters.
    struct Recorder(String);

    impl System for Recorder {
        const CURE: &str = "";
        const REPEATS: bool = false;

        fn open() -> Result<Self, Failure> {
            Ok(Self(String::new()))
        }

        fn stroke(&self, key: Key) -> Result<Stroke, Failure> {
            let modifiers = Vec::from_iter((key.name == "1").then_some('S'.into()));
            Ok(Stroke { code: key.name.as_bytes()[0].into(), modifiers })
        }

        fn send(&mut self, code: u32, is_down: bool) -> Result<(), Failure> {
            self.0.extend([if is_down { '+' } else { '-' }, char::from_u32(code).unwrap()]);
            Ok(())
        }
    }

    /// Gives each key's move at its millisecond, and returns the events of the first second.
    fn events(moves: &[(u64, &str, bool)]) -> String {
        let (mut keyboard, start) = (Keyboard::<Recorder>::open().unwrap(), Instant::now());
        for ms in (0..1000).step_by(10) {
            let now = start + Duration::from_millis(ms);
            for &(_, name, is_down) in moves.iter().filter(|(at, ..)| *at == ms) {
                keyboard.set(Key::named(name).unwrap(), is_down, now).unwrap();
            }
            keyboard.repeat(now).unwrap();
        }
        keyboard.system.0
    }

    #[test]
    fn the_latest_key_repeats_after_half_a_second_until_it_comes_up() {
        assert_eq!(events(&[(0, "A", true), (490, "A", false)]), "+A-A");
        assert_eq!(events(&[(0, "A", true), (570, "A", false)]), "+A+A+A+A-A");
        assert_eq!(events(&[(0, "A", true), (400, "B", true), (410, "A", false), (940, "B", false)]), "+A+B-A+B+B-B");
        assert_eq!(events(&[(0, "Shift", true)]), "+S");
    }

    #[test]
    fn a_keys_modifier_changes_no_other_key_and_does_not_let_the_crowds_own_go() {
        assert_eq!(events(&[(0, "1", true), (10, "A", true), (20, "A", false), (30, "1", false)]), "+S+1-S+A-A+S-1-S");
        assert_eq!(events(&[(0, "Shift", true), (10, "1", true), (20, "1", false), (30, "Shift", false)]), "+S+1-1-S");
    }
}
