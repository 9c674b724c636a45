//! A program that uses the whole Rust API of version 0.1.0, with every type written out.
//!
//! If a change makes this file need an edit, that change breaks users' programs too.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use sage_node::{
    Action, Algorithm, App, AppBuilder, AppStatus, Class, Datum, Error, ErrorCode, FileError, Frame, Frames,
    GroupFrame, Joined, Named, Node, NodeBuilder, NodeId, NodeStatus, Options, Outcome, Peer, PeriodAdapter, Player,
    Refusal, Reply, Seat, SeatStatus, Status, TableStatus, TaskStatus, Tick, load, status, watch,
};

use crate::harness::{Stage, eventually};

/// Compiles only if each of the types has the bounds.
macro_rules! implement {
    ($($kind:ty),+ => $($bounds:tt)+) => {
        const _: fn() = || {
            fn bounded<T: $($bounds)+>() {}
            $(bounded::<$kind>();)+
        };
    };
}

/// Compiles only if each of the types has `Serialize` and `Deserialize`.
macro_rules! serialize {
    ($($kind:ty),+) => {
        $(const _: fn(&$kind) -> serde_json::Result<$kind> = |value| serde_json::from_value(serde_json::to_value(value)?);)+
    };
}

/// Compiles only if the value has these public fields, of exactly these types.
macro_rules! fields {
    ($value:expr => $($field:ident: $kind:ty),+) => {
        $(let _: *const $kind = &raw const $value.$field;)+
    };
}

implement!(Action, App, AppBuilder, AppStatus, Class, Datum, Error, ErrorCode, FileError, Frame, Frames, GroupFrame,
    Joined, Node, NodeBuilder, NodeId, NodeStatus, Options, Outcome, Peer, Player, Refusal, Reply, Seat, SeatStatus,
    Status, TableStatus, TaskStatus, Tick<'static> => Send + Sync + Unpin + 'static);
implement!(App, AppStatus, Class, Datum, ErrorCode, FileError, Frame, GroupFrame, Joined, Named<Outcome>, NodeId,
    NodeStatus, Outcome, Peer, Refusal, Reply, SeatStatus, Status, TableStatus, TaskStatus => Clone + Debug + PartialEq);
implement!(Action, AppBuilder => Clone + Debug);
implement!(Options, Seat => Clone);
implement!(Datum, Frame, GroupFrame, Joined, Named<u64>, NodeBuilder, Options, Outcome, Seat => Default);
implement!(ErrorCode, FileError, Peer => Eq);
implement!(Class, ErrorCode, NodeId => Copy);
implement!(Class, NodeId => Ord);
implement!(Class, Datum, NodeId, Peer => Display);
implement!(Error, FileError, Refusal, <Class as FromStr>::Err => std::error::Error + Send + Sync);
implement!(Error => From<Refusal>);
implement!(Peer => From<SocketAddr> + FromStr<Err = Error>);
implement!(Seat => for<'a> From<&'a str>);
implement!(Datum => for<'a> From<&'a str> + From<bool> + From<f64> + From<[f64; 2]> + From<[f64; 3]>);
implement!(Frames => Iterator<Item = Arc<Frame>>);
implement!(Box<dyn Algorithm>, Box<dyn PeriodAdapter> => Send);
serialize!(App, AppStatus, Class, Datum, ErrorCode, Frame, GroupFrame, Joined, NodeId, NodeStatus, Outcome, Refusal);
serialize!(Reply, SeatStatus, Status, TableStatus, TaskStatus);

const _: fn(Options, Seat, FileError, Refusal) = |options, seat, error, refusal| {
    fields!(options => listen: Option<SocketAddr>, http: Option<SocketAddr>, advertise: Option<IpAddr>,
        url: Option<String>, tls: Option<(PathBuf, PathBuf)>, peers: Vec<Peer>, mdns: bool, class: Option<Class>,
        capacity: Option<u32>, replication_limit: Option<u32>, key: Option<String>, state_dir: Option<PathBuf>);
    fields!(seat => app: Option<String>, group: Option<String>, id: Option<String>, code: Option<String>);
    fields!(error => line: usize, column: usize, cause: String, cure: String);
    fields!(refusal => code: ErrorCode, message: String, servers: Vec<SocketAddr>);
};

