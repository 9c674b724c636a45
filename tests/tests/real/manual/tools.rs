//! The manual's commands for programs other than Sage's own.

use super::commands::host_example;
use super::reader::{Place, Reader};
use super::{Verdict, repository};
use crate::harness::{Stage, request};

/// These change the reader's system or need a display, so only the paths that they name are checked.
pub const SYSTEM_PROGRAMS: [&str; 4] = ["adb", "godot3", "nmcli", "sudo"];

impl Reader<'_> {
    /// Checks that the targets exist. What `cargo run` would run is checked as a command of its own.
    pub fn cargo(&mut self, arguments: &[&str], place: Place) -> Verdict {
        let mut parts = arguments.splitn(2, |&word| word == "--");
        let (own, passed_on) = (parts.next().unwrap(), parts.next().unwrap_or_default());
        let manifests = self.repository.text_under(&["node/Cargo.toml", "sim/Cargo.toml", "tests/Cargo.toml"]);
        let is_declared = |name: &str| manifests.contains(&format!("name = \"{name}\""));
        let has_file = |end: String| self.repository.has_file_ending(&end);
        for pair in own.windows(2) {
            let (kind, exists) = match *pair {
                ["--path", folder] => ("package in", repository::path(folder).join("Cargo.toml").exists()),
                ["-p" | "--bin", name] => ("package or binary", is_declared(name)),
                ["--example", name] => ("example", is_declared(name) || has_file(format!("examples/{name}.rs"))),
                ["--test", name] => {
                    ("test", has_file(format!("tests/{name}.rs")) || has_file(format!("tests/{name}/main.rs")))
                }
                _ => continue,
            };
            if !exists {
                return Err(format!("there is no {kind} {}", pair[1]));
            }
        }
        match own {
            ["test", .., "--test", _, filter] => self.test_filter(filter),
            ["run", ..] if passed_on.is_empty() => Ok(()),
            // The examples that take arguments are `sim` with an addition.
            ["run", .., "--example", _] | ["run", .., "--bin", "sim"] => self.sim(passed_on, place),
            ["run", ..] => self.sage_node(passed_on, place),
            _ => Ok(()),
        }
    }

    fn test_filter(&self, filter: &str) -> Verdict {
        let tests = self.repository.text_under(&["tests/tests/", "sim/tests/"]);
        if filter.split("::").all(|name| tests.contains(name)) {
            Ok(())
        } else {
            Err(format!("no test matches {filter}"))
        }
    }

    /// The script must be in the repository or have been saved by the page, and must mention each flag that it is given.
    pub fn script(&self, script: &str, arguments: &[&str]) -> Verdict {
        let path = if self.repository.is_path(script) { repository::path(script) } else { self.stage.path(script) };
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {script}: {error}"))?;
        match arguments.iter().filter_map(|word| word.strip_prefix("--")).find(|flag| !text.contains(flag)) {
            Some(flag) => Err(format!("{script} has no flag --{flag}")),
            None => Ok(()),
        }
    }
}

/// Makes the same request of a host on loopback, which has the example app that the address names.
pub fn curl(arguments: &[&str]) -> Verdict {
    let after = |flag: &str| arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    let target = arguments.iter().find_map(|word| word.strip_prefix("http://127.0.0.1:8400"));
    let target = target.ok_or("the address is not that of a host on this machine")?;
    let app = target.split(['?', '&']).find_map(|field| field.strip_prefix("app="));
    let stage = Stage::new();
    let host = host_example(&stage, app.unwrap_or("pong"))?;
    let method = after("-X").unwrap_or(if after("-d").is_some() { "POST" } else { "GET" });
    let header = after("-H").map(|header| header.replace("$TOKEN", &host.token()) + "\r\n").unwrap_or_default();
    let answer = request(host.http(), &format!("{method} {target}"), &header, after("-d").unwrap_or_default());
    if answer.status == 200 { Ok(()) } else { Err(format!("{} {}", answer.status, answer.body)) }
}
