//! Gives each step to a real pair of hosts and to the model, and compares the two.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, Time};
use sage_overlay::{App, Command, Cue, HostRole, Order};
use sage_qos::Class;
use sage_sim::{DeviceId, World};
use serde_json::{Value as Json, json};

use super::file::{Edit, File, PRESS, SPARE_CHOICE};
use super::observed::{self, compare, last_received};
use super::reference::{Answer, Model};
use super::steps::{Act, Instruction, Step};
use crate::room::{ms, secs};
use crate::standby;

/// Time for a change to reach a frame, the standby and the phones.
const SETTLE_MS: u64 = 300;
/// How far a timer may be from the model's. No step is taken this close to the end of one.
const TIMER_SLACK_MS: u64 = 200;

/// Where a step is given, and what happens to the hosts as soon as it is answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Active,
    Standby,
    /// On the disk of the host that was active, while neither runs.
    Stopped,
    /// On the active host, and then both hosts are killed and started again.
    Restart,
    /// On the active host, which is then killed.
    Takeover,
    /// On the active host, which then hands over.
    Handover,
}

impl Route {
    /// A press and a handover need a host that runs.
    pub fn takes(self, order: Order) -> bool {
        !matches!((self, order), (Self::Stopped, Order::Press | Order::HandOver))
    }
}

pub struct Driver {
    pub model: Model,
    world: World,
    active: DeviceId,
    standby: DeviceId,
    /// A plain server, on which each person's phone stays and listens. People act from further tabs.
    server: DeviceId,
    phones: BTreeMap<usize, DeviceId>,
    seq: u64,
    /// What the desk last offered to undo, the latest first.
    undo_ids: Vec<String>,
}

/// Some people have a simple source, which asks for no ballots.
fn wants_ballots(person: usize) -> bool {
    person > 0
}

fn app(file: &File) -> App {
    App::from_toml(file.toml()).unwrap()
}

fn command(given: &Instruction) -> Command {
    let text = given.value.as_str();
    let mut command = match given.order {
        Order::Cue => Command::cue(text.map_or(Cue::default(), |text| Cue::default().text(text))),
        Order::Go => Command::new(Order::Go).scene(text.unwrap()),
        Order::Move => Command::new(Order::Move).from_choice(SPARE_CHOICE).value(text.unwrap()),
        order if given.value.is_null() => Command::new(order),
        order => Command::new(order).value(serde_json::from_value::<Datum>(given.value.clone()).unwrap()),
    };
    if let Some(group) = given.group {
        command = command.group(group);
    }
    if let Some(action) = given.action {
        command = command.action(action);
    }
    if given.fades { command.fade(ms(50)) } else { command }
}

impl Driver {
    pub fn new(seed: u64) -> Self {
        let model = Model::new();
        let mut world = World::new(seed);
        let [active, standby] = [0, 1].map(|number| standby::add_host(&mut world, number, &[app(&model.file)]));
        let server = world.add_server(Class::Medium, |config| {
            config.key = Some(standby::KEY.clone());
            // Otherwise the show would go on while both hosts are stopped.
            config.carries = false;
        });
        let mut driver =
            Self { model, world, active, standby, server, phones: BTreeMap::new(), seq: 0, undo_ids: Vec::new() };
        driver.settle(2000);
        driver
    }

    /// Panics if the product and the model differ.
    pub fn take(&mut self, step: &Step, route: Route) -> Answer {
        if route == Route::Stopped {
            self.kill_both();
            self.settle(SETTLE_MS);
        }
        let is_order = |order| matches!(step, Step::Order(given) if given.order == order);
        let is_possible = !matches!(step, Step::Order(given) if !route.takes(given.order));
        // A stopped host takes its edited file only after it has started.
        let starts_first = route == Route::Stopped && matches!(step, Step::Edit(_));
        if starts_first {
            self.model.on_cold_start();
        }
        self.model.fired = 0;
        let expected = if is_possible { self.model.apply(step) } else { None };
        if let Step::Edit(Edit::Reword(name, _)) = step
            && route == Route::Stopped
        {
            self.model.set_votes_aside(name);
        }
        let answer = self.give(step, route);
        assert_eq!(answer.as_ref().ok(), expected.as_ref(), "the answer is {answer:?}");
        if is_order(Order::HandOver) && expected.is_some() {
            self.swap_roles();
        }
        self.follow(route);
        if matches!(route, Route::Restart | Route::Stopped) && !starts_first {
            self.model.on_cold_start();
        }
        self.settle(SETTLE_MS);

        // The operator's press fires once, now, or never if its host is gone before the next frame.
        let fired = self.take_presses();
        let may_be_lost = is_order(Order::Press) && matches!(route, Route::Restart | Route::Takeover | Route::Handover);
        assert!(fired == self.model.fired || (may_be_lost && fired == 0), "{fired} presses fired");
        self.compare_views();
        expected
    }

