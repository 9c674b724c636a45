//! What a node takes from the operating system: time, threads and file descriptors.

pub(crate) mod clock;
pub(crate) mod descriptors;
pub(crate) mod runtime;
pub(crate) mod speed;
pub(crate) mod warnings;
