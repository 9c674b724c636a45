//! The keys that an app file can name, and each system's code for them.

use serde::Serialize;

/// A name, an X11 keysym, a Windows virtual key and a macOS key code.
const NAMED: &[(&str, u32, u32, u32)] = &[
    ("Left", 0xff51, 0x25, 123),
    ("Up", 0xff52, 0x26, 126),
    ("Right", 0xff53, 0x27, 124),
    ("Down", 0xff54, 0x28, 125),
    ("Space", 0x20, 0x20, 49),
    ("Enter", 0xff0d, 0xd, 36),
    ("Escape", 0xff1b, 0x1b, 53),
    ("Tab", 0xff09, 0x9, 48),
    ("Backspace", 0xff08, 0x8, 51),
    ("Delete", 0xffff, 0x2e, 117),
    ("Home", 0xff50, 0x24, 115),
    ("End", 0xff57, 0x23, 119),
    ("PageUp", 0xff55, 0x21, 116),
    ("PageDown", 0xff56, 0x22, 121),
    ("Shift", 0xffe1, 0xa0, 56),
    ("Control", 0xffe3, 0xa2, 59),
    ("Alt", 0xffe9, 0xa4, 58),
    ("Comma", 0x2c, 0xbc, 43),
    ("Period", 0x2e, 0xbe, 47),
    ("Minus", 0x2d, 0xbd, 27),
    ("Equal", 0x3d, 0xbb, 24),
    ("Slash", 0x2f, 0xbf, 44),
];
const ALIASES: [(&str, &str); 9] = [
    ("Return", "Enter"),
    ("Esc", "Escape"),
    ("Ctrl", "Control"),
    (" ", "Space"),
    (",", "Comma"),
    (".", "Period"),
    ("-", "Minus"),
    ("=", "Equal"),
    ("/", "Slash"),
];

/// Keys whose keysyms and virtual keys count up from the first. Each has its macOS key code, a place on a US keyboard.
const RUNS: [(&str, u32, u32, &[u32]); 3] = [
    (
        "A B C D E F G H I J K L M N O P Q R S T U V W X Y Z",
        0x61,
        0x41,
        &[0, 11, 8, 2, 14, 3, 5, 4, 34, 38, 40, 37, 46, 45, 31, 35, 12, 15, 1, 17, 32, 9, 13, 7, 16, 6],
    ),
    ("0 1 2 3 4 5 6 7 8 9", 0x30, 0x30, &[29, 18, 19, 20, 21, 23, 22, 26, 28, 25]),
    ("F1 F2 F3 F4 F5 F6 F7 F8 F9 F10 F11 F12", 0xffbe, 0x70, &[122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Key {
    pub name: &'static str,
    /// This system's code.
    #[serde(skip)]
    pub code: u32,
}

impl Key {
    /// The key with this name in any letter case. Browsers' names for the arrows will do.
    pub fn named(name: &str) -> Option<Self> {
        let name = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |&(_, name)| name);
        let name = name.to_ascii_lowercase().replace([' ', '_'], "");
        Self::all().find(|key| key.name.eq_ignore_ascii_case(name.strip_prefix("arrow").unwrap_or(&name)))
    }

    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        Self::all().map(|key| key.name)
    }

    /// The character that the key types, if layouts differ in where that is.
    #[cfg(any(windows, target_os = "macos"))]
    pub fn character(self) -> Option<char> {
        let sign = ALIASES.iter().find(|&&(alias, name)| name == self.name && alias != " ").map(|&(alias, _)| alias);
        sign.unwrap_or(self.name).to_ascii_lowercase().parse().ok()
    }

    pub fn is_modifier(self) -> bool {
        matches!(self.name, "Shift" | "Control" | "Alt")
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let runs = RUNS.into_iter().flat_map(|(names, keysym, virtual_key, places)| {
            let counted = names.split(' ').zip(places).zip(0..);
            counted.map(move |((name, &place), index)| (name, keysym + index, virtual_key + index, place))
        });
        NAMED.iter().copied().chain(runs).map(|(name, x11, windows, macos)| Self {
            name,
            code: if cfg!(windows) {
                windows
            } else if cfg!(target_os = "macos") {
                macos
            } else {
                x11
            },
        })
    }
}
