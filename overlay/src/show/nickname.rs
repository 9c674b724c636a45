//! What a person may be called.

use icu_properties::props::{
    DefaultIgnorableCodePoint, EmojiComponent, GeneralCategory, GeneralCategoryGroup, JoinControl, VariationSelector,
};
use icu_properties::{CodePointMapData, CodePointSetData};
use sage_aggregation::normalized;

use crate::limits;

/// Characters that are drawn as a gap, and that no Unicode property tells from visible ones: the blank Braille pattern,
/// the object replacement character, two blank hieroglyphs, and the null notehead.
const BLANKS: [char; 5] = ['\u{2800}', '\u{fffc}', '\u{13441}', '\u{13442}', '\u{1d159}'];

/// `given` on one line and in NFC, without the characters that would turn the text around it or have no width. None if
/// that shows nothing, or is too long.
pub(crate) fn clean_nickname(given: &str) -> Option<String> {
    let kept = String::from_iter(given.chars().filter(|&letter| is_kept(letter)));
    let words = Vec::from_iter(kept.split(is_gap).filter(|word| !word.is_empty()));
    let nickname = normalized(&words.join(" ")).into_owned();
    let is_short = nickname.chars().count() <= limits::NICKNAME_CHARS;
    (is_short && nickname.chars().any(shows_by_itself)).then_some(nickname)
}

fn is_gap(letter: char) -> bool {
    letter.is_whitespace() || BLANKS.contains(&letter)
}

fn is_kept(letter: char) -> bool {
    if is_ignorable(letter) { shapes_its_neighbours(letter) } else { is_gap(letter) || !letter.is_control() }
}

fn is_ignorable(letter: char) -> bool {
    CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter)
}

/// Persian and Indic words need joiners. Emoji need those, and variation selectors and the tags of a region's flag.
fn shapes_its_neighbours(letter: char) -> bool {
    CodePointSetData::new::<JoinControl>().contains(letter)
        || CodePointSetData::new::<VariationSelector>().contains(letter)
        || CodePointSetData::new::<EmojiComponent>().contains(letter)
}

/// A character that this release does not know counts, since it may be a new emoji.
fn shows_by_itself(letter: char) -> bool {
    let category = CodePointMapData::<GeneralCategory>::new().get(letter);
    let needs_a_neighbour = GeneralCategoryGroup::Mark.contains(category) || category == GeneralCategory::Format;
    !(needs_a_neighbour || is_ignorable(letter) || is_gap(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nickname_that_shows_nothing_is_refused() {
        let alone = "\u{3164}\u{2800}\u{115f}\u{1160}\u{ffa0}\u{200b}\u{200c}\u{200d}\u{ad}\u{34f}\u{61c}\u{180e}\u{fe0f}\
            \u{301}\u{20e3}\u{e0067}\u{fff9}\u{3000}\u{1d159}";
        for letter in alone.chars() {
            assert_eq!(clean_nickname(&letter.to_string()), None, "{letter:?}");
        }
        assert_eq!(clean_nickname(alone), None);
    }

    #[test]
    fn emoji_and_words_that_need_joiners_are_kept_whole() {
        for nickname in [
            "👩\u{200d}👩\u{200d}👧",
            "\u{2764}\u{fe0f}",
            "1\u{fe0f}\u{20e3}",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "علی\u{200c}رضا",
            "प्रिया",
            "\u{2803}\u{2815}",
        ] {
            assert_eq!(clean_nickname(nickname).as_deref(), Some(nickname));
        }
    }

    #[test]
    fn nicknames_that_look_the_same_are_stored_the_same() {
        for given in ["Zoe\u{308}", "Zo\u{eb}\u{3164}", "\u{2800}Zo\u{ad}e\u{200b}\u{308} "] {
            assert_eq!(clean_nickname(given).as_deref(), Some("Zo\u{eb}"), "{given:?}");
        }
        assert_eq!(clean_nickname(&"e\u{301}".repeat(24)), Some("\u{e9}".repeat(24)));
        assert_eq!(clean_nickname(&"e\u{301}".repeat(25)), None);
    }
}
