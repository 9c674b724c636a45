//! Applies an edit of one host's file to a show that another host has edited too.

use serde_json::{Map, Value as Json};

use super::App;

impl App {
    /// This app with the changes that lead from `base` to `edited`. Where both have changed one thing, the edit stands.
    pub(crate) fn with_edit(&self, base: &Self, edited: &Self) -> Result<Self, String> {
        let json = |app| serde_json::to_value(app).map_err(|error| error.to_string());
        let merged = merge(Some(&json(base)?), Some(&json(edited)?), Some(&json(self)?));
        serde_json::from_value(merged.unwrap_or_default()).map_err(|error| error.to_string())
    }
}

/// None stands for a key or an item that is absent.
fn merge(base: Option<&Json>, edited: Option<&Json>, current: Option<&Json>) -> Option<Json> {
    if base == edited {
        return current.cloned();
    }
    match (edited, current) {
        (Some(Json::Object(edited)), Some(Json::Object(current))) if is_divisible(edited) => {
            let base = base.and_then(Json::as_object);
            let entry = |key: &String| {
                Some((key.clone(), merge(base.and_then(|base| base.get(key)), edited.get(key), current.get(key))?))
            };
            Some(Map::from_iter(edited.keys().chain(current.keys()).filter_map(entry)).into())
        }
        (Some(Json::Array(edited)), Some(Json::Array(current))) if edited.iter().all(|item| name(item).is_some()) => {
            Some(merge_named(base.and_then(Json::as_array).map_or(&[], Vec::as_slice), edited, current).into())
        }
        _ => edited.cloned(),
    }
}

/// Keeps the order of the side that has changed it. An item that only the other has follows the one that it followed there.
fn merge_named(base: &[Json], edited: &[Json], current: &[Json]) -> Vec<Json> {
    let shared_order = |items: &[Json], other| {
        Vec::from_iter(items.iter().filter_map(name).filter(|own| find(other, own).is_some()).map(str::to_owned))
    };
    let has_reordered = shared_order(base, edited) != shared_order(edited, base);
    let (leading, other) = if has_reordered { (edited, current) } else { (current, edited) };
    let mut names = Vec::from_iter(leading.iter().filter_map(name));
    let mut place = 0;
    for own in other.iter().filter_map(name) {
        let known = names.iter().position(|&known| known == own);
        if known.is_none() {
            names.insert(place, own);
        }
        place = known.unwrap_or(place) + 1;
    }
    names.into_iter().filter_map(|own| merge(find(base, own), find(edited, own), find(current, own))).collect()
}

/// Weights are shares of one whole, and a script's text goes with its place in the file.
fn is_divisible(object: &Map<String, Json>) -> bool {
    !object.contains_key("efficiency") && !object.contains_key("source")
}

/// What an item of a list is known by: a choice by its text, and a table by its `name`.
fn name(item: &Json) -> Option<&str> {
    item.as_str().or_else(|| item.get("name")?.as_str())
}

fn find<'a>(items: &'a [Json], wanted: &str) -> Option<&'a Json> {
    items.iter().find(|item| name(item) == Some(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quiz(top: &str, scenes: &[(&str, &str)]) -> App {
        let scene = |(name, keys): &(&str, &str)| format!("[[scene]]\nname = '{name}'\nquestion = 'Q'\n{keys}\n");
        App::from_toml(format!("name = 'quiz'\n{top}\n{}", String::from_iter(scenes.iter().map(scene)))).unwrap()
    }

    const TWO: &str = "choices = ['a', 'b']\ncorrect = 'a'";
    const THREE: &str = "choices = ['a', 'b', 'c']\ncorrect = 'a'";

    #[test]
    fn the_edits_of_two_files_add_up() {
        let base = quiz("", &[("one", TWO), ("two", TWO), ("gone", TWO)]);
        let current = quiz("title = 'T'", &[("one", THREE), ("new", TWO), ("two", TWO), ("gone", TWO)]);
        let edited = quiz("", &[("one", "choices = ['a', 'b']\ncorrect = 'b'"), ("two", TWO), ("last", TWO)]);
        let mended = "choices = ['a', 'b', 'c']\ncorrect = 'b'";
        let wanted = quiz("title = 'T'", &[("one", mended), ("new", TWO), ("two", TWO), ("last", TWO)]);
        assert_eq!(current.with_edit(&base, &edited), Ok(wanted));
    }

    #[test]
    fn an_edit_that_the_show_has_no_place_for_is_refused() {
        let base = quiz("", &[("one", THREE)]);
        let edited = quiz("", &[("one", "choices = ['a', 'b', 'c']\ncorrect = 'c'")]);
        assert!(quiz("", &[("one", TWO)]).with_edit(&base, &edited).is_err());
    }
}
