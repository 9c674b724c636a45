//! Slows the guessing of join codes and tickets.
//!
//! A whole venue may be behind one address, so a guesser's neighbours are not locked out. Their joins wait
//! their turn, and only wrong codes make the queue slow.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use sage_aggregation::Time;

use crate::collections::TokenBucket;
use crate::identity::LinkId;
use crate::limits;
use crate::source_protocol::Join;

#[derive(Default)]
pub(super) struct JoinThrottle {
    addresses: BTreeMap<IpAddr, Queue>,
}

struct Queue {
    mistakes: TokenBucket,
    waiting: VecDeque<(LinkId, Join)>,
}

/// What became of a join.
pub(super) enum Verdict {
    Pass(Join),
    Queued,
    /// Too many joins are waiting.
    Overflow,
}

impl JoinThrottle {
    /// A link has one place in the queue, and a later join takes that over.
    pub fn submit(&mut self, now: Time, ip: IpAddr, link: LinkId, join: Join) -> Verdict {
        let key = self.key(ip);
        let slowed = |queue: &&mut Queue| queue.mistakes.next() > now || !queue.waiting.is_empty();
        let Some(Queue { waiting, .. }) = self.addresses.get_mut(&key).filter(slowed) else {
            return Verdict::Pass(join);
        };
        match waiting.iter().position(|&(other, _)| other == link) {
            Some(place) => waiting[place].1 = join,
            None if waiting.len() >= limits::THROTTLED_JOINS => return Verdict::Overflow,
            None => waiting.push_back((link, join)),
        }
        Verdict::Queued
    }

    pub fn on_wrong_code(&mut self, now: Time, ip: IpAddr) {
        let fresh = || Queue { mistakes: TokenBucket::new(Duration::from_millis(500), 20), waiting: VecDeque::new() };
        self.addresses.entry(self.key(ip)).or_insert_with(fresh).mistakes.take(now);
    }

    /// The next join whose turn has come.
    pub fn next(&mut self, now: Time) -> Option<(LinkId, Join)> {
        let mut ready = self.addresses.values_mut().filter(|queue| queue.mistakes.next() <= now);
        ready.find_map(|queue| queue.waiting.pop_front())
    }

    pub fn sweep(&mut self, now: Time, is_open: impl Fn(LinkId) -> bool) {
        self.addresses.retain(|_, queue| {
            queue.waiting.retain(|&(link, _)| is_open(link));
            !queue.mistakes.is_full(now) || !queue.waiting.is_empty()
        });
    }

    /// Past the limit, further addresses share one queue.
    fn key(&self, ip: IpAddr) -> IpAddr {
        let has_room = self.addresses.len() < limits::THROTTLED_ADDRESSES || self.addresses.contains_key(&ip);
        if has_room { ip } else { [0; 4].into() }
    }
}
