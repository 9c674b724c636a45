//! One simulated person: a real source, with a reaction time and a mind of its own.

use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{random_bool, random_range};
use sage_aggregation::{ActionSpec, Datum, Kind};
use sage_overlay::GroupOutline;

use crate::web::DemoState;
use crate::{Error, Options, Player, Seat};

pub(super) struct Person {
    player: Player,
    /// How far this person's taste is from the crowd's.
    bias: f64,
    next_look: Duration,
    /// When this person will answer the scene's question, unless they have.
    answers_at: Option<Instant>,
}

impl Person {
    pub fn join(options: &Options, app: &str, group: &str, number: usize) -> Result<Self, Error> {
        // The same ids each time, so that ballots left by a demo that was killed are withdrawn by the next.
        let id = format!("simulated {number} {:08x}", crc32fast::hash(group.as_bytes()));
        let seat = Seat { group: Some(group.into()), id: Some(id), ..app.into() };
        let player = Player::join(options, seat)?;
        Ok(Self { player, bias: random_range(-1.0..1.0), next_look: Duration::ZERO, answers_at: None })
    }

    pub fn play(&mut self, group: &GroupOutline, demo: &DemoState, time: Duration) {
        if time < self.next_look {
            return;
        }
        self.next_look = time + Duration::from_millis(random_range(60..180));
        for action in &group.actions {
            let aim = demo.aim(&group.look.name, &action.name);
            let acts = match (action.kind, &aim) {
                (Kind::Continuous, _) => 0.8,
                (Kind::Discrete, Some(aim)) => f64::from(*aim == Datum::Flag(true)) * 0.5,
                (Kind::Discrete, None) => 0.008,
                _ => 0.03,
            };
            if random_bool(acts) {
                let advised = aim.filter(|_| action.kind != Kind::Discrete && random_bool(0.93));
                let value = advised.or_else(|| self.unadvised_value(action, time.as_secs_f64()));
                // The action is refused only before the player has joined, or if a page's advice is nonsense.
                let _ = self.player.try_act(&action.name, value);
            }
        }
    }

    /// The nickname is given in every scene, since a new session has none.
    pub fn begin_scene(&mut self, nickname: &str) {
        self.answers_at = Some(Instant::now() + Duration::from_millis(random_range(1000..4000)));
        let _ = self.player.set_nickname(nickname);
    }

    /// Guesses the answer to each ballot, once it is time to.
    pub fn answer(&mut self, group: &GroupOutline) {
        if self.answers_at.take_if(|at| Instant::now() >= *at).is_none() {
            return;
        }
        for action in group.actions.iter().filter(|action| action.kind == Kind::Ballot) {
            let guess = match (&action.choices, action.range) {
                (Some(choices), _) => {
                    let picked =
                        Vec::from_iter(choices.sample(&mut rand::rng(), action.pick.unwrap_or(1) as usize).cloned());
                    if action.pick.is_some() { Datum::Choices(picked) } else { picked[0].as_str().into() }
                }
                (_, Some([low, high])) => {
                    (low + (high - low) * (random_range(0.15..0.3) + random_range(0.15..0.3))).round().into()
                }
                _ => continue,
            };
            let _ = self.player.try_act(&action.name, Some(guess));
        }
    }

    /// Withdraws this person's ballots, and leaves. Says whether they are all withdrawn.
    pub fn leave(self, group: &GroupOutline) -> bool {
        let ballots = Vec::from_iter(group.actions.iter().filter(|action| action.kind == Kind::Ballot));
        let refused = ballots.iter().filter(|ballot| self.player.try_act(&ballot.name, Some(Datum::Null)).is_err());
        refused.count() == 0 && (ballots.is_empty() || self.player.finish().is_ok())
    }

    /// The value to send without advice from a page. The crowd then sways together, each action at a pace of its own.
    fn unadvised_value(&self, action: &ActionSpec, seconds: f64) -> Option<Datum> {
        let pace = if action.choices.is_some() && action.kind == Kind::Continuous {
            1.6
        } else {
            0.15 + 0.04 * action.name.len() as f64
        };
        let share = |axis: u32| {
            let sway = (seconds * pace * (1.0 + 0.37 * f64::from(axis)) + f64::from(axis)).sin();
            let own = if action.kind == Kind::Ballot { 0.45 } else { 0.15 };
            (0.5 + (0.55 - own) * sway + own * self.bias).clamp(0.0, 0.999)
        };
        match (&action.choices, action.range, action.axes.unwrap_or(1)) {
            (Some(choices), ..) => Some(choices[(share(0) * choices.len() as f64) as usize].as_str().into()),
            // The upper part of the range, so that a dimmer does not leave the stage dark.
            (_, Some([low, high]), 1) => Some((low + share(0).sqrt() * (high - low)).into()),
            (_, Some([low, high]), axes) => {
                Some(Datum::List((0..axes).map(|axis| low + share(axis) * (high - low)).collect()))
            }
            _ => None,
        }
    }
}
