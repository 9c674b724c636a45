//! The players of a quiz, who behave as the built-in page does.

use std::time::{Duration, Instant};

use sage_overlay::{Joined, Reply};
use serde_json::{Value as Json, json};

use crate::live::sockets::Sockets;
use crate::live::{Plan, SourceEvent, Sources};

/// Each player sends something this often: a join, its unanswered message, or a sign of life.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Players {
    pub all: Vec<Player>,
    sockets: Sockets,
    start: Instant,
    retries: usize,
    seq: u64,
}

#[derive(Clone, Default)]
pub(super) struct Player {
    pub terms: Option<Box<Joined>>,
    /// The nickname or ballot that the host has yet to accept.
    pub unanswered: Option<Json>,
    pub right_answers: u32,
    /// The score that the host last sent on this link.
    pub score: Option<u32>,
    is_joining: bool,
}

impl Players {
    pub fn new(plan: &Plan) -> std::io::Result<Self> {
        let mut sockets = Sockets::new(plan)?;
        for flag in ["heartbeat", "quiet", "results", "ballots", "rounds", "scenes"] {
            sockets.join[flag] = true.into();
        }
        Ok(Self { all: vec![Player::default(); plan.sources], sockets, start: Instant::now(), retries: 0, seq: 0 })
    }

    /// Opens a new link for every player at once.
    pub fn join_all(&mut self) {
        for slot in 0..self.all.len() {
            self.join(slot);
        }
    }

    /// Sends a numbered message, now and until it is accepted.
    pub fn send(&mut self, slot: usize, mut message: Json) {
        self.seq += 1;
        message["seq"] = self.seq.into();
        self.all[slot].unanswered = Some(message);
        self.retry(slot);
    }

    /// Takes a millisecond or so to read and retry.
    pub fn poll(&mut self) {
        for (slot, event) in self.sockets.poll() {
            let player = &mut self.all[slot];
            match event {
                SourceEvent::Joined(terms) => player.terms = Some(terms),
                SourceEvent::Other(Reply::Standing(standing)) => player.score = Some(standing.score),
                SourceEvent::Other(Reply::Confirmed { seq: Some(seq), .. }) => player.on_accepted(&[seq]),
                SourceEvent::Other(Reply::Acked(numbers)) => player.on_accepted(&numbers),
                SourceEvent::Other(_) => {}
                SourceEvent::Refused(_) => player.is_joining = false,
                SourceEvent::Ended(_) | SourceEvent::Lost => {
                    player.terms = None;
                    player.is_joining = false;
                }
            }
        }
        let count = self.all.len();
        let due = (self.start.elapsed().div_duration_f64(RETRY_INTERVAL) * count as f64) as usize;
        for retry in self.retries.max(due.saturating_sub(count))..due {
            self.retry(retry % count);
        }
        self.retries = due;
    }

    fn join(&mut self, slot: usize) {
        let right_answers = self.all[slot].right_answers;
        let unanswered = self.all[slot].unanswered.take();
        self.all[slot] = Player { right_answers, unanswered, is_joining: true, ..Player::default() };
        self.sockets.join(slot, format!("player {slot}"));
    }

    fn retry(&mut self, slot: usize) {
        let player = &self.all[slot];
        if player.terms.is_some() {
            let mut message = player.unanswered.clone().unwrap_or(json!({}));
            message["sent_ms"] = json!(self.start.elapsed().as_millis());
            self.sockets.send(slot, message.to_string());
        } else if !player.is_joining {
            self.join(slot);
        }
    }
}

impl Player {
    pub fn scene(&self) -> Option<&str> {
        self.terms.as_ref()?.scene.as_deref()
    }

    fn on_accepted(&mut self, numbers: &[u64]) {
        self.unanswered.take_if(|message| numbers.iter().any(|&number| message["seq"] == number));
    }
}
