//! Runs the tests in `tests/browser`, in each engine. Browsers treat localhost as secure, which would hide
//! half of what can go wrong, so they run on a private address.

use crate::harness::{BINARY, Lan, Stage};

fn run(engine: &str, file: &str) {
    let (lan, stage) = (Lan::new(), Stage::new());
    let device = lan.device();
    // For `lan.js`.
    let others = Vec::from_iter((0..if ["successors", "start"].contains(&file) { 4 } else { 0 }).map(|_| lan.device()));
    let addresses = Vec::from_iter(others.iter().map(|other| format!("{}={}", other.ip, other.namespace())));
    let script = format!("{}/browser/{file}.js", env!("CARGO_MANIFEST_DIR"));
    let mut node = device.command(&stage, "node");
    let output = node
        .args(["--test-reporter=spec", &script])
        .env("SAGE_BROWSER", engine)
        .env("SAGE_NODE", BINARY)
        .env("SAGE_IP", device.ip.to_string())
        .env("SAGE_DEVICES", addresses.join(" "))
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}{stderr}");
    println!("{stdout}");
}

macro_rules! engine {
    ($engine:ident, $needs:literal) => {
        mod $engine {
            engine!($engine, $needs, controls, connections, screens, desk, desk_updates, desk_sessions, votes, standby, scenes, legibility, cues, own_pages);
            engine!($engine, $needs, numbers, questions, tickets, shows, successors, start, editor);
            engine!($engine, $needs, games, examples);
        }
    };
    ($engine:ident, $needs:literal, $($file:ident),+) => {$(
        #[test]
        #[ignore = $needs]
        fn $file() {
            super::run(stringify!($engine), &stringify!($file).replace('_', "-"));
        }
    )+};
}

engine!(chromium, "needs root, Chromium and `npm ci`");
engine!(firefox, "needs root, Firefox and `npm ci`");
engine!(webkit, "needs root, WebKitWebDriver, gjs with WebKit2 4.1, Xvfb and `npm ci`");

#[test]
#[ignore = "needs root, Chromium and `npm ci`"]
fn joining() {
    run("chromium", "joining");
}

#[test]
#[ignore = "needs root, Chromium and `npm ci`"]
fn layout() {
    run("chromium", "layout");
}
