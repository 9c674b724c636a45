//! Which files beside an app's own page the room may have.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use sage_overlay::limits;

use super::references::{self, HOLE};

/// The extensions that a page can use, game engines' exports included. No other file is ever served.
const SERVED: &str = "html htm css js mjs json wasm png jpg jpeg gif webp avif svg ico woff woff2 ttf otf mp3 ogg wav m4a \
                      mp4 webm glb gltf bin ktx2 pck data unityweb";
/// The extensions that follow a compressed file's own, with their `Content-Encoding`.
const ENCODINGS: [(&str, &str); 2] = [("br", "br"), ("gz", "gzip")];
/// The most names, the most patterns and the most strings that are kept for one page.
const MOST_REFERENCES: usize = 16 * limits::PAGE_FILES;
const REFERENCE_BYTES: usize = limits::PAGE_PATH_BYTES / 4;
const MOST_HOLES: usize = 4;

/// What a page uses, as far as its files have been read. Names are paths from the page's folder.
#[derive(Default)]
pub(super) struct Published {
    /// Whether the folder was made for the page. A game engine asks for files whose names no script shows.
    has_own_folder: bool,
    names: BTreeSet<String>,
    patterns: BTreeSet<Pattern>,
    /// The page's other strings, which may be the parts of a name.
    strings: BTreeSet<String>,
}

/// A name that a script puts together, such as `boat${n}.png`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    text: String,
    /// Whether the script spells out enough, besides the extension, to tell its own files from others of their kind.
    is_specific: bool,
}

impl Published {
    /// `words` are the app's own names. A page has them from frames, and may name its files after them.
    pub fn new(has_own_folder: bool, words: &BTreeSet<String>) -> Self {
        let strings = words.iter().flat_map(|word| [word.clone(), word.to_lowercase()]).collect();
        Self { has_own_folder, strings, ..Self::default() }
    }

    /// Whether the page uses the file. A document is published only if the page leads to it, wherever it is.
    pub fn has(&self, name: &str) -> bool {
        (!is_document(name) && (self.has_own_folder || self.is_named_in_two_parts(name)))
            || self.names.contains(name)
            || self.patterns.iter().any(|pattern| self.fits(pattern, name))
    }

    /// Publishes a file, and says whether it is a new one.
    pub fn add(&mut self, name: &str) -> bool {
        is_served(name) && self.names.len() < MOST_REFERENCES && self.names.insert(name.into())
    }

    /// Publishes what the file `name` refers to, and returns the names that are new.
    pub fn follow(&mut self, name: &str, bytes: &[u8]) -> Vec<String> {
        // A style or a module means a path from its own folder, and a script that fetches means one from the page's.
        let folders = [name.rsplit_once('/').map_or("", |(folder, _)| folder), ""];
        let references =
            if encoding_of(name).is_none() { references::in_file(&kind_of(name), bytes) } else { [].into() };
        let mut new_names = Vec::new();
        for reference in references.iter().filter(|reference| reference.len() < REFERENCE_BYTES) {
            let address = reference.split(['?', '#']).next().unwrap_or_default().trim();
            let address = percent_decode_str(address).decode_utf8_lossy();
            // A leading hole is often the address of the folder that the script is in.
            let from_base = address.strip_prefix(HOLE).map(|rest| rest.trim_start_matches('/'));
            for path in [&*address].into_iter().chain(from_base) {
                for resolved in folders.into_iter().filter_map(|folder| resolve(folder, path)) {
                    if path.contains(HOLE) {
                        self.add_pattern(path, resolved);
                    } else if self.add(&resolved) {
                        new_names.push(resolved);
                    }
                }
            }
            if !address.contains(HOLE) && self.strings.len() < MOST_REFERENCES {
                self.strings.insert(address.trim_start_matches("./").into());
            }
        }
        new_names
    }

    /// Adds a pattern that is `written` with an extension or a folder. Any other string with holes is prose.
    fn add_pattern(&mut self, written: &str, text: String) {
        let has_letters = |part: &str| part.contains(char::is_alphanumeric);
        let start = written.split(HOLE).next().unwrap_or_default();
        let has_folder = start.rsplit_once('/').is_some_and(|(folder, _)| has_letters(folder));
        let stem = without_encoding(written).rsplit_once('.').filter(|_| is_served(&text)).map(|(stem, _)| stem);
        let has_room = self.patterns.len() < MOST_REFERENCES && written.matches(HOLE).count() <= MOST_HOLES;
        if has_room && (has_folder || stem.is_some()) {
            self.patterns.insert(Pattern { text, is_specific: has_folder || stem.is_some_and(has_letters) });
        }
    }

