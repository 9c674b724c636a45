//! `sage-node doctor`, at venues that have each fault.

use crate::harness::{BINARY, Device, Lan, Process, Stage};

fn diagnose(device: &Device, stage: &Stage, words: &str) -> (i32, String) {
    let mut doctor = device.start(stage, &format!("doctor {words}"));
    (doctor.finish(), doctor.stdout())
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn it_tells_no_multicast_from_unreachable_and_from_a_firewall() {
    let (lan, stage) = (Lan::new(), Stage::new());
    let (here, there) = (lan.device(), lan.device());
    there.start(&stage, "--no-mdns").says("listening");
    let node = there.start(&stage, "");
    let words = format!("--people 200 --peer {}", node.listen());
    for (rules, status, said, unsaid) in [
        ("", 0, "multicast: another node was heard", "PROBLEM"),
        ("ip daddr 224.0.0.0/4 drop", 1, "there is no multicast", "unreachable"),
        (
            "ip protocol tcp drop",
            1,
            "192.168.77.2:7400 is unreachable\n         Turn off client isolation",
            "no multicast",
        ),
        ("tcp dport 8400 drop", 1, "192.168.77.2:8400 is unreachable", "7400 is unreachable"),
    ] {
        lan.filter(rules);
        let (code, report) = diagnose(&here, &stage, &words);
        assert!(code == status && report.contains(said) && !report.contains(unsaid), "{rules}:\n{report}");
    }
    let (code, report) = diagnose(&here, &stage, "--no-mdns --peer http://192.168.77.2:8400");
    assert!(code == 1 && report.contains("192.168.77.2:8400 is unreachable"), "{report}");
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn it_finds_no_network_a_small_subnet_a_taken_port_and_few_files() {
    let (lan, stage, offline) = (Lan::new(), Stage::new(), Device::offline());
    let (device, node) = (lan.device(), offline.start(&stage, "--no-mdns"));
    let (_, report) = diagnose(&offline, &stage, &format!("--no-mdns --http {}", node.http()));
    assert!(report.contains("is on no network") && report.contains("PROBLEM  port for phones"), "{report}");

    let (code, report) = diagnose(&offline, &stage, "--no-mdns --peer stage.invalid");
    assert!(code == 1 && report.contains("no device has the name in stage.invalid"), "{report}");

    let mut doctor =
        Process::start(device.command(&stage, "prlimit").args(["--nofile=64:256", BINARY, "doctor", "--no-mdns"]));
    assert_eq!(doctor.finish(), 1);
    let report = doctor.stdout();
    assert!(
        report.contains("room for 254 devices, and 400") && report.contains("/23") && report.contains("may have 256"),
        "{report}"
    );
}
