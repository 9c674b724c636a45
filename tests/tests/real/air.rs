//! Real nodes and the real `/sage.js` on one emulated radio channel.

use serde_json::Value as Json;

use crate::harness::{Device, Lan, Process, ROOT, Stage, eventually, get, outcome, until};

const APP: &str = r#"
name = "air"
action = [{ name = "move", choices = ["left", "middle", "right"], ttl_ms = 350 }]
"#;
const PEOPLE: u64 = 120;

#[test]
#[ignore = "needs root, tc, Node and Debian's node-ws"]
fn a_full_channel_counts_everybody_tells_the_operator_and_gives_all_back() {
    let (room, stage) = (Device::offline(), Stage::new().with("air.toml", APP));
    // On the app's own terms the crowd would make 3,000 packets a second.
    room.sh(&format!("{ROOT}/tests/air/channel 800"));
    let host =
        room.start(&stage, "host air.toml --no-mdns --listen 127.0.0.1:7400 --http 127.0.0.1:8400 --state-dir a");
    let server = room.start(&stage, "--no-mdns --listen 127.0.0.1:7401 --http 127.0.0.1:8401 --peer 127.0.0.1:7400");
    server.says("serving");
    let phones =
        [&format!("{ROOT}/tests/air/phones.js"), "--origin", "http://127.0.0.1:8400", "--people", &PEOPLE.to_string()];
    let _phones = Process::start(room.command(&stage, "node").args(phones));
    let read = |path: &str| room.run(|| get(host.http(), path).body);
    let status = || serde_json::from_str::<Json>(&read("/status")).unwrap();
    let links =
        |status: &Json| [0, 1].iter().filter_map(|&node| status["nodes"][node]["clients"].as_u64()).sum::<u64>();
    let counts_everybody = || {
        let all = host.frames().iter().rev().take_while(|frame| outcome(frame, "move")["weight"] == PEOPLE).count();
        (all >= 15).then_some(()).ok_or(format!("the last {all} frames have everybody"))
    };

    host.says("The Wi-Fi is full for about");
    until(status, |status| status["apps"][0]["air"]["level"].as_u64() > Some(2) && links(status) == PEOPLE);
    eventually(counts_everybody);
    assert!(read("/metrics").contains("sage_wifi_full{app=\"air\"} 1"));
    let log = host.stderr();
    let token = log.split_once("token=").unwrap().1.lines().next().unwrap();
    let desk = || Json::from(read(&format!("/desk/state?token={token}")));
    until(desk, |desk| {
        ["The Wi-Fi is full", "one link", "a cable"].iter().all(|words| desk.to_string().contains(words))
    });

    room.sh(&format!("{ROOT}/tests/air/channel 100000"));
    host.says("has room again");
    until(status, |status| status["apps"][0]["air"]["level"] == 0 && links(status) == 2 * PEOPLE);
}

#[test]
#[ignore = "needs root, TUN devices, Node, Debian's node-ws, and `cargo build --example radio`"]
fn a_crowd_that_loads_the_page_at_once_gets_in_through_an_access_point() {
    let node = std::path::Path::new(env!("CARGO_BIN_EXE_sage-node-under-test"));
    let mut bench = std::process::Command::new("node");
    bench.arg(format!("{ROOT}/tests/air/bench.js")).arg("--node").arg(node);
    bench.arg("--radio").arg(node.with_file_name("examples/radio"));
    bench.args("--people 100 --servers 1 --busy 0.7 --arrive 0 --settle 10 --seconds 5".split(' '));
    let output = bench.output().unwrap();
    let table = String::from_utf8_lossy(&output.stdout);
    let row = table.lines().find(|row| row.contains("Sage"));
    assert!(row.is_some_and(|row| !row.contains("never")), "{table}{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs root and tc"]
fn doctor_and_a_rehearsal_measure_the_channel() {
    let (lan, stage) = (Lan::new(), Stage::new().with("air.toml", APP));
    let (here, there) = (lan.device(), lan.device());
    let host = there.start(&stage, "host air.toml --no-mdns --state-dir a");
    // About 450 packets a second one way, and so 900 in all.
    here.sh("tc qdisc add dev eth0 root stab overhead 1000 tbf rate 4mbit burst 5000 latency 1s");
    let mut doctor = here.start(&stage, &format!("doctor --no-mdns --people 2000 --peer {}", host.listen()));
    assert_eq!(doctor.finish(), 1);
    assert!(
        doctor.stdout().contains("PROBLEM  Wi-Fi: the channel to 192.168.77.2:8400 carries"),
        "{}",
        doctor.stdout()
    );

    let words = "crowd air --sources 5 --seconds 1 --json --server 192.168.77.2:8400";
    let mut crowd = Process::start(here.command(&stage, env!("CARGO_BIN_EXE_sim-under-test")).args(words.split(' ')));
    assert_eq!(crowd.finish(), 0);
    let channel = crowd.frame()["channel"].take();
    assert!((1..=1000).contains(&channel["packets_a_second"].as_u64().unwrap()), "{channel}");
    assert!(channel["people_moving"].as_u64() < channel["people_at_most"].as_u64(), "{channel}");
}
