//! Plays one seeded show, and writes down what happens.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sage_aggregation::Time;
use sage_overlay::{App, Hosting, Reply};
use sage_qos::Class;

use super::history::MOST_PEOPLE;
use super::{Death, History, Person, Shown};
use crate::{Costs, DeviceId, World};

const STEP: Duration = Duration::from_millis(50);
const SETTLING: Duration = Duration::from_secs(5);

pub(super) struct Show {
    pub world: World,
    pub rng: Xoshiro256PlusPlus,
    pub history: History,
    /// The host first.
    pub servers: Vec<DeviceId>,
    /// Each person's devices. Only the first acts; a second is another tab that was left open.
    pub devices: Vec<Vec<DeviceId>>,
    /// When the host last started.
    pub run: Time,
    /// The hop budgets and the stretch of the last few seconds.
    lately: Vec<(Time, Duration, u32)>,
    /// How many lines of each device's log are in the trace.
    logged: BTreeMap<DeviceId, usize>,
    steps: u64,
}

/// The run that a seed makes.
pub fn perform(seed: u64) -> History {
    let mut show = Show::new(seed);
    show.pass(Duration::from_secs(2), true);
    let early = show.rng.random_range(4..=MOST_PEOPLE * 3 / 4);
    show.admit(early);
    show.pass(Duration::from_secs(2), true);

    let start = show.world.now();
    show.pass(Duration::from_secs(1), true);
    show.dismiss(1);
    show.pass(show.history.ttl + 4 * show.history.app.period(), false);
    show.history.calm.push(start..show.world.now());

    show.kill_one();
    show.chaos();

    show.history.settled = show.world.now() + SETTLING;
    show.pass(SETTLING + Duration::from_secs(1), true);
    // Until input has been steady for a while, however the period is stretched and whatever TCP still delivers.
    for _ in 0..10 {
        let (start, stretch) = (show.world.now(), show.stretch());
        show.pass(Duration::from_secs(1) + (show.history.ttl + 3 * show.history.app.period()) * stretch, false);
        let is_quiet = |person: &Person| person.echoes.last().is_none_or(|&echo| echo < start);
        let budgets = show.history.frames.last().map_or(Duration::ZERO, |shown| shown.budgets);
        if show.stretch() <= stretch && budgets < Duration::from_secs(1) && show.history.people.iter().all(is_quiet) {
            break;
        }
    }
    show.look();
    show.history.calm.push(show.history.settled..show.world.now());
    show.history
}

fn app(rng: &mut Xoshiro256PlusPlus) -> (App, Duration) {
    let period = *[50, 100, 200, 200].choose(rng).expect("there are some");
    let ttl = *[period * 7 / 4, period * 3, 1000].choose(rng).expect("there are some");
    let qos = [
        "availability = 1",
        "efficiency = 5, reliability = 2, availability = 3",
        "reliability = 2, availability = 8",
        "reliability = 3, efficiency = 7",
    ];
    let groups = [
        "",
        "group = [{ name = 'a' }, { name = 'b' }]",
        "assign = 'balance'\ngroup = [{ name = 'a' }, { name = 'b' }]",
    ];
    let adaptation = ["rubic", "aiad", "aimd", "cimd", "none"];
    let [qos, groups, adaptation] =
        [&qos[..], &groups, &adaptation].map(|options| *options.choose(rng).expect("there are some"));
    let (children, choices) =
        (rng.random_range(1..=3), Vec::from_iter((0..2 * MOST_PEOPLE).map(|choice| choice.to_string())));
    let file = format!(
        "name = 'show'\nperiod_ms = {period}\nmax_children = {children}\nadaptation = '{adaptation}'\nqos = {{ {qos} }}\n{groups}
        action = [
            {{ name = 'pick', choices = {choices:?}, ttl_ms = {ttl} }},
            {{ name = 'tilt', range = [-45, 45], granularity = 0, ttl_ms = {ttl} }},
            {{ name = 'press', kind = 'discrete', choices = {choices:?} }},
            {{ name = 'poll', kind = 'ballot', choices = {choices:?} }},
        ]"
    );
    (App::from_toml(file).expect("the file is valid"), Duration::from_millis(ttl))
}

