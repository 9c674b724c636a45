//! An app from code. It writes the app file, so both ways have the same defaults and the same checks.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::{App, Datum, Error};

/// An [`App`] that has yet to be checked. Each method sets a key of the app file.
#[derive(Clone, Debug)]
#[must_use]
pub struct AppBuilder {
    keys: Keys,
    actions: Vec<Action>,
}

/// One action of an [`AppBuilder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Action(Keys);

type Keys = BTreeMap<&'static str, Json>;

impl AppBuilder {
    /// An app with one group, named `all`, and a frame every 200 ms.
    pub fn new(name: &str) -> Self {
        Self { keys: [("name", json!(name))].into(), actions: Vec::new() }
    }

    /// The time between frames.
    pub fn period(self, period: Duration) -> Self {
        self.with("period_ms", json!(period.as_millis() as u64))
    }

    /// The teams.
    pub fn groups<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.with("group", names.into_iter().map(|name| json!({"name": name})).collect())
    }

    /// Only the proportions matter.
    pub fn qos(self, efficiency: f64, reliability: f64, availability: f64) -> Self {
        self.with("qos", json!({"efficiency": efficiency, "reliability": reliability, "availability": availability}))
    }

    /// What sources must present.
    pub fn join_code(self, code: &str) -> Self {
        self.with("join_code", json!(code))
    }

    /// One more action.
    pub fn action(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    /// Checks it.
    pub fn build(self) -> Result<App, Error> {
        let actions = self.actions.iter().map(|action| json!(action.0)).collect();
        let file: String =
            self.with("action", actions).keys.iter().map(|(key, value)| format!("{key} = {}\n", toml(value))).collect();
        App::from_toml(file).map_err(|error| Error::Usage(format!("{}\n  {}", error.cause, error.cure)))
    }

    fn with(mut self, key: &'static str, value: Json) -> Self {
        self.keys.insert(key, value);
        self
    }
}

impl Action {
    /// A continuous choice. The one with most votes wins.
    pub fn vote<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        Self::press(name).with("choices", choices.into_iter().collect())
    }

    /// A continuous number. The result is the mean.
    pub fn range(name: &str, low: f64, high: f64) -> Self {
        Self::press(name).with("range", json!([low, high]))
    }

    /// A press. The result is how many there were.
    pub fn press(name: &str) -> Self {
        Self([("name", json!(name))].into())
    }

    /// Values last until they are replaced, and are kept on the host's disk.
    pub fn ballot(self) -> Self {
        self.with("kind", json!("ballot"))
    }

    /// Another built-in result, by its word in the app file, such as `"median"`.
    pub fn aggregate(self, word: &str) -> Self {
        self.with("aggregate", json!(word))
    }

    /// The result comes from the algorithm that [`crate::NodeBuilder::algorithm`] registers under this name.
    pub fn algorithm(self, name: &str) -> Self {
        self.with("algorithm", json!(name))
    }

    /// The result comes from this Rhai script.
    pub fn script(self, source: &str) -> Self {
        self.with("script", json!(source))
    }

    /// The result when nobody contributes.
    pub fn rest(self, value: impl Into<Datum>) -> Self {
        self.with("rest", json!(value.into()))
    }

    /// How long a value lasts without renewal.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with("ttl_ms", json!(ttl.as_millis() as u64))
    }

    /// The step below which a change is not worth sending.
    pub fn granularity(self, step: f64) -> Self {
        self.with("granularity", json!(step))
    }

    /// The share of the population that must take part.
    pub fn quorum(self, share: f64) -> Self {
        self.with("quorum", json!(share))
    }

    /// The groups that have it, if not all.
    pub fn groups<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.with("groups", names.into_iter().collect())
    }

    fn with(mut self, key: &'static str, value: Json) -> Self {
        self.0.insert(key, value);
        self
    }
}

/// JSON's texts and numbers are TOML's too.
fn toml(value: &Json) -> String {
    match value {
        Json::Object(keys) => {
            format!(
                "{{ {} }}",
                Vec::from_iter(keys.iter().map(|(key, value)| format!("{key} = {}", toml(value)))).join(", ")
            )
        }
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(toml)).join(", ")),
        // What JSON makes of a number that is not finite.
        Json::Null => "nan".into(),
        plain => plain.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_builds_what_the_file_would_and_refuses_what_that_would() {
        let built = AppBuilder::new("\"Zoë\" 🎮")
            .groups(["a", "b"])
            .qos(1.0, 1.0, 0.0)
            .action(Action::press("go").quorum(0.25));
        let file =
            "name = '\"Zoë\" 🎮'\ngroup = [{ name = 'a' }, { name = 'b' }]\nqos = { efficiency = 5, reliability = 5 }
            action = [{ name = 'go', aggregate = 'quorum', quorum = 0.25 }]";
        assert_eq!(built.clone().build().unwrap(), App::from_toml(file).unwrap());
        let refused = built.action(Action::range("tilt", 0.0, f64::NAN)).build().unwrap_err();
        assert!(refused.to_string().contains("`range` must be two numbers"), "{refused}");
    }
}
