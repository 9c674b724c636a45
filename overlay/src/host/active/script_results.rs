//! The results of scripted actions. A frame takes the last that has come, and never waits for one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sage_aggregation::{Action, Decider, Decision, Kind, Named, Outcome, Script, Situation, Summary, Time, quoted};

use crate::app::{ActionId, App, AppAction, Group};
use crate::host::AlgorithmMaker;
use crate::identity::hash;
use crate::machine::{Finished, Job, JobKey, JobPacer, Outbox, Output, Product};
use crate::show::Stage;
use crate::timeouts::SCRIPT_WARNING_INTERVAL;
use crate::wire::SavedScript;
use crate::wire::settings::Settings;

pub(super) struct ScriptResults {
    /// Names the version of the app that jobs were started for.
    owner: u32,
    algorithms: BTreeMap<String, AlgorithmMaker>,
    rules: BTreeMap<ActionId, Rule>,
}

#[derive(Default)]
struct Rule {
    /// None if no such algorithm is registered.
    decider: Option<Arc<Mutex<Decider>>>,
    /// The script's state after its last decision, for the standby.
    saved: Option<SavedScript>,
    pacer: JobPacer,
    /// The job that is under way. It keeps its key through an edit.
    running: Option<JobKey>,
    /// The last result of an action that is in every frame.
    standing: Option<Outcome>,
    /// What each decision has for one frame only: a press, and events.
    transient: VecDeque<Named<Outcome>>,
    /// The last fault, and when it last happened.
    fault: Option<(String, Time)>,
    /// The last fault that the log has, and since when.
    warned: Option<(String, Time)>,
}

impl ScriptResults {
    /// Each script goes on from its state in `saved`, unless it has been edited since.
    pub fn new(settings: &Settings, algorithms: BTreeMap<String, AlgorithmMaker>, saved: &[SavedScript]) -> Self {
        let mut script_results = Self { owner: 0, algorithms, rules: BTreeMap::new() };
        script_results.adopt(&settings.app, settings);
        for saved in saved {
            let Some(id) = settings.app.id_of(&saved.group, &saved.action) else { continue };
            let script = entry(&settings.app, id).and_then(|entry| entry.script.as_ref());
            let script = script.filter(|script| source_hash(script) == saved.source);
            if let Some((script, rule)) = script.zip(script_results.rules.get_mut(&id)) {
                rule.decider = Some(Arc::new(Mutex::new(Decider::resume(script.clone(), &saved.state))));
                rule.saved = Some(saved.clone());
            }
        }
        script_results
    }

    pub fn states(&self) -> impl Iterator<Item = &SavedScript> {
        self.rules.values().filter_map(|rule| rule.saved.as_ref())
    }

