//! `sage-node demo`: a built-in app, with simulated people.

mod crowd;
mod person;
mod quizmaster;

use std::path::Path;
use std::sync::Arc;

use self::crowd::SimulatedCrowd;
use super::present::present;
use super::shutdown::Shutdown;
use crate::{App, Error, Node, NodeBuilder, Options};

macro_rules! embed {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../../apps/pages/", $name)))),+] };
}

pub(super) const PAGES: &[(&str, &str)] = embed!(
    "page.css",
    "canvas.js",
    "racket.js",
    "run-game.js",
    "pong.html",
    "pong.js",
    "arkanoid.html",
    "arkanoid.js",
    "outline.js",
    "lights.html",
    "lights.js"
);

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Demo {
    #[default]
    Pong,
    Arkanoid,
    Poll,
    Lights,
    Quiz,
}

impl Demo {
    pub fn app_file(self) -> &'static str {
        match self {
            Self::Pong => include_str!("../../../apps/pong.toml"),
            Self::Arkanoid => include_str!("../../../apps/arkanoid.toml"),
            Self::Poll => include_str!("../../../apps/poll.toml"),
            Self::Lights => include_str!("../../../apps/lights.toml"),
            Self::Quiz => include_str!("../../../apps/quiz.toml"),
        }
    }

    /// Hosts the demo, with its state in `scratch`: it starts afresh, and never mixes its ballots with those of a real app.
    pub fn host(self, options: &Options, scratch: &Path) -> Result<Arc<Node>, Error> {
        let app = App::from_toml(self.app_file()).map_err(|error| Error::Usage(error.to_string()))?;
        let builder = Node::builder().options(options.clone()).app(app);
        NodeBuilder { embedded: Some(PAGES), scratch: Some(scratch.into()), ..builder }.start().map(Arc::new)
    }
}

/// Simulates a crowd in the demo that `node` hosts, and its operator if it needs one, until the node stops.
pub(super) fn simulate(node: &Arc<Node>, options: &Options, on_failure: impl Fn(Error) + Clone + Send + 'static) {
    let spawn = |work: Box<dyn FnOnce() -> Result<(), Error> + Send>| {
        let on_failure = on_failure.clone();
        std::thread::spawn(move || work().unwrap_or_else(on_failure));
    };
    for app in node.apps.all() {
        let crowd = SimulatedCrowd::new(node, options, app.published.outline());
        if app.published.has_leaderboard() {
            let operator = node.operator.clone();
            let (frames, quiz) = (node.later_frames(), app.published.clone());
            spawn(Box::new(move || quizmaster::run(&operator, &quiz, frames)));
            spawn(Box::new(move || crowd.compete(&app.published)));
        } else {
            spawn(Box::new(move || crowd.run()));
        }
    }
}

pub(super) fn demo(options: &Options, demo: Demo, ticks: Option<u64>) -> anyhow::Result<()> {
    let shutdown = Shutdown::new()?;
    let scratch = tempfile::tempdir()?;
    let node = demo.host(options, scratch.path())?;
    let frames = node.frames();
    let end = shutdown.trigger();
    simulate(&node, options, move |error| drop(end.send(Err(error.into()))));
    present(&shutdown, &node, frames, ticks, true)
}
