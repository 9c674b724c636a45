//! Worked examples of the formulas and of selection.

mod common;

use common::*;
use rand::seq::SliceRandom;
use sage_qos::Class::{High, Low, Medium};
use sage_qos::{Class, Pool, Proposal, Rules, TaskId, Weights, WeightsError};

fn assert_era(class: Class, r_holders: u32, u: [f64; 3], pi: [f64; 3]) {
    let tasks: Vec<_> =
        pure("ERA").iter().zip([0, r_holders, 0]).map(|(task, holders)| (task.weights, holders)).collect();
    let rules = Rules::default();
    assert_eq!(tasks.iter().map(|&(weights, holders)| rules.u(weights, class, holders)).collect::<Vec<_>>(), u);
    assert_eq!(rules.pi(&tasks, class), pi.map(Some));
    assert_eq!(rules.p(class, r_holders), u, "for pure tasks, u is p");
}

#[test]
fn utilities_and_probabilities() {
    assert_era(High, 0, [2.4, 1.0, 1.0], [6.0 / 5.0, 5.0 / 17.0, 5.0 / 17.0]);
    assert_era(Medium, 0, [0.6, 1.0, 1.0], [3.0 / 10.0, 5.0 / 8.0, 5.0 / 8.0]);
    assert_era(Low, 0, [0.0, 1.0, 1.0], [0.0, 1.0, 1.0]);
    assert_era(Medium, 4, [0.6, 0.6, 1.0], [3.0 / 8.0, 3.0 / 8.0, 5.0 / 6.0]);
    assert_era(Medium, 10, [0.6, 0.0, 1.0], [3.0 / 5.0, 0.0, 5.0 / 3.0]);
}

#[test]
fn opening_scores() {
    let view = view(&pure("ERA"), &[]);
    assert_eq!(Class::ALL.map(|class| view.opening_score(class, class.capacity())), [4.4, 2.0, 1.0]);
}

#[test]
fn one_mixed_task_has_no_pi() {
    let (rules, task) = (Rules::default(), weights(0.5, 0.3, 0.2));
    assert_eq!(rules.need(task), 3);
    assert_eq!(Class::ALL.map(|class| rules.u(task, class, 2)), [1.64, 0.74, 0.44]);
    assert_eq!(rules.pi(&[(task, 2)], High), [None]);
    assert_eq!([0, 2, 3].map(|holders| rules.pool(task, holders)), [Pool::FirstCopy, Pool::Replica, Pool::Base]);
}

#[test]
fn only_the_proportions_of_weights_matter() {
    for (e, r) in (0..=100).flat_map(|e| (0..=100 - e).map(move |r| (f64::from(e), f64::from(r)))) {
        let whole = weights(e, r, 100.0 - e - r);
        assert_eq!(whole, weights(e / 100.0, r / 100.0, (100.0 - e - r) / 100.0));
        assert_eq!(f64::from(whole.reliability()), r * 10.0);
    }
    let thirds = weights(f64::MAX, f64::MAX, f64::MAX);
    assert_eq!([thirds.efficiency(), thirds.reliability(), thirds.availability()], [334, 333, 333]);
    assert_eq!(Rules::default().need(weights(0.6, 0.3, 0.1)), 3);
    assert_eq!(Rules::new(4).need(weights(0.6, 0.3, 0.1)), 2);
    assert_eq!(Weights::new(0.0, 0.0, 0.0), Err(WeightsError::AllZero));
    assert_eq!(Weights::new(1.0, -1.0, 0.0), Err(WeightsError::Invalid));
    assert_eq!(Weights::new(f64::NAN, 1.0, 0.0), Err(WeightsError::Invalid));
}

fn copies(letters: &str, low: usize) -> Vec<usize> {
    let mut servers = servers(0, 0, low);
    settle(&pure(letters), &mut servers);
    (0..letters.len() as u64).map(|task| holders(&servers, task).len()).collect()
}