const _: fn(Frame, GroupFrame, Outcome) = |frame, group, outcome| {
    fields!(frame => app: String, tick: u64, groups: Named<GroupFrame>);
    fields!(group => population: u32, actions: Named<Outcome>);
    fields!(outcome => value: Datum, weight: u32, tally: Option<Named<u64>>, hidden: bool);
};

const _: fn(Status) = |status| {
    fields!(status => id: NodeId, class: Class, capacity: u32, clients: u32, tasks: Vec<TaskStatus>,
        nodes: Vec<NodeStatus>, apps: Vec<AppStatus>, tables: Vec<TableStatus>);
    fields!(status.tables[0] => name: String, used: usize, limit: usize);
    fields!(status.tasks[0] => app: String, group: String, needed: u32, holders: Vec<NodeId>, aggregating: u32,
        tree: Vec<SeatStatus>);
    fields!(status.tasks[0].tree[0] => id: NodeId, parent: Option<NodeId>, copy: u32, cells: u32, aggregating: u32);
    fields!(status.nodes[0] => id: NodeId, class: Class, capacity: u32, held: u32, score: i64, clients: u32,
        replication_limit: u32, listen: Vec<SocketAddr>, http: Vec<SocketAddr>, longest_period_ms: Option<u32>);
    fields!(status.apps[0] => name: String, host: NodeId, epoch: u64, period_ms: u32, period_in_force_ms: u32,
        hop_budget_ms: Option<u32>, script_budget_ms: u32, live: bool);
};

// The types of an offer, an action and a group cannot be named, but their fields can be read.
const _: fn(Reply) = |reply| match reply {
    Reply::Joined(joined) => {
        let joined: Box<Joined> = joined;
        fields!(joined => app: String, epoch: u64, group: String, period_ms: u32, presence_ms: u32, actions: Vec<_>,
            servers: Vec<SocketAddr>, links: u8, live: bool, title: Option<String>, groups: Vec<_>,
            rounds: BTreeMap<String, u64>, closed: Vec<String>, featured: Option<String>);
        fields!(joined.groups[0] => name: String, label: Option<String>, color: Option<String>);
        fields!(joined.actions[0] => name: String, kind: _, aggregate: _, choices: Option<Vec<String>>,
            range: Option<[f64; 2]>, axes: Option<u32>, granularity: Option<f64>, rest: Datum, ttl_ms: Option<u32>,
            quorum: Option<f64>, window_ms: Option<u32>, values: Option<_>, label: Option<String>,
            labels: Option<Vec<String>>, colors: Option<Vec<String>>, control: Option<_>, tilt: Option<_>);
    }
    Reply::Offer(offer) => {
        fields!(offer => apps: Vec<String>, app: Option<String>, featured: Option<String>, servers: Vec<_>);
        fields!(offer.servers[0] => id: NodeId, here: bool, listen: Vec<SocketAddr>, http: Option<SocketAddr>,
            clients: u32, share: u32, full: bool);
    }
    Reply::Confirmed { action, value, seq, .. } => drop::<(String, Datum, Option<u64>)>((action, value, seq)),
    _ => {}
};
const _: fn(Vec<u64>, Arc<GroupFrame>, Refusal) -> [Reply; 4] =
    |numbers, group, refusal| [Reply::Acked(numbers), Reply::Here, Reply::Result(group), Reply::Error(refusal)];

const _: fn(Error) = |error| match error {
    Error::Listen { address, cause, .. } => drop::<(SocketAddr, std::io::Error)>((address, cause)),
    Error::File { path, cause, .. } => drop::<(PathBuf, std::io::Error)>((path, cause)),
    Error::Usage(text) | Error::Network(text) => drop::<String>(text),
    Error::Locked(path) => drop::<PathBuf>(path),
    Error::Refused(refusal) => drop::<Refusal>(refusal),
    Error::System(cause) => drop::<std::io::Error>(cause),
    _ => {}
};

/// The highest bid so far. It emits what else a tick tells it.
#[derive(Clone)]
struct Record(f64);

