//! Runs the tests in `tests/browser`, in Chromium. Browsers treat localhost as secure, which would hide
//! half of what can go wrong, so they run on a private address.

use crate::harness::{BINARY, Lan, Stage};

fn run(file: &str) {
    let (lan, stage) = (Lan::new(), Stage::new());
    let device = lan.device();
    let script = format!("{}/browser/{file}", env!("CARGO_MANIFEST_DIR"));
    let mut node = device.command(&stage, "node");
    let output = node
        .args(["--test-reporter=spec", &script])
        .env("SAGE_NODE", BINARY)
        .env("SAGE_IP", device.ip.to_string())
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}{stderr}");
    println!("{stdout}");
}

#[test]
#[ignore = "needs root, Chromium and `npm ci`"]
fn controls() {
    run("controls.js");
}

#[test]
#[ignore = "needs root, Chromium and `npm ci`"]
fn connections() {
    run("connections.js");
}

#[test]
#[ignore = "needs root, Chromium and `npm ci`"]
fn screens() {
    run("screens.js");
}

#[test]
#[ignore = "needs root, Chromium and `npm ci`"]
fn desk() {
    run("desk.js");
}
