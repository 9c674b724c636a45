//! Every time-out of the protocol, and the relations between them.
//!
//! Each is for a calm network. A server that judges another's silence adds its slack, and nothing else.

use std::time::Duration;

// Links between servers.

/// The slack while the channel is full. On a full channel a packet may be lost several times in a row.
pub(crate) const CONGESTION_SLACK: Duration = Duration::from_secs(3);
/// The further slack while a jam drops most packets. Silence then says nothing, and sources end a jam within seconds.
pub(crate) const JAM_SLACK: Duration = Duration::from_secs(20);
/// The most slack for a measured queue.
pub(crate) const LONGEST_QUEUE_SLACK: Duration = Duration::from_secs(3);
/// The time between two pings on a link.
pub(crate) const PING_INTERVAL: Duration = Duration::from_millis(400);
/// How many times as rare pings and beacons are on a full channel.
pub(crate) const SPARING: u32 = 2;
/// After this much silence, work is routed around a link. The link stays open, because on bad Wi-Fi it will probably
/// come back sooner than a new one could be made.
pub(crate) const LINK_SILENCE: Duration = Duration::from_millis(1300);
/// A link whose pings go unanswered for this long is closed.
pub(crate) const LINK_CLOSE_TIMEOUT: Duration = Duration::from_secs(6);
/// A link that neither side needs for this long is closed: its pings cost airtime.
pub(crate) const LINK_IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server waits for the hello on a new link.
pub(crate) const SERVER_HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// The first wait between two dials of a server. It doubles twice.
pub(crate) const SERVER_REDIAL_INTERVAL: Duration = Duration::from_millis(500);
/// The time between dials of the other host of a pair.
pub(crate) const SEEK_INTERVAL: Duration = Duration::from_millis(300);
/// The wait before an address that answered, but not as a server of this network, is tried again.
pub(crate) const FOREIGN_BACKOFF: Duration = Duration::from_secs(30);
/// How long an address is tried after it was last found. Discovery reports it again for as long as it is there.
pub(crate) const HINT_TTL: Duration = Duration::from_secs(600);
/// How long dials of a host are given before a relay is asked.
pub(crate) const RELAY_DELAY: Duration = Duration::from_secs(1);
/// A circuit that has lasted this long is one that its host has not refused.
pub(crate) const CIRCUIT_PROBATION: Duration = Duration::from_secs(2);
/// How long one relay is given before the next is asked.
pub(crate) const RELAY_RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// Two late pings do not make a link silent.
const _: () = assert!(3 * PING_INTERVAL.as_millis() < LINK_SILENCE.as_millis());
/// A server that has yet to hear of a full channel does not take a rarer ping for silence.
const _: () =
    assert!(SPARING as u128 * PING_INTERVAL.as_millis() + UPKEEP_INTERVAL.as_millis() < TAKEOVER_SILENCE.as_millis());
/// Work has been routed around a link before it closes.
const _: () = assert!(LINK_SILENCE.as_millis() + 2 * PING_INTERVAL.as_millis() < LINK_CLOSE_TIMEOUT.as_millis());
/// Pings say that a link is needed, so a stall that the link survives must not make it look idle.
const _: () = assert!(LINK_CLOSE_TIMEOUT.as_millis() < LINK_IDLE_TIMEOUT.as_millis());
/// A host is dialled twice before a relay is asked.
const _: () = assert!(SERVER_REDIAL_INTERVAL.as_millis() < RELAY_DELAY.as_millis());

// Membership.

