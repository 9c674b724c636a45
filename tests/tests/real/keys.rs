//! Keys, as `xev` sees them on an X server.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{GAME, Process, Socket, Stage, eventually, outcome, until};

const KEYS: &str = "scene = [{ name = 'one' }, { name = 'two' }]
[[output]]
type = 'keys'
key = [{ action = 'move', choice = 'left', key = 'Left' }, { action = 'fire', key = 'Space' }]
";

struct Desktop {
    stage: Stage,
    display: String,
    xev: Process,
    /// How many of its events have been checked.
    checked: usize,
    _server: Process,
}

impl Desktop {
    fn new(keys: &str) -> Self {
        let stage = Stage::new().with("game.toml", format!("{GAME}{KEYS}{keys}"));
        let server =
            Process::start(stage.command("Xvfb").args(["-displayfd", "1", "-r", "-noreset", "-nolisten", "tcp"]));
        let display = eventually(|| {
            server.stdout().parse::<u32>().map(|number| format!(":{number}")).map_err(|_| server.stderr())
        });
        let xev = Process::start(stage.command("xev").args(["-display", &display, "-root", "-event", "keyboard"]));
        let is_watched =
            || stage.command("xwininfo").args(["-display", &display, "-root", "-events"]).output().unwrap().stdout;
        eventually(|| String::from_utf8_lossy(&is_watched()).contains("KeyPress").then_some(()).ok_or(xev.stderr()));
        Self { stage, display, xev, checked: 0, _server: server }
    }

    fn start(&self, words: &str) -> Process {
        Process::start(self.stage.local(words).env("DISPLAY", &self.display).env_remove("WAYLAND_DISPLAY"))
    }

    /// Waits for exactly these next events, each like `+Left` or `-Left`.
    #[track_caller]
    fn expect(&mut self, wanted: &[&str]) {
        let event = |text: &str| {
            let (_, name) = text.split_once("(keysym ")?.1.split_once(')')?.0.split_once(", ")?;
            Some(format!("{}{name}", if text.contains("KeyPress event") { '+' } else { '-' }))
        };
        let events = || Vec::from_iter(self.xev.stdout().split("\n\n").filter_map(event).skip(self.checked));
        let seen =
            eventually(|| Some(events()).filter(|seen| seen.len() >= wanted.len()).ok_or(format!("{:?}", events())));
        assert_eq!(seen, wanted);
        self.checked += wanted.len();
    }
}

fn hold_left(host: &Process) -> Socket {
    let mut phone = Socket::join(host.http(), "ada");
    phone.send(json!({"action": "move", "value": "left"}));
    host.shows(|frame| outcome(frame, "move")["value"] == "left");
    phone
}

#[test]
#[ignore = "needs Xvfb and x11-utils"]
fn keys_follow_the_crowd_while_they_are_armed_and_come_up_at_every_break() {
    let mut desktop = Desktop::new("");
    let mut host = desktop.start("host game.toml");
    let mut phone = hold_left(&host);
    phone.send(json!({"action": "fire"}));
    until(|| host.frame()["totals"].clone(), |totals| totals["all"]["fire"]["value"] == 1);
    assert_eq!(host.desk()["apps"][0]["armed"], false);
    for (order, events) in [
        ("arm", &["+Left"][..]),
        ("press", &["+space", "-space"]),
        ("disarm", &["-Left"]),
        ("arm", &["+Left"]),
        ("freeze", &["-Left"]),
        ("release", &["+Left"]),
        ("next", &["-Left", "+Left"]),
    ] {
        assert_eq!(host.order(order).status, 200);
        desktop.expect(events);
    }
    (0..3).for_each(|_| phone.send(json!({"action": "fire"})));
    desktop.expect(&["+space", "-space"].repeat(3));
    desktop.stage.save("game.toml", format!("{GAME}{}", KEYS.replace("'Left'", "'a'")));
    desktop.expect(&["-Left", "+a"]);
    host.signal(Signal::INT);
    assert_eq!(host.finish(), 0);
    desktop.expect(&["-a"]);
}

#[test]
#[ignore = "needs Xvfb and x11-utils"]
fn keys_come_up_when_the_host_hangs_or_is_killed() {
    let mut desktop = Desktop::new("armed = true");
    let mut host = desktop.start("host game.toml");
    let _phone = hold_left(&host);
    desktop.expect(&["+Left"]);
    host.signal(Signal::STOP);
    desktop.expect(&["-Left"]);
    host.signal(Signal::CONT);
    desktop.expect(&["+Left"]);
    host.kill();
    desktop.expect(&["-Left"]);
}

#[test]
#[ignore = "needs Xvfb and x11-utils"]
fn a_key_is_the_one_that_the_file_names_in_any_layout() {
    let mut desktop = Desktop::new("");
    let bindings = "{ action = 'move', choice = 'left', key = '1' }, { action = 'fire', key = '/' }";
    desktop.stage.save("game.toml", format!("{GAME}[[output]]\ntype = 'keys'\narmed = true\nkey = [{bindings}]"));
    let mut host = desktop.start("host game.toml");
    let mut phone = Socket::join(host.http(), "ada");
    let shifted = ["+Shift_L", "+slash", "-slash", "-Shift_L"];
    for (layout, events) in [("us", &["+slash", "-slash"][..]), ("de", &shifted), ("de,us", &shifted), ("fr", &shifted)]
    {
        let words = format!("-display {} -layout {layout}", desktop.display);
        assert!(desktop.stage.command("setxkbmap").args(words.split(' ')).status().unwrap().success());
        phone.send(json!({"action": "fire"}));
        desktop.expect(events);
    }
    phone.send(json!({"action": "move", "value": "left"}));
    desktop.expect(&["+Shift_L", "+1"]);
    host.kill();
    desktop.expect(&["-1", "-Shift_L"]);
}

#[test]
#[ignore = "needs Xvfb and x11-utils"]
fn a_handover_moves_the_keys_to_the_other_hosts_desktop() {
    let [mut first, mut second] = ["armed = true"; 2].map(Desktop::new);
    let host = first.start("host game.toml --key secret");
    let _phone = hold_left(&host);
    let _standby = second.start(&format!("host game.toml --key secret --peer {}", host.listen()));
    until(|| host.status(), |status| status["hosting"][0]["in_step"] == true);
    first.expect(&["+Left"]);
    second.expect(&[]);
    assert_eq!(host.order("handover").status, 200);
    first.expect(&["-Left"]);
    second.expect(&["+Left"]);
}

#[test]
fn a_host_with_no_desktop_says_so_and_goes_on() {
    let stage = Stage::new().with("game.toml", format!("{GAME}{KEYS}"));
    let host = Process::start(stage.local("host game.toml").env_remove("DISPLAY"));
    host.says("cannot press keys: ");
    assert!(host.desk()["warnings"].to_string().contains("start the host from the desktop"));
    hold_left(&host);
}
