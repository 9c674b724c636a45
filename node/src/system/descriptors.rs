//! Keeps file descriptors in reserve, so that a crowd cannot take the ones that the journal needs.
//!
//! POSIX gives each new file the lowest free descriptor. A descriptor's number thus says how full the table is, and
//! nothing need be counted. Windows has no such limit.

use socket2::SockRef;

/// Descriptors that no accepted connection may take: they are for the journal, the app file, outputs and dials.
const FOR_FILES: u64 = 24;
/// Descriptors beyond those that sources' links may keep: they are for pages, the desk, other servers and refusals.
const FOR_REQUESTS: u64 = 40;

/// The descriptors that this process has left above that of `socket`.
#[cfg(unix)]
fn left_above(socket: &SockRef<'_>) -> u64 {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    limit.saturating_sub(std::os::fd::AsRawFd::as_raw_fd(&**socket) as u64 + 1)
}

#[cfg(not(unix))]
fn left_above(_: &SockRef<'_>) -> u64 {
    u64::MAX
}

/// The descriptors that this process has left, as a copy of any `socket` shows.
fn left(socket: &SockRef<'_>) -> u64 {
    socket.try_clone().map_or(0, |copy| left_above(&SockRef::from(&copy)))
}

/// How many links to sources a node that is starting has descriptors for.
pub(crate) fn link_limit(listener: &SockRef<'_>) -> u32 {
    /// The threads that have yet to start take about this many.
    const STARTING: u64 = 16;
    left(listener).saturating_sub(FOR_FILES + FOR_REQUESTS + STARTING).clamp(1, u32::MAX.into()) as u32
}

/// Whether another connection may be accepted.
pub(crate) fn can_accept(listener: &SockRef<'_>) -> bool {
    left(listener) >= FOR_FILES
}

/// Whether a connection has one of the last descriptors, and so should be brief.
pub(crate) fn is_scarce(connection: &SockRef<'_>) -> bool {
    left_above(connection) < FOR_FILES + FOR_REQUESTS
}
