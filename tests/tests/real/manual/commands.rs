//! The manual's `sage-node` and `sim` commands. They are run on loopback and at a small size, or else parsed.

use std::process::Command;
use std::sync::LazyLock;

use super::page::Code;
use super::reader::{Place, Reader};
use super::{Verdict, repository};
use crate::harness::{BINARY, Process, Stage, eventually};

const SIM: &str = env!("CARGO_BIN_EXE_sim-under-test");

/// The most that each of these flags is given, so that a simulation is quick.
const SIZES: [(&str, u32); 5] = [("--sources", 8), ("--runs", 1), ("--high", 2), ("--medium", 2), ("--low", 2)];

/// A command with one of these would leave loopback, or needs votes that a page does not cast.
const PARSED_ONLY: [&str; 8] =
    ["doctor", "--peer", "--listen", "--http", "--advertise", "--server", "--archive", "--players"];

/// Both man pages, which have every flag of every command.
static MAN_PAGES: LazyLock<String> = LazyLock::new(|| {
    let man = |program| output(Command::new(program).arg("man")).unwrap();
    [BINARY, SIM].map(man).concat().replace("\\-", "-").replace("\\fB", " ").replace("\\fR", " ")
});

impl Reader<'_> {
    pub fn sage_node(&mut self, arguments: &[&str], place: Place) -> Verdict {
        if place == Place::Inline || arguments.iter().any(|word| PARSED_ONLY.contains(word)) {
            return self.parse(BINARY, arguments);
        }
        self.has_own_files |= arguments.first() == Some(&"init");
        let arguments = self.with_files(arguments)?;
        let mut command = self.stage.local("");
        command.args(&arguments);
        match Vec::from_iter(arguments.iter().map(String::as_str)).as_slice() {
            [] => {
                Process::start(&mut command).says("listening on ");
                Ok(())
            }
            ["host" | "demo" | "replay", ..] => self.start_host(&mut command, &arguments),
            ["status" | "watch", ..] => {
                let peer = self.host_of("app")?.listen().to_string();
                let is_endless = arguments[0] == "watch" && !arguments.contains(&"--ticks".into());
                succeeds(command.args(["--peer", &peer]).args(is_endless.then_some("--ticks=1")))
            }
            ["export" | "reset" | "desk", app, ..] => {
                self.host_of(app)?;
                succeeds(&mut command)
            }
            _ => succeeds(&mut command),
        }
    }

    pub fn sim(&mut self, arguments: &[&str], place: Place) -> Verdict {
        self.parse(SIM, arguments)?;
        if arguments.iter().any(|word| PARSED_ONLY.contains(word)) {
            return Ok(());
        }
        let mut command = self.stage.command(SIM);
        match arguments {
            ["run" | "compare" | "qos", _, ..] if !arguments.iter().any(|word| is_placeholder(word)) => {
                let mut arguments = self.with_files(arguments)?;
                for (flag, most) in SIZES {
                    cap(&mut arguments, flag, most);
                }
                shorten_sweeps(&mut arguments);
                succeeds(command.args(arguments))
            }
            ["crowd", app, ..] if place == Place::Block => {
                let mut arguments = self.with_files(arguments)?;
                cap(&mut arguments, "--sources", 8);
                cap(&mut arguments, "--seconds", 1);
                let peer = self.host_of(app)?.listen().to_string();
                succeeds(command.args(arguments).args(["--no-mdns", "--peer", &peer]))
            }
            // The other studies take minutes.
            _ => Ok(()),
        }
    }

    /// Flags that a sentence names must be those of Sage's programs, or of another command on the page.
    pub fn flags(&self, words: &[&str]) -> Verdict {
        let commands = self.page.code.iter().map(|(_, code)| match code {
            Code::Block(block) => block.text.as_str(),
            Code::Inline(text) if !text.starts_with("--") => text,
            Code::Inline(_) => "",
        });
        let known = Vec::from_iter(commands.chain([MAN_PAGES.as_str()]).flat_map(str::split_whitespace));
        match words.iter().find(|word| word.starts_with("--") && !known.contains(word)) {
            Some(flag) => Err(format!("no command has the flag {flag}")),
            None => Ok(()),
        }
    }

    pub fn check_app(&self, file: &str) -> Result<String, String> {
        output(self.stage.command(BINARY).args(["check", file]))
    }

    /// clap reads the words from the left, so it refuses a wrong word or value before it obeys a `--help` at the end.
    fn parse(&self, program: &str, arguments: &[&str]) -> Verdict {
        let arguments = arguments.iter().map(|&word| match word {
            "SHELL" => "bash",
            "IP:PORT" => "127.0.0.1:1",
            _ if is_placeholder(word) => "1",
            _ => word,
        });
        succeeds(self.stage.command(program).args(arguments).arg("--help"))
    }

    /// Makes the repository's paths absolute, and lends the page any app file that it takes for granted.
    fn with_files(&self, arguments: &[&str]) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        for &word in arguments {
            if self.repository.is_path(word) {
                words.push(repository::path(word).display().to_string());
                continue;
            }
            if word.ends_with(".toml") && !self.has_own_files && !self.stage.path(word).exists() {
                succeeds(self.stage.command(BINARY).args(["init", word]))?;
            }
            words.push(word.into());
        }
        Ok(words)
    }

    /// The page's running host, or a lent one that has this app.
    fn host_of(&mut self, app: &str) -> Result<&Process, String> {
        if self.host.is_none() && !self.has_own_files {
            self.sage_node(&["host", &format!("{app}.toml")], Place::Block)?;
        }
        self.host.as_ref().ok_or("the page has started no host".into())
    }

    /// Ends the last host as Ctrl-C does, and leaves this one running.
    fn start_host(&mut self, command: &mut Command, arguments: &[String]) -> Verdict {
        if let Some(mut host) = self.host.take() {
            if host.child.try_wait().unwrap().is_none() {
                host.signal(rustix::process::Signal::INT);
            }
            host.finish();
        }
        for file in arguments.iter().filter(|word| word.ends_with(".toml")) {
            let app: serde_json::Value = serde_json::from_str(&self.check_app(file)?).unwrap();
            // Outputs would send to the network, or press keys.
            if ["outputs", "inputs"].iter().any(|key| app[key].as_array().is_some_and(|list| !list.is_empty())) {
                return self.parse(BINARY, &Vec::from_iter(arguments.iter().map(String::as_str)));
            }
        }
        self.host = Some(hosting(command)?);
        Ok(())
    }
}

