//! What a program starts: a node, a player or an observer. Each puts the other modules together.

pub(crate) mod battery;
pub(crate) mod builder;
pub(crate) mod crowd;
pub(crate) mod endpoints;
mod game;
pub(crate) mod node;
pub(crate) mod observer;
pub(crate) mod player;
