//! The show goes on, with real processes and real faults.

use std::io::{Read, Write};

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::harness::{BINARY, Device, GAME, Lan, Process, Socket, Stage, eventually, get, list, outcome, until};

const PLAYERS: usize = 4;

/// A host that folds nothing, two servers, and players that hold "left". The app is replicated.
struct Show {
    host: Process,
    servers: [Process; 2],
    players: Vec<Process>,
    /// The host's, the servers' and the players'.
    devices: [Device; 4],
    lan: Lan,
    stage: Stage,
}

impl Show {
    fn start(lan: Lan) -> Self {
        Self::with_servers(lan, "--class high")
    }

    fn with_servers(lan: Lan, flags: &str) -> Self {
        let app = GAME.replace("600000 }", "1500 }").replace("period_ms = 50", "period_ms = 250");
        let (stage, devices) = (Stage::new().with("game.toml", app), [(); 4].map(|()| lan.device()));
        let host = devices[0].start(&stage, "host game.toml --capacity 0 --class low");
        let servers = [1, 2].map(|index| devices[index].start(&stage, flags));
        until(|| devices[0].run(|| host.status()), |status| list(&status["tasks"][0]["tree"]).len() == 2);
        let mut players: Vec<Process> = (0..PLAYERS).map(|_| devices[3].start(&stage, "play")).collect();
        players.iter_mut().for_each(|player| player.write(json!({"action": "move", "value": "left"})));
        let show = Self { host, servers, players, devices, lan, stage };
        show.settles();
        show
    }

    /// Everybody counts, with two links each, and has for a while.
    fn settles(&self) {
        let links =
            |status: &Json| list(&status["nodes"]).iter().filter_map(|node| node["clients"].as_u64()).sum::<u64>();
        until(|| self.devices[0].run(|| self.host.status()), |status| links(status) == 2 * PLAYERS as u64);
        until(|| Json::from(self.weights(0)), |weights| list(weights).ends_with(&vec![json!(PLAYERS); 8]));
    }

    fn weights(&self, from: usize) -> Vec<u64> {
        self.host.frames()[from..].iter().map(|frame| outcome(frame, "move")["weight"].as_u64().unwrap()).collect()
    }

    /// Nobody is missing from any of the next six seconds of frames.
    fn hides(&self, fault: impl FnOnce()) {
        let from = self.host.frames().len();
        fault();
        assert_eq!(
            eventually(|| self.weights(from).get(..24).map(Vec::from).ok_or("too few frames".into())),
            [PLAYERS as u64; 24]
        );
    }