/// The least time between two beacons of a server.
pub(crate) const BEACON_MIN_INTERVAL: Duration = Duration::from_millis(100);
/// The least time before a beacon that is only about load.
pub(crate) const BEACON_LOAD_INTERVAL: Duration = Duration::from_millis(250);
/// How long a member that is suspected of being dead has to send a beacon.
pub(crate) const SUSPICION_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a departure is remembered, so that a beacon still on its way cannot undo it.
pub(crate) const TOMBSTONE_TTL: Duration = Duration::from_secs(60);
/// Settings lapse when their host has been silent for this long.
pub(crate) const SETTINGS_TTL: Duration = Duration::from_secs(30);
/// How long a client may take to notice that its show has fallen silent.
pub(crate) const NOTICE_TIME: Duration = Duration::from_secs(2);
/// The silence after which a show gives way to one that has begun since, without waiting for its settings to lapse.
pub(crate) const REPLACEMENT_DELAY: Duration = Duration::from_secs(3);
/// A new server listens before it chooses tasks, so that it does not take what is already well held.
pub(crate) const FIRST_CHOICE_DELAY: Duration = Duration::from_millis(300);
/// The least time between two choices of tasks. The other servers' answers to one arrive before the next.
pub(crate) const CHOICE_INTERVAL: Duration = Duration::from_millis(100);
/// Overloaded ticks less than this apart are one overload, and an overload this long is not a passing rush.
pub(crate) const SUSTAINED_OVERLOAD: Duration = Duration::from_secs(20);
/// The time without overload before a server takes a class back. It doubles each time, so a server that only copes
/// because it has shed work tries ever more rarely.
pub(crate) const OVERLOAD_PROBATION: Duration = Duration::from_secs(60);

/// A server that has had no show and the same company for this long is idle.
pub(crate) const IDLE_DELAY: Duration = Duration::from_secs(15);
/// The time between two beacons, two upkeeps and two mDNS queries, while all servers are idle.
pub(crate) const REST_INTERVAL: Duration = Duration::from_secs(60);

/// An idle server judges no link, so those that are dead or of no use must have been closed by then.
const _: () = assert!(LINK_IDLE_TIMEOUT.as_millis() < IDLE_DELAY.as_millis());
/// A suspect that has just sent a beacon can send another in time.
const _: () = assert!(BEACON_MIN_INTERVAL.as_millis() < SUSPICION_TIMEOUT.as_millis());
/// A show is replaced before its settings lapse.
const _: () = assert!(REPLACEMENT_DELAY.as_millis() < SETTINGS_TTL.as_millis());
/// A departure is remembered for as long as the settings that it voids.
const _: () = assert!(SETTINGS_TTL.as_millis() <= TOMBSTONE_TTL.as_millis());

// A server and its host.

/// How long the table may take to come after an edit of the app, or a handover.
pub(crate) const EDIT_TIMEOUT: Duration = Duration::from_secs(1);
/// After this long without its host, a server gives up an app's tasks.
pub(crate) const CUT_OFF_DELAY: Duration = Duration::from_secs(5);
/// Gossip may bring a host's last beacon this long after the host has died.
pub(crate) const GOSSIP_DELAY: Duration = Duration::from_secs(2);
/// Long enough for a replay to reach a holder that is busy with the crowd of a server that has just died.
pub(crate) const REPLAY_TIME: Duration = Duration::from_millis(500);
/// How long a request to the host waits for others to travel with.
pub(crate) const REQUEST_BATCH_DELAY: Duration = Duration::from_millis(8);
/// How long longer lifetimes still hold while sources hear that the period is shorter again.
pub(crate) const LIFETIME_GRACE: Duration = Duration::from_secs(6);
/// How long a host goes by a server's last census.
pub(crate) const CENSUS_TTL: Duration = Duration::from_millis(3500);

/// By the time that a server is cut off, it can tell a host that runs from one that has died.
const _: () = assert!(GOSSIP_DELAY.as_millis() < CUT_OFF_DELAY.as_millis());

// A server and its clients.

/// Messages to many sources leave in small bursts at this interval, so that they make no queue.
pub(crate) const PACE_INTERVAL: Duration = Duration::from_millis(10);
/// The longest that a server is silent to a client that wants heartbeats, unless its link is slowed.
pub(crate) const SESSION_HEARTBEAT: Duration = Duration::from_secs(1);
/// How many times as rare the heartbeats of a spare link are.
pub(crate) const SPARE_QUIET: u32 = 3;
/// How long a heartbeat that is due waits for a message to answer.
pub(crate) const HEARTBEAT_ANSWER_WAIT: Duration = Duration::from_millis(60);
/// A client's link that has joined nothing, or that should send heartbeats, is closed after this much silence.
pub(crate) const SESSION_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a link past the limit has to send its join, and so to learn of other servers.
pub(crate) const SURPLUS_LINK_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the backlog of a server's stall may take to be read, beyond the stall's own length.
pub(crate) const STALL_BACKLOG_TIME: Duration = Duration::from_secs(1);
/// The longest stall of a link whose backlog may use that time's share of the rate limit.
pub(crate) const LONGEST_LINK_BACKLOG: Duration = Duration::from_secs(60);
/// The time between two censuses of a server's links: every second upkeep.
pub(crate) const CENSUS_INTERVAL: Duration = Duration::from_millis(190);
/// The time between two censuses that a server sends to a host, while any link is congested.
pub(crate) const CENSUS_REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// The longest that a link's pace can make a value last.
pub(crate) const LONGEST_HOLD: Duration = Duration::from_secs(12);
/// The most that a link's delay moves a ballot back in time.
pub(crate) const LONGEST_CREDITED_DELAY: Duration = Duration::from_secs(2);
/// The time in which a room on a full channel is sent new terms, such as a question.
pub(crate) const CROWDED_TERMS_TIME: Duration = Duration::from_millis(750);

