//! An app from code, with the defaults and the checks of the app file.

use std::time::Duration;

use sage_aggregation::{Datum, Kind};
use sage_overlay::{ActionDraft, AppDraft, GroupDraft};

use super::App;
use crate::Error;

/// An [`App`] that has yet to be checked. Each method sets a key of the app file.
#[derive(Clone, Debug)]
#[must_use]
pub struct AppBuilder(AppDraft);

/// One action of an [`AppBuilder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Action(ActionDraft);

impl AppBuilder {
    /// An app with one group, named `all`, and a frame every 200 ms.
    pub fn new(name: &str) -> Self {
        Self(AppDraft::default()).with(|app| app.name = name.into())
    }

    /// Sets the time between frames.
    pub fn period(self, period: Duration) -> Self {
        self.with(|app| app.period = Some(period))
    }

    /// Names the app's groups, which are its teams.
    pub fn groups<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let group = |name: &str| GroupDraft { name: name.into(), ..GroupDraft::default() };
        self.with(|app| app.groups = names.into_iter().map(group).collect())
    }

    /// Sets the QoS weights. Only their proportions matter.
    pub fn qos(self, efficiency: f64, reliability: f64, availability: f64) -> Self {
        self.with(|app| app.qos = Some([efficiency, reliability, availability]))
    }

    /// Sets the code that sources must present.
    pub fn join_code(self, code: &str) -> Self {
        self.with(|app| app.join_code = Some(code.into()))
    }

    /// Adds an action.
    pub fn action(self, action: Action) -> Self {
        self.with(|app| app.actions.push(action.0))
    }

    /// Fills in the defaults, and checks the app.
    pub fn build(self) -> Result<App, Error> {
        self.0.build().map(App::new).map_err(|error| Error::Usage(format!("{}\n  {}", error.cause, error.cure)))
    }

    fn with(mut self, edit: impl FnOnce(&mut AppDraft)) -> Self {
        edit(&mut self.0);
        self
    }
}

impl Action {
    /// A continuous choice. The choice with most votes wins.
    pub fn vote<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        Self::press(name).with(|action| action.spec.choices = Some(choices.into_iter().map(Into::into).collect()))
    }

    /// A continuous number. The result is the mean.
    pub fn range(name: &str, low: f64, high: f64) -> Self {
        Self::press(name).with(|action| action.spec.range = Some([low, high]))
    }

    /// A press. The result is the number of presses.
    pub fn press(name: &str) -> Self {
        Self(ActionDraft::default()).with(|action| action.spec.name = name.into())
    }

    /// Makes the action a ballot: its values last until they are replaced, and are kept on the host's disk.
    pub fn ballot(self) -> Self {
        self.with(|action| action.kind = Some(Kind::Ballot))
    }

    /// Chooses a built-in aggregate by its word in the app file, such as `"median"`.
    pub fn aggregate(self, word: &str) -> Self {
        self.with(|action| action.aggregate = Some(word.into()))
    }

    /// Takes the result from the algorithm that [`crate::NodeBuilder::algorithm`] registers under this name.
    pub fn algorithm(self, name: &str) -> Self {
        self.with(|action| action.algorithm = Some(name.into()))
    }

    /// Takes the result from this Rhai script.
    pub fn script(self, source: &str) -> Self {
        self.with(|action| action.script = Some(source.into()))
    }

    /// Sets the result when nobody contributes.
    pub fn rest(self, value: impl Into<Datum>) -> Self {
        self.with(|action| action.rest = Some(value.into()))
    }

    /// Sets how long a value lasts without renewal.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|action| action.ttl = Some(ttl))
    }

    /// Sets the step below which a change is not worth sending.
    pub fn granularity(self, step: f64) -> Self {
        self.with(|action| action.spec.granularity = Some(step))
    }

    /// Sets the share of the population that must take part.
    pub fn quorum(self, share: f64) -> Self {
        self.with(|action| action.spec.quorum = Some(share))
    }

    /// Gives the action to these groups only.
    pub fn groups<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.with(|action| action.groups = Some(names.into_iter().map(Into::into).collect()))
    }

    fn with(mut self, edit: impl FnOnce(&mut ActionDraft)) -> Self {
        edit(&mut self.0);
        self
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
        assert_eq!(built.build().unwrap(), App::from_toml(file).unwrap());

        let (range, script) = (Action::range("a", 0.0, 9.0), "fn decide(summary, crowd) { 1 }");
        for (action, keys) in [
            (range.clone().aggregate(" MEDIAN").rest(Datum::Count(3)), "aggregate = 'median', rest = 3"),
            (range.clone().script(script), &format!("script = '{script}'")),
            (range.clone().script("rule.rhai"), "script = 'rule.rhai'"),
            (range.clone().aggregate("medain"), "aggregate = 'medain'"),
            (range.clone().granularity(f64::INFINITY), "granularity = inf"),
            (range.clone().quorum(f64::NAN), "quorum = nan"),
            (range.clone().rest(Datum::Null), "rest = nan"),
            (range.clone().rest(true), "rest = true"),
            (range.clone().ttl(Duration::from_millis(1 << 32)), "ttl_ms = 4294967296"),
            (range.groups([]), "groups = []"),
        ] {
            let read = App::from_toml(format!("action = [{{ name = 'a', range = [0, 9], {keys} }}]\nname = 'x'"));
            let built = AppBuilder::new("x").action(action).build().map_err(|error| error.to_string());
            assert_eq!(built, read.map_err(|error| format!("{}\n  {}", error.cause, error.cure)), "{keys}");
        }
        let refused = AppBuilder::new("x").action(Action::range("tilt", 0.0, f64::NAN)).build().unwrap_err();
        assert!(refused.to_string().contains("`range` must be two numbers"), "{refused}");
    }
}
