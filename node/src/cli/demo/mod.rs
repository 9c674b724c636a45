//! `sage-node demo`: a built-in app, with simulated people.

mod crowd;
mod person;
mod quizmaster;

use std::sync::Arc;

use self::crowd::SimulatedCrowd;
use super::present::present;
use super::shutdown::Shutdown;
use crate::{App, Node, NodeBuilder, Options};

macro_rules! embed {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../../apps/pages/", $name)))),+] };
}

const PAGES: &[(&str, &str)] = embed!(
    "page.css",
    "canvas.js",
    "racket.js",
    "pong.html",
    "pong.js",
    "arkanoid.html",
    "arkanoid.js",
    "outline.js",
    "lights.html",
    "lights.js"
);

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum Demo {
    #[default]
    Pong,
    Arkanoid,
    Poll,
    Lights,
    Quiz,
}

pub(super) fn demo(options: &Options, demo: Demo, ticks: Option<u64>) -> anyhow::Result<()> {
    let app = App::from_toml(match demo {
        Demo::Pong => include_str!("../../../apps/pong.toml"),
        Demo::Arkanoid => include_str!("../../../apps/arkanoid.toml"),
        Demo::Poll => include_str!("../../../apps/poll.toml"),
        Demo::Lights => include_str!("../../../apps/lights.toml"),
        Demo::Quiz => include_str!("../../../apps/quiz.toml"),
    })?;
    let shutdown = Shutdown::new()?;
    // A demo starts afresh, and never mixes its ballots with those of a real app of the same name.
    let scratch = tempfile::tempdir()?;
    let builder = Node::builder().options(options.clone()).app(app.clone());
    let node =
        Arc::new(NodeBuilder { embedded: Some(PAGES), scratch: Some(scratch.path().into()), ..builder }.start()?);
    let frames = node.frames();
    let crowd = SimulatedCrowd::new(&node, options, app.published.outline());
    if app.published.has_leaderboard() {
        let operator = node.operator.clone();
        let frames = node.frames();
        shutdown.spawn(move || Ok(quizmaster::run(&operator, frames)?));
        shutdown.spawn(move || Ok(crowd.compete(&app.published)?));
    } else {
        shutdown.spawn(move || Ok(crowd.run()?));
    }
    present(&shutdown, &node, frames, ticks, true)
}
