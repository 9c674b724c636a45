//! Presses keys on Windows.

use enigo::{Direction, Enigo, Keyboard as _, Settings};
use windows::Win32::UI::Input::KeyboardAndMouse::{VIRTUAL_KEY, VK_LCONTROL, VK_LSHIFT, VK_RMENU};

use super::keyboard::{Failure, Stroke, System};
use crate::app::outputs::Key;

/// The bits by which `VkKeyScanExW` asks for Shift, Control and Alt. The last two together are AltGr.
const MODIFIERS: [(u16, VIRTUAL_KEY); 3] = [(0x100, VK_LSHIFT), (0x200, VK_LCONTROL), (0x400, VK_RMENU)];

pub(super) struct Desktop(Enigo);

impl System for Desktop {
    const CURE: &str = "if the game runs as administrator, start the host so too";
    const REPEATS: bool = false;

    fn open() -> Result<Self, Failure> {
        Ok(Self(Enigo::new(&Settings::default())?))
    }

    /// enigo looks a character up in the layout of the window that has the focus. It would send the modifiers' bits as a
    /// part of the virtual key, so they are taken apart here. A character that the layout lacks has its US key.
    fn stroke(&self, key: Key) -> Result<Stroke, Failure> {
        let found = key.character().and_then(|character| VIRTUAL_KEY::try_from(enigo::Key::Unicode(character)).ok());
        let Some(VIRTUAL_KEY(found)) = found else { return Ok(Stroke { code: key.code, modifiers: Vec::new() }) };
        let modifiers = MODIFIERS.iter().filter(|(bit, _)| found & bit != 0).map(|(_, modifier)| modifier.0.into());
        Ok(Stroke { code: (found & 0xff).into(), modifiers: modifiers.collect() })
    }

    fn send(&mut self, code: u32, is_down: bool) -> Result<(), Failure> {
        Ok(self.0.key(enigo::Key::Other(code), if is_down { Direction::Press } else { Direction::Release })?)
    }
}
