//! Every time-out of the protocol, and the relations between them.

use std::time::Duration;

// Links between servers.

// Membership.

// A server and its host.

// A server and its clients.

// A client and its servers.

// Succession.

/// How long an answer waits for the standby's disk.
pub(crate) const MIRROR_TIMEOUT: Duration = Duration::from_millis(1400);
