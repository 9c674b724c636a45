//! Texts that an app file spells in two ways, which are the same after Unicode normalisation.
//!
//! A name keeps the spelling with which the file declares it, since stored ballots and other programs use that. Whatever
//! refers to the name is given the same spelling here, so the rest of Sage can compare bytes.

use std::collections::BTreeMap;

use sage_aggregation::{ActionSpec, Datum, normalized, quoted, respell};

use super::FileError;
use super::fields::Fields;

/// A warning for each choice or name that the file with this `top` table has twice, in different spellings.
pub fn repeated_texts(top: Fields<'_>) -> Vec<FileError> {
    let mut warnings = Vec::new();
    for key in ["group", "action", "scene"] {
        let mut tables = top.tables(key).unwrap_or_default();
        for table in &tables {
            let choices = table.texts("choices").ok().flatten().unwrap_or_default();
            for place in repeats(&choices) {
                let choice = quoted(&choices[place]);
                let cause = format!("choice {choice} is listed twice, in two Unicode spellings, and is offered once");
                warnings.push(table.item_error(
                    "choices",
                    place,
                    cause,
                    "remove one: votes for either will still count",
                ));
            }
        }
        tables.retain(|table| table.has("name"));
        let names = Vec::from_iter(tables.iter().map(|table| table.name(key).unwrap_or_default()));
        for place in repeats(&names) {
            let cause = format!("two {key}s are named {}, in two Unicode spellings", quoted(&names[place]));
            warnings.push(tables[place].error("name", cause, "rename one"));
        }
    }
    warnings
}

/// Leaves out each choice that repeats another in a different spelling, with its label and its colour.
pub(super) fn merge_repeated_choices(spec: &mut ActionSpec) {
    let Some(choices) = &mut spec.choices else { return };
    for place in repeats(choices).into_iter().rev() {
        let count = choices.len();
        for list in [&mut spec.labels, &mut spec.colors].into_iter().flatten().filter(|list| list.len() == count) {
            list.remove(place);
        }
        choices.remove(place);
        if spec.pick == Some(count as u32) {
            spec.pick = Some(choices.len() as u32);
        }
    }
}

/// Spells the choices in `datum` as the action does.
pub(super) fn respell_choices(datum: &mut Datum, spec: &ActionSpec) {
    let choices = spec.choices.iter().flatten().map(String::as_str);
    match datum {
        Datum::Text(text) => respell(text, choices),
        Datum::Choices(texts) => {
            for place in repeats(texts).into_iter().rev() {
                texts.remove(place);
            }
            respell_all(texts, choices);
        }
        _ => {}
    }
}

pub(super) fn respell_all<'a>(texts: &mut [String], known: impl Iterator<Item = &'a str> + Clone) {
    for text in texts {
        respell(text, known.clone());
    }
}

/// The places of the texts that are another spelling of an earlier one. An exact repeat is left for the app's check.
fn repeats(texts: &[String]) -> Vec<usize> {
    let mut first_spellings = BTreeMap::new();
    let mut places = Vec::new();
    for (place, text) in texts.iter().enumerate() {
        if *first_spellings.entry(normalized(text)).or_insert(text) != text {
            places.push(place);
        }
    }
    places
}
