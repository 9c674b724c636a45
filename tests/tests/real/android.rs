//! What is different on a phone, with stand-ins for Termux's programs and the calls that Android refuses denied.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::harness::{BINARY, GAME, Lan, PONG, Process, Stage, eventually, list, outcome, until};

/// Starts `node` with a shell script standing in for one of Termux's programs.
fn under_termux(stage: &Stage, program: &str, script: &str, mut node: Command) -> Process {
    stage.save(program, format!("#!/bin/sh\n{script}"));
    std::fs::set_permissions(stage.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", stage.path("").display(), std::env::var("PATH").unwrap());
    Process::start(node.env("PATH", path).env("TERMUX_VERSION", "0.118"))
}

#[test]
fn play_steers_by_termux_sensor_and_lets_go_of_it() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    // The left edge is 22.5° down.
    let sensor = r#"[ "$1" = -c ] && exec touch released
        [ "$2" = accel ] || exec echo 'No valid sensors were registered!'
        echo '{}'
        while printf '{\n  "BMI160 Accelerometer": {\n    "values": [\n      3.754124,\n      0,\n      9.063258\n    ]\n  }\n}\n'; do sleep 0.05; done"#;
    let words = format!("play --peer http://{}/?code=1 --tilt", host.http());
    let mut player = under_termux(&stage, "termux-sensor", sensor, stage.local(&words));
    host.shows(|frame| {
        outcome(frame, "move")["value"] == "left"
            && outcome(frame, "tilt")["value"].as_f64().map(f64::round) == Some(-32.0)
    });
    player.signal(rustix::process::Signal::INT);
    assert_eq!(player.finish(), 0);
    eventually(|| stage.path("released").exists().then_some(()).ok_or("the sensor is still on".into()));

    let mut wrong = Process::start(stage.local(&format!("{words}=barometer")).env("PATH", stage.path("")));
    assert_eq!(wrong.finish(), 1);
    wrong.says("gives no readings");
}

#[test]
#[ignore = "needs root, to hide this machine's own battery"]
fn a_low_battery_halves_the_capacity() {
    let stage = Stage::new();
    let mut command = stage.command("unshare");
    let hide = r#"supplies=/sys/class/power_supply; [ ! -d $supplies ] || mount -t tmpfs none $supplies && exec "$@""#;
    command.args(["--mount", "sh", "-c", hide, "sh", BINARY]);
    let battery = r#"echo '{"health": "GOOD", "percentage": 12, "plugged": "UNPLUGGED", "status": "DISCHARGING"}'"#;
    let phone = under_termux(&stage, "termux-battery-status", battery, stage.local_with(command, "serve --class high"));
    until(|| phone.status(), |status| status["capacity"] == 2);
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn where_netlink_or_multicast_is_refused_it_says_so_once_and_serves_by_the_qr_codes_address() {
    let (lan, stage) = (Lan::new(), Stage::new().with("pong.toml", PONG));
    let (laptop, phone) = (lan.device(), lan.device());
    let host = laptop.start(&stage, "host pong.toml");
    for (call, argument, value) in
        [(libc::SYS_socket, 0, libc::AF_NETLINK), (libc::SYS_setsockopt, 2, libc::IP_ADD_MEMBERSHIP)]
    {
        let condition =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value as u64).unwrap();
        let (rules, refusal) =
            ([(call, vec![SeccompRule::new(vec![condition]).unwrap()])], SeccompAction::Errno(libc::EACCES as u32));
        let filter =
            SeccompFilter::new(rules.into(), SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into().unwrap());
        let program: BpfProgram = filter.unwrap().try_into().unwrap();
        // A filter holds for one thread, and what that starts.
        let server = phone.run(|| {
            seccompiler::apply_filter(&program).unwrap();
            phone.start(&stage, &format!("--peer http://{}", host.http()))
        });
        assert_eq!(server.listen().ip(), phone.ip);
        until(
            || laptop.run(|| server.status()),
            |status| list(&status["tasks"][0]["tree"]).iter().any(|seat| seat["id"] == status["id"]),
        );
        server.says("cannot look for nodes by multicast");
        let log = server.stderr();
        assert_eq!(
            [log.matches("multicast").count(), log.matches("list its interfaces").count()],
            [1, usize::from(argument == 0)],
            "{log}"
        );
    }
}