    /// An action that an edit has left alone keeps its state. An action with a new script keeps its result meanwhile.
    pub fn adopt(&mut self, older: &App, settings: &Settings) {
        let app = &settings.app;
        let moved = |(id, rule)| Some((app.translate(older, id, None)?.0, (entry(older, id)?, rule)));
        let mut kept: BTreeMap<_, _> = std::mem::take(&mut self.rules).into_iter().filter_map(moved).collect();
        self.owner =
            hash(&[app.name().as_bytes(), &settings.epoch.to_be_bytes(), &settings.counter.to_be_bytes()]) as u32;
        let places = (0..).zip(app.groups()).flat_map(|(index, group)| {
            (0..group.actions.len() as u8).map(move |action| ActionId { group: index, action })
        });
        for (id, new) in places.filter_map(|id| Some((id, entry(app, id).filter(|new| new.action.is_scripted())?))) {
            let (old, rule) = kept.remove(&id).filter(|(old, _)| old.action == new.action).unzip();
            let source = |entry: &AppAction| {
                (entry.script.as_ref().map(|script| script.spec().clone()), entry.algorithm.clone())
            };
            let mut rule = rule.unwrap_or_default();
            if old.map(source) != Some(source(new)) {
                let native = || Some(Decider::native(self.algorithms.get(new.algorithm.as_ref()?)?()));
                let decider = new.script.clone().map(Decider::script).or_else(native);
                let decider = decider.map(|decider| Arc::new(Mutex::new(decider)));
                rule = Rule { decider, standing: rule.standing, transient: rule.transient, ..Rule::default() };
            }
            self.rules.insert(id, rule);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn want_all(&mut self) {
        self.rules.values_mut().for_each(|rule| rule.pacer.wanted = true);
    }

    /// The actions for which a [`ScriptResults::job`] must follow.
    pub fn starting(&mut self, now: Time) -> Vec<ActionId> {
        self.rules.iter_mut().filter_map(|(&id, rule)| rule.pacer.start(now).then_some(id)).collect()
    }

    pub fn job(
        &mut self,
        id: ActionId,
        action: &Action,
        summary: Arc<Summary>,
        situation: Situation,
    ) -> Option<Output> {
        let rule = self.rules.get_mut(&id)?;
        let key = JobKey { owner: self.owner, group: id.group, action: id.action };
        let job = Job::decide(key, action.clone(), rule.decider.clone()?, summary, situation);
        rule.running = Some(key);
        Some(Output::Compute(Box::new(job)))
    }

    pub fn finish(&mut self, now: Time, app: &App, finished: &Finished, out: &mut Outbox) {
        let Product::Decided(decision, state) = &finished.product else { return };
        let Some((&id, rule)) = self.rules.iter_mut().find(|(_, rule)| rule.running == Some(finished.key)) else {
            return;
        };
        let Decision { outcome, mut events, fault } = Decision::clone(decision);
        let own = &app.groups()[usize::from(id.group)];
        rule.running = None;
        let script = entry(app, id).and_then(|entry| entry.script.as_ref());
        rule.saved = script.zip(state.clone()).map(|(script, state)| SavedScript {
            group: own.name.clone(),
            action: own.actions[usize::from(id.action)].name().into(),
            source: source_hash(script),
            state,
        });
        rule.pacer.finish(now, fault.is_none());
        let taken = events.keys().find(|&name| own.actions.iter().any(|action| action.name() == name));
        let fault = fault.or(taken.map(|name| format!("it emitted {}, which is the name of an action", quoted(name))));
        events.retain(|name, _| own.actions.iter().all(|action| action.name() != name));
        match &own.actions[usize::from(id.action)] {
            press if press.kind() == Kind::Discrete => {
                events.extend(outcome.map(|outcome| (press.name().into(), outcome)))
            }
            _ => rule.standing = outcome,
        }
        if !events.is_empty() {
            rule.transient.push_back(events);
        }
        rule.fault =
            fault.map(|fault| (fault, now)).or(rule.fault.take().filter(|(_, at)| now - *at < SCRIPT_WARNING_INTERVAL));
        if let Some((fault, _)) = &rule.fault
            && rule.warned.as_ref().is_none_or(|(said, at)| said != fault && now - *at >= SCRIPT_WARNING_INTERVAL)
        {
            out.warn(describe(app, id, fault));
            rule.warned = Some((fault.clone(), now));
        }
    }

    /// The result of a continuous action or a ballot. A press is among the events.
    pub fn outcome(&self, action: &Action, id: ActionId) -> Option<Outcome> {
        self.rules.get(&id)?.standing.clone().or_else(|| Summary::default().outcome(action, 0))
    }

    /// An action that is hidden or forced emits nothing, since its events would tell what the crowd wants. Nor does one
    /// of another scene.
    pub fn events(&mut self, index: u8, group: &Group, stage: &Stage) -> impl Iterator<Item = (String, Outcome)> {
        let controls = &stage.controls;
        let rules =
            self.rules.range_mut(ActionId { group: index, action: 0 }..=ActionId { group: index, action: u8::MAX });
        rules.flat_map(move |(id, rule)| {
            let action = group.actions[usize::from(id.action)].name();
            let is_free = !controls.hidden.contains(action) && controls.forced(&group.name, action).is_none();
            let events = rule.transient.pop_front().filter(|_| stage.is_current(action));
            events.into_iter().flatten().filter(move |(name, _)| is_free || name == action)
        })
    }

    pub fn slowest(&self) -> Option<Duration> {
        self.rules.values().map(|rule| rule.pacer.took).max()
    }

    pub fn faults(&self, app: &App) -> impl Iterator<Item = String> {
        self.rules.iter().filter_map(move |(&id, rule)| Some(describe(app, id, &rule.fault.as_ref()?.0)))
    }
}

fn entry(app: &App, ActionId { group, action: slot }: ActionId) -> Option<&AppAction> {
    let group = app.groups().get(usize::from(group))?;
    let name = group.actions.get(usize::from(slot))?.name();
    app.spec().actions.iter().find(|entry| entry.action.name() == name && entry.groups.contains(&group.name))
}

fn source_hash(script: &Script) -> u64 {
    hash(&[script.spec().source.as_bytes()])
}

fn describe(app: &App, ActionId { group, action: slot }: ActionId, fault: &str) -> String {
    let group = &app.groups()[usize::from(group)];
    let [app, action, group] = [app.name(), group.actions[usize::from(slot)].name(), &group.name].map(quoted);
    format!("action {action} of {app}, group {group}, has failed: {fault}")
}