    /// Whether one of the page's strings is a folder that has the file, and another ends in the rest of its name. A
    /// loader with a base path joins them so, and so does an import map.
    fn is_named_in_two_parts(&self, name: &str) -> bool {
        name.match_indices('/').any(|(slash, _)| {
            let (folder, rest) = name.split_at(slash);
            let has_folder = self.strings.contains(folder) || self.strings.contains(&name[..=slash]);
            has_folder && self.strings.iter().any(|string| string.ends_with(rest) || *string == rest[1..])
        })
    }

    /// `${name}.json` would fit anybody's notes. So a hole in such a pattern takes only a number or, unless the file is
    /// one that people write in, a string that the page has. No hole takes just any part of a document's name.
    fn fits(&self, pattern: &Pattern, name: &str) -> bool {
        let takes_strings = pattern.is_specific || !["html", "htm", "json"].contains(&kind_of(name).as_str());
        let fills_hole = |part: &str| {
            (pattern.is_specific && !part.contains('/') && !is_document(name))
                || part.bytes().all(|byte| byte.is_ascii_digit())
                || (takes_strings && self.strings.contains(part))
        };
        matches(&pattern.text, name, &fills_hole)
    }
}

fn is_document(name: &str) -> bool {
    ["html", "htm"].contains(&kind_of(name).as_str())
}

fn matches(pattern: &str, name: &str, fills_hole: &dyn Fn(&str) -> bool) -> bool {
    let Some((start, pattern)) = pattern.split_once(HOLE) else { return pattern == name };
    let Some(name) = name.strip_prefix(start) else { return false };
    let mut splits = (0..=name.len()).filter_map(|at| name.split_at_checked(at));
    splits.any(|(part, rest)| fills_hole(part) && matches(pattern, rest, fills_hole))
}

/// None if `path` leads out of the page's folder.
fn resolve(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::from_iter(folder.split('/').filter(|part| !part.is_empty()));
    for part in path.split('/') {
        match part {
            "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Whether `name` is a plain path to a file of a kind that pages use.
pub(super) fn is_served(name: &str) -> bool {
    let is_plain = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.contains(['\\', ':']);
    let kind = kind_of(name);
    name.split('/').all(is_plain) && SERVED.split(' ').any(|served| served == kind)
}

/// A file's extension in lower case: `wasm` for both `game.wasm` and `game.wasm.br`.
pub(super) fn kind_of(name: &str) -> String {
    without_encoding(name).rsplit_once('.').map_or(String::new(), |(_, kind)| kind.to_ascii_lowercase())
}

/// The `Content-Encoding` of a file that is stored compressed.
pub(super) fn encoding_of(name: &str) -> Option<&'static str> {
    let (_, last) = name.rsplit_once('.')?;
    ENCODINGS.iter().find(|(extension, _)| extension.eq_ignore_ascii_case(last)).map(|(_, encoding)| *encoding)
}

fn without_encoding(name: &str) -> &str {
    name.rsplit_once('.').filter(|_| encoding_of(name).is_some()).map_or(name, |(plain, _)| plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_name_publishes_only_the_files_that_fit_it() {
        for (script, fitting, other) in [
            ("`boat${n}.png`", "boat-red.png", "holiday.png"),
            ("`boat${n}.png`", "boat2.png", "boats/holiday.png"),
            ("'art/' + file", "art/sea.jpg", "sea.jpg"),
            ("`./${n}.json`; byId('answers')", "12.json", "answers.json"),
            ("['red'].map((team) => team + '.png')", "red.png", "holiday.png"),
            ("base = './art/big'; `${base}/boat${n}.png?v=${v}`", "art/big/boat1.png", "old/art/boat1.png"),
            ("url = 'Build'; url + '/game.wasm.br'", "Build/game.wasm.br", "Build/other.wasm.br"),
            ("scriptFolder + 'game.wasm'; 'a' + b", "lib/game.wasm", "answers.json"),
            (r#"{"three/addons/": "./jsm/"}; import 'three/addons/orbit/Orbit.js'"#, "jsm/orbit/Orbit.js", "jsm/a.js"),
            ("load.setPath('assets'); load.image('sky', 'sky.png')", "assets/sky.png", "assets/holiday.png"),
            ("DIR = 'sounds/'; ['hit.mp3'].map((file) => DIR + file)", "sounds/hit.mp3", "old/hit.mp3"),
            ("Object.keys(frame.groups).map((team) => team + '.png')", "Coral.png", "holiday.png"),
            ("'data/' + n", "data/level.json", "data/notes.html"),
            ("base = 'help'; `${base}/index.html`", "help/index.html", "quiz/index.html"),
        ] {
            let mut published = Published::new(false, &["Coral".to_owned()].into());
            published.follow("lib/main.js", script.as_bytes());
            assert_eq!([fitting, other].map(|name| published.has(name)), [true, false], "{script}");
        }
    }
}
