//! Cadence, exactness, never twice and freshness, on trees of one to four levels.

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{Datum, Time};
use sage_qos::Class;
use sage_sim::{Delay, World};
use serde_json::json;

use crate::room::*;

const PERIOD_MS: u64 = 200;
const ONE_COPY: &str = "max_children = 2\nqos = { availability = 1 }";
const TWO_COPIES: &str = "max_children = 2\nqos = { availability = 0.8, reliability = 0.2 }";

/// Runs `check` on a room of each depth, with and without replicas.
fn on_every_tree(seeds: u64, check: impl Fn(&mut Room, &mut Rng, &str)) {
    for (levels, top, servers) in
        [(1, ONE_COPY, 0), (2, ONE_COPY, 2), (3, ONE_COPY, 5), (4, ONE_COPY, 9), (2, TWO_COPIES, 2), (4, TWO_COPIES, 9)]
    {
        for seed in 0..seeds {
            let mut room = Room::new(seed, game(top), servers);
            let case = format!("{levels} levels, {} copies, seed {seed}", room.task().needed);
            assert_eq!(room.levels(), levels, "{case}");
            check(&mut room, &mut Rng::seed_from_u64(seed), &case);
        }
    }
}

#[test]
fn the_host_emits_one_frame_per_period_whatever_happens_below_it() {
    on_every_tree(2, |room, _, case| {
        room.admit(30);
        room.all_hold_left();
        for (index, server) in room.servers.clone().into_iter().enumerate() {
            if index % 2 == 0 {
                room.world.unplug(server)
            } else {
                room.world.kill(server)
            }
            room.run(ms(700));
        }
        room.world.unplug(room.host);
        room.run(secs(20));

        let frames = &room.world.log(room.host).frames;
        assert_eq!(frames.len() as u64, u64::from(room.world.now().millis_since(Time::ZERO)) / PERIOD_MS, "{case}");
        for (tick, (at, frame)) in (1..).zip(frames) {
            assert_eq!((frame.tick, *at), (tick, Time::ZERO + ms(PERIOD_MS * tick)), "{case}");
        }
    });
}

#[test]
fn once_input_is_steady_every_frame_equals_a_flat_fold() {
    on_every_tree(3, |room, rng, case| {
        room.admit(120);
        let mut held = vec![(0, 0); 120];
        for _ in 0..10 {
            for (&source, held) in room.crowd.iter().zip(&mut held) {
                *held = (rng.random_range(0..3), rng.random_range(-4500..=4500_i32));
                room.world.act(source, "move", Some(CHOICES[held.0].into())).unwrap();
                room.world.act(source, "tilt", Some((f64::from(held.1) / 100.0).into())).unwrap();
            }
            room.run(ms(70));
        }
        room.run(secs(1));

        let tally = [0, 1, 2].map(|choice| held.iter().filter(|held| held.0 == choice).count());
        let leaders: Vec<usize> = (0..3).filter(|&choice| Some(&tally[choice]) == tally.iter().max()).collect();
        let hundredths: i32 = held.iter().map(|held| held.1).sum();
        let expected = json!({"all": {"population": 120, "actions": {
            "move": {
                "value": if let [winner] = leaders[..] { CHOICES[winner] } else { "middle" },
                "weight": 120,
                "tally": {"left": tally[0], "middle": tally[1], "right": tally[2]},
            },
            "tilt": {"value": (f64::from(hundredths) * 1e5 / 120.0).round() / 1e7, "weight": 120},
            "poll": {"value": null, "weight": 0, "tally": {"yes": 0, "no": 0}},
        }}});
        for (_, frame) in room.run(secs(20)) {
            assert_eq!(json!(frame.groups), expected, "{case}, tick {}", frame.tick);
        }
    });
}

#[test]
fn an_id_counts_once_through_two_tabs_moves_partitions_and_restarts() {
    on_every_tree(3, |room, rng, case| {
        const PEOPLE: usize = 40;
        room.admit(PEOPLE);
        room.all_hold_left();
        let everyone: Vec<_> = [room.host].into_iter().chain(room.servers.clone()).collect();
        let mut any = || everyone[rng.random_range(0..everyone.len())];
        let mut tabs = Vec::new();
        for round in 0..100 {
            tabs.push(room.socket(any(), json!({"id": format!("source {}", round % PEOPLE)})));
            tabs.iter().for_each(|&tab| room.world.send_text(tab, json!({"action": "move", "value": "right"})));
            match round % 25 {
                3 | 7 => room.world.cut(any(), any()),
                5 => room.world.restart(any(), |_| {}),
                11 => room.world.unplug(any()),
                20 => room.world.heal(),
                _ => {}
            }
            for (_, frame) in room.run(ms(PERIOD_MS)) {
                assert!(weight(&frame, "move").max(population(&frame)) <= PEOPLE, "{case}: {frame:?}");
            }
        }
        room.run(secs(5));
        assert_eq!((weight(&room.frame(), "move"), population(&room.frame())), (PEOPLE, PEOPLE), "{case}");
    });
}

/// One period, and a hop budget for each level and for the source's own hop.
fn fresh_within(room: &Room) -> std::time::Duration {
    ms(PERIOD_MS + u64::from(room.world.status(room.host).apps[0].hop_budget_ms.unwrap()) * (room.levels() as u64 + 1))
}

