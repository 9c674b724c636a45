//! What must not grow with the number of servers.

use crate::room::{Room, game, ms, secs, weight};

#[test]
fn a_crowd_that_comes_to_many_servers_at_once_is_spread_over_them() {
    let mut room = Room::new(0, game(""), 29);
    for person in 0..1200 {
        let source = room.world.add_source(&person.to_string(), |_| {});
        room.world.scan_qr_code(source, room.servers[person % 29]);
        room.run(ms(1));
    }
    room.run(ms(500));
    let clients = room.clients();
    assert_eq!(clients.iter().sum::<u32>(), 2400);
    assert!(clients.iter().all(|&clients| clients <= 2 * 80), "{clients:?}");
}

#[test]
fn a_holder_that_leaves_costs_each_server_far_less_than_a_table() {
    let mut room = Room::new(1, game(""), 60);
    room.run(secs(12));
    let sent_in = |room: &mut Room, duration| {
        room.world.clear_counters();
        room.run(duration);
        room.world.log(room.host).bytes_sent
    };
    let usual = sent_in(&mut room, secs(2));
    room.world.stop(room.servers[7]);
    let more = sent_in(&mut room, secs(2)).saturating_sub(usual);
    // Sixty assignments are 5,000 bytes.
    assert!(room.task().tree.len() == 59 && more < 59 * 1500, "{more}");
}

#[test]
fn a_parent_links_only_to_the_holders_of_its_own_sources() {
    let mut room = Room::new(2, game(""), 60);
    room.admit(30);
    room.all_hold_left();
    assert!(room.run(secs(15)).iter().all(|(_, frame)| weight(frame, "move") == 30));
    let to_servers: usize = room.servers.iter().map(|&server| room.world.linked(server).len()).sum();
    assert!(to_servers < 60 * 20, "{to_servers}");
}
