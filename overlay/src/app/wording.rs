//! How a ballot is put to its voters. A vote is read against the wording that its voter saw, whatever edits follow.

use sage_aggregation::{ActionSpec, Kind, normalized, same_text};

use super::{App, AppAction, AppSpec, Scene};
use crate::identity::hash;

impl App {
    /// Names the ballot's texts, answers and groups. It is never 0, and journals have it, so it can never change.
    pub(crate) fn version_of(&self, name: &str) -> Option<u32> {
        let describe = |entry: &AppAction| {
            let ActionSpec { label, choices, labels, range, axes, pick, .. } = entry.action.spec();
            serde_json::json!([label, choices, labels, range, axes, pick, entry.groups]).to_string()
        };
        let text = String::from_iter(self.ballot_entries(name).map(describe));
        (!text.is_empty()).then(|| short_hash(&text))
    }

    /// Names the ballot's labels alone.
    pub(crate) fn labels_of(&self, name: &str) -> Option<u32> {
        let spec = self.ballot(name)?.spec();
        Some(short_hash(&serde_json::json!([spec.label, spec.labels]).to_string()))
    }

    /// Whether a vote on the ballot as `older` has it could mean something else in this app.
    pub(crate) fn rewords(&self, older: &Self, name: &str) -> bool {
        let Some((old, new)) = older.ballot(name).zip(self.ballot(name)) else { return false };
        let (old, new) = (old.spec(), new.spec());
        let is_relabelled = |choice: &String| {
            let labels = label_of(old, choice).zip(label_of(new, choice));
            labels.is_some_and(|(old, new)| !same_text(old, new))
        };
        !same_text(old.label.as_deref().unwrap_or(name), new.label.as_deref().unwrap_or(name))
            || old.choices.iter().flatten().any(is_relabelled)
    }

    /// An app that has only the ballot with this name, and its first scene.
    pub(crate) fn only(&self, name: &str) -> Option<Self> {
        let scene = self.question(name).or(self.scenes().iter().find(|own| own.actions.iter().any(|own| own == name)));
        let scene = scene.map(|scene| {
            if scene.question && scene.name == name {
                Scene { actions: vec![name.into()], cues: Vec::new(), ..scene.clone() }
            } else {
                Scene { name: scene.name.clone(), actions: vec![name.into()], ..Scene::default() }
            }
        });
        let spec = AppSpec {
            name: self.spec.name.clone(),
            period_ms: self.spec.period_ms,
            presence_ms: self.spec.presence_ms,
            max_children: self.spec.max_children,
            groups: self.spec.groups.clone(),
            actions: self.ballot_entries(name).cloned().collect(),
            scenes: Vec::from_iter(scene),
            ..Self::empty().spec
        };
        Self::try_from(spec).ok()
    }

    fn ballot_entries(&self, name: &str) -> impl Iterator<Item = &AppAction> {
        self.spec.actions.iter().filter(move |entry| entry.action.name() == name && entry.action.kind() == Kind::Ballot)
    }
}

/// What voters see of a choice, if the action has that choice.
pub(crate) fn label_of<'a>(spec: &'a ActionSpec, choice: &str) -> Option<&'a str> {
    let index = spec.choices.as_ref()?.iter().position(|own| same_text(own, choice))?;
    Some(spec.labels.as_ref().or(spec.choices.as_ref())?.get(index)?)
}

fn short_hash(text: &str) -> u32 {
    (hash(&[normalized(text).as_bytes()]) as u32).max(1)
}
