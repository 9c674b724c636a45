//! Period adaptation, and shedding.

use sage_overlay::Reply;
use sage_qos::Class;
use sage_sim::{Costs, DeviceId};
use serde_json::json;

use crate::room::{Room, game, ms, secs, weight};

fn period(room: &Room, server: DeviceId) -> u32 {
    room.world.status(server).apps[0].period_in_force_ms
}

#[test]
fn a_host_that_its_crowd_overloads_slows_them_counts_them_all_and_recovers() {
    for adaptation in ["rubic", "aiad", "aimd", "cimd"] {
        let mut room = Room::new(1, game(&format!("adaptation = '{adaptation}'")), 0);
        room.admit(400);
        room.all_hold_left();
        let socket = room.socket(room.host, json!({"id": "phone"}));
        // 400 sources at 5 messages a second, and a second's heartbeat each, need a processor and a half.
        room.world.set_costs(room.host, Costs { message: ms(6) / 10, ..Costs::default() });
        // The host keeps trying shorter periods, and pays for each try with a few incomplete frames.
        let frames = room.run(secs(60));
        let whole = frames.iter().filter(|(_, frame)| weight(frame, "move") == 400).count();
        assert!(frames.len() >= 298 && whole >= 280, "{adaptation}: {whole} of {}", frames.len());

        let terms =
            room.received(socket, "joined").into_iter().find(|terms| terms["period_ms"].as_u64() >= Some(300)).unwrap();
        let stretch = |value: &serde_json::Value, base: f64| (value.as_f64().unwrap() / base * 20.0).round();
        assert_eq!(stretch(&terms["actions"][1]["ttl_ms"], 1000.0), stretch(&terms["period_ms"], 200.0));
        assert_eq!(stretch(&terms["presence_ms"], 5000.0), stretch(&terms["period_ms"], 200.0));

        room.world.set_costs(room.host, Costs::default());
        room.run(secs(2));
        assert!(room.run(secs(45)).iter().all(|(_, frame)| weight(frame, "move") == 400), "{adaptation}");
        assert!(
            matches!(room.world.log(room.crowd[0]).replies.last(), Some(Reply::Joined(terms)) if terms.period_ms == 200)
        );
        assert!(room.has_logged(room.host, "back at its own period"));
    }
}

#[test]
fn a_slow_algorithm_is_folded_less_often_and_its_subtree_follows() {
    let mut room = Room::new(2, game("max_children = 1\nqos = { availability = 1 }"), 3);
    room.admit(30);
    room.all_hold_left();
    let device = |place: usize| {
        *room.servers.iter().find(|&&server| room.world.node(server) == room.task().tree[place].id).unwrap()
    };
    let [top, middle, bottom] = [0, 1, 2].map(device);
    room.world.set_costs(middle, Costs { fold: ms(260), ..Costs::default() });
    room.run(secs(8));
    assert!(period(&room, middle) > 200);
    assert_eq!([room.host, top, bottom].map(|server| period(&room, server)), [200, 200, period(&room, middle)]);
    assert!(room.run(secs(1)).iter().all(|(_, frame)| weight(frame, "move") == 30));

    room.world.set_costs(middle, Costs::default());
    room.run(secs(20));
    assert_eq!([middle, bottom].map(|server| period(&room, server)), [200, 200]);
}

#[test]
fn an_empty_room_a_sleep_and_adaptation_off_stretch_nothing() {
    let mut idle = Room::new(3, game(""), 1);
    idle.world.set_costs(idle.host, Costs::measured(Class::Low));
    idle.world.freeze(idle.host);
    idle.run(secs(600));
    idle.world.thaw(idle.host);
    let frames = idle.run(secs(10));
    assert!(frames[0].1.tick > 3000 && frames.len() <= 51, "missed frames are not replayed");
    assert!(!idle.has_logged(idle.host, "overloaded"));

    let mut off = Room::new(3, game("adaptation = 'none'"), 0);
    off.world.set_costs(off.host, Costs { fold: ms(300), ..Costs::default() });
    off.run(secs(30));
    assert_eq!(period(&off, off.host), 200);
    assert!(off.has_logged(off.host, "cannot keep up"));
}

#[test]
fn a_server_that_is_slower_than_its_class_sheds_work_and_tries_ever_more_rarely() {
    let mut room = Room::with(sage_sim::World::new(4), game("qos = { efficiency = 1 }"), &[Class::High, Class::Medium]);
    let slow = room.servers[0];
    room.world.set_costs(slow, Costs { fold: ms(400), ..Costs::default() });
    room.run(secs(85));
    assert!(room.has_logged(slow, "slower than class high"));
    assert_eq!(room.task().holders, [room.world.node(room.servers[1])]);

    let changes = |room: &Room| room.world.log(slow).notices.iter().filter(|line| line.contains("capacity")).count();
    let before = changes(&room);
    room.run(secs(1200));
    assert!((2..=8).contains(&(changes(&room) - before)), "{:?}", room.world.log(slow).notices);
}
