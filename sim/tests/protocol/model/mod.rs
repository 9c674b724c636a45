//! Random commands of every kind, by every route to the show, compared with a plain model of the manual.
//!
//! `steps` draws a command. `driver` gives it to the hosts and to `reference`, and then compares what `observed` can
//! see with what `expected` makes of the model. A new order needs a line in `steps::KINDS` and a rule in `reference`,
//! or in `history` if it can be undone.

mod driver;
mod expected;
mod file;
mod history;
mod observed;
mod reference;
mod steps;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_overlay::Order;
use serde_json::json;

use self::driver::{Driver, Route};
use self::file::{Edit, POLL};
use self::steps::{Act, Dice, KINDS, Kind, Step};

/// So many shows in a row share out the pairs of a kind and a route.
const SHOWS: u64 = 6;
/// A show has at least so many steps, and goes on until all its pairs are accepted and it has ranked two players.
const STEPS: usize = 150;
/// After so many steps, the show plays a whole round of a quiz.
const ROUND_INTERVAL: usize = 30;

/// Every route, and how often it is drawn. Those that start a host take the longest.
const ROUTES: [(Route, u32); 6] = [
    (Route::Active, 24),
    (Route::Standby, 24),
    (Route::Stopped, 1),
    (Route::Restart, 1),
    (Route::Takeover, 1),
    (Route::Handover, 1),
];

/// Phones have nobody to talk to while no host runs, and only then is a week skipped.
fn can_be_given(kind: Kind, route: Route) -> bool {
    match kind {
        Kind::Join | Kind::Vote(_) | Kind::Withdraw | Kind::Repeat | Kind::Nickname | Kind::Press => {
            route != Route::Stopped
        }
        Kind::Idle => route == Route::Stopped,
        _ => true,
    }
}

/// The pairs that the show with this seed must see accepted.
fn share_of_pairs(seed: u64) -> Vec<(Kind, Route)> {
    let mut pairs = Vec::new();
    for (number, &(kind, _)) in (seed..).zip(KINDS) {
        for (turn, (route, _)) in (number..).zip(ROUTES) {
            let is_refused = matches!(kind, Kind::Order(order) if !route.takes(order));
            if turn.is_multiple_of(SHOWS) && can_be_given(kind, route) && !is_refused {
                pairs.push((kind, route));
            }
        }
    }
    pairs
}

/// Notes a step before it is taken, and says whether it was accepted.
fn take(driver: &mut Driver, step: &Step, route: Route, history: &mut Vec<String>) -> bool {
    history.push(format!("{} ms, in {}: {route:?} {step:?}", driver.model.now_ms, driver.model.scene));
    driver.take(step, route).is_some()
}

fn play(seed: u64, history: &mut Vec<String>) {
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut driver = Driver::new(seed);
    let mut missing = share_of_pairs(seed);
    let mut has_ranked = false;
    while history.len() < STEPS || !missing.is_empty() || !has_ranked {
        assert!(history.len() < 10 * STEPS, "has ranked two players: {has_ranked}; never accepted: {missing:?}");
        let wanted = dice.any(&missing).filter(|_| dice.0.random_bool(0.4));
        let (kind, route) = wanted.unwrap_or_else(|| (dice.weighted(KINDS), dice.weighted(&ROUTES)));
        // Most steps are ones that the model accepts, or the show would get nowhere.
        let may_be_refused = wanted.is_none() && dice.0.random_bool(0.25);
        let mut candidates = (0..8).filter_map(|_| dice.step(kind, &driver.model));
        let step = candidates.find(|step| may_be_refused || driver.model.clone().apply(step).is_some());
        let Some(step) = step.filter(|_| can_be_given(kind, route)) else { continue };
        if take(&mut driver, &step, route, history) {
            missing.retain(|&pair| pair != (kind, route));
        }
        if history.len().is_multiple_of(ROUND_INTERVAL) {
            for step in dice.round(&driver.model).unwrap() {
                let route = if dice.0.random() { Route::Active } else { Route::Standby };
                take(&mut driver, &step, route, history);
            }
            has_ranked |= driver.model.frame()["leaderboard"].get(1).is_some();
        }
    }
}

fn play_all(seeds: Range<u64>) {
    let failure = |&seed: &u64| {
        let mut history = Vec::new();
        let panic = catch_unwind(AssertUnwindSafe(|| play(seed, &mut history))).err()?;
        let cause = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
        Some(format!("\nseed {seed}:\n{}\nthe last step failed: {cause}\n", history.join("\n")))
    };
    let failures =
        String::from_iter(sage_sim::parallel::map(&Vec::from_iter(seeds), failure, |_| {}).into_iter().flatten());
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_command_by_every_route_does_what_the_model_does() {
    play_all(0..SHOWS);
}

#[test]
fn a_freeze_on_a_stopped_host_holds_the_tally() {
    let mut driver = Driver::new(0);
    driver.take(&Step::Phone(1, Act::Join { group: "red" }), Route::Active);
    driver.take(&Step::Phone(1, Act::Vote { action: POLL, value: json!("B"), age_ms: 0 }), Route::Active);
    driver.take(&Step::order(Order::Freeze, Some(POLL), json!(null)), Route::Stopped);
}

#[test]
fn undoing_an_edit_does_not_reveal_a_question_of_another_scene_again() {
    let mut driver = Driver::new(0);
    driver.take(&Step::order(Order::Reveal, Some("prime"), json!(null)), Route::Active);
    for wording in [1, 0] {
        driver.take(&Step::Edit(Edit::Reword("prime", wording)), Route::Active);
    }
}

#[test]
#[ignore = "takes two minutes"]
fn many_more_shows_do_what_the_model_does() {
    play_all(SHOWS..16 * SHOWS);
}
