//! Finds the addresses in a page, a script or a style. A name in a comment or in a page's text is no address.

use std::collections::BTreeSet;

use super::tokens::{self, Kind, Token};

/// Stands in an address for a part that a script works out as it runs.
pub(super) const HOLE: char = '\0';
/// A script's string may hold markup, which may hold a script. This is how deep that is followed.
const MOST_NESTING: usize = 4;
/// The attributes that hold text for people.
const PROSE: [&str; 6] = ["alt", "title", "label", "placeholder", "aria-label", "download"];

/// Each whole attribute, `url(…)` and string of a file. Strings that are added up, or make a template, count as one.
pub(super) fn in_file(kind: &str, bytes: &[u8]) -> BTreeSet<String> {
    let read = match kind {
        "html" | "htm" | "svg" => References::markup,
        "js" | "mjs" | "json" | "gltf" => References::script,
        "css" => References::style,
        _ => return BTreeSet::new(),
    };
    let mut references = References::default();
    read(&mut references, &String::from_utf8_lossy(bytes));
    references.found
}

#[derive(Default)]
struct References {
    found: BTreeSet<String>,
    nesting: usize,
}

/// The operands that a script has added up so far, within one pair of brackets.
#[derive(Default)]
struct Sum {
    text: String,
    awaits_operand: bool,
}

impl References {
    fn markup(&mut self, mut rest: &str) {
        while let Some((_, tag)) = rest.split_once('<') {
            if let Some(comment) = tag.strip_prefix("!--") {
                rest = comment.split_once("-->").map_or("", |(_, after)| after);
                continue;
            }
            let (name, attributes) = split_before(tag, |letter| !letter.is_ascii_alphanumeric());
            rest = if name.is_empty() { tag } else { self.attributes(attributes) };
            let read = match name.to_ascii_lowercase().as_str() {
                "script" => Self::script,
                "style" => Self::style,
                _ => continue,
            };
            let closes =
                |at: &usize| rest[at + 2..].get(..name.len()).is_some_and(|own| own.eq_ignore_ascii_case(name));
            let end = rest.match_indices("</").map(|(at, _)| at).find(closes).unwrap_or(rest.len());
            read(self, &rest[..end]);
            rest = &rest[end..];
        }
    }

    /// Reads a tag's attributes, and returns what follows the tag.
    fn attributes<'a>(&mut self, mut rest: &'a str) -> &'a str {
        loop {
            let (names, from_sign) = split_before(rest, |letter| "=>".contains(letter));
            let Some(assigned) = from_sign.strip_prefix('=').map(str::trim_start) else {
                return from_sign.strip_prefix('>').unwrap_or(from_sign);
            };
            let value;
            (value, rest) = match assigned.chars().next() {
                Some(quote @ ('"' | '\'')) => assigned[1..].split_once(quote).unwrap_or((&assigned[1..], "")),
                _ => split_before(assigned, |letter| letter.is_whitespace() || letter == '>'),
            };
            let name = names.split_whitespace().next_back().unwrap_or_default().to_ascii_lowercase();
            let value = value.replace("&quot;", "\"").replace("&amp;", "&");
            if name.starts_with("on") {
                self.script(&value);
            } else if name.ends_with("srcset") {
                self.found
                    .extend(value.split(',').filter_map(|image| image.split_whitespace().next()).map(String::from));
            } else if !PROSE.contains(&name.as_str()) {
                self.string(value);
            }
        }
    }

    fn style(&mut self, text: &str) {
        for token in tokens::of_style(text) {
            match token.kind {
                Kind::Quoted => self.found.insert(contents(token)),
                Kind::Url => self.found.insert(token.text["url(".len()..].trim_end_matches(')').into()),
                _ => continue,
            };
        }
    }

    fn script(&mut self, text: &str) {
        let mut sum = Sum::default();
        let mut outer_sums = Vec::new();
        for token in tokens::of_script(text).filter(|token| token.kind != Kind::Gap) {
            let is_text = matches!(token.kind, Kind::Quoted | Kind::Template);
            let closes = token.text.starts_with([')', ']', '}']);
            let opens =
                ["(", "[", "{"].contains(&token.text) || (token.kind == Kind::Template && token.text.ends_with("${"));
            // These signs bind more tightly than a plus, so they are part of an operand.
            let is_operand = token.kind == Kind::Word || ["(", "[", ".", "*", "/", "%"].contains(&token.text);
            if closes {
                let inner = std::mem::replace(&mut sum, outer_sums.pop().unwrap_or_default());
                self.string(inner.text);
            } else if token.text == "+" {
                sum.awaits_operand = true;
            } else {
                let begins_operand = std::mem::take(&mut sum.awaits_operand) && (is_text || is_operand);
                let continues_operand = !begins_operand && is_operand && sum.text.ends_with(HOLE);
                if !begins_operand && !continues_operand {
                    self.string(std::mem::take(&mut sum.text));
                }
                if is_operand && !continues_operand {
                    sum.text.push(HOLE);
                }
            }
            if is_text {
                sum.text += &contents(token);
            }
            if opens {
                sum.text.extend(is_text.then_some(HOLE));
                outer_sums.push(std::mem::take(&mut sum));
            }
        }
        self.string(sum.text);
    }

    /// A string is an address, or else markup or a style that has some.
    fn string(&mut self, text: String) {
        if !text.contains('<') && !text.contains("url(") {
            self.found.insert(text);
        } else if self.nesting < MOST_NESTING {
            self.nesting += 1;
            if text.contains('<') {
                self.markup(&text)
            } else {
                self.style(&text)
            }
            self.nesting -= 1;
        }
    }
}