impl Algorithm for Record {
    fn decide(&mut self, tick: &mut Tick<'_>) -> Option<Datum> {
        let (number, population, weight): (u64, u32, u32) = (tick.number(), tick.population(), tick.weight());
        let last: &GroupFrame = tick.results();
        let seen: [f64; 3] = [population, weight, last.population].map(f64::from);
        self.0 = tick.values().filter_map(|bid: Datum| bid.as_f64()).fold(self.0, f64::max);
        tick.emit("seen", seen);
        tick.emit("number", Datum::Count(number));
        Some(self.0.into())
    }
}

#[derive(Clone)]
struct Halving;

impl PeriodAdapter for Halving {
    fn increase(&mut self, period: f64) -> f64 {
        period * 2.0
    }

    fn decrease(&mut self, period: f64) -> f64 {
        period / 2.0
    }
}

const SCRIPT: &str = "fn decide(summary, crowd) { crowd.population }";

fn auction() -> AppBuilder {
    AppBuilder::new("auction")
        .period(Duration::from_millis(50))
        .groups(["floor", "phone"])
        .qos(1.0, 0.0, 3.0)
        .join_code("sesame")
        .action(Action::range("bid", 0.0, 100.0).algorithm("record").groups(vec!["floor"]))
        .action(Action::range("mood", 0.0, 8.0).aggregate("max").granularity(1.0).ttl(Duration::from_secs(2)))
        .action(Action::vote("sell", ["yes", "no"]).ballot().rest("no"))
        .action(Action::press("hammer").quorum(0.5))
        .action(Action::range("heads", 0.0, 1.0).script(SCRIPT))
        .action(Action::range("open", 0.0, 1.0).algorithm("open"))
}

fn loopback(stage: &Stage) -> Options {
    let mut options: Options = Options::loopback();
    options.state_dir = Some(stage.path("state"));
    options
}

/// Waits for a frame that is as `wanted`.
#[track_caller]
fn shown(frames: &mut Frames, wanted: impl Fn(&Frame) -> bool) -> Arc<Frame> {
    eventually(|| {
        std::iter::from_fn(|| -> Option<Arc<Frame>> { frames.ready() })
            .find(|frame| wanted(frame))
            .ok_or("no frame is as wanted".into())
    })
}

fn value(frame: &Frame, action: &str) -> Datum {
    frame.outcome("floor", action).map_or(Datum::Null, |outcome: &Outcome| outcome.value.clone())
}

#[test]
fn a_builder_a_text_and_a_file_give_the_same_app() -> Result<(), Box<dyn std::error::Error>> {
    let text = format!(
        "name = 'auction'\nperiod_ms = 50\njoin_code = 'sesame'\nqos = {{ efficiency = 1, availability = 3 }}
        group = [{{ name = 'floor' }}, {{ name = 'phone' }}]
        action = [
            {{ name = 'bid', range = [0, 100], algorithm = 'record', groups = ['floor'] }},
            {{ name = 'mood', range = [0, 8], aggregate = 'max', granularity = 1, ttl_ms = 2000 }},
            {{ name = 'sell', kind = 'ballot', choices = ['yes', 'no'], rest = 'no' }},
            {{ name = 'hammer', aggregate = 'quorum', quorum = 0.5 }},
            {{ name = 'heads', range = [0, 1], script = '{SCRIPT}' }},
            {{ name = 'open', range = [0, 1], algorithm = 'open' }},
        ]"
    );
    let stage = Stage::new().with("auction.toml", &text);
    let built: Result<App, Error> = auction().build();
    let parsed: Result<App, FileError> = App::from_toml(text.as_bytes());
    let loaded: Result<App, Error> = load(stage.path("auction.toml"));
    let app: App = built?;
    // A script's file and line say where it was written, which differs.
    let settings = |app: &App| {
        let mut settings = serde_json::to_value(app).unwrap();
        let script = settings["actions"][4]["script"].as_object_mut().unwrap();
        script.retain(|key, _| key != "file" && key != "line");
        settings
    };
    assert_eq!([settings(&parsed?), settings(&loaded?)], [settings(&app), settings(&app)]);

    let facts: (&str, Duration, bool) = (app.name(), app.period(), app.has_ballots());
    assert_eq!(facts, ("auction", Duration::from_millis(50), true));
    let admission: (Option<&str>, Option<u32>) = (app.join_code(), app.tickets());
    assert_eq!(admission, (Some("sesame"), None));
    assert_eq!(app.ballots().collect::<Vec<&str>>(), ["sell"]);

    let error: FileError = App::from_toml("name = 'a'\n  periodms = 1").unwrap_err();
    assert_eq!((error.line, error.column), (2, 3));
    assert_eq!(error.to_string(), format!("2:3: {}\n  {}", error.cause, error.cure));
    assert!(matches!(AppBuilder::new("empty").build(), Err(Error::Usage(_))));
    assert!(matches!(load("no such file.toml"), Err(Error::Usage(_))));
    Ok(())
}

