//! Names that users choose, and how to show them safely.

/// The longest name of an app, group, action or scene.
pub const MAX_NAME_BYTES: usize = 128;
/// The longest choice, which may be a sentence.
pub const MAX_CHOICE_BYTES: usize = 512;

/// Checks a name, and says what is wrong with it.
///
/// Control characters are refused. A name may still have others that [`steers_text`], so show it [`quoted`].
pub fn check_name(name: &str) -> Result<(), String> {
    check_line(name, MAX_NAME_BYTES)
}

pub(crate) fn check_choice(choice: &str) -> Result<(), String> {
    check_line(choice, MAX_CHOICE_BYTES)
}

pub(crate) fn check_line(name: &str, longest: usize) -> Result<(), String> {
    if name.trim().is_empty() {
        Err("is empty".into())
    } else if name.len() > longest {
        Err(format!("is {} bytes long; the limit is {longest}", name.len()))
    } else if name.chars().any(char::is_control) {
        Err("contains a control character".into())
    } else {
        Ok(())
    }
}

/// Whether a character acts on the text around it: a control character, a line or paragraph separator, or one of Unicode's
/// `Bidi_Control`, which can turn the rest of a line round.
pub fn steers_text(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Puts unchecked text in quotes, cut to a readable length. A character that [`steers_text`] is escaped.
pub fn quoted(text: &str) -> String {
    let mut shown = String::from('"');
    for (index, character) in text.chars().enumerate() {
        if index == MAX_NAME_BYTES {
            shown.push('…');
            break;
        } else if steers_text(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + "\""
}

/// Lists names, each [`quoted`], with commas between. A long list is cut short.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 64;
    names.into_iter().take(MOST).map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Makes unchecked text into one line of bounded length that is safe for a terminal.
pub fn plain_line(text: &str) -> String {
    const LONGEST: usize = 2000;
    text.chars().take(LONGEST).map(|character| if steers_text(character) { ' ' } else { character }).collect()
}