#[test]
fn low_servers_take_efficiency_tasks_only_when_nobody_else_can() {
    assert_eq!(copies("EE", 3), [1, 1]);
}

#[test]
fn first_copies_come_before_replicas() {
    assert_eq!(copies("ERA", 2), [0, 1, 1]);
    assert_eq!(copies("ERA", 3), [1, 1, 1]);
    assert_eq!(copies("ERA", 4), [1, 2, 1]);
}

#[test]
fn of_two_equal_servers_on_one_task_exactly_one_moves() {
    let both = vec![Proposal { tasks: vec![TaskId(0)], ..Proposal::empty(Low, 1) }; 2];
    let view = view(&pure("AA"), &both);
    assert_eq!(view.plan().len(), 1);
    let can_stand = |server| view.plan().iter().all(|step| step.server != server);
    assert_eq!([can_stand(0), can_stand(1)], [true, false]);
    assert_eq!(view.choose(1).unwrap().tasks, [TaskId(1)]);
}

#[test]
fn each_task_goes_to_the_class_that_suits_it() {
    let tasks = tasks([weights(1.0, 0.0, 0.0), weights(0.0, 0.2, 0.8), weights(0.0, 0.0, 1.0)]);
    let mut servers = [High, Medium, Low, Low].map(|class| Proposal::empty(class, 1));
    settle(&tasks, &mut servers);
    assert_eq!([0, 1, 2].map(|task| holders(&servers, task)), [vec![High], vec![Medium, Low], vec![Low]]);
}

fn assert_as_in_the_paper(letters: &str, servers: &[Proposal]) {
    let mut placed = Vec::new();
    let mut total = 0.0;
    for (task, letter) in pure(letters).into_iter().zip(letters.chars()) {
        let holders = holders(servers, task.id.0);
        assert!(letter != 'E' || holders.iter().all(|&class| class == High), "{letters}: E on {holders:?}");
        total += (0..).zip(&holders).map(|(above, &class)| Rules::default().u(task.weights, class, above)).sum::<f64>();
        placed.push((letter, holders.len()));
    }
    placed.sort_unstable();
    assert_eq!(placed, [('A', 5), ('A', 5), ('A', 5), ('E', 1), ('E', 2), ('E', 2), ('R', 10)], "{letters}");
    assert!((total - 32.5).abs() < 1e-9, "{letters}: Σu is {total}");
}

#[test]
fn the_papers_seventeen_servers() {
    let mut servers = servers(2, 5, 10);
    settle(&pure("EEERAAA"), &mut servers);
    assert_as_in_the_paper("EEERAAA", &servers);
    let shares_availability = |server: &&Proposal| server.tasks.iter().any(|task| task.0 >= 4);
    assert_eq!(servers.iter().filter(shares_availability).count(), 14, "15 copies, and only a high server has two");
}

#[test]
fn the_papers_result_does_not_depend_on_who_or_what_came_first() {
    for seed in 0..300 {
        let rng = &mut rng(seed);
        let mut letters: Vec<char> = "EEERAAA".chars().collect();
        letters.shuffle(rng);
        let letters: String = letters.into_iter().collect();
        let (mut tasks_to_come, mut servers_to_come) = (pure(&letters), servers(2, 5, 10));
        let mut task_is_next = [[true; 7].as_slice(), &[false; 17]].concat();
        tasks_to_come.shuffle(rng);
        servers_to_come.shuffle(rng);
        task_is_next.shuffle(rng);

        let (mut tasks, mut servers) = (Vec::new(), Vec::new());
        for task in task_is_next {
            if task {
                tasks.extend(tasks_to_come.pop())
            } else {
                servers.extend(servers_to_come.pop())
            }
            settle(&tasks, &mut servers);
        }
        assert_as_in_the_paper(&letters, &servers);
    }
    for seed in 0..30 {
        let mut servers = servers(2, 5, 10);
        settle_lossy(&mut rng(seed), &pure("EEERAAA"), &mut servers);
        assert_as_in_the_paper("EEERAAA", &servers);
    }
}
