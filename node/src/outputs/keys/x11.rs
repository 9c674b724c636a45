//! Presses keys by the X server's XTEST extension.

use x11rb::connection::RequestConnection;
use x11rb::protocol::xkb::{self, ConnectionExt as _, GetMapRequest, MapPart};
use x11rb::protocol::xproto::{KEY_PRESS_EVENT, KEY_RELEASE_EVENT};
use x11rb::protocol::xtest::{self, ConnectionExt as _};
use x11rb::rust_connection::RustConnection;

use super::keyboard::{Failure, Stroke, System};
use crate::app::outputs::Key;

const SHIFT: u32 = 0xffe1;
/// The keysym `ISO_Level3_Shift`.
const ALT_GR: u32 = 0xfe03;
/// The modifiers that select each of a key's first levels.
const LEVELS: [&[u32]; 4] = [&[], &[SHIFT], &[ALT_GR], &[SHIFT, ALT_GR]];

pub(super) struct Desktop(RustConnection);

/// Where a keysym is on the keyboard. The least is the best way to type it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// Whether it is in another of the user's layouts than the present one, as a Latin letter is beside Russian.
    is_in_other_layout: bool,
    level: usize,
    code: u32,
}

impl System for Desktop {
    const CURE: &str = "start the host from the desktop that the game is on, which must be X11 or have XWayland";
    const REPEATS: bool = true;

    fn open() -> Result<Self, Failure> {
        let (connection, _) = RustConnection::connect(None)?;
        connection.extension_information(xtest::X11_EXTENSION_NAME)?.ok_or("the X server has no XTEST extension")?;
        connection.extension_information(xkb::X11_EXTENSION_NAME)?.ok_or("the X server has no XKB extension")?;
        connection.xkb_use_extension(1, 0)?.reply()?;
        if std::env::var_os("WAYLAND_DISPLAY").is_some() {
            tracing::warn!("this desktop is Wayland, so only programs that run under XWayland get the crowd's keys");
        }
        Ok(Self(connection))
    }

    fn stroke(&self, key: Key) -> Result<Stroke, Failure> {
        let places = self.places()?;
        let best = |keysym: u32| {
            let found = places.iter().filter(|(own, _)| *own == keysym).map(|(_, place)| place).min();
            found.ok_or_else(|| format!("the keyboard layout has no key {}", key.name))
        };
        let place = best(key.code)?;
        let modifiers = LEVELS[place.level].iter().map(|&keysym| best(keysym).map(|modifier| modifier.code));
        Ok(Stroke { code: place.code, modifiers: modifiers.collect::<Result<_, _>>()? })
    }

    fn send(&mut self, code: u32, is_down: bool) -> Result<(), Failure> {
        let kind = if is_down { KEY_PRESS_EVENT } else { KEY_RELEASE_EVENT };
        Ok(self.0.xtest_fake_input(kind, code.try_into()?, x11rb::CURRENT_TIME, x11rb::NONE, 0, 0, 0)?.check()?)
    }
}

impl Desktop {
    /// Every keysym on the keyboard, with its place. XKB calls each of the user's layouts a group.
    fn places(&self) -> Result<Vec<(u32, Place)>, Failure> {
        let device_spec = xkb::ID::USE_CORE_KBD.into();
        let present = usize::from(u8::from(self.0.xkb_get_state(device_spec)?.reply()?.group));
        let request = GetMapRequest { device_spec, full: MapPart::KEY_SYMS, ..Default::default() };
        let reply = self.0.send_trait_request_with_reply(request)?.reply()?;
        let mut places = Vec::new();
        for (code, key) in (reply.first_key_sym.into()..).zip(reply.map.syms_rtrn.unwrap_or_default()) {
            let groups = key.syms.chunks(usize::from(key.width).max(1));
            // A key with fewer groups than the keyboard wraps round.
            let present = present % groups.len().max(1);
            for (group, keysyms) in groups.enumerate() {
                for (level, &keysym) in keysyms.iter().take(LEVELS.len()).enumerate() {
                    places.push((keysym, Place { is_in_other_layout: group != present, level, code }));
                }
            }
        }
        Ok(places)
    }
}
