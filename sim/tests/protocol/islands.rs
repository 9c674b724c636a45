//! Networks with no route between them, and servers that are on two.

use sage_overlay::{HostRole, Hosting, NetworkKey};
use sage_qos::Class;
use sage_sim::{DeviceId, Islands, World};
use serde_json::json;

use crate::room::*;

/// A host on the first island, and a server on each of these sets of islands.
fn venue(seed: u64, servers: &[u32]) -> Room {
    let mut room = Room::new(seed, game(""), 0);
    for &islands in servers {
        room.world.islands = Islands(islands);
        room.servers.push(room.world.add_server(Class::Medium, |_| {}));
    }
    room.run(secs(8));
    room
}

fn admit_on(room: &mut Room, islands: &[u32], count: usize) {
    for &island in islands {
        room.world.islands = Islands(island);
        room.admit(count);
    }
}

fn relay_of(room: &Room, server: DeviceId) -> Option<DeviceId> {
    let node = room.world.status(room.host).nodes.into_iter().find(|node| node.id == room.world.node(server))?;
    room.servers.iter().copied().find(|&other| Some(room.world.node(other)) == node.relay)
}

#[test]
fn everybody_counts_across_a_chain_of_islands_and_it_stays_so() {
    for seed in 0..8 {
        let mut room = venue(seed, &[0b0011, 0b0110, 0b1100, 0b1000, 0b1000, 0b0100]);
        admit_on(&mut room, &[1, 2, 4, 8], 5);
        room.all_hold_left();
        let relays = Vec::from_iter(room.servers.iter().map(|&server| relay_of(&room, server)));
        assert_eq!(relays[..3], [None, Some(room.servers[0]), Some(room.servers[1])], "seed {seed}");

        let (far, before) = (room.socket(room.servers[3], json!({"id": "far"})), room.world.now());
        room.run(ms(300));
        room.world.send_text(far, json!({"action": "poll", "value": "yes", "seq": 1}));
        room.world.send_text(far, json!({"action": "fire", "seq": 2}));
        let frames = room.run(secs(60));
        assert!(frames.iter().all(|(_, frame)| weight(frame, "move") == 20), "seed {seed}, from {before:?}");
        assert_eq!((presses(&frames), room.received(far, "confirmed").len()), (1, 1), "seed {seed}");
        assert!(!room.servers.iter().any(|&server| room.has_logged(server, "lost ")), "seed {seed}");
        let offered = room.received(far, "joined")[0]["servers"].clone();
        let is_near = |address: &serde_json::Value| address.as_str().unwrap().starts_with("13.");
        assert!(offered.as_array().is_some_and(|all| all.len() == 2 && all.iter().all(is_near)), "{offered}");
    }
}

#[test]
fn a_second_bridge_takes_over_from_one_that_vanishes() {
    for seed in 0..8 {
        let mut room = venue(seed, &[0b011, 0b011, 0b110, 0b100]);
        admit_on(&mut room, &[4], 10);
        room.all_hold_left();
        room.world.unplug(relay_of(&room, room.servers[2]).unwrap());
        room.run(secs(5));
        assert!(room.run(secs(10)).iter().all(|(_, frame)| weight(frame, "move") == 10), "seed {seed}");
    }
}

#[test]
fn a_server_whose_bridge_has_gone_holds_nothing_until_it_is_back() {
    let mut room = venue(0, &[0b11, 0b10]);
    let [bridge, far] = room.servers[..] else { unreachable!() };
    let own =
        |room: &Room| room.world.status(far).nodes.into_iter().find(|node| node.id == room.world.node(far)).unwrap();
    assert_eq!(own(&room).held, 1);
    room.world.kill(bridge);
    room.run(secs(6));
    assert!(
        own(&room).held == 0 && own(&room).why.contains("no way to the host") && room.has_logged(far, "lost the host")
    );
    room.world.restart(bridge, |_| {});
    room.run(secs(5));
    assert_eq!((own(&room).held, relay_of(&room, far)), (1, Some(bridge)));
}

#[test]
fn a_server_too_many_relays_away_holds_nothing_attracts_nobody_and_says_so() {
    let mut room = venue(0, &Vec::from_iter((0..8).map(|place| 0b11 << place)));
    room.run(secs(8));
    let [.., near, far] = room.servers[..] else { unreachable!() };
    assert!(relay_of(&room, near).is_some() && relay_of(&room, far).is_none());
    assert!(room.has_logged(far, "there is no way to") && !room.task().holders.contains(&room.world.node(far)));
    admit_on(&mut room, &[1 << 7], 6);
    room.all_hold_left();
    assert_eq!(room.world.status(far).clients, 0);
}

