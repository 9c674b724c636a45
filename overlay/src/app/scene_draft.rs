//! A scene as its author gave it, and the name and the ballot that complete it.

use std::collections::BTreeSet;

use sage_aggregation::{Control, Kind, MAX_NAME_BYTES, SpecError, check_label};

use super::draft::ActionDraft;
use super::scene::Scene;
use crate::identity::hash;

#[derive(Clone, Debug, Default)]
pub(super) struct SceneDraft {
    pub name: Option<String>,
    /// The ballot that the scene declares. Its label is the question.
    pub question: Option<ActionDraft>,
    /// The keys that need no default.
    pub scene: Scene,
}

impl SceneDraft {
    /// The scene, and its question. A default name is none of the `taken` ones, and is added to them. That of a question
    /// is none of the app's `actions` either.
    pub fn build(
        self,
        taken: &mut BTreeSet<String>,
        actions: &[String],
    ) -> Result<(Scene, Option<ActionDraft>), SpecError> {
        let Self { name, mut question, mut scene } = self;
        let asked = question.as_ref().and_then(|question| question.spec.label.as_deref());
        asked.iter().try_for_each(|text| check_label("question", text))?;
        scene.label.iter().try_for_each(|label| check_label("label", label))?;
        let fallback =
            if scene.leaderboard { "leaderboard" } else { scene.actions.first().map_or("scene", |first| first) };
        scene.name = name.unwrap_or_else(|| {
            let text = asked.or(scene.label.as_deref()).unwrap_or(fallback).trim();
            let is_free = |name: &String| !(asked.is_some() && actions.contains(name)) && taken.insert(name.clone());
            (1..).map(|count| default_name(text, count)).find(is_free).expect("there is no end to them")
        });
        if let Some(ActionDraft { spec, kind, .. }) = &mut question {
            if kind.replace(Kind::Ballot).is_some_and(|kind| kind != Kind::Ballot) {
                return Err(SpecError::new("kind", "a question is always a ballot", "remove `kind`"));
            } else if spec.choices.is_none() && spec.range.is_none() {
                let cure = "add `choices = [\"Yes\", \"No\"]`, or `range = [0, 100]` for a number";
                return Err(SpecError::new("question", "the question has no answers", cure));
            }
            let is_number = spec.range.is_some() && spec.axes.unwrap_or(1) == 1;
            (spec.name, spec.control) = (scene.name.clone(), spec.control.or(is_number.then_some(Control::Number)));
            scene.actions.retain(|action| *action != scene.name);
            scene.actions.insert(0, scene.name.clone());
            scene.question = true;
        }
        let mut seen = BTreeSet::new();
        scene.actions.retain(|action| seen.insert(action.clone()));
        Ok((scene, question))
    }
}

/// The name of the scene that is the `count`th with this text. Stored ballots are found by it, so it can never change.
fn default_name(text: &str, count: usize) -> String {
    let suffix = if count > 1 { format!(" ({count})") } else { String::new() };
    if text.len() + suffix.len() <= MAX_NAME_BYTES {
        return format!("{text}{suffix}");
    }
    // Two long questions may differ only at their ends.
    let end = (0..=100).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    format!("{}… {:08x}{suffix}", &text[..end], hash(&[text.as_bytes()]) as u32)
}