/// A host outlasts two censuses that are late.
const _: () = assert!(3 * CENSUS_REPORT_INTERVAL.as_millis() < CENSUS_TTL.as_millis());
/// A source gives up on a server after one and a half heartbeats, so a heartbeat must not wait for half of one.
const _: () = assert!(HEARTBEAT_ANSWER_WAIT.as_millis() < SESSION_HEARTBEAT.as_millis() / 2);

// A client and its servers.

/// After this much silence a client seeks another server, unless its link is congested.
pub(crate) const SERVER_SILENCE: Duration = Duration::from_millis(1500);
/// The least silence after which a client closes a link, or gives up a dial.
pub(crate) const CLIENT_CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that has had nothing to say for this long says that it is there.
pub(crate) const CLIENT_KEEPALIVE: Duration = Duration::from_secs(20);
/// How long one attempt to join has before another starts beside it.
pub(crate) const JOIN_STAGGER: Duration = Duration::from_millis(400);
/// The time between attempts while a parent says that the host is gone. The host is probably gone for all servers.
pub(crate) const HOSTLESS_STAGGER: Duration = Duration::from_secs(2);
/// The least time between a searching client's dials of one address.
pub(crate) const SEARCH_RETRY: Duration = Duration::from_millis(500);
/// How long a client's unanswered dial has to itself. On a full channel the answer takes a second.
pub(crate) const CLIENT_DIAL_WAIT: Duration = Duration::from_millis(1800);
/// How long a handshake or an answer may take on a full channel.
pub(crate) const SLOWEST_ANSWER: Duration = Duration::from_secs(8);
/// How long a client avoids an address that is not Sage's, or has the wrong key.
pub(crate) const REJECTED_BACKOFF: Duration = Duration::from_secs(30);
/// How long a source with no parent avoids a server that failed or was full.
pub(crate) const PARENT_BACKOFF: Duration = Duration::from_secs(2);
/// How long a source that only wants a spare parent avoids a server that failed or was full.
pub(crate) const SPARE_BACKOFF: Duration = Duration::from_secs(10);
/// How often a searching client asks by multicast.
pub(crate) const SEARCH_BROWSE_INTERVAL: Duration = Duration::from_secs(5);
/// How long a client searches before its user is told that nothing has been found.
pub(crate) const SEARCH_WARNING_DELAY: Duration = Duration::from_secs(3);
/// When a source repeats a press or ballot that its parent may have refused or voided. A parent repeats the rest itself.
pub(crate) const SOURCE_RESEND: Duration = Duration::from_secs(3);
/// How long a source that is finishing waits for an answer that does not come.
pub(crate) const FINISH_TIMEOUT: Duration = Duration::from_secs(10);
/// How long `status` looks for a server.
pub(crate) const STATUS_TIMEOUT: Duration = Duration::from_millis(2900);
/// How often a watcher that gets no frames checks that its server still hears the host.
pub(crate) const WATCH_CHECK_INTERVAL: Duration = Duration::from_secs(2);

