//! Codes as phones' keyboards type them.

use sage_aggregation::normalized;

/// The zero of each script that phones have a keyboard for. Unicode puts the other nine digits right after each.
const ZEROS: [char; 19] =
    ['٠', '۰', '߀', '०', '০', '੦', '૦', '୦', '௦', '౦', '೦', '൦', '๐', '໐', '༠', '၀', '០', '᠐', '０'];

/// The ASCII character for a digit of any script, or for a full-width form. Any other character stays.
pub(crate) fn plain(typed: char) -> char {
    let digit = ZEROS.iter().find_map(|&zero| char::from_digit(u32::from(typed).checked_sub(zero.into())?, 10));
    let narrow = ('！'..='～').contains(&typed).then(|| char::from((u32::from(typed) - 0xfee0) as u8));
    digit.or(narrow).unwrap_or(typed)
}

/// Whether two codes differ only in Unicode spelling, the script of their digits, letter case, spaces, or marks of direction.
pub(crate) fn is_same_code(a: &str, b: &str) -> bool {
    fn letters(code: &str) -> impl Iterator<Item = char> {
        let is_visible =
            |letter: &char| !letter.is_whitespace() && !['\u{200e}', '\u{200f}', '\u{61c}'].contains(letter);
        code.chars().filter(is_visible).map(plain).flat_map(char::to_lowercase)
    }
    letters(&normalized(a)).eq(letters(&normalized(b)))
}