#[test]
fn values_read_and_print_as_they_did() -> Result<(), Box<dyn std::error::Error>> {
    let data: [Datum; 6] = [
        Datum::Null,
        Datum::Flag(true),
        Datum::Count(2_u64),
        Datum::Number(0.5_f64),
        Datum::Text(String::from("a")),
        Datum::List(vec![1.0_f64, 2.0]),
    ];
    assert_eq!(serde_json::to_string(&data)?, r#"[null,true,2,0.5,"a",[1.0,2.0]]"#);
    assert_eq!(data.each_ref().map(Datum::to_string), ["null", "true", "2", "0.5", "\"a\"", "[1.0, 2.0]"]);
    let read: (bool, Option<f64>, Option<&str>) = (data[0].is_null(), data[2].as_f64(), data[4].as_str());
    assert_eq!(read, (true, Some(2.0), Some("a")));

    let actions: Named<Outcome> = ["z", "a"].map(|name| (String::from(name), Outcome::default())).into_iter().collect();
    let group: GroupFrame = GroupFrame::new(3_u32, actions);
    assert_eq!(
        (group.actions.get_index_of("a"), group.actions[0].weight, group.actions["a"].hidden),
        (Some(1), 0, false)
    );
    let frame: Frame = Frame::new(String::from("app"), 7_u64, Named::from_iter([("all".into(), group)]));
    assert_eq!(
        serde_json::to_string(&frame)?,
        r#"{"app":"app","tick":7,"groups":{"all":{"population":3,"actions":{"z":{"value":null,"weight":0},"a":{"value":null,"weight":0}}}}}"#
    );

    const HIGH: u32 = Class::High.capacity();
    let classes: [Class; 3] = Class::ALL;
    for class in classes {
        let (word, capacity) = match class {
            Class::High => ("high", 5),
            Class::Medium => ("medium", 2),
            Class::Low => ("low", 1),
        };
        assert_eq!((word.parse::<Class>()?, class.to_string(), class.capacity()), (class, word.into(), capacity));
    }
    assert_eq!((HIGH, Class::High.min(Class::Low)), (5, Class::High));

    let codes: [(ErrorCode, &str); 12] = [
        (ErrorCode::UnknownApp, "unknown_app"),
        (ErrorCode::UnknownGroup, "unknown_group"),
        (ErrorCode::UnknownAction, "unknown_action"),
        (ErrorCode::BadValue, "bad_value"),
        (ErrorCode::BadMessage, "bad_message"),
        (ErrorCode::BadCode, "bad_code"),
        (ErrorCode::Full, "full"),
        (ErrorCode::TooFast, "too_fast"),
        (ErrorCode::Busy, "busy"),
        (ErrorCode::Closed, "closed"),
        (ErrorCode::Locked, "locked"),
        (ErrorCode::Other, "from_a_later_release"),
    ];
    for (code, word) in codes {
        assert_eq!(serde_json::from_value::<ErrorCode>(word.into())?, code);
    }
    assert_eq!("127.0.0.1".parse::<Peer>()?.to_string(), "127.0.0.1:7400");
    let json: String = Reply::Acked(vec![1]).to_json();
    assert_eq!(json, r#"{"acked":[1]}"#);
    Ok(())
}

#[test]
fn a_host_a_server_a_player_and_a_watcher_work_together() -> Result<(), Error> {
    let stage = Stage::new();
    let builder: NodeBuilder = Node::builder()
        .options(loopback(&stage))
        .app(auction().build()?)
        .algorithm("record", Record(0.0))
        .algorithm("open", |_: &mut Tick<'_>| -> Option<Datum> { Some(true.into()) })
        .adapter(Halving);
    let host: Node = builder.start()?;
    let (listen, http): (SocketAddr, SocketAddr) = (host.listen_address(), host.http_address());
    let (url, desk): (String, String) = (host.url(), host.desk_url());
    assert!(url.starts_with(&format!("http://{http}")) && desk.starts_with(&format!("http://{http}/desk?token=")));

    let mut options: Options = Options::loopback();
    options.peers.push(Peer::from(listen));
    let (own, remote): (Status, Status) = (host.status()?, status(&options)?);
    let short: String = own.id.short();
    assert!(remote.id == own.id && own.id.to_string().ends_with(&short));
    let server: Node = Node::serve(&options)?;
    eventually(|| {
        let apps = server.status().unwrap().apps;
        apps.iter().any(|app| app.host == own.id && app.live).then_some(()).ok_or(format!("{apps:?}"))
    });

    let mut seat: Seat = Seat::from("auction");
    (seat.group, seat.id, seat.code) = (Some("floor".into()), Some("ada".into()), Some("sesame".into()));
    let player: Player = Player::join(&options, seat)?;
    let mut watched: Frames = watch(&options, Some::<&str>("auction"))?;
    let () = player.set("bid", 42.0)?;
    let () = player.set("sell", Datum::from("yes"))?;
    let wanted: [(&str, Datum); 4] =
        [("bid", 42.0.into()), ("sell", "yes".into()), ("open", true.into()), ("seen", [1.0; 3].into())];
    shown(&mut watched, |frame| {
        wanted.iter().all(|(action, wanted)| value(frame, action) == *wanted)
            && value(frame, "heads").as_f64() == Some(1.0)
    });
    let mut frames: Frames = host.frames();
    let () = player.press("hammer")?;
    shown(&mut frames, |frame| value(frame, "hammer") == true.into());
    assert!(matches!(player.set("sell", "maybe"), Err(Error::Refused(Refusal { code: ErrorCode::BadValue, .. }))));

    let () = host.update(auction().action(Action::range("later", 0.0, 9.0).rest(3.0)).build()?)?;
    shown(&mut watched, |frame| value(frame, "later") == 3.0.into());

    let () = player.finish()?;
    let replies: Vec<Reply> = std::iter::from_fn(|| -> Option<Reply> { player.reply() }).collect();
    assert!(replies.iter().any(|reply| matches!(reply, Reply::Joined(joined) if joined.group == "floor")));
    assert!(replies.iter().any(|reply| matches!(reply, Reply::Confirmed { action, .. } if action == "sell")));
    assert!(replies.iter().any(|reply| matches!(reply, Reply::Acked(numbers) if numbers.len() == 1)));
    Ok(())
}

#[test]
fn a_host_keeps_its_folder_and_its_port_until_it_stops() -> Result<(), Error> {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    let stage = Stage::new();
    let apps: Vec<App> = vec![AppBuilder::new("bell").action(Action::press("ring")).build()?];
    let host: Node = Node::host(&loopback(&stage), apps)?;
    assert!(matches!(Node::serve(&loopback(&stage)), Err(Error::Locked(path)) if path == stage.path("state")));
    let mut taken: Options = Options::loopback();
    taken.http = Some(host.http_address());
    assert!(matches!(Node::serve(&taken), Err(Error::Listen { address, .. }) if address == host.http_address()));

    let mut frames: Frames = host.frames();
    let first: Option<Arc<Frame>> = futures::executor::block_on(sendable(frames.recv()));
    let second: Option<Arc<Frame>> = frames.next();
    assert!(first.unwrap().tick < second.unwrap().tick);
    let state: (bool, u64) = (frames.has_ended(), frames.take_dropped());
    assert_eq!(state, (false, 0));
    let () = host.stop()?;
    eventually(|| frames.has_ended().then_some(()).ok_or("the frames go on".into()));
    assert!(matches!(host.status(), Err(Error::Stopped)));
    Ok(())
}