fn split_before(text: &str, is_end: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(is_end).unwrap_or(text.len()))
}

/// The text between the delimiters of a string, or of a part of a template.
fn contents(Token { text, .. }: Token) -> String {
    let inside = &text[1..];
    let inside = inside.strip_suffix("${").or(inside.strip_suffix(['"', '\'', '`'])).unwrap_or(inside);
    if !inside.contains('\\') {
        return inside.into();
    }
    serde_json::from_str(&format!("\"{inside}\"")).unwrap_or_else(|_| inside.replace('\\', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The references that have a dot, with a star for each hole.
    fn names(kind: &str, text: &str) -> Vec<String> {
        let found = in_file(kind, text.as_bytes()).into_iter().filter(|name| name.contains('.'));
        found.map(|name| name.replace(HOLE, "*")).collect()
    }

    #[test]
    fn a_page_refers_to_what_its_tags_scripts_and_styles_name() {
        let page = r#"<!-- <a href="no.html"> --> 1 < 2, see "no.html" <img alt=no.png hidden SRC = a.png srcset="b.png 2x,c.png 3x">
            <p style="background: url(d.png)" onclick="play('e.mp3')">no.html</p>
            <style>/* url(no.png) */ @import "f.css"; p { background: url( 'g.png' ) }</style>
            <SCRIPT>if (a <b) load("h.json") // "no.json"
            </script><a href='i.html'>"#;
        assert_eq!(
            names("html", page),
            ["a.png", "b.png", "c.png", "d.png", "e.mp3", "f.css", "g.png", "h.json", "i.html"]
        );
    }

    #[test]
    fn a_name_that_is_put_together_has_holes() {
        for (script, name) in [
            ("load(`art/${teams[i].name}-${f(`x`)}.png`)", "art/*-*.png"),
            ("return 'boat' + (n + 1) % this.count + \".png\";", "boat*.png"),
            ("a = b ? base + name + '.png' : c", "**.png"),
            ("p.innerHTML = `<img src=\"boat${n}.png\">`", "boat*.png"),
            ("p.style.background = 'url(' + sea + '.jpg)'", "*.jpg"),
            (r#"{"uri": "caf\u00e9\/a.bin"}"#, "café/a.bin"),
        ] {
            assert_eq!(names("js", script), [name], "{script}");
        }
    }

    #[test]
    fn a_file_that_is_cut_off_anywhere_can_be_read() {
        let page = "<é é=é a='é' b=\"<i c=é>\"><style>url(é) 'é'</style><script>)`é${'é\\é' + é}é`</é</script>";
        for (at, _) in page.char_indices() {
            assert!(in_file("html", &page.as_bytes()[..at]).iter().all(|found| found.len() <= at));
        }
    }
}