    fn give(&mut self, step: &Step, route: Route) -> Result<usize, String> {
        let host = if route == Route::Standby { self.standby } else { self.active };
        match step {
            Step::Phone(person, act) => self.act(host, *person, act)?,
            Step::Order(given) => {
                let command = match given.value.as_u64().filter(|_| given.order == Order::Undo) {
                    Some(place) => {
                        Command::new(Order::Undo).value(self.undo_ids.get(place as usize).map_or("0", |id| id))
                    }
                    None => command(given),
                };
                let applied = self.world.command(host, command)?;
                self.run_until("the order is saved", |driver| route == Route::Stopped || driver.world.is_saved(host));
                return Ok(applied.cleared + applied.moved + applied.restored);
            }
            // A host that is stopped reads its file when it starts.
            Step::Edit(_) if route == Route::Stopped => {}
            Step::Edit(_) => {
                let other = if host == self.active { self.standby } else { self.active };
                self.world.edit(host, app(&self.model.file))?;
                self.world.edit(other, app(&self.model.file))?;
                self.run_until("the edit is saved", |driver| driver.world.is_saved(driver.active));
            }
            Step::Wait { ms } => self.settle(*ms),
            Step::Idle => self.world.wall_clock_lead += secs(7 * 24 * 3600),
        }
        Ok(0)
    }

    /// Has a person act from a new tab on `host`.
    fn act(&mut self, host: DeviceId, person: usize, act: &Act) -> Result<(), String> {
        let mut join = json!({"join": "game", "id": format!("person {person}"), "ballots": wants_ballots(person)});
        if let Act::Join { group } = act {
            join["group"] = json!(group);
        }
        let tab = self.world.add_socket(host);
        let terms = self.ask(tab, &join, "joined");
        // A server that remembers the person's last group lets them into that one, until the host has answered.
        if let Some(&group) = self.model.groups.get(&person).filter(|_| terms.is_ok()) {
            self.run_until("the tab is in its group", |driver| observed::phone(&driver.world, tab)["group"] == group);
        }
        let answer = terms.and_then(|terms| match act {
            Act::Join { .. } => Ok(terms),
            Act::Nickname(nickname) => self.ask(tab, &json!({"nickname": nickname}), "acked"),
            Act::Press => self.ask(tab, &json!({"action": PRESS}), "acked"),
            Act::Vote { action, value, age_ms } => {
                // Without a round, the age would decide which round the ballot is of.
                let round = &terms["rounds"][action];
                let age_ms = if round.is_null() { 0 } else { *age_ms };
                let ballot = json!({"action": action, "value": value, "round": round, "age_ms": age_ms});
                self.ask(tab, &ballot, "confirmed")
            }
        });
        if answer.is_ok() && !self.phones.contains_key(&person) {
            let phone = self.world.add_socket(self.server);
            self.ask(phone, &join, "joined")?;
            self.phones.insert(person, phone);
        }
        // Only the answer to a ballot or a nickname promises that a crash cannot lose it.
        if matches!(act, Act::Join { .. } | Act::Press) {
            self.settle(SETTLE_MS);
        }
        self.world.kill(tab);
        answer.map(drop)
    }

    fn ask(&mut self, socket: DeviceId, message: &Json, key: &str) -> Result<Json, String> {
        let mut message = message.clone();
        self.seq += 1;
        message["seq"] = self.seq.into();
        self.world.send_text(socket, message);
        let received = |driver: &Self, key: &str| last_received(&driver.world, socket, key).cloned();
        self.run_until("the tab has its answer", |driver| {
            received(driver, key).or(received(driver, "error")).is_some()
        });
        received(self, key).ok_or_else(|| json!(received(self, "error")).to_string())
    }

