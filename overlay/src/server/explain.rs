//! What the weights have done, in plain words.

use std::collections::BTreeMap;

use sage_qos::{Class, Pool, Rules, Weights};

use crate::identity::NodeId;
use crate::membership::Members;
use crate::wire::Beacon;
use crate::wire::table::{self, Assignment};

/// One task that a server holds, with the paper's μ.
pub(super) type Held = (Weights, u32);

/// What a copy is for, the most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    FirstCopy,
    Reliability,
    Efficiency,
    Availability,
}

impl Purpose {
    fn of(rules: Rules, class: Class, (weights, above): Held) -> Self {
        let [speed, copies, any] = rules.p(class, above);
        let terms = [
            (Self::Reliability, copies * f64::from(weights.reliability())),
            (Self::Efficiency, speed * f64::from(weights.efficiency())),
            (Self::Availability, any * f64::from(weights.availability())),
        ];
        match rules.pool(weights, above) {
            Pool::FirstCopy => Self::FirstCopy,
            Pool::Replica => Self::Reliability,
            Pool::Base => {
                terms.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Self::Availability, |term| term.0)
            }
        }
    }

    fn describe(self, count: usize) -> String {
        let tasks = if count == 1 { "1 task".into() } else { format!("{count} tasks") };
        match self {
            Self::FirstCopy => format!("is the best-ranked holder of {tasks}"),
            Self::Reliability => format!("keeps a copy of {tasks}, for reliability"),
            Self::Efficiency => format!("shares {tasks} because it is fast, for efficiency"),
            Self::Availability => format!("shares {tasks} because it has room, for availability"),
        }
    }
}

/// Why a server holds what it does, as a sentence without its subject. `has_apps` says whether any is running.
pub(super) fn why(rules: Rules, server: &Beacon, held: &[Held], has_apps: bool) -> String {
    let mut counts = BTreeMap::<Purpose, usize>::new();
    held.iter().for_each(|&held| *counts.entry(Purpose::of(rules, server.proposal.class, held)).or_default() += 1);
    if !has_apps {
        "has nothing to hold, since no app is running".into()
    } else if server.serving.is_empty() && server.proposal.capacity > 0 {
        "is waiting for the host".into()
    } else if server.serving.is_empty() {
        "has no way to the host, so it takes nobody".into()
    } else if server.proposal.capacity == 0 {
        "has a capacity of 0".into()
    } else if held.is_empty() {
        "is not needed: every task has its copies, and would gain only from a faster node".into()
    } else {
        let purposes = counts.into_iter().map(|(purpose, count)| purpose.describe(count));
        let relayed = server.relay.map(|_| "is behind a relay, and so counts only if nearer nodes are too few".into());
        Vec::from_iter(purposes.chain(relayed)).join("; ")
    }
}

/// What a task with these assignments survives without a gap. The host's own failure is the standby's business.
pub(super) fn survival(assignments: &[Assignment], host: NodeId, members: &Members) -> String {
    let relays = if members.all().any(|(_, beacon)| beacon.relay.is_some()) { " or a relay" } else { "" };
    let survives = format!("misses nobody if a node fails, other than the host{relays}");
    match table::replicas(assignments) {
        _ if assignments.is_empty() => "is not being counted, since its host cannot be reached".into(),
        _ if members.all().len() == 1 => "is counted by the host, which is the only node".into(),
        _ if assignments.iter().all(|own| own.node == host) => "is counted by the host alone".into(),
        1 => "misses some people for up to 3 s if a node fails".into(),
        2 => survives,
        copies => format!("{survives}, and is still counted if {} do", copies - 1),
    }
}
