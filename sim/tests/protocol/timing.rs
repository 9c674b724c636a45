//! What the host says of the time from input to frame, and of a change of weights.

use sage_overlay::{App, HostHealth};
use sage_qos::Class::{High, Low};
use sage_sim::{Costs, Delay, World};

use crate::room::*;

fn health(room: &Room) -> HostHealth {
    room.world.server(room.host).host_health().remove(0)
}

fn weighted(qos: &str) -> App {
    game(&format!("qos = {{ {qos} }}"))
}

/// The mean time from a change at any phase of the tick to the frame that has it.
fn timed_ms(room: &mut Room) -> f64 {
    const CHANGES: u64 = 40;
    let mut total = 0.0;
    for change in 0..CHANGES {
        let choice = CHOICES[change as usize % 2 * 2];
        let phase = room.world.now() - room.world.log(room.host).frames.last().unwrap().0;
        room.run(ms(1000 + change * 200 / CHANGES) - phase);
        let start = room.world.now();
        room.world.act(room.crowd[0], "move", Some(choice.into())).unwrap();
        let frames = room.run(secs(1));
        let (at, _) = frames.iter().find(|(_, frame)| value(frame, "move") == choice.into()).unwrap();
        total += (*at - start).as_secs_f64() * 1000.0;
    }
    total / CHANGES as f64
}

#[test]
fn the_hosts_time_from_input_to_frame_is_what_a_source_meets_less_its_own_link() {
    for (servers, link_ms) in [(0, 1), (2, 1), (2, 30)] {
        let mut world = World::new(0);
        world.delay = Delay { base: ms(link_ms), jitter: ms(0) };
        let app =
            App::from_toml("name = 'game'\naction = [{ name = 'move', choices = ['left', 'right'], ttl_ms = 60000 }]");
        let mut room = Room::with(world, app.unwrap(), &vec![High; servers]);
        room.admit(1);
        let timed = timed_ms(&mut room) - link_ms as f64;
        let told = health(&room).input_to_frame_ms.unwrap();
        assert!((told - timed).abs() < 10.0, "{servers} servers at {link_ms} ms: told {told}, timed {timed}");
    }
}

#[test]
fn the_history_keeps_five_minutes_and_marks_each_edit() {
    let mut room = Room::new(0, game(""), 1);
    room.world.edit(room.host, game("title = 'Early'")).unwrap();
    room.run(secs(400));
    room.world.edit(room.host, game("title = 'Late'")).unwrap();
    room.run(secs(10));
    let server = room.world.server(room.host);
    let timing = &server.timing(room.world.local_time(room.host), server.own_show())["game"];
    assert!((295.0..305.0).contains(&timing.samples[0].age), "{:?}", timing.samples[0]);
    assert_eq!((timing.edits.as_slice(), health(&room).edits), ([10.0].as_slice(), 2));
    assert!(health(&room).weights_effect.is_empty(), "no weight has changed");
}

#[test]
fn the_operator_is_told_what_new_weights_have_moved_or_why_nothing() {
    let effect = |servers: &[_], from: &str, to: &str| {
        let mut room = Room::with(World::new(0), weighted(from), servers);
        room.run(secs(5));
        room.world.edit(room.host, weighted(to)).unwrap();
        assert!(health(&room).weights_effect[0].contains("choosing again"));
        room.run(secs(9));
        health(&room).weights_effect.join(" ")
    };
    let spread = effect(&[High, Low, Low], "efficiency = 1", "reliability = 1");
    for words in ["\"all\" has moved to ", "It has 3 copies on 3 nodes, and had 1 copy on 1 node.", "and took 1"] {
        assert!(spread.contains(words), "{spread}");
    }
    assert!(effect(&[High, Low], "availability = 1", "efficiency = 1").contains("has left"));
    assert!(effect(&[High], "efficiency = 1", "availability = 1").contains("nothing, since there is only one node"));
    assert!(effect(&[High, High], "efficiency = 1", "availability = 1").contains("every node has room"));
    assert!(effect(&[High, Low], "reliability = 1", "reliability = 9, efficiency = 1").contains("no node is free"));
}

#[test]
fn the_time_from_input_to_frame_has_the_wait_of_sources_that_overload_has_slowed() {
    let mut room = Room::new(0, game(""), 0);
    room.world.set_costs(room.host, Costs::measured(High));
    room.admit(50);
    room.all_hold_left();
    room.world.slow_down(room.host, 600.0);
    room.run(secs(20));
    room.world.slow_down(room.host, 1.0);
    room.run(secs(4));
    let in_force = f64::from(room.world.status(room.host).apps[0].period_in_force_ms);
    let told = health(&room).input_to_frame_ms.unwrap();
    assert!(in_force > 400.0 && told > in_force / 2.0, "told {told} with a period of {in_force}");
}