    /// Each player presses and votes while `meanwhile` does its worst. All of it counts exactly once.
    fn counts_everything_once(mut self, meanwhile: impl FnOnce(&Self)) {
        for player in &mut self.players {
            (0..25).for_each(|_| player.write(json!({"action": "fire"})));
            player.write(json!({"action": "poll", "value": "no"}));
        }
        meanwhile(&self);
        self.host
            .shows(|frame| outcome(frame, "move")["weight"] == PLAYERS && outcome(frame, "poll")["weight"] == PLAYERS);
        let presses = || {
            Json::from(
                self.host.frames().iter().filter_map(|frame| outcome(frame, "fire")["value"].as_u64()).sum::<u64>(),
            )
        };
        until(presses, |presses| presses.as_u64() >= Some(25 * PLAYERS as u64));
        self.players.iter_mut().for_each(|player| assert_eq!(player.finish(), 0));
        let ticks: Vec<u64> = self.host.frames().iter().map(|frame| frame["tick"].as_u64().unwrap()).collect();
        assert_eq!(
            self.host.frames().iter().filter_map(|frame| outcome(frame, "fire")["value"].as_u64()).sum::<u64>(),
            25 * PLAYERS as u64
        );
        assert!(ticks.is_sorted_by(|a, b| a < b) && self.weights(0).iter().all(|&weight| weight <= PLAYERS as u64));
    }
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_killed_server_is_in_no_frame() {
    Show::start(Lan::new()).counts_everything_once(|show| show.hides(|| show.servers[0].signal(Signal::KILL)));
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_frozen_server_is_in_no_frame_and_nor_is_its_return() {
    Show::start(Lan::new()).counts_everything_once(|show| {
        show.hides(|| show.servers[0].signal(Signal::STOP));
        show.hides(|| show.servers[0].signal(Signal::CONT));
    });
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_pulled_cable_is_in_no_frame() {
    Show::start(Lan::new()).counts_everything_once(|show| {
        show.hides(|| drop(show.devices[1].sh("ip link set eth0 down")));
        show.devices[1].sh("ip link set eth0 up");
        until(|| show.devices[0].run(|| show.host.status()), |status| list(&status["tasks"][0]["tree"]).len() == 2);
    });
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_partition_heals() {
    // A standby on the players' side would count their presses in its own frames.
    Show::with_servers(Lan::new(), "--class high --no-standby").counts_everything_once(|show| {
        let [host, first, second, players] = show.devices.each_ref().map(|device| device.ip);
        let (here, there) = (format!("{{ {host}, {first} }}"), format!("{{ {second}, {players} }}"));
        show.lan.filter(&format!("ip saddr {here} ip daddr {there} drop; ip saddr {there} ip daddr {here} drop"));
        show.host.shows(|frame| frame["groups"]["all"]["actions"]["move"]["weight"] == 0);
        show.host.says("gone silent");
        show.lan.filter("");
    });
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_tenth_of_all_packets_are_lost() {
    let show = Show::start(Lan::new());
    show.lan.filter("numgen random mod 10 0 drop");
    show.counts_everything_once(|_| {});
}

#[test]
#[ignore = "needs root and wirefilter, for network namespaces with delay"]
fn a_tenth_of_all_packets_are_lost_and_the_rest_take_50_ms() {
    let show = Show::start(Lan::new());
    // The players' device moves to the far end of a slow cable.
    let _cable = show.lan.slow_cable(&show.devices[3], &show.stage, "-d 50 -l 10");
    show.counts_everything_once(|_| {});
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_host_that_sleeps_jumps_its_tick_and_one_that_restarts_has_its_poll_and_crowd() {
    let mut show = Show::start(Lan::new());
    show.players.iter_mut().for_each(|player| player.write(json!({"action": "poll", "value": "yes"})));
    show.players.iter().for_each(|player| drop(player.shows(|reply| reply.get("confirmed").is_some())));
    show.host.signal(Signal::STOP);
    show.servers[0].says("gone silent");
    let before = show.host.frames().len();
    show.host.signal(Signal::CONT);
    let ticks = eventually(|| show.host.frames().get(before - 1..=before).map(Vec::from).ok_or("no frame".into()));
    assert!(ticks[1]["tick"].as_u64().unwrap() > ticks[0]["tick"].as_u64().unwrap() + 4);
    show.settles();

    show.host.kill();
    show.host = show.devices[0].start(&show.stage, "host game.toml --capacity 0");
    show.host.says("resumed 4 ballots");
    show.host.says("to start afresh, run: sage-node reset \"game\"");
    let back = show.host.shows(|frame| outcome(frame, "move")["weight"] == PLAYERS);
    assert!(show.host.frames().iter().all(|frame| outcome(frame, "poll")["weight"] == PLAYERS), "{back}");
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn an_interface_that_comes_late_is_used() {
    let (lan, stage) = (Lan::new(), Stage::new().with("game.toml", GAME));
    let (mut laptop, mut phone) = (Device::offline(), Device::offline());
    let (host, _player) = (laptop.start(&stage, "host game.toml"), phone.start(&stage, "play"));
    host.says("listening on 127.0.0.1");
    lan.plug_in(&mut laptop);
    lan.plug_in(&mut phone);
    host.shows(|frame| frame["groups"]["all"]["population"] == 1);
    host.says(&format!("listening on {}", laptop.ip));
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn two_shows_share_a_lan() {
    let (lan, stage) = (Lan::new(), Stage::new().with("game.toml", GAME));
    let devices = [(); 3].map(|()| lan.device());
    let hosts = ["red", "blue"].map(|key| {
        devices[usize::from(key == "blue")].start(&stage, &format!("host game.toml --key {key} --state-dir {key}"))
    });
    hosts.iter().for_each(|host| drop(host.says("it has another --key")));
    let mut player = devices[2].start(&stage, "play --key blue");
    player.write(json!({"action": "move", "value": "left"}));
    hosts[1].shows(|frame| outcome(frame, "move")["value"] == "left");
    assert!(hosts[0].frames().iter().all(|frame| frame["groups"]["all"]["population"] == 0));
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_confirms_nothing_says_so_and_catches_up() {
    let (laptop, stage) = (Device::offline(), Stage::new().with("game.toml", GAME));
    let script = format!(
        "mkdir disk && mount -t tmpfs -o size=64k none disk && exec {BINARY} host game.toml --state-dir disk/state"
    );
    let host = Process::start(laptop.command(&stage, "unshare").args(["--mount", "sh", "-c", &script]));
    host.shows(|_| true);
    let filler = format!("/proc/{}/cwd/disk/filler", host.child.id());
    std::fs::write(&filler, vec![0; 1 << 20]).unwrap_err();

    let mut voter = laptop.run(|| Socket::join(host.http(), "ada"));
    // The journal's last block still has room for a few.
    let mut seq = 0;
    eventually(|| {
        seq += 1;
        voter.send(json!({"action": "poll", "value": "yes", "seq": seq}));
        Some(()).filter(|()| host.stderr().contains("No space left on device")).ok_or("there is still room".into())
    });
    voter.send(json!({"action": "poll", "value": "no", "seq": 9000}));
    host.shows(|frame| outcome(frame, "poll")["value"] == "no");
    voter.send(json!({"action": "fire", "seq": 9001}));
    assert_eq!(voter.until(|reply| reply["seq"] == 9000 || reply.get("acked").is_some()), json!({"acked": [9001]}));
    std::fs::remove_file(&filler).unwrap();
    voter.until(|reply| reply["confirmed"]["seq"] == 9000);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_wall_clock_that_jumps_changes_nothing() {
    let stage = Stage::new().with("game.toml", GAME).with("clock", "+0");
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::fs::exists(&library).unwrap());
    let faked = [
        ("LD_PRELOAD", library.as_str()),
        ("FAKETIME_TIMESTAMP_FILE", "clock"),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ];
    let start = || Process::start(stage.local("host game.toml").envs(faked));
    let mut host = start();
    let mut voter = Socket::join(host.http(), "ada");
    voter.send(json!({"action": "move", "value": "left"}));
    for jump in ["+400d", "-4000d"] {
        let before = host.shows(|frame| outcome(frame, "move")["value"] == "left")["tick"].as_u64().unwrap();
        std::fs::write(stage.path("clock"), jump).unwrap();
        let after = host.shows(|frame| frame["tick"].as_u64() > Some(before + 10));
        assert!(after["tick"].as_u64() < Some(before + 1200) && outcome(&after, "move")["value"] == "left");
    }
    let epoch = |host: &Process| {
        until(|| host.status(), |status| status["apps"][0].is_object())["apps"][0]["epoch"].as_u64().unwrap()
    };
    let first = epoch(&host);
    host.kill();
    // An epoch follows the journal's last record, which is the voter's join, and neither jump of the clock.
    assert!((first + 1..first + 60_000).contains(&epoch(&start())));
}

#[test]
fn four_hundred_join_at_once_and_those_who_never_read_are_dropped() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let mut phones: Vec<Socket> = (0..400).map(|id| Socket::join(host.http(), &id.to_string())).collect();
    host.shows(|frame| frame["groups"]["all"]["population"] == 400);
    let _deaf_reader = Socket::open(host.http(), "/frames");
    phones[..10]
        .iter()
        .for_each(|phone| rustix::net::sockopt::set_socket_recv_buffer_size(phone.0.get_ref(), 4096).unwrap());
    // Each of these earns an error that names the value, and none is read.
    let mistake = tungstenite::Message::text(json!({"action": "x".repeat(200)}).to_string());
    eventually(|| {
        phones[..10].iter_mut().for_each(|phone| (0..2).for_each(|_| drop(phone.0.send(mistake.clone()))));
        Some(host.status()["clients"].take()).filter(|clients| clients == 390).ok_or("they are still there".into())
    });
    phones[10].send(json!({"action": "move", "value": "left"}));
    host.shows(|frame| outcome(frame, "move")["value"] == "left");
}

#[test]
fn reset_clears_ballots_whether_the_host_runs_or_not_and_only_for_its_owner() {
    let stage = Stage::new().with("game.toml", GAME);
    let vote = |host: &Process| {
        let mut voter = Socket::join(host.http(), "ada");
        voter.send(json!({"action": "poll", "value": "no"}));
        voter.expect("confirmed");
    };
    let reset = |words: &str, status: i32, says: &str| {
        let mut reset = stage.start(&format!("reset {words}"));
        assert_eq!(reset.finish(), status, "{words}");
        reset.says(says);
    };
    reset("game", 1, "has no state in");
    let mut host = stage.start("host game.toml");
    vote(&host);
    assert_eq!(
        crate::harness::request(host.http(), "POST /desk/reset?app=game", "Authorization: Bearer guess\r\n", "").status,
        401
    );
    assert_eq!(get(host.http(), "/desk/reset?app=game").status, 401);
    assert_eq!(get(host.http(), &format!("/desk/reset?app=game&token={}", host.token())).status, 405);
    reset("game move", 1, "has no ballot named \"move\"");
    reset("game poll", 0, "cleared 1 ballot");
    host.shows(|frame| outcome(frame, "poll")["weight"] == 0);

    vote(&host);
    host.kill();
    reset("game.toml", 0, "cleared 1 ballot");
    assert_eq!(outcome(&stage.start("host game.toml").shows(|_| true), "poll")["weight"], 0);
}

#[test]
fn stored_secrets_are_private_to_their_owner() {
    use std::os::unix::fs::MetadataExt;
    let stage = Stage::new().with("game.toml", format!("tickets = 5\n{GAME}"));
    stage.start("host game.toml --state-dir state").shows(|_| true);
    for file in ["", "key", "desk", "tickets"] {
        assert_eq!(stage.path("state").join(file).metadata().unwrap().mode() & 0o077, 0, "{file}");
    }
}

#[test]
fn a_libp2p_program_that_is_not_sage_is_left_alone() {
    let (stage, foreign) = (Stage::new().with("game.toml", GAME), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let host = stage.start(&format!("host game.toml --peer {}", foreign.local_addr().unwrap()));
    let (mut theirs, mut ours) = (foreign.accept().unwrap().0, std::net::TcpStream::connect(host.listen()).unwrap());
    // It knows multistream-select, and only TLS after that.
    theirs.write_all(b"\x13/multistream/1.0.0\n\x03na\n").unwrap();
    ours.write_all(b"\x13/multistream/1.0.0\n\x0b/tls/1.0.0\n").unwrap();
    let mut answer = [0; 24];
    ours.read_exact(&mut answer).unwrap();
    assert!(answer.ends_with(b"na\n"));
    Socket::join(host.http(), "ada");
    assert_eq!(list(&host.status()["nodes"]).len(), 1);
}

#[test]
fn at_a_limit_of_256_open_files_votes_are_confirmed_and_newcomers_are_told_why_not() {
    let stage = Stage::new().with("game.toml", GAME);
    let mut limited = stage.command("sh");
    limited.args(["-c", "ulimit -n 256 && exec \"$@\"", "sh", BINARY]);
    let mut host = Process::start(&mut stage.local_with(limited, "host game.toml"));
    let http = host.http();
    host.shows(|_| true);
    let vote = |id: usize| {
        let mut phone = Socket::open(http, "/play");
        phone.send(json!({"join": "game", "id": id.to_string()}));
        let answer = phone.next();
        if answer.get("joined").is_none() {
            assert_eq!(answer["error"]["code"], "full");
            return None;
        }
        phone.send(json!({"action": "poll", "value": "yes"}));
        phone.expect("confirmed");
        Some(phone)
    };
    let voters: Vec<Socket> = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..400).map(|id| scope.spawn(move || vote(id))));
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect()
    });
    assert!((100..256).contains(&voters.len()), "{} got in", voters.len());
    assert_eq!(host.status()["clients"], voters.len());
    assert!(host.stderr().contains("raise `ulimit -n`") && !host.stderr().contains("edit"), "{}", host.stderr());
    host.kill();
    assert_eq!(outcome(&stage.start("host game.toml").shows(|_| true), "poll")["weight"], voters.len());
}
