//! The desk's orders by OSC.

use std::net::{SocketAddr, UdpSocket};

use serde_json::json;

use crate::harness::{GAME, Process, Socket, Stage, outcome, until};

const SCENES: &str = "scene = [{ name = 'one' }, { name = 'act two' }, { name = 'three' }]\n";
const NEXT: &[u8] = b"/sage/game/next\0,\0\0\0";

fn host(keys: &str) -> (Stage, Process, SocketAddr) {
    let stage = Stage::new().with("game.toml", format!("{GAME}{SCENES}[[input]]\ntype = 'osc'\n{keys}"));
    let host = stage.start("host game.toml");
    let address = host.says("taking orders by OSC at ").parse().unwrap();
    (stage, host, address)
}

#[test]
#[ignore = "needs liblo's oscsend"]
fn liblo_gives_the_desks_orders() {
    let (stage, host, address) = host("listen = '127.0.0.1:0'");
    let send = |words: &[&str]| {
        assert!(
            stage
                .command("oscsend")
                .args(["127.0.0.1", &address.port().to_string()])
                .args(words)
                .status()
                .unwrap()
                .success()
        );
    };
    let mut phone = Socket::join(host.http(), "ada");
    send(&["/sage/game/go", "s", "act two"]);
    host.shows(|frame| frame["scene"] == "act two");
    send(&["/sage/game/back", "f", "1"]);
    send(&["/sage/game/next", "f", "0"]);
    send(&["/sage/game/override/tilt", "f", "32"]);
    assert_eq!(host.shows(|frame| outcome(frame, "tilt")["value"] == 32.0)["scene"], "one");
    send(&["/sage/game/override", "sfi", "tilt", "-32", "600000"]);
    host.shows(|frame| outcome(frame, "tilt")["value"].as_f64().is_some_and(|tilt| (1.0..32.0).contains(&tilt)));
    send(&["/sage/game/press", "s", "fire"]);
    send(&["/sage/game/cue", "ssi", "Goal!", "red", "200"]);
    assert_eq!(phone.expect("cue"), json!({"text": "Goal!", "color": "#ff0000", "vibrate_ms": 200}));
    send(&["/sage/game/close"]);
    host.shows(|frame| frame["closed"] == json!(["poll"]));
    assert_eq!(host.frames().iter().filter(|frame| outcome(frame, "fire")["value"] == 1).count(), 1);
    assert!(!host.stderr().contains("refused"), "{}", host.stderr());
}

#[test]
fn old_senders_faders_toggles_and_mixed_bundles_do_what_they_mean() {
    let keys = "listen = '127.0.0.1:0'\n[[output]]\ntype = 'keys'\nkey = [{ action = 'fire', key = 'x' }]";
    let stage = Stage::new().with("game.toml", format!("{GAME}{SCENES}[[input]]\ntype = 'osc'\n{keys}"));
    let host = Process::start(stage.local("host game.toml").env_remove("DISPLAY"));
    let address: SocketAddr = host.says("taking orders by OSC at ").parse().unwrap();
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |packet: &[u8]| sender.send_to(packet, address).unwrap();

    send(b"/sage/game/next\0");
    send(b"/sage/game/next\0\0\0\0\0");
    send(&[b"/sage/game/override/tilt\0\0\0\0,sif\0\0\0\0Fader\0\0\0\0\0\0\x01", &75.0_f32.to_be_bytes()[..]].concat());
    assert_eq!(host.shows(|frame| outcome(frame, "tilt")["value"] == 32.0)["scene"], "act two");

    for state in [1, 0] {
        send(&[b"/sage/game/arm\0\0,i\0\0\0\0\0", &[state][..]].concat());
        until(|| host.desk(), |desk| desk["apps"][0]["armed"] == (state == 1));
    }

    let bundle = |other: &[u8]| {
        let size = (other.len() as u32).to_be_bytes();
        [b"#bundle\0\0\0\0\0\0\0\0\x01", &size[..], other, b"\0\0\0\x14/sage/game/back\0,\0\0\0"].concat()
    };
    send(NEXT);
    host.shows(|frame| frame["scene"] == "three");
    send(&bundle(b"/mixer\0\0,S\0\0mute\0\0\0\0"));
    host.shows(|frame| frame["scene"] == "act two");
    assert!(!host.stderr().contains("refused"), "{}", host.stderr());
    send(&bundle(b"/sage/quiz/next\0,\0\0\0"));
    host.shows(|frame| frame["scene"] == "one");
    host.says("\"/sage/quiz/next\": there is no such app here");
}

#[test]
fn the_default_port_is_below_those_of_qlab_and_those_that_the_system_hands_out() {
    let stage = Stage::new().with("game.toml", format!("{GAME}[[input]]\ntype = 'osc'"));
    let mut check = stage.start("check game.toml");
    assert_eq!(check.finish(), 0);
    assert!(check.stdout().contains(r#""listen": "127.0.0.1:9100""#), "{}", check.stdout());
}

#[test]
fn a_bad_packet_gets_one_warning_and_changes_nothing() {
    let (_stage, host, address) = host("listen = '127.0.0.1:0'");
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    let bundle = [b"#bundle\0\0\0\0\0\0\0\0\x01\0\0\0\x14", NEXT, b"\0\0\0\x14/sage/game/nxt\0\0,\0\0\0"].concat();
    let long = [NEXT, &[0; 5000]].concat();
    let bad: [(&[u8], &str); 5] = [
        (b"\x1b[2J\xff", "it is not OSC"),
        (&bundle, "\"/sage/game/nxt\": the desk has no such order"),
        (&long, "it has over 4096 bytes"),
        (b"/sage/gaem/next\0,\0\0\0", "there is no such app here; there is: \"game\""),
        (b"/sage/game/go\0\0\0,s\0\0four\0\0\0\0", "has no scene \"four\""),
    ];
    for (packet, cause) in bad.iter().chain(&bad) {
        sender.send_to(packet, address).unwrap();
        host.says(cause);
    }
    assert!(host.desk()["warnings"].to_string().contains("OSC from 127.0.0.1 is refused"));
    sender.send_to(NEXT, address).unwrap();
    host.shows(|frame| frame["scene"] == "act two");
    assert_eq!((host.stderr().matches("is refused").count(), &host.frame()["scene"]), (bad.len(), &json!("act two")));
}

#[cfg(target_os = "linux")]
#[test]
fn only_the_listed_senders_are_obeyed_and_the_room_cannot_be_one() {
    let (stage, host, address) = host("listen = '127.0.0.1:0'\nfrom = ['127.0.0.2']");
    for sender in ["127.0.0.3:0", "127.0.0.2:0"] {
        UdpSocket::bind(sender).unwrap().send_to(NEXT, address).unwrap();
    }
    host.says("OSC from 127.0.0.3 is refused: that address is not in the input's `from`");
    host.shows(|frame| frame["scene"] == "act two");

    stage.save("open.toml", format!("{GAME}[[input]]\ntype = 'osc'\nlisten = '0.0.0.0:9100'"));
    let mut check = stage.start("check open.toml");
    assert!(check.finish() == 2 && check.stderr().contains("anybody in the room could give orders"));
}
