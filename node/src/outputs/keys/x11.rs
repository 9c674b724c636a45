//! Presses keys by the X server's XTEST extension.

use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::xproto::{ConnectionExt as _, KEY_PRESS_EVENT, KEY_RELEASE_EVENT};
use x11rb::protocol::xtest::{self, ConnectionExt as _};
use x11rb::rust_connection::RustConnection;

use crate::app::outputs::Key;

pub(super) const CURE: &str = "start the host from the desktop that the game is on, which must be X11 or have XWayland";

pub(super) struct Keyboard {
    connection: RustConnection,
    /// The key code of each key that is down. The layout may change before it comes up.
    down: Vec<(Key, u8)>,
}

type Failure = Box<dyn std::error::Error>;

impl Keyboard {
    pub fn open() -> Result<Self, Failure> {
        let (connection, _) = RustConnection::connect(None)?;
        connection.extension_information(xtest::X11_EXTENSION_NAME)?.ok_or("the X server has no XTEST extension")?;
        if std::env::var_os("WAYLAND_DISPLAY").is_some() {
            tracing::warn!("this desktop is Wayland, so only programs that run under XWayland get the crowd's keys");
        }
        Ok(Self { connection, down: Vec::new() })
    }

    pub fn set(&mut self, key: Key, is_down: bool) -> Result<(), Failure> {
        let known = self.down.extract_if(.., |(own, _)| *own == key).map(|(_, code)| code).last();
        let code = known.map_or_else(|| self.key_code(key), Ok)?;
        self.down.extend(is_down.then_some((key, code)));
        let kind = if is_down { KEY_PRESS_EVENT } else { KEY_RELEASE_EVENT };
        Ok(self.connection.xtest_fake_input(kind, code, x11rb::CURRENT_TIME, x11rb::NONE, 0, 0, 0)?.check()?)
    }

    /// The key that has this symbol, with the fewest modifiers.
    fn key_code(&self, key: Key) -> Result<u8, Failure> {
        let (first, last) = (self.connection.setup().min_keycode, self.connection.setup().max_keycode);
        let layout = self.connection.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let symbols = layout.keysyms.chunks(usize::from(layout.keysyms_per_keycode).max(1)).zip(first..=last);
        let found = symbols.filter_map(|(own, code)| Some((own.iter().position(|&own| own == key.code)?, code))).min();
        Ok(found.ok_or_else(|| format!("the keyboard layout has no key {}", key.name))?.1)
    }
}