    /// Does to the hosts what the route says, and brings both back.
    fn follow(&mut self, route: Route) {
        match route {
            Route::Active | Route::Standby => {}
            Route::Stopped | Route::Restart => {
                self.kill_both();
                self.start(self.active, HostRole::Active);
                if route == Route::Stopped {
                    self.model.postpone_new_timer(self.now_ms());
                }
                self.start(self.standby, HostRole::Standby);
                self.settle(1000);
            }
            Route::Takeover => {
                self.world.kill(self.active);
                std::mem::swap(&mut self.active, &mut self.standby);
                self.run_until("the standby takes over", |driver| driver.has_role(driver.active, HostRole::Active));
                self.start(self.standby, HostRole::Standby);
                self.settle(1000);
            }
            Route::Handover => {
                self.world.command(self.active, Command::new(Order::HandOver)).unwrap();
                self.swap_roles();
            }
        }
    }

    fn kill_both(&mut self) {
        self.world.kill(self.active);
        self.world.kill(self.standby);
    }

    fn start(&mut self, host: DeviceId, role: HostRole) {
        self.world.restart(host, |config| config.hosting[0].app = app(&self.model.file));
        self.run_until("the host has its role again", |driver| driver.has_role(host, role));
    }

    fn swap_roles(&mut self) {
        std::mem::swap(&mut self.active, &mut self.standby);
        self.run_until("the handover is over", |driver| driver.has_role(driver.standby, HostRole::Standby));
        self.settle(1000);
    }

    fn has_role(&self, host: DeviceId, role: HostRole) -> bool {
        let hosting = self.world.status(host).hosting.remove(0);
        hosting.role == role && (hosting.in_step || role == HostRole::Active)
    }

    fn run_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        let start = self.now_ms();
        while !is_done(self) {
            let waited = self.now_ms() - start;
            assert!(waited < 10_000, "gave up waiting until {what}");
            self.world.run_for(ms((waited / 4).clamp(1, 50)));
        }
    }

    /// Lets time pass, and more of it if a timer is about to end or has only just ended.
    fn settle(&mut self, millis: u64) {
        for &phone in self.phones.values() {
            self.world.send_text(phone, "{}");
        }
        self.world.run_for(ms(millis));
        let margin = TIMER_SLACK_MS + SETTLE_MS;
        if self.model.closing_time().is_some_and(|time| time.abs_diff(self.now_ms()) < margin) {
            self.world.run_for(ms(2 * margin));
        }
        self.model.set_time(self.now_ms());
    }

    fn now_ms(&self) -> u64 {
        self.world.now().millis_since(Time::ZERO).into()
    }

    /// The presses that either host has sent to its outputs since the last step.
    fn take_presses(&mut self) -> u64 {
        let frames = [self.active, self.standby].map(|host| self.world.take_driven(host)).concat();
        let outcomes =
            frames.iter().flat_map(|(_, frame)| frame.groups.values()).filter_map(|own| own.actions.get(PRESS));
        outcomes.filter_map(|outcome| outcome.value.as_f64()).sum::<f64>() as u64
    }

    fn compare_views(&mut self) {
        self.undo_ids = self.world.server(self.active).hosted()[0].1.undo.iter().map(|own| own.id.clone()).collect();
        for (role, host) in [("active", self.active), ("standby", self.standby)] {
            let (at, frame) = self.world.take_frames(host).pop().expect("a frame has come");
            compare(&format!("{role} frame"), &self.model.frame(), &observed::frame(&frame));
            compare(&format!("{role} desk"), &self.model.desk(), &observed::desk(&self.world, host));
            let seen = frame.remaining_ms.map(|left| u64::from(at.millis_since(Time::ZERO) + left));
            let expected = self.model.closing_time();
            let is_close = seen.zip(expected).is_some_and(|(seen, expected)| seen.abs_diff(expected) < TIMER_SLACK_MS);
            assert!(is_close || seen == expected, "the {role} closes the question at {seen:?} ms, not {expected:?}");
        }
        for (&person, &phone) in &self.phones {
            let seen = observed::phone(&self.world, phone);
            compare(&format!("phone {person}"), &self.model.terms(person), &seen);
            if wants_ballots(person) {
                compare(&format!("phone {person}"), &self.model.holding(person), &seen);
            }
        }
    }
}
