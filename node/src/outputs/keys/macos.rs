//! Presses keys on macOS.
//!
//! Only the main thread may look a character up in the layout. So a key has its place on a US keyboard, and its event says
//! which character it types.

use core_graphics::event::{CGEvent, CGEventFlags, CGEventTapLocation};
use core_graphics::event_source::{CGEventSource, CGEventSourceStateID};
use enigo::{Direction, Enigo, Keyboard as _, Settings};

use super::keyboard::{Failure, Stroke, System};
use crate::app::outputs::Key;

pub(super) struct Desktop {
    enigo: Enigo,
    source: CGEventSource,
    /// The modifiers that the crowd holds. Under one, the layout says what a key types.
    modifiers: Vec<Key>,
}

impl System for Desktop {
    const CURE: &str = "allow the terminal under System Settings, Privacy & Security, Accessibility";
    const REPEATS: bool = false;

    fn open() -> Result<Self, Failure> {
        let enigo = Enigo::new(&Settings::default())?;
        let source = CGEventSource::new(CGEventSourceStateID::Private).map_err(|()| "the system takes no events")?;
        Ok(Self { enigo, source, modifiers: Vec::new() })
    }

    fn stroke(&self, key: Key) -> Result<Stroke, Failure> {
        Ok(Stroke { code: key.code, modifiers: Vec::new() })
    }

    fn send(&mut self, code: u32, is_down: bool) -> Result<(), Failure> {
        let key = Key::all().find(|key| key.code == code).ok_or("there is no such key")?;
        self.modifiers.retain(|&held| held != key);
        self.modifiers.extend((is_down && key.is_modifier()).then_some(key));
        let Some(character) = key.character().filter(|_| self.modifiers.is_empty()) else {
            let direction = if is_down { Direction::Press } else { Direction::Release };
            return Ok(self.enigo.key(enigo::Key::Other(code), direction)?);
        };
        let event = CGEvent::new_keyboard_event(self.source.clone(), code.try_into()?, is_down);
        let event = event.map_err(|()| "the system takes no events")?;
        event.set_flags(CGEventFlags::CGEventFlagNonCoalesced);
        event.set_string(&character.to_string());
        event.post(CGEventTapLocation::HID);
        Ok(())
    }
}
