//! Servers that select in rounds, over a network that may lose, delay and reorder proposals.
#![allow(dead_code, reason = "each test file uses a part")]

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_qos::{Class, Proposal, Rules, Task, TaskId, View, Weights};

pub type Rng = Xoshiro256PlusPlus;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

pub fn weights(e: f64, r: f64, a: f64) -> Weights {
    Weights::new(e, r, a).unwrap()
}

/// Pure tasks by letter, such as "ERA", with ids from 0.
pub fn pure(letters: &str) -> Vec<Task> {
    let of = |letter| weights((letter == 'E').into(), (letter == 'R').into(), (letter == 'A').into());
    tasks(letters.chars().map(of))
}

pub fn tasks(weights: impl IntoIterator<Item = Weights>) -> Vec<Task> {
    (0..).zip(weights).map(|(id, weights)| Task { id: TaskId(id), weights }).collect()
}

pub fn mixed(rng: &mut Rng, count: usize) -> Vec<Task> {
    let mut any = || f64::from(rng.random_range(0..10_u8));
    tasks((0..count).map(|_| Weights::new(any(), any(), any()).unwrap_or_default()))
}

pub fn servers(high: usize, medium: usize, low: usize) -> Vec<Proposal> {
    let classes = Class::ALL.into_iter().zip([high, medium, low]);
    classes.flat_map(|(class, count)| vec![Proposal::empty(class, class.capacity()); count]).collect()
}

pub fn view(tasks: &[Task], servers: &[Proposal]) -> View<usize> {
    View::new(Rules::default(), tasks, servers.iter().enumerate())
}

/// Lock-step rounds until every proposal is valid. Returns the number of copies taken.
pub fn settle(tasks: &[Task], servers: &mut [Proposal]) -> usize {
    let mut taken = 0;
    for _ in 0..100 {
        let view = view(tasks, servers);
        let plan = view.plan();
        for (id, server) in servers.iter_mut().enumerate() {
            let next = view.follow(&plan, id).unwrap();
            taken += next.tasks.iter().filter(|task| !server.tasks.contains(task)).count();
            *server = next;
        }
        if plan.is_empty() {
            return taken;
        }
    }
    panic!("no rest after 100 rounds");
}

/// Rounds with 20 % loss and 0 to 3 rounds of delay, until nobody has moved for ten rounds.
pub fn settle_lossy(rng: &mut Rng, tasks: &[Task], servers: &mut [Proposal]) {
    struct Message {
        arrives: u32,
        to: usize,
        from: usize,
        seq: u32,
        proposal: Proposal,
    }
    let mut known = vec![vec![None::<(u32, Proposal)>; servers.len()]; servers.len()];
    let mut in_flight: Vec<Message> = Vec::new();
    let mut last_move = 0;
    for round in 1..300 {
        for Message { to, from, seq, proposal, .. } in in_flight.extract_if(.., |message| message.arrives <= round) {
            if known[to][from].as_ref().is_none_or(|(held, _)| *held < seq) {
                known[to][from] = Some((seq, proposal));
            }
        }
        for (id, server) in servers.iter_mut().enumerate() {
            known[id][id] = Some((round, server.clone()));
            let heard = known[id].iter().enumerate().filter_map(|(id, entry)| Some((id, &entry.as_ref()?.1)));
            let next = View::new(Rules::default(), tasks, heard).choose(id).unwrap();
            if next.tasks != server.tasks {
                last_move = round;
            }
            *server = next;
            for to in 0..known.len() {
                if rng.random_bool(0.8) {
                    let arrives = round + 1 + rng.random_range(0..=3);
                    in_flight.push(Message { arrives, to, from: id, seq: round, proposal: server.clone() });
                }
            }
        }
        if round >= last_move + 10 {
            return assert!(view(tasks, servers).plan().is_empty(), "stopped short of rest");
        }
    }
    panic!("no rest after 300 rounds");
}

/// The classes of the holders of `task`, fastest first.
pub fn holders(servers: &[Proposal], task: u64) -> Vec<Class> {
    let mut classes: Vec<_> =
        servers.iter().filter(|server| server.tasks.contains(&TaskId(task))).map(|server| server.class).collect();
    classes.sort();
    classes
}
