//! Sage against other people's implementations, and the examples.

use serde_json::json;

use crate::harness::{GAME, Lan, PONG, Process, ROOT, Socket, Stage, eventually, get, until};

fn prints(process: &Process, words: &str) {
    eventually(|| {
        process.stdout().contains(words).then_some(()).ok_or(format!("no {words:?} in:\n{}", process.stdout()))
    });
}

#[test]
#[ignore = "needs root, liblo-tools and tests/requirements.txt"]
fn other_receivers_read_every_output_across_a_lan_with_no_routes() {
    let lan = Lan::new();
    let (laptop, rig) = (lan.device(), lan.device());
    // Sage finds the interface for multicast by itself, and the receiver does not.
    rig.sh("ip route add 224.0.0.0/4 dev eth0");
    let channels = "universe = 7\nchannel = [{ number = 1, action = 'tilt', fine = true, smooth_ms = 100 }, \
        { number = 4, action = 'move', choice = 'left', range = [0, 100], slew_ms = 300 }, { number = 6, value = 9 }]";
    let outputs = format!(
        "[[output]]\ntype = 'sacn'\npriority = 120\n{channels}\n[[output]]\ntype = 'artnet'\nto = '192.168.77.255'\n{channels}
        [[output]]\ntype = 'osc'\nto = '{0}:9000'\n[[output]]\ntype = 'osc'\nto = '{0}:9001'\nbundle = true\nnumbers = 'int'",
        rig.ip
    );
    let stage = Stage::new().with("game.toml", format!("{GAME}{outputs}"));
    let dmx = Process::start(rig.command(&stage, "python3").arg(format!("{ROOT}/tests/receivers/dmx.py")));
    let dumps = ["9000", "9001"].map(|port| Process::start(rig.command(&stage, "oscdump").args(["-L", port])));
    prints(&dmx, "ready");

    let host = laptop.start(&stage, "host game.toml");
    let mut phone = rig.run(|| Socket::join(host.http(), "ada"));
    phone.send(json!({"action": "tilt", "value": 32}));
    phone.send(json!({"action": "move", "value": "left"}));
    prints(&dmx, r#"{"sacn": [191, 255, 0, 100, 0, 9], "source": "Sage", "priority": 120}"#);
    prints(&dmx, r#"{"artnet": [191, 255, 0, 100, 0, 9]}"#);
    prints(&dumps[0], "/sage/game/all/move si \"left\" 1");
    prints(&dumps[0], "/sage/game/all/tilt fi 32.000000 1");
    prints(&dumps[1], "/sage/game/all/tilt ii 32 1");
}

#[test]
#[ignore = "needs tests/requirements.txt"]
fn the_python_example_plays_and_prometheus_reads_the_metrics() {
    let stage = Stage::new().with("pong.toml", PONG.replace("\"Racket 2\"", r#"'"2" \'"#));
    let host = stage.start("host pong.toml");
    until(|| host.status(), |status| status["apps"][0]["live"] == true);
    let python = |words: [&str; 2]| Process::start(stage.command("python3").args(words));
    let _source = python([&format!("{ROOT}/examples/source.py"), &host.http().to_string()]);
    host.shows(|frame| frame["groups"]["Racket 1"]["actions"]["move"]["value"] == "left");

    let reads = "import sys; from prometheus_client.parser import text_string_to_metric_families as read\n\
        for family in read(sys.stdin.read()): print(family.name, family.type, [(s.labels.get('group'), s.value) for s in family.samples])";
    let mut parser = python(["-c", reads]);
    parser.write(get(host.http(), "/metrics").body);
    assert_eq!(parser.finish(), 0);
    prints(&parser, r#"sage_population gauge [('Racket 1', 1.0), ('"2" \\', 0.0)]"#);
    prints(&parser, "sage_ticks counter");
}
