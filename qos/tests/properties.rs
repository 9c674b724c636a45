//! The four properties that selection must have.

mod common;

use common::*;
use rand::RngExt;
use rand::seq::SliceRandom;
use sage_qos::{Proposal, Rules, Task, TaskId, View};

fn any_network(rng: &mut Rng) -> (Vec<Task>, Vec<Proposal>) {
    let mut servers = servers(rng.random_range(0..4), rng.random_range(0..6), rng.random_range(1..12));
    for server in &mut servers {
        if rng.random_bool(0.2) {
            server.capacity = rng.random_range(0..7);
        }
    }
    let count = rng.random_range(1..14);
    (mixed(rng, count), servers)
}

fn assert_covered(tasks: &[Task], servers: &[Proposal], seed: u64) {
    let slots: usize = servers.iter().map(|server| server.capacity as usize).sum();
    let covered = tasks.iter().filter(|task| !holders(servers, task.id.0).is_empty()).count();
    assert_eq!(covered, tasks.len().min(slots), "seed {seed}");
    assert!(servers.iter().all(|server| server.tasks.len() <= server.capacity as usize), "seed {seed}");
}

#[test]
fn it_settles_under_loss_delay_and_reordering() {
    for seed in 0..150 {
        let rng = &mut rng(seed);
        let (tasks, mut servers) = any_network(rng);
        settle_lossy(rng, &tasks, &mut servers);
        assert_covered(&tasks, &servers, seed);
    }
}

#[test]
fn at_rest_all_that_can_be_covered_is_whatever_was_claimed_before() {
    for seed in 0..1500 {
        let rng = &mut rng(seed);
        let (tasks, mut servers) = any_network(rng);
        for server in &mut servers {
            server.tasks = (0..rng.random_range(0..8)).map(|_| TaskId(rng.random_range(0..16))).collect();
        }
        settle(&tasks, &mut servers);
        assert_covered(&tasks, &servers, seed);
    }
}

#[test]
fn a_join_or_leave_moves_at_most_fifteen_copies_at_any_size() {
    for (scale, seeds) in [(1, 20), (6, 5), (59, 1)] {
        for seed in 0..seeds {
            let rng = &mut rng(seed);
            let tasks = mixed(rng, 7 * scale.min(10));
            let mut servers = servers(2 * scale, 5 * scale, 10 * scale);
            settle(&tasks, &mut servers);
            for leaver in [0, 2 * scale, 7 * scale] {
                let gone = servers.remove(leaver);
                let on_leave = settle(&tasks, &mut servers);
                servers.insert(leaver, Proposal::empty(gone.class, gone.capacity));
                let on_join = settle(&tasks, &mut servers);
                assert!(
                    on_leave.max(on_join) <= 15,
                    "{} servers, seed {seed}: {on_leave} and {on_join}",
                    servers.len()
                );
            }
        }
    }
}

#[test]
fn the_order_in_which_a_view_was_learnt_does_not_matter() {
    for seed in 0..200 {
        let rng = &mut rng(seed);
        let (mut tasks, servers) = any_network(rng);
        let plan = view(&tasks, &servers).plan();
        let mut proposals: Vec<_> = servers.iter().enumerate().collect();
        proposals.shuffle(rng);
        tasks.shuffle(rng);
        assert_eq!(View::new(Rules::default(), &tasks, proposals).plan(), plan, "seed {seed}");
    }
}