/// Hosts one of the repository's own apps.
pub fn host_example(stage: &Stage, app: &str) -> Result<Process, String> {
    hosting(stage.local("host").arg(repository::path(&format!("node/apps/{app}.toml"))))
}

/// Starts a host, and waits until it has made a few frames or has ended.
fn hosting(command: &mut Command) -> Result<Process, String> {
    let mut host = Process::start(command);
    let has_ended = eventually(|| match host.child.try_wait().unwrap() {
        None if host.frames().len() < 3 => Err("the host makes no frames".into()),
        status => Ok(status.is_some()),
    });
    if has_ended && host.finish() != 0 { Err(host.stderr()) } else { Ok(host) }
}

/// Whether the word stands for something, as `N` and `APP.toml` do.
fn is_placeholder(word: &str) -> bool {
    word.trim_end_matches(".toml").chars().all(|character| character.is_ascii_uppercase() || character == ':')
}

/// Lowers the number that follows `flag` to `most`.
fn cap(arguments: &mut [String], flag: &str, most: u32) {
    let value = arguments.iter_mut().skip_while(|word| *word != flag).nth(1);
    if let Some(value) = value.filter(|value| value.parse().is_ok_and(|number: u32| number > most)) {
        *value = most.to_string();
    }
}

/// Keeps only the first value of each `--sweep`.
fn shorten_sweeps(arguments: &mut [String]) {
    for index in 1..arguments.len() {
        if let ("--sweep", Some(comma)) = (arguments[index - 1].as_str(), arguments[index].find(',')) {
            arguments[index].truncate(comma);
        }
    }
}

fn succeeds(command: &mut Command) -> Verdict {
    output(command).map(drop)
}

/// The command's stdout, or its stderr if it fails.
fn output(command: &mut Command) -> Result<String, String> {
    let mut process = Process::start(command);
    if process.finish() == 0 { Ok(process.stdout()) } else { Err(process.stderr()) }
}
