//! A limit on everything that a file, a peer or a crowd can make grow.

use sage_qos::Class;

/// Bytes in an app file.
pub const APP_FILE_BYTES: usize = 256 * 1024;
/// Groups in an app.
pub(crate) const GROUPS: usize = 32;
/// Actions in an app, besides its questions.
pub(crate) const ACTIONS: usize = 32;
/// Actions that take input at one time: all of those, and a question.
pub(crate) const CURRENT_ACTIONS: usize = ACTIONS + 1;
/// Scenes in an app. Messages name an action or a question by one byte.
pub(crate) const SCENES: usize = 200;
/// Bytes in the lists of groups that an app's actions and questions have.
pub(crate) const GROUP_LIST_BYTES: usize = 160 * 1024;
/// Bytes in the choices of one ballot, as JSON has them. The action's name and the other keys fill the rest of a message.
pub(crate) const PICKED_BYTES: usize = SOURCE_MESSAGE_BYTES - 512;
/// Characters in a nickname.
pub(crate) const NICKNAME_CHARS: usize = 24;
/// Rows of a leaderboard.
pub(crate) const LEADERS: usize = 10;
/// Scripted actions of one group. The actions' summaries must fit in one report.
pub(crate) const SCRIPTS: usize = 6;
/// Bytes in the largest frame that an app could make.
pub(crate) const FRAME_BYTES: usize = 256 * 1024;
/// Bytes in the path of an app's own page. Escaping triples the app's name and the file's.
pub const PAGE_PATH_BYTES: usize = 4096;
/// The longest fade of an override.
pub(crate) const FADE_MS: u32 = 600_000;
/// Presses of the operator's that wait for one frame.
pub(crate) const OPERATOR_PRESSES: usize = 4096;
/// Apps that a node knows.
pub const APPS: usize = 64;
/// Apps of one host.
pub const HOSTED: usize = 16;
/// Tickets of one app.
pub(crate) const TICKETS: u32 = 50_000;
/// Tasks that one server holds.
pub const CAPACITY: u32 = 256;
/// Servers that a node knows.
pub(crate) const MEMBERS: usize = 2048;
/// Addresses that a node remembers in case a server is there.
pub(crate) const HINTS: usize = 1024;
/// Bytes in a server's name.
pub const NODE_NAME_BYTES: usize = 64;
/// Servers that the desk names as lost.
pub(crate) const LOST_SERVERS: usize = 16;
/// Addresses that one server may claim.
pub(crate) const ADDRESSES: usize = 8;
/// Servers named in one offer to a source.
pub(crate) const OFFERS: usize = 8;

/// Bytes in a message between nodes.
pub const MESSAGE_BYTES: usize = 1024 * 1024;
/// Messages a second from another server. A server that floods has its link closed.
pub(crate) const SERVER_RATE: u32 = 20_000;
/// Links to one other server. A further link replaces the oldest.
pub(crate) const SERVER_LINKS: usize = 4;
/// Relays between a server and a host.
pub(crate) const RELAYS: usize = 6;
/// Circuits on a server's links. One that it relays is on two.
pub(crate) const CIRCUITS: usize = 4 * MEMBERS;
/// Links that have yet to say hello.
pub(crate) const HANDSHAKES: usize = 16_384;
/// Bytes in a message from a source.
pub const SOURCE_MESSAGE_BYTES: usize = 4096;
/// Messages a second from a source.
pub(crate) const SOURCE_RATE: u32 = 100;
/// Bytes in a source's `id`, `run` or `code`.
pub const ID_BYTES: usize = 64;
/// Joins a second on one link, after the first 20.
pub(crate) const JOIN_RATE: u32 = 2;
/// Joins from one address that wait because wrong codes came from it.
pub(crate) const THROTTLED_JOINS: usize = 1024;
/// Addresses whose wrong codes are counted apart.
pub(crate) const THROTTLED_ADDRESSES: usize = 256;
/// Messages that a source may send between `join` and `joined`.
pub(crate) const BACKLOG: usize = 128;

/// Links from sources and observers to one server, beyond those that an app admits.
pub(crate) const IDLE_LINKS: usize = 16_384;
/// Sources of one app that a parent has records of, counting sources that have just gone.
pub(crate) const PARENT_SOURCES: usize = 1_100_000;
/// Sources in one cell: about a million in a group.
pub(crate) const CELL_SOURCES: usize = 16_384;
/// Presses, ballots and joins of one app that wait for its host at one server.
pub(crate) const HOST_REQUESTS: usize = 65_536;
/// Presses of one run that the host can tell from new ones. A source must not send a press again
/// after this many later ones have been acknowledged.
pub const PRESS_MEMORY: usize = 1024;
/// Runs whose presses the host remembers, and sources whose parents it remembers.
pub(crate) const REMEMBERED: usize = 500_000;
/// Sources that a server remembers having admitted, for when joins are locked.
pub(crate) const ADMITTED: usize = 16_384;
/// Sources that one app's show knows as let in.
pub(crate) const MEMBERS_OF_APP: usize = 2_000_000;
/// Records that may wait for the standby, beyond the copy that it is first sent.
pub(crate) const UNMIRRORED: usize = 262_144;
/// Records that may wait for the disk. Past this, the next write is the whole show.
pub(crate) const UNWRITTEN: usize = 65_536;
/// Records, and presses, in one message between two hosts.
pub(crate) const RECORDS_PER_MESSAGE: usize = 512;
pub(crate) const PRESSES_PER_MESSAGE: usize = 8192;
/// Hosts whose secrets and files a show keeps.
pub(crate) const HOSTS: usize = 16;
/// Devices that a show remembers as accepted or expelled.
pub(crate) const CREW: usize = 2 * MEMBERS;
/// Offers that the desk shows as notices. The rest are in its list of devices.
pub(crate) const OFFER_NOTICES: usize = 8;
/// Devices that a show passes through, one after another, before its founder is back.
pub(crate) const GRANTS: usize = 64;
/// Files of an app's own pages that travel with a show.
pub const PAGE_FILES: usize = 512;
/// Bytes in all those files.
pub const PAGE_BYTES: usize = 16 * 1024 * 1024;
/// Outputs and inputs that a plain server names as stopped.
pub(crate) const RIG_NAMES: usize = 32;
/// Orders that can be undone, in one session of one app.
pub(crate) const UNDOABLE: usize = 256;
/// Ballots of one app. Its history keeps as many again for undoing, besides the last session.
pub(crate) const BALLOTS: usize = 2_000_000;

/// Source links to one server, unless the app sets `max_clients`.
pub const fn clients(class: Class) -> u32 {
    match class {
        Class::High => 16_000,
        Class::Medium => 4_000,
        Class::Low => 1_000,
    }
}
