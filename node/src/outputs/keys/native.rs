//! Presses keys on Windows and macOS.

use enigo::{Direction, Enigo, Keyboard as _, Settings};

use crate::app::outputs::Key;

pub(super) const CURE: &str = match cfg!(windows) {
    true => "if the game runs as administrator, start the host so too",
    false => "allow the terminal under System Settings, Privacy & Security, Accessibility",
};

pub(super) struct Keyboard(Enigo);

type Failure = Box<dyn std::error::Error>;

impl Keyboard {
    pub fn open() -> Result<Self, Failure> {
        Ok(Self(Enigo::new(&Settings::default())?))
    }

    /// By its code, since on macOS only the main thread may look a letter up in the layout.
    pub fn set(&mut self, key: Key, is_down: bool) -> Result<(), Failure> {
        Ok(self.0.key(enigo::Key::Other(key.code), if is_down { Direction::Press } else { Direction::Release })?)
    }
}