// A heartbeat comes before its client gives up, and a client speaks before its server does.
const _: () = assert!(SESSION_HEARTBEAT.as_millis() + HEARTBEAT_ANSWER_WAIT.as_millis() < SERVER_SILENCE.as_millis());
const _: () = assert!(CLIENT_KEEPALIVE.as_millis() < SESSION_IDLE_TIMEOUT.as_millis());
// A handshake's time is clamped between these two.
const _: () = assert!(CLIENT_DIAL_WAIT.as_millis() <= SLOWEST_ANSWER.as_millis());
// A slow link is kept until its answer can have come.
const _: () = assert!(SLOWEST_ANSWER.as_millis() < CLIENT_CLOSE_TIMEOUT.as_millis());
// A source forgets a failure after `SPARE_BACKOFF`.
const _: () = assert!(PARENT_BACKOFF.as_millis() <= SPARE_BACKOFF.as_millis());
// A source repeats a request before it gives up on it.
const _: () = assert!(SOURCE_RESEND.as_millis() < FINISH_TIMEOUT.as_millis());
// `status` fails with the cause, and does not warn of it first.
const _: () = assert!(STATUS_TIMEOUT.as_millis() < SEARCH_WARNING_DELAY.as_millis());

// Succession.

/// How long a confirmation waits for the standby's disk.
pub(crate) const MIRROR_TIMEOUT: Duration = Duration::from_millis(1400);
/// An active host that has been silent for this long counts as gone.
pub(crate) const TAKEOVER_SILENCE: Duration = Duration::from_millis(1200);
/// How long a host may drive outputs after its last upkeep, if another could take over.
pub(crate) const OUTPUT_LEASE: Duration = Duration::from_millis(700);
/// How long a host that is not the standby listens for an active one.
pub(crate) const LISTENING_TIME: Duration = Duration::from_millis(2200);
/// The time between two requests to be the standby.
pub(crate) const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
/// How long after a pairing a request may still arrive that was sent before it.
pub(crate) const CROSSING_TIME: Duration = Duration::from_secs(3);
/// How long a partner that has gone is dialled more often than other servers.
pub(crate) const PARTNER_SEARCH: Duration = Duration::from_secs(600);
/// The time between two claims to a rival.
pub(crate) const CLAIM_INTERVAL: Duration = Duration::from_millis(200);
/// A host that has heard nobody for this long is alone. A source speaks every 1.7 s, unless its app sets `presence_ms`.
pub(crate) const SOLITUDE: Duration = Duration::from_millis(2500);
/// How long others must be heard before a host that was alone, or has woken, trusts what it hears.
pub(crate) const COMPANY_TIME: Duration = Duration::from_millis(1500);
/// What a host reads this soon after a stall may have arrived during the stall.
pub(crate) const STALL_BACKLOG: Duration = Duration::from_millis(500);
/// How long a host that has woken waits for its network. A laptop's Wi-Fi takes seconds to return.
pub(crate) const NETWORK_RETURN: Duration = Duration::from_secs(15);
/// How long summaries must last after a handover, for the holders to find the new host and report to it.
pub(crate) const HOLDER_SWITCH: Duration = Duration::from_millis(200);
/// How long a server that has handed over and is stopping goes on, so that the new host gets its sources' values.
pub(crate) const HANDOVER_TIME: Duration = Duration::from_millis(700);
/// How long outputs hold the results from before a takeover. Everybody who can reach a server counts within this time.
pub(crate) const LONGEST_BRIDGE: Duration = Duration::from_secs(4);
/// How long a server that is asked to stand by has to answer.
pub(crate) const COMMISSION_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a standby that answers may be behind, before another is tried.
pub(crate) const BEHIND_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server that has not answered a commission, and one that has been behind, come last in line.
pub(crate) const UNANSWERED_BACKOFF: Duration = Duration::from_secs(5);
pub(crate) const BEHIND_BACKOFF: Duration = Duration::from_secs(60);
/// How long a device that the operator has named has to get in step.
pub(crate) const NAMED_HANDOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a device waits for an answer to the records that it hands in, before it sends them again.
pub(crate) const HAND_IN_RETRY: Duration = Duration::from_secs(8);
/// How long a guest has to give a show back, before the returning host takes it.
pub(crate) const GUEST_GRACE: Duration = Duration::from_secs(3);
/// How far a guest's times may be ahead of a host's own clock.
pub(crate) const GUEST_CLOCK_LEAD: Duration = Duration::from_secs(24 * 3600);
/// A disk that has not finished a write in this time has failed.
pub(crate) const DISK_TIMEOUT: Duration = Duration::from_secs(3);
/// A show that a plain server carries ends when nobody has been in it for this long.
pub(crate) const LINGER_TIME: Duration = Duration::from_secs(600);
/// The time between two parts of a page on their way to the standby.
pub(crate) const PAGE_PART_INTERVAL: Duration = Duration::from_millis(95);
/// The time between two exclusions of a guest, which may have had reason to doubt the last.
pub(crate) const EXCLUSION_INTERVAL: Duration = Duration::from_secs(5);
/// How long a server refuses an expelled device's grant after it has last heard a host. The operator may have relented.
pub(crate) const EXPULSION_MEMORY: Duration = Duration::from_secs(600);
/// The time between two enlistments of a second host, until it has joined.
pub(crate) const ENLISTMENT_INTERVAL: Duration = Duration::from_secs(1);