impl Show {
    fn new(seed: u64) -> Self {
        let (mut world, mut rng) = (World::new(seed), Xoshiro256PlusPlus::seed_from_u64(!seed));
        let (app, ttl) = app(&mut rng);
        let mut servers = Vec::new();
        for index in 0..rng.random_range(1..=7) {
            let (class, idle) = (*Class::ALL.choose(&mut rng).expect("there are some"), rng.random_bool(0.5));
            let server = world.add_server(class, |config| {
                if index == 0 {
                    config.hosting = vec![Hosting::new(app.clone())];
                    config.capacity *= u32::from(!idle);
                }
            });
            world.set_costs(server, Costs::for_faults(class));
            world.drift(server, rng.random_range(-300..=300));
            servers.push(server);
        }
        // Where multicast is dropped, everybody is given the host's address and one more.
        world.multicast = rng.random_bool(0.8);
        let history = History {
            seed,
            app,
            ttl,
            frames: Vec::new(),
            people: Vec::new(),
            calm: Vec::new(),
            death: None,
            host_stalls: Vec::new(),
            settled: Time::NEVER,
            placements: Vec::new(),
            tables: Vec::new(),
            trace: Vec::new(),
        };
        let logged = BTreeMap::new();
        let mut show = Self {
            world,
            rng,
            history,
            servers,
            devices: Vec::new(),
            run: Time::ZERO,
            lately: Vec::new(),
            logged,
            steps: 0,
        };
        show.note(format!("{} servers; {}", show.servers.len(), show.describe()));
        (1..show.servers.len()).for_each(|index| show.introduce(show.servers[index]));
        show
    }

    fn describe(&self) -> String {
        let mut settings = serde_json::to_value(&self.history.app).unwrap_or_default();
        settings["actions"].take();
        format!("TTL {:?}, multicast {}, {settings}", self.history.ttl, self.world.multicast)
    }

    pub fn note(&mut self, words: String) {
        self.history.trace.push((self.world.now(), words));
    }

    fn introduce(&mut self, device: DeviceId) {
        if !self.world.multicast {
            let other = *self.servers.choose(&mut self.rng).expect("there is a host");
            [self.servers[0], other]
                .into_iter()
                .filter(|&peer| peer != device)
                .for_each(|peer| self.world.give_peer(device, peer));
        }
    }

    pub fn admit(&mut self, count: usize) {
        for index in self.devices.len()..MOST_PEOPLE.min(self.devices.len() + count) {
            let outline = self.history.app.outline();
            let group = outline.groups.choose(&mut self.rng).map(|group| group.look.name.clone());
            let tabs = if self.rng.random_bool(0.15) { 2 } else { 1 };
            let devices: Vec<_> = (0..tabs)
                .map(|_| self.world.add_source(&format!("person {index}"), |config| config.group = group.clone()))
                .collect();
            for &device in &devices {
                self.world.drift(device, self.rng.random_range(-300..=300));
                self.introduce(device);
            }
            self.note(format!("person {index} arrives, as {devices:?}"));
            self.devices.push(devices);
            self.history.people.push(Person { arrived: Some(self.world.now()), ..Person::default() });
        }
    }

    /// Some say goodbye, and some phones just go dark.
    pub fn dismiss(&mut self, count: usize) {
        for _ in 0..count {
            let index = self.rng.random_range(1..self.devices.len());
            if self.history.people[index].left.get_or_insert(self.world.now()) == &self.world.now() {
                let polite = self.rng.random_bool(0.5);
                self.note(format!("person {index} leaves{}", if polite { "" } else { " silently" }));
                for device in self.devices[index].clone() {
                    if polite { self.world.stop(device) } else { self.world.freeze(device) }
                }
            }
        }
    }

    fn kill_one(&mut self) {
        let Some(&victim) = self.servers[1..].choose(&mut self.rng) else { return };
        let tasks = self.world.status(self.servers[0]).tasks;
        let is_hidden = |(person, devices): (&Person, &Vec<DeviceId>)| {
            let task = tasks.iter().find(|task| Some(&task.group) == person.group_at(self.world.now()));
            task.is_some_and(|task| task.needed.min(task.holders.len() as u32) >= 2)
                && self.world.linked(devices[0]).len() >= 2
        };
        let (hidden, start) =
            (self.history.people.iter().zip(&self.devices).map(is_hidden).collect(), self.world.now());
        let silent = self.rng.random_bool(0.5);
        self.note(format!("{victim:?} dies{}", if silent { " silently" } else { "" }));
        if silent {
            self.world.unplug(victim);
        }
        self.world.kill(victim);
        self.pass(Duration::from_millis(3500), true);
        self.history.death = Some(Death { during: start..self.world.now(), hidden });
    }