fn assert_changes_are_fresh(room: &mut Room, rng: &mut Rng, case: &str) {
    room.admit(12);
    for round in 0..36 {
        room.run(ms(rng.random_range(PERIOD_MS..2 * PERIOD_MS)));
        let (source, limit) = (room.crowd[round % 12], fresh_within(room));
        room.world.act(source, "move", Some("left".into())).unwrap();
        room.run(limit);
        assert_eq!(value(&room.frame(), "move"), "left".into(), "{case}: after a quiet moment");

        // The first of these two changes uses up the period, so the second has to wait for the next.
        room.world.act(source, "move", Some("right".into())).unwrap();
        room.run(ms(1));
        room.world.act(source, "move", Some(Datum::Null)).unwrap();
        room.run(limit + ms(PERIOD_MS));
        assert_eq!(weight(&room.frame(), "move"), 0, "{case}: straight after another change");
    }
}

#[test]
fn a_change_is_in_a_frame_within_a_period_and_the_hop_budgets_however_deep_the_tree() {
    on_every_tree(2, |room, rng, case| {
        assert_eq!(room.world.status(room.host).apps[0].hop_budget_ms, Some(10), "{case}");
        assert_changes_are_fresh(room, rng, case);
    });
}

#[test]
fn the_hop_budget_follows_the_delay() {
    let mut world = World::new(1);
    world.delay = Delay { base: ms(60), jitter: ms(2) };
    let mut room = Room::with(world, game(ONE_COPY), &[Class::Medium; 9]);
    assert_eq!((room.levels(), room.world.status(room.host).apps[0].hop_budget_ms), (4, Some(70)));
    assert_changes_are_fresh(&mut room, &mut Rng::seed_from_u64(1), "60 ms of delay");

    room.world.delay = Delay::LAN;
    room.all_hold_left();
    assert!(room.run(secs(15)).iter().all(|(_, frame)| weight(frame, "move") == 12));
    assert_eq!(room.world.status(room.host).apps[0].hop_budget_ms, Some(10));
}

#[test]
fn a_value_that_is_not_renewed_is_gone_by_its_ttl_and_a_period() {
    on_every_tree(2, |room, rng, case| {
        for round in 0..20 {
            let socket = room.socket(*room.servers.last().unwrap_or(&room.host), json!({"id": format!("{round}")}));
            room.run(ms(rng.random_range(10..PERIOD_MS)));
            room.world.send_text(socket, json!({"action": "move", "value": "left"}));
            let shown = room.run(ms(350 + PERIOD_MS)).iter().filter(|(_, frame)| weight(frame, "move") == 1).count();
            assert!(shown >= 1, "{case}");
            assert!(room.run(secs(1)).iter().all(|(_, frame)| weight(frame, "move") == 0), "{case}");
        }
        room.run(secs(4));
        assert_eq!(population(&room.frame()), 0, "{case}: presence has run out too");
    });
}

#[test]
fn a_killed_servers_sources_count_again_within_three_seconds() {
    on_every_tree(6, |room, rng, case| {
        if room.servers.is_empty() {
            return;
        }
        room.admit(100);
        room.all_hold_left();
        room.run(ms(rng.random_range(0..1000)));
        let victim = room.servers[rng.random_range(0..room.servers.len())];
        assert!(room.world.status(victim).clients > 0, "{case}");
        // Half die without a word, as in a power cut.
        if rng.random() {
            room.world.unplug(victim);
        }
        room.world.kill(victim);

        room.run(secs(3));
        assert_eq!(weight(&room.frame(), "move"), 100, "{case}");
        assert!(room.run(secs(10)).iter().all(|(_, frame)| weight(frame, "move") == 100), "{case}");
    });
}

#[test]
fn a_replicated_group_loses_nobody_when_any_server_dies() {
    for seed in 0..20 {
        let mut room = Room::new(seed, game(TWO_COPIES), 2 + seed as usize % 7);
        room.admit(100);
        room.all_hold_left();
        let victim = room.servers[seed as usize % room.servers.len()];
        room.world.unplug(victim);
        room.world.kill(victim);
        assert!(room.run(secs(10)).iter().all(|(_, frame)| weight(frame, "move") == 100), "seed {seed}");
    }
}

#[test]
fn servers_that_join_and_cells_that_move_take_nobody_out_of_a_frame() {
    for seed in 0..4 {
        let mut room = Room::new(seed, game(ONE_COPY), 0);
        room.admit(100);
        room.all_hold_left();
        for _ in 0..9 {
            room.servers.push(room.world.add_server(Class::Medium, |_| {}));
            assert!(room.run(ms(2100)).iter().all(|(_, frame)| weight(frame, "move") == 100), "seed {seed}");
        }
        assert_eq!((room.levels(), room.task().aggregating), (4, 0));
    }
}

#[test]
fn a_parent_that_cannot_reach_a_holder_goes_through_the_host() {
    let mut room = Room::new(0, game(ONE_COPY), 5);
    room.admit(100);
    room.all_hold_left();
    for (index, &a) in room.servers.iter().enumerate() {
        room.servers[..index].iter().for_each(|&b| room.world.cut(a, b));
    }
    room.run(secs(3));
    assert!(room.run(secs(20)).iter().all(|(_, frame)| weight(frame, "move") == 100));
}

#[test]
fn a_seed_replays_a_run() {
    let run = |seed| {
        let mut room = Room::new(seed, game(TWO_COPIES), 4);
        room.admit(30);
        room.all_hold_left();
        room.world.kill(room.servers[0]);
        (room.run(secs(20)), room.clients(), room.world.log(room.servers[1]).bytes_sent)
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1).2, run(2).2);
}
