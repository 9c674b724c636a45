//! Texts that Unicode can spell in several ways, such as "é" as one character or as "e" and an accent.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

/// The first byte of U+0300, the first combining mark. Text with only lower bytes is in NFC as it is.
const FIRST_COMBINING_BYTE: u8 = 0xcc;

/// `text` in Unicode's normalisation form C, which has one spelling for each text.
pub fn normalized(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte < FIRST_COMBINING_BYTE) {
        return Cow::Borrowed(text);
    }
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// Whether two texts are the same once they are [`normalized`].
pub fn same_text(a: &str, b: &str) -> bool {
    a == b || normalized(a) == normalized(b)
}

/// The place of `wanted` among `texts`: of its exact spelling if that is there, and else of the first [`same_text`].
///
/// Nothing is normalised for an exact match, so this suits a name in every message.
pub fn position_of_text<'a>(texts: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    texts.clone().position(|text| text == wanted).or_else(|| {
        let wanted = normalized(wanted);
        texts.into_iter().position(|text| normalized(text) == wanted)
    })
}

/// `wanted` as `texts` spell it. See [`position_of_text`].
pub fn find_text<'a>(mut texts: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<&'a str> {
    let place = position_of_text(texts.clone(), wanted)?;
    texts.nth(place)
}

/// Gives `text` the spelling that it has among the `known` texts, if it is there. See [`position_of_text`].
pub fn respell<'a>(text: &mut String, known: impl Iterator<Item = &'a str> + Clone) {
    if let Some(spelling) = find_text(known, text).filter(|&spelling| spelling != text.as_str()) {
        *text = spelling.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_text_are_the_same() {
        assert!(same_text("Caf\u{e9}", "Cafe\u{301}"));
        assert!(same_text("\u{d55c}", "\u{1112}\u{1161}\u{11ab}"));
        assert!(same_text("\u{212b}", "\u{c5}"));
        assert!(!same_text("Caf\u{e9}", "Cafe"));
        assert!(!same_text("x\u{b2}", "x2"));
    }

    #[test]
    fn text_below_the_first_combining_mark_is_normalised_as_it_is() {
        let low = String::from_iter('\0'..'\u{300}');
        assert!(low.bytes().all(|byte| byte < FIRST_COMBINING_BYTE));
        assert!(ComposingNormalizerBorrowed::new_nfc().is_normalized(&low));
    }

    #[test]
    fn an_exact_spelling_is_found_before_another() {
        let texts = ["Tea", "Caf\u{e9}", "Cafe\u{301}"].into_iter();
        assert_eq!(position_of_text(texts.clone(), "Cafe\u{301}"), Some(2));
        assert_eq!(find_text(texts.clone().take(2), "Cafe\u{301}"), Some("Caf\u{e9}"));
        assert_eq!(find_text(texts, "Cafe"), None);
    }
}