    /// Lets time pass. People hold their values throughout, and do new things if they are `lively`.
    pub fn pass(&mut self, duration: Duration, lively: bool) {
        for _ in 0..duration.div_duration_f64(STEP).ceil() as u32 {
            (0..self.devices.len()).for_each(|index| self.play(index, lively));
            self.world.run_for(STEP);
            self.steps += 1;
            if self.steps.is_multiple_of(5) {
                self.look();
            }
            self.record();
        }
    }

    fn play(&mut self, index: usize, lively: bool) {
        let (now, device, person) = (self.world.now(), self.devices[index][0], &mut self.history.people[index]);
        if person.left.is_some() || person.groups.is_empty() {
            return;
        }
        let choice = |side: bool| Some((2 * index + usize::from(side)).to_string().as_str().into());
        if person.held.is_empty() || (lively && self.rng.random_bool(0.05)) {
            let (side, tilt) = (!person.held.last().is_some_and(|held| held.1), self.rng.random_range(-45.0..45.0));
            let acted =
                self.world.act(device, "pick", choice(side)).and(self.world.act(device, "tilt", Some(tilt.into())));
            person.held.extend(acted.ok().map(|()| (now, side, tilt)));
        }
        if lively && self.rng.random_bool(0.04) && self.world.act(device, "press", choice(false)).is_ok() {
            person.pressed.push(now);
        }
        let side = !person.cast.last().is_some_and(|cast| cast.1);
        if lively
            && self.rng.random_bool(0.015)
            && self.world.act_numbered(device, "poll", choice(side), person.cast.len() as u64).is_ok()
        {
            person.cast.push((now, side));
        }
    }

    /// Asks every running server for its status.
    fn look(&mut self) {
        let now = self.world.now();
        self.lately.retain(|(at, ..)| now - *at < Duration::from_secs(7) + self.history.ttl * 10);
        for &server in self.servers.iter().filter(|&&server| self.world.is_running(server)) {
            let status = self.world.status(server);
            if let Some(app) = status.apps.first() {
                // A hop from the source, one from its parent, and one for each holder on the way.
                let depth = |task: &sage_overlay::TaskStatus| {
                    let parent = |id: &_| task.tree.iter().find(|seat| seat.id == *id)?.parent;
                    task.tree.iter().map(|seat| std::iter::successors(Some(seat.id), parent).count()).max()
                };
                let hops = 2 + status.tasks.iter().filter_map(depth).max().unwrap_or(0) as u32;
                let budgets = Duration::from_millis(app.hop_budget_ms.unwrap_or(0).into()) * hops;
                self.lately.push((now, budgets, app.period_in_force_ms.div_ceil(app.period_ms)));
            }
            self.history.placements.push((now, status.tasks.into_iter().map(|task| task.holders).collect()));
            self.history.tables.extend(status.tables.into_iter().map(|table| (now, table)));
        }
    }

    fn stretch(&self) -> u32 {
        self.lately.iter().map(|lately| lately.2).max().unwrap_or(1)
    }

    pub fn record(&mut self) {
        let now = self.world.now();
        let recent = self.lately.iter().filter(|&&(at, budgets, _)| now - at < Duration::from_secs(1) + budgets);
        let budgets = recent.map(|lately| lately.1).max().unwrap_or_default();
        let stretch = self.stretch();
        let shown = |(at, frame)| Shown { at, run: self.run, frame, budgets, stretch };
        self.history.frames.extend(self.world.take_frames(self.servers[0]).into_iter().map(shown));

        for (person, devices) in self.history.people.iter_mut().zip(&self.devices) {
            let heard = self.world.last_delivery(devices);
            person.echoes.extend(
                heard.filter(|&heard| {
                    person.left.is_some_and(|left| heard > left) && person.echoes.last() < Some(&heard)
                }),
            );
            for reply in self.world.take_replies(devices[0]) {
                match reply {
                    Reply::Joined(terms) => person.groups.push((now, terms.group)),
                    Reply::Acked(numbers) => person.acked += numbers.len(),
                    Reply::Confirmed { seq: Some(ballot), .. } => person.confirmed.push((now, ballot as usize)),
                    _ => {}
                }
            }
        }
        for &device in self.servers.iter().chain(self.devices.iter().flatten()) {
            let logged = self.logged.entry(device).or_default();
            let (lines, name) = (&self.world.log(device).notices, self.world.node(device));
            self.history
                .trace
                .extend(lines[*logged..].iter().map(|line| (now, format!("    {device:?} {name:?}: {line}"))));
            *logged = lines.len();
        }
    }
}
