//! Runs the source scenarios on the Rust source. `overlay/tests/source_scenarios/README.md` has their format.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use sage_aggregation::{Datum, Time};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::client::{ClientConfig, Source, SourceConfig};
use crate::identity::{Identity, LinkId, NodeId};
use crate::machine::{Input, Machine, Output, UserInput};
use crate::source_protocol::{Act, EchoReply, ErrorCode, Join, Offer, Pace, Reply, Request, ServerOffer, Values};
use crate::wire::{self, Hello, Message};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/source_scenarios");
const DEFAULT_TERMS: &str = "default_terms.json";
const HEARTBEAT_MS: i64 = 1000;
const REJOIN_MS: i64 = 3000;
/// The time that a source takes to dial again is its own, and adds to the age of a ballot.
const AGE_GRAIN_MS: u32 = 3000;

#[test]
fn the_source_passes_every_scenario() {
    let names = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> = names.filter(|name| name.ends_with(".json") && name != DEFAULT_TERMS).collect();
    assert!(!names.is_empty(), "no scenarios in {FOLDER}");
    let failures: Vec<String> = names.iter().filter_map(|name| run(name).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    about: String,
    #[serde(default)]
    terms: Map<String, Json>,
    joining: Option<Join>,
    #[serde(default)]
    echo_ms: i64,
    steps: Vec<Step>,
    until: i64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    at: f64,
    server: ServerName,
    times: Option<u32>,
    every: f64,
    set: Option<String>,
    press: Option<String>,
    value: Option<Datum>,
    leave: bool,
    terms: Option<Map<String, Json>>,
    says: Option<Reply>,
    link: Option<LinkState>,
    echo_ms: Option<i64>,
    lag_ms: u32,
    sends: Option<Json>,
    refuses: Option<ErrorCode>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ServerName {
    #[default]
    A,
    B,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LinkState {
    #[serde(rename = "restore")]
    Up,
    Cut,
    Silent,
}

/// Something that the source did.
#[derive(Debug, PartialEq)]
enum Event {
    Sends { at: i64, server: ServerName, request: Request, pace: Option<Pace> },
    Refuses { at: i64, code: ErrorCode },
}

struct FakeServer {
    id: NodeId,
    address: SocketAddr,
    terms: Map<String, Json>,
    state: LinkState,
    /// How long its echoes take, and how much of that it puts down to its own work.
    echo_ms: i64,
    lag_ms: u32,
}

/// A source, its servers and a clock.
struct World {
    source: Source,
    source_id: NodeId,
    servers: BTreeMap<ServerName, FakeServer>,
    links: BTreeMap<LinkId, ServerName>,
    /// The links that have carried a request.
    used_links: BTreeSet<LinkId>,
    /// Outputs of the source that the servers have yet to see.
    in_flight: VecDeque<Output>,
    /// Echoes that are on their way, with when each arrives.
    echoes: Vec<(i64, LinkId, EchoReply)>,
    now_ms: i64,
    /// The scenario's clock, which stands while the source redials.
    at: i64,
    log: Vec<Event>,
}

fn run(name: &str) -> Result<(), String> {
    let scenario: Scenario = read(name);
    let mut world = World::new(&scenario);
    world.apply(Step { link: Some(LinkState::Up), ..Step::default() });
    if scenario.joining.is_none() {
        world.log.clear();
        world.apply(Step { terms: Some(Map::new()), ..Step::default() });
    }
    let mut expected = Vec::new();
    for step in expand(&scenario.steps) {
        let at = step.at as i64;
        if let Some(message) = &step.sends {
            let (request, timing) = Request::timed_from_json(message.to_string().as_bytes()).unwrap();
            expected.push(Event::Sends { at, server: step.server, request: comparable(request), pace: timing.pace });
        } else if let Some(code) = step.refuses {
            expected.push(Event::Refuses { at, code });
        } else {
            world.run_to(at);
            world.apply(step);
        }
    }
    world.run_to(scenario.until);
    let mut pairs = (0..expected.len().max(world.log.len())).map(|index| (expected.get(index), world.log.get(index)));
    match pairs.find(|(expected, got)| expected != got) {
        Some((expected, got)) => Err(format!("{name}: {}\n  expected {expected:?}\n  got {got:?}", scenario.about)),
        None => Ok(()),
    }
}

fn read<T: serde::de::DeserializeOwned>(name: &str) -> T {
    let bytes = fs::read(Path::new(FOLDER).join(name)).unwrap();
    serde_json::from_slice(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Writes out repeated steps, and puts all in order of time.
fn expand(steps: &[Step]) -> Vec<Step> {
    let mut all = Vec::new();
    for step in steps {
        for index in 0..step.times.unwrap_or(1) {
            let mut step = Step { at: (step.at + f64::from(index) * step.every).ceil(), ..step.clone() };
            if let Some(seq) = step.sends.as_mut().and_then(|message| message.get_mut("seq")) {
                *seq = (seq.as_u64().unwrap() + u64::from(index)).into();
            }
            all.push(step);
        }
    }
    all.sort_by_key(|step| step.at as i64);
    all
}

/// Leaves out a join's `run` and its flags for careful sources, rounds ages down, sorts values, and makes 1 the same number as 1.0.
fn comparable(mut request: Request) -> Request {
    let as_number = |value: Datum| value.as_f64().map_or(value, Datum::Number);
    match &mut request {
        Request::Join(join) => {
            let Join { run, quiet, ballots, rounds, scenes, .. } = Join::default();
            **join = Join { run, quiet, ballots, rounds, scenes, ..Join::clone(join) };
        }
        Request::Act(Act { value, occasion, .. }) => {
            *value = value.take().map(as_number);
            if let Some(occasion) = occasion {
                occasion.age_ms -= occasion.age_ms % AGE_GRAIN_MS;
            }
        }
        Request::Values(Values { values, .. }) => {
            *values = values.drain(..).map(|(action, value)| (action, as_number(value))).collect();
            values.sort_by(|a, b| a.0.cmp(&b.0));
        }
        _ => {}
    }
    request
}

impl World {
    fn new(scenario: &Scenario) -> Self {
        let mut terms: Map<String, Json> = read(DEFAULT_TERMS);
        terms.extend(scenario.terms.clone());
        let id = |number| Identity::from_secret([number; 32]).id();
        let server = |number| FakeServer {
            id: id(number),
            address: SocketAddr::from(([10, 0, 0, number], 1)),
            terms: terms.clone(),
            state: LinkState::Up,
            echo_ms: scenario.echo_ms,
            lag_ms: 0,
        };
        let servers = [(ServerName::A, server(1)), (ServerName::B, server(2))];
        let Join { group, code, .. } = scenario.joining.clone().unwrap_or_default();
        let config = SourceConfig { group, code, ..SourceConfig::new(ClientConfig::new(id(0), 0), "me".into()) };
        let mut world = Self {
            source: Source::new(Time::ZERO, config),
            source_id: id(0),
            servers: servers.into_iter().take(terms["links"].as_u64().unwrap() as usize).collect(),
            links: BTreeMap::new(),
            used_links: BTreeSet::new(),
            in_flight: VecDeque::new(),
            echoes: Vec::new(),
            now_ms: 0,
            at: 0,
            log: Vec::new(),
        };
        world.input(Input::Found(world.servers[&ServerName::A].address, None));
        world
    }

    fn apply(&mut self, step: Step) {
        let server = self.servers.get_mut(&step.server).unwrap();
        if let Some(action) = step.set.as_ref().or(step.press.as_ref()) {
            let value = step.value.or(step.set.is_some().then_some(Datum::Null));
            self.input(Input::User(&UserInput::Act { action: action.clone(), value, number: None }));
        } else if step.leave {
            self.input(Input::Stop);
        } else if let Some(changes) = step.terms {
            server.terms.extend(changes);
            let terms = serde_json::from_value(server.terms.clone().into()).unwrap();
            self.say(step.server, &Message::Reply(Reply::Joined(terms)));
        } else if let Some(echo_ms) = step.echo_ms {
            server.echo_ms = echo_ms;
            server.lag_ms = step.lag_ms;
        } else if let Some(reply) = step.says {
            self.say(step.server, &Message::Reply(reply));
        } else {
            server.state = step.link.expect("a step does something");
            match server.state {
                LinkState::Cut => {
                    for link in self.links_of(step.server) {
                        self.close(link);
                    }
                }
                LinkState::Up => self.await_join(),
                LinkState::Silent => {}
            }
        }
        self.deliver();
    }

    fn await_join(&mut self) {
        let start = self.now_ms;
        let logged = self.log.len();
        self.deliver();
        while self.log.len() == logged {
            assert!(self.now_ms - start < REJOIN_MS, "the source did not join");
            self.tick();
        }
    }

    fn run_to(&mut self, at: i64) {
        while self.at < at {
            self.at += 1;
            self.tick();
        }
    }

    fn tick(&mut self) {
        self.now_ms += 1;
        self.deliver();
        for (link, server) in self.links.clone() {
            if self.now_ms % HEARTBEAT_MS == 0 && self.servers[&server].state == LinkState::Up {
                // The count says that the server has had every message.
                self.send(link, &Message::Heard(u64::MAX, None));
            }
        }
        self.deliver();
    }

    /// Wakes the source if it is due, and lets the servers answer until nothing is in flight.
    fn deliver(&mut self) {
        if self.source.deadline() <= self.now() {
            self.input(Input::Wake);
        }
        while let Some(output) = self.in_flight.pop_front() {
            match output {
                Output::Dial(link, _, addresses) => self.accept(link, addresses[0]),
                Output::Send(link, bytes) => self.receive(link, wire::decode(&bytes).unwrap()),
                Output::Acted(Err(refusal)) => self.log.push(Event::Refuses { at: self.at, code: refusal.code }),
                Output::Close(link) => _ = self.links.remove(&link),
                _ => {}
            }
        }
        if let Some(index) = self.echoes.iter().position(|&(at, ..)| at <= self.now_ms) {
            let (_, link, echo) = self.echoes.remove(index);
            self.send(link, &Message::Heard(u64::MAX, Some(echo)));
            self.deliver();
        }
    }

    fn accept(&mut self, link: LinkId, address: SocketAddr) {
        let (&name, server) = self.servers.iter().find(|(_, server)| server.address == address).unwrap();
        if server.state == LinkState::Cut {
            return self.close(link);
        }
        self.links.insert(link, name);
        self.input(Input::Opened(link, server.id, address));
    }

    fn receive(&mut self, link: LinkId, mut message: Message) {
        let name = self.links[&link];
        if let Message::Request(.., pace) = &mut message
            && self.used_links.insert(link)
        {
            assert!(pace.is_some(), "the first request on a link has no pace");
            pace.take_if(|pace| *pace == Pace::default());
        }
        let FakeServer { id, state, echo_ms, lag_ms, .. } = self.servers[&name];
        if let (Message::Request(_, sent_ms, true, _), LinkState::Up) = (&message, state) {
            self.echoes.push((self.now_ms + echo_ms, link, EchoReply { sent_ms: *sent_ms, lag_ms, crowded: false }));
        }
        match message {
            Message::Hello(_) | Message::Request(Request::Look(_), ..) if state != LinkState::Up => {}
            Message::Hello(_) => self.send(link, &Message::Hello(Hello::new(true, None, id, self.source_id))),
            Message::Request(Request::Look(_), ..) => {
                let servers = self.servers.values().map(|server| ServerOffer {
                    id: server.id,
                    here: server.id == id,
                    listen: vec![server.address],
                    http: None,
                    clients: 0,
                    share: 1,
                    full: false,
                });
                let app = Some("game".into());
                let offer = Offer { apps: vec!["game".into()], app, servers: servers.collect(), ..Offer::default() };
                self.send(link, &Message::Reply(Reply::Offer(Box::new(offer))));
            }
            Message::Request(request, _, _, pace) => {
                self.log.push(Event::Sends { at: self.at, server: name, request: comparable(request), pace })
            }
            other => panic!("a source sent {other:?}"),
        }
    }

    fn links_of(&self, server: ServerName) -> Vec<LinkId> {
        self.links.iter().filter(|(_, name)| **name == server).map(|(&link, _)| link).collect()
    }

    fn say(&mut self, server: ServerName, message: &Message) {
        for link in self.links_of(server) {
            self.send(link, message);
        }
    }

    fn send(&mut self, link: LinkId, message: &Message) {
        self.input(Input::Received(link, &wire::encode(message)));
    }

    fn close(&mut self, link: LinkId) {
        self.links.remove(&link);
        self.input(Input::Closed(link));
    }

    fn input(&mut self, input: Input<'_>) {
        let mut outputs = Vec::new();
        self.source.handle(self.now(), input, &mut outputs);
        self.in_flight.extend(outputs);
    }

    fn now(&self) -> Time {
        Time::from_micros(self.now_ms * 1000)
    }
}
