//! A scene as its author gave it, and the name and the ballot that complete it.

use std::collections::BTreeSet;

use sage_aggregation::{Control, Kind, MAX_NAME_BYTES, SpecError, check_label};

use super::check::{check_given, refuse};
use super::draft::{ActionDraft, remove_repeats};
use super::scene::Scene;
use super::spelling::respell_all;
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
    /// The scene, and its question. A default name is none of the `taken` ones, and is added to them. A question's default
    /// name is none of the app's `actions` either.
    pub fn build(
        self,
        taken: &mut BTreeSet<String>,
        actions: &[String],
    ) -> Result<(Scene, Option<ActionDraft>), SpecError> {
        let Self { name, mut question, mut scene } = self;
        let asked = question.as_ref().and_then(|question| question.spec.label.clone());
        check_given("question", &asked, check_label)?;
        check_given("label", &scene.label, check_label)?;
        let fallback = if scene.leaderboard { Some("leaderboard") } else { scene.actions.first().map(String::as_str) };
        let text = one_line(asked.as_deref().or(scene.label.as_deref()).or(fallback).unwrap_or("scene"));
        let is_free = |name: &String| !(taken.contains(name) || (asked.is_some() && actions.contains(name)));
        let mut defaults = (1..).map(|count| default_name(&text, count));
        scene.name = name.or_else(|| defaults.find(is_free)).expect("there is no end to default names");
        taken.insert(scene.name.clone());
        if let Some(ActionDraft { spec, kind, .. }) = &mut question {
            if kind.is_some_and(|kind| kind != Kind::Ballot) {
                return refuse("kind", "a question is always a ballot", "remove `kind`");
            } else if spec.choices.is_none() && spec.range.is_none() {
                let cure = "add `choices = [\"Yes\", \"No\"]`, or `range = [0, 100]` for a number";
                return refuse("question", "the question has no answers", cure);
            }
            *kind = Some(Kind::Ballot);
            spec.name = scene.name.clone();
            if spec.range.is_some() && spec.axes.unwrap_or(1) == 1 {
                spec.control.get_or_insert(Control::Number);
            }
            scene.actions.insert(0, scene.name.clone());
            scene.question = true;
        }
        let own_question = scene.question.then_some(scene.name.as_str());
        respell_all(&mut scene.actions, actions.iter().map(String::as_str).chain(own_question));
        remove_repeats(&mut scene.actions);
        Ok((scene, question))
    }
}

/// `text` with a space for each line break or tab and the spaces around it. Default names come from this.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split(['\n', '\t']).map(str::trim).filter(|part| !part.is_empty())).join(" ")
}

/// The name of the scene that is the `count`th with this text. Stored ballots are found by it, so it can never change.
fn default_name(text: &str, count: usize) -> String {
    let suffix = if count > 1 { format!(" ({count})") } else { String::new() };
    if text.len() + suffix.len() <= MAX_NAME_BYTES {
        return format!("{text}{suffix}");
    }
    // Two long questions may differ only at their ends.
    format!("{}… {:08x}{suffix}", &text[..text.floor_char_boundary(100)], hash(&[text.as_bytes()]) as u32)
}