#[test]
fn a_server_that_a_firewall_keeps_from_the_host_goes_round_and_comes_back() {
    let mut room = Room::new(0, game(""), 2);
    room.world.cut(room.host, room.servers[1]);
    room.run(secs(9));
    assert_eq!(relay_of(&room, room.servers[1]), Some(room.servers[0]));
    room.world.heal();
    room.run(secs(20));
    let circuits =
        |server| room.world.status(server).tables.into_iter().find(|table| table.name == "circuits").unwrap().used;
    assert_eq!((relay_of(&room, room.servers[1]), circuits(room.servers[0]), circuits(room.host)), (None, 0, 0));
}

#[test]
fn a_server_counts_again_as_soon_as_its_own_link_to_the_host_is_back() {
    let mut room = Room::new(0, game("qos = { availability = 1 }"), 2);
    let far = room.servers[1];
    room.world.cut(room.host, far);
    room.run(secs(9));
    let has_cells = |room: &Room| room.task().tree.iter().any(|seat| seat.id == room.world.node(far));
    assert!(relay_of(&room, far).is_some() && !has_cells(&room));
    room.world.heal();
    assert!((0..200).any(|_| (room.run(ms(100)), relay_of(&room, far)).1.is_none()));
    room.run(secs(1));
    assert!(has_cells(&room));
}

#[test]
fn two_servers_that_cannot_dial_each_other_do_not_make_the_rest_keep_idle_links() {
    let links = |is_cut: bool| {
        let mut room = Room::new(0, game(""), 24);
        room.admit(48);
        let (first, holders) = (room.servers[0], room.task().holders);
        for other in room.servers.clone().into_iter().filter(|_| is_cut) {
            if other != first && holders.contains(&room.world.node(other)) {
                room.world.cut(first, other);
            }
        }
        room.run(secs(5));
        for _ in 0..12 {
            room.servers.push(room.world.add_server(Class::Low, |_| {}));
        }
        room.run(secs(90));
        room.servers.iter().map(|&server| room.world.linked(server).len()).sum::<usize>()
    };
    let (whole, cut) = (links(false), links(true));
    assert!(10 * cut <= 11 * whole, "{cut} links in place of {whole}");
}

#[test]
fn a_host_that_has_died_is_not_taken_for_one_on_another_network() {
    let mut room = Room::without_standby(0, game(""), 40);
    room.world.unplug(room.host);
    room.run(secs(30));
    assert!(room.servers.iter().all(|&server| room.has_logged(server, "lost the host")));
    assert!(!room.servers.iter().any(|&server| room.has_logged(server, "there is no way to")));
}

#[test]
fn servers_on_islands_keep_each_other_in_view_before_any_app_runs() {
    for seed in 0..8 {
        let mut world = World::new(seed);
        let servers = [1, 1, 3, 2, 2, 6, 4, 4].map(|islands| {
            world.islands = Islands(islands);
            world.add_server(Class::Low, |_| {})
        });
        world.run_for(secs(60));
        for server in servers {
            assert_eq!(world.status(server).nodes.len(), 8, "seed {seed}");
            assert!(world.log(server).notices.iter().all(|notice| !notice.contains("lost")), "seed {seed}");
        }
    }
}

#[test]
fn a_standby_on_another_island_takes_over_with_the_ballots() {
    let (mut world, key) = (World::new(0), NetworkKey::new("secret"));
    let [host, bridge, standby] = [(0b01, true), (0b11, false), (0b10, true)].map(|(islands, hosts)| {
        world.islands = Islands(islands);
        let server = world.add_server(Class::Medium, |config| {
            (config.key, config.hosting) = (Some(key.clone()), Vec::from_iter(hosts.then(|| Hosting::new(game("")))));
        });
        world.run_for(secs(6));
        server
    });
    let mut room = Room { world, host, servers: vec![bridge, standby], crowd: Vec::new() };
    assert!(room.world.status(standby).hosting[0].in_step && room.world.take_driven(standby).is_empty());
    for host in [host, standby] {
        let survival = &room.world.server(host).hosted()[0].1.survival;
        assert!(survival.contains("any one node, other than a relay between the hosts:"), "{survival}");
    }
    let voter = room.socket(bridge, json!({"id": "ada"}));
    room.run(ms(300));
    room.world.send_text(voter, json!({"action": "poll", "value": "yes", "seq": 1}));
    room.run(secs(1));
    room.world.kill(host);
    room.host = standby;
    room.run(secs(2));
    assert_eq!((room.world.status(standby).hosting[0].role, weight(&room.frame(), "poll")), (HostRole::Active, 1));
}