/// A host stops its outputs before its standby can have started them.
const _: () = assert!(OUTPUT_LEASE.as_millis() + PING_INTERVAL.as_millis() < TAKEOVER_SILENCE.as_millis());
/// A host that runs renews its lease in time, even if an upkeep is late.
const _: () = assert!(3 * UPKEEP_INTERVAL.as_millis() < OUTPUT_LEASE.as_millis());
/// The standby takes over before any other host.
const _: () = assert!(TAKEOVER_SILENCE.as_millis() < LISTENING_TIME.as_millis());
/// Another server dials a new host before that has finished listening.
const _: () = assert!(4 * SERVER_REDIAL_INTERVAL.as_millis() < LISTENING_TIME.as_millis());

// The active host.

/// The time between two rounds of a server's upkeep.
pub(crate) const UPKEEP_INTERVAL: Duration = Duration::from_millis(100);
/// The delay from a request for upkeep until it runs, so that a burst of changes is dealt with at once.
pub(crate) const UPKEEP_DELAY: Duration = Duration::from_millis(10);
/// The time between two sweeps of what has expired.
pub(crate) const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The time between two repeats of the settings by gossip.
pub(crate) const REPUBLISH_INTERVAL: Duration = Duration::from_secs(20);
/// How long an order's records may take to become durable, before the operator is told that they are not.
pub(crate) const SAVE_TIMEOUT: Duration = Duration::from_secs(5);
/// Orders from two desks that are closer than this are taken as they come. The clocks' offset is not known more exactly.
pub(crate) const CONCURRENT_ORDERS: Duration = Duration::from_millis(300);
/// The time between two states of a game in the journal.
pub(crate) const GAME_SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// How long after a game was last set or claimed another runner may claim it.
pub(crate) const RUNNER_SILENCE: Duration = Duration::from_millis(1500);
/// How long a node waits for the active host to answer an order and to save it.
pub(crate) const FORWARD_TIMEOUT: Duration = Duration::from_secs(6);
/// How long beyond two periods a source that has been given a group may take to show in a frame.
pub(crate) const ASSIGNMENT_LAG: Duration = Duration::from_secs(1);
/// For this long after a start, a source is believed about the group that it was given in an earlier run.
pub(crate) const GROUP_RESUME: Duration = Duration::from_secs(60);
/// A server that joins and a group that is added take up to this long to be placed. That is no fault.
pub(crate) const SHORTFALL_DELAY: Duration = Duration::from_secs(3);
/// The least time between two lines in the log about the channel. More people are affected as a jam begins.
pub(crate) const CHANNEL_WARNING_INTERVAL: Duration = Duration::from_secs(2);
/// The time between two samples of the time from input to frame, and how long they are kept.
pub(crate) const TIMING_INTERVAL: Duration = Duration::from_secs(2);
pub(crate) const TIMING_HISTORY: Duration = Duration::from_secs(300);
/// How long after a change of weights its effect is judged: servers choose, budgets follow, and two samples are taken.
pub(crate) const REWEIGHTING_TIME: Duration = Duration::from_secs(8);
/// The time between two lines in the log about one script, and how long its fault stays in view.
pub(crate) const SCRIPT_WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A slow standby alone never makes an order look unsaved.
const _: () = assert!(2 * MIRROR_TIMEOUT.as_millis() < SAVE_TIMEOUT.as_millis());
/// The active host's word that an order is unsaved reaches the standby's desk.
const _: () = assert!(SAVE_TIMEOUT.as_millis() < FORWARD_TIMEOUT.as_millis());
/// A game's state is at most a second old after a crash, with time to spare for the disk and the link to the standby.
const _: () = assert!(GAME_SAVE_INTERVAL.as_millis() + UPKEEP_INTERVAL.as_millis() + 300 <= 1000);
