//! The rules that an app must keep, whether it comes from a file or from the network.

use std::ops::RangeInclusive;

use sage_aggregation::{Action, MAX_NAME_BYTES, SpecError, check_color, check_label, check_name, check_title, quoted};

use super::fields::suggest;
use super::{AppAction, AppSpec, GroupSpec, Scene};
use crate::{limits, millis};

/// The languages of the built-in pages: each one's code, and its names in English and in itself.
const LANGUAGES: [[&str; 3]; 7] = [
    ["en", "english", "english"],
    ["pt", "portuguese", "português"],
    ["ja", "japanese", "日本語"],
    ["es", "spanish", "español"],
    ["fr", "french", "français"],
    ["de", "german", "deutsch"],
    ["ar", "arabic", "العربية"],
];

/// The table of the app file that an error is in.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Top,
    AppQos,
    Group(usize),
    GroupQos(usize),
    Action(usize),
    Scene(usize),
    SceneCue { scene: usize, cue: usize },
}

impl Place {
    pub fn blame(self) -> impl FnOnce(SpecError) -> AppError {
        move |error| AppError { place: self, error }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(crate) struct AppError {
    pub(super) place: Place,
    pub(super) error: SpecError,
}

impl AppSpec {
    pub(super) const DEFAULT_PERIOD_MS: u32 = 200;
    pub(super) const PERIODS_MS: RangeInclusive<u32> = 10..=60_000;
    pub(super) const CLIENTS: RangeInclusive<u32> = 1..=1_000_000;
    pub(super) const CHILDREN: RangeInclusive<u32> = 1..=64;
    const MAX_PRESENCE_MS: u32 = 3_600_000;

    /// The TTLs and presences that suit a period.
    pub(super) fn lifetimes_ms(period_ms: u32) -> RangeInclusive<u32> {
        period_ms.saturating_add(1)..=Self::MAX_PRESENCE_MS
    }

    /// How many of the actions are not questions.
    pub(super) fn own_actions(&self) -> usize {
        self.actions.len().saturating_sub(self.scenes.iter().filter(|scene| scene.question).count())
    }

    pub(super) fn check(&self) -> Result<(), AppError> {
        self.check_top().map_err(Place::Top.blame())?;
        for index in 0..self.groups.len() {
            self.check_group(index).map_err(Place::Group(index).blame())?;
        }
        let mut frame_bytes = 0;
        for (index, entry) in self.actions.iter().enumerate() {
            let is_asking = |scene: &Scene| scene.question && scene.name == entry.action.name();
            let scene = self.scenes.iter().position(is_asking).filter(|_| index >= self.own_actions());
            let place = scene.map_or(Place::Action(index), Place::Scene);
            self.check_action(index, frame_bytes + entry.frame_bytes()).map_err(place.blame())?;
            // A frame has one question at most, so questions do not add up.
            if scene.is_none() {
                frame_bytes += entry.frame_bytes();
            }
        }
        for (index, scene) in self.scenes.iter().enumerate() {
            self.check_scene(index).map_err(Place::Scene(index).blame())?;
            for cue in 0..scene.cues.len() {
                self.check_scene_cue(scene, cue).map_err(Place::SceneCue { scene: index, cue }.blame())?;
            }
        }
        Ok(())
    }

    fn check_top(&self) -> Result<(), SpecError> {
        check_name_of("app", &self.name)?;
        check_given("title", &self.title, check_title)?;
        check_bounds("period_ms", Some(self.period_ms), Self::PERIODS_MS)?;
        check_bounds("max_clients", self.max_clients, Self::CLIENTS)?;
        check_bounds("max_clients_per_address", self.max_clients_per_address, Self::CLIENTS)?;
        check_bounds("tickets", self.tickets, 1..=limits::TICKETS)?;
        self.adapt.check()?;
        check_bounds("max_children", Some(self.max_children), Self::CHILDREN)?;
        self.language.as_deref().map(language_code).transpose()?;
        if self.groups.is_empty() {
            return refuse("group", "the app has no group", "add `[[group]]`, and a `name` below it");
        }
        check_count("group", self.groups.len(), limits::GROUPS)?;
        check_count("scene", self.scenes.len(), limits::SCENES)?;
        if self.actions.is_empty() {
            let cure = "add `[[action]]`, and a `name` below it; or `[[scene]]`, and a `question`";
            return refuse("action", "the app has no action", cure);
        }
        check_count("action", self.own_actions(), limits::ACTIONS)?;
        let listed: usize = self.actions.iter().flat_map(|entry| &entry.groups).map(String::len).sum();
        if listed > limits::GROUP_LIST_BYTES {
            let cause = "the app has too many questions for so many groups with such long names";
            return refuse("group", cause, "shorten the groups' names, and give each a `label`");
        }
        // A default presence follows the TTLs, so a TTL that is too long is reported as such, with its action.
        if self.actions.iter().all(|entry| entry.action.ttl() <= millis(Self::MAX_PRESENCE_MS)) {
            check_bounds("presence_ms", Some(self.presence_ms), Self::lifetimes_ms(self.period_ms))?;
        }
        let Some(code) = &self.join_code else { return Ok(()) };
        if self.tickets.is_some() {
            let cure = "keep one: a ticket is its holder's code";
            return refuse("join_code", "the app has both `join_code` and `tickets`", cure);
        } else if !(1..=limits::ID_BYTES).contains(&code.len()) {
            let cure = format!("use 1 to {} bytes, or remove it", limits::ID_BYTES);
            return refuse("join_code", format!("the join code is {} bytes long", code.len()), cure);
        }
        Ok(())
    }

    fn check_group(&self, index: usize) -> Result<(), SpecError> {
        let GroupSpec { name, label, color, .. } = &self.groups[index];
        check_name_of("group", name)?;
        check_given("label", label, check_label)?;
        check_given("color", color, check_color)?;
        if self.groups[..index].iter().any(|earlier| earlier.name == *name) {
            return refuse("name", format!("there are two groups named {}", quoted(name)), "rename one");
        }
        Ok(())
    }

    /// Checks that the `name` under `key` is a group's.
    pub(super) fn check_group_exists(&self, key: &'static str, name: &str) -> Result<(), SpecError> {
        let known = self.groups.iter().map(|group| group.name.as_str());
        if known.clone().all(|known| known != name) {
            return refuse(key, format!("there is no group {}", quoted(name)), suggest(name, known));
        }
        Ok(())
    }

    /// Checks that a scripted action has a script or an algorithm, and that no other has either.
    fn check_script(&self, index: usize) -> Result<(), SpecError> {
        let AppAction { action, script, algorithm, groups } = &self.actions[index];
        let name = quoted(action.name());
        let key = if script.is_some() { "script" } else { "algorithm" };
        match (script, algorithm) {
            (None, None) if !action.is_scripted() => return Ok(()),
            (None, None) => {
                return refuse("aggregate", format!("action {name} has no script"), "add `script = \"rule.rhai\"`");
            }
            _ if !action.is_scripted() => {
                return refuse(key, format!("`{key}` has no effect on action {name}"), "use `aggregate = \"script\"`");
            }
            (Some(_), Some(_)) => {
                return refuse(key, format!("action {name} has both `script` and `algorithm`"), "keep one");
            }
            _ => {}
        }
        let so_far = self.actions[..=index].iter().filter(|entry| entry.action.is_scripted());
        let count_in = |group| so_far.clone().filter(|entry| entry.groups.contains(group)).count();
        let most = groups.iter().map(count_in).max().unwrap_or(0);
        check_limit(key, most, limits::SCRIPTS, format_args!("with action {name} a group has too many scripts"))?;
        let bytes = so_far.filter_map(|entry| Some(entry.script.as_ref()?.spec().source.len())).sum();
        check_limit(key, bytes, limits::APP_FILE_BYTES, format_args!("the scripts have {bytes} bytes in all"))
    }

    /// Checks an action, with which a frame could have `frame_bytes`.
    fn check_action(&self, index: usize, frame_bytes: usize) -> Result<(), SpecError> {
        self.check_script(index)?;
        let AppAction { action, groups, .. } = &self.actions[index];
        let name = quoted(action.name());
        for group in groups {
            self.check_group_exists("groups", group)?;
        }
        if groups.is_empty() {
            return refuse("groups", format!("action {name} is in no group"), "remove `groups` to mean all of them");
        }
        let namesakes = self.actions[..index].iter().filter(|earlier| earlier.action.name() == action.name());
        if namesakes.flat_map(|earlier| &earlier.groups).any(|group| groups.contains(group)) {
            return refuse("name", format!("a group has two actions named {name}"), "rename one");
        }
        if let Some(ttl) = action.spec().ttl_ms {
            let period = self.period_ms;
            let presence = self.presence_ms.min(Self::MAX_PRESENCE_MS);
            if ttl <= period {
                let cause = format!("a TTL of {ttl} ms would end between two sends, since `period_ms` is {period}");
                return refuse("ttl_ms", cause, format!("use more than {period}, such as {}", 5 * period));
            } else if ttl > presence {
                let cause =
                    format!("action {name} has a TTL of {ttl} ms, but a silent source is gone after {presence}");
                return refuse("ttl_ms", cause, format!("set `ttl_ms` to {presence} or less, or raise `presence_ms`"));
            }
        }
        // Files whose choices are all as short as names have always opened, so those only get a warning.
        if action.spec().choices.iter().flatten().any(|choice| choice.len() > MAX_NAME_BYTES) {
            check_ballot_size(action)?;
        }
        if frame_bytes > limits::FRAME_BYTES {
            let cause = format!("with action {name} a frame could pass the limit of {} bytes", limits::FRAME_BYTES);
            return refuse("name", cause, "use fewer groups, actions or choices, or shorter names");
        }
        Ok(())
    }
}

impl AppAction {
    /// The most that the action adds to a frame: its names, with room for quotes and numbers.
    fn frame_bytes(&self) -> usize {
        let tally: usize = self.action.spec().choices.iter().flatten().map(|choice| choice.len() + 12).sum();
        self.groups.len() * (tally + self.action.name().len() + 64)
    }
}

/// Checks that a ballot with the longest choices that can be picked together fits in one message.
pub(super) fn check_ballot_size(action: &Action) -> Result<(), SpecError> {
    let Some(pick) = action.spec().pick else { return Ok(()) };
    let json_bytes = |choice: &String| serde_json::Value::from(choice.as_str()).to_string().len() + ",".len();
    let mut sizes = Vec::from_iter(action.spec().choices.iter().flatten().map(json_bytes));
    sizes.sort_unstable();
    let bytes: usize = sizes.iter().rev().take(pick as usize).sum();
    if bytes <= limits::PICKED_BYTES {
        return Ok(());
    }
    let name = quoted(action.name());
    let cause = format!("a ballot on {name} could have {bytes} bytes; the limit is {}", limits::PICKED_BYTES);
    refuse("pick", cause, "lower `pick`, or shorten the choices and put their texts in `labels`")
}

pub(super) fn refuse<T>(key: &'static str, cause: impl Into<String>, cure: impl Into<String>) -> Result<T, SpecError> {
    Err(SpecError::new(key, cause, cure))
}

/// Checks the text under `key`, if there is one.
pub(super) fn check_given(key: &'static str, text: &Option<String>, check: TextCheck) -> Result<(), SpecError> {
    text.as_ref().map_or(Ok(()), |text| check(key, text))
}

type TextCheck = fn(&'static str, &str) -> Result<(), SpecError>;

pub(super) fn check_name_of(what: &str, name: &str) -> Result<(), SpecError> {
    check_name(name)
        .or_else(|fault| refuse("name", format!("the {what}'s name {fault}"), "use a short name on one line"))
}

pub(super) fn check_bounds(
    key: &'static str,
    value: Option<u32>,
    bounds: RangeInclusive<u32>,
) -> Result<(), SpecError> {
    let Some(value) = value.filter(|value| !bounds.contains(value)) else { return Ok(()) };
    refuse(key, format!("`{key} = {value}` is out of bounds"), format!("use {} to {}", bounds.start(), bounds.end()))
}

pub(super) fn check_count(key: &'static str, count: usize, limit: usize) -> Result<(), SpecError> {
    check_limit(key, count, limit, format_args!("the app has {count} {key}s"))
}

fn check_limit(key: &'static str, count: usize, limit: usize, cause: impl ToString) -> Result<(), SpecError> {
    if count > limit { refuse(key, cause.to_string(), format!("the limit is {limit}")) } else { Ok(()) }
}

/// The code of a language that is given by its name, its code or a tag such as `pt-BR`.
pub(super) fn language_code(given: &str) -> Result<&'static str, SpecError> {
    let word = given.trim().split(['-', '_']).next().unwrap_or_default().to_lowercase();
    if let Some([code, ..]) = LANGUAGES.iter().find(|words| words.contains(&word.as_str())) {
        return Ok(code);
    }
    let cure = format!("use one of `{}`, or remove it", LANGUAGES.map(|[code, ..]| code).join("`, `"));
    refuse("language", format!("the pages are not translated into {}", quoted(given)), cure)
}
