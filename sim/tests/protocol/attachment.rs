//! Where sources attach, and how servers find and lose each other.

use sage_overlay::NetworkKey;
use sage_qos::Class::{High, Low, Medium};
use sage_sim::World;
use serde_json::json;

use crate::room::*;

const ONE_LINK: &str = "qos = { availability = 1 }";

#[test]
fn a_crowd_that_joins_at_once_is_spread_by_class() {
    let mut room = Room::with(World::new(0), game(ONE_LINK), &[High, Medium, Low]);
    room.admit(500);
    let clients = room.clients();
    assert_eq!(clients.iter().sum::<u32>(), 500);
    for (got, share) in clients.iter().zip([100, 250, 100, 50]) {
        assert!(got.abs_diff(share) <= share / 5, "{clients:?}");
    }
}

#[test]
fn a_new_server_fills_up_without_a_stampede_and_then_nobody_moves() {
    for seed in 0..3 {
        let mut room = Room::new(seed, game(ONE_LINK), 0);
        room.admit(300);
        room.all_hold_left();
        room.servers.push(room.world.add_server(Medium, |_| {}));
        let mut before = 0;
        for _ in 0..40 {
            assert!(room.run(secs(1)).iter().all(|(_, frame)| weight(frame, "move") == 300), "seed {seed}");
            let now = room.clients()[1];
            // Its share is 150. Sources decide on news that is a second old, so a few too many may come.
            assert!(now <= before + 50 && now <= 150 + 150 / 10, "seed {seed}: {before} to {now}");
            before = now;
        }
        assert!(before >= 135, "seed {seed}: {before}");

        let parents = |room: &Room| room.crowd.iter().map(|&source| room.world.linked(source)).collect::<Vec<_>>();
        let settled = parents(&room);
        room.run(secs(40));
        assert!(parents(&room) == settled, "seed {seed}");
    }
}

#[test]
fn a_full_server_refuses_and_names_others() {
    let mut room = Room::new(0, game("max_clients = 2"), 1);
    let sockets = ["a", "b", "c"].map(|id| {
        let socket = room.socket(room.host, json!({"id": id}));
        room.run(ms(20));
        socket
    });
    let refusal = &room.received(sockets[2], "error")[0];
    assert_eq!((&refusal["code"], &refusal["servers"]), (&json!("full"), &json!([room.servers[0].http()])));

    let reloaded = room.socket(room.host, json!({"id": "a"}));
    room.run(ms(20));
    assert_eq!(room.received(reloaded, "joined").len(), 1, "it takes the place of its own old link");
}

#[test]
fn spare_links_never_keep_a_person_out() {
    for seed in 0..16 {
        let mut room = Room::new(seed, game("max_clients = 20"), 2);
        // With only 30, the last free places may all be on the server that those who want one are on already.
        room.admit(40);
        room.run(secs(12));
        assert_eq!(room.clients(), [20, 20, 20], "seed {seed}: spare links take every place that is left");
        room.admit(20);
        room.run(secs(8));
        room.all_hold_left();
        assert_eq!(room.clients(), [20, 20, 20], "seed {seed}");
    }
}

#[test]
fn one_peer_joins_the_whole_network_without_multicast() {
    let mut world = World::new(0);
    world.multicast = false;
    let mut room = Room::with(world, game(""), &[Medium; 6]);
    assert_eq!(room.world.status(room.host).nodes.len(), 1);
    room.world.give_peer(room.servers[0], room.host);
    room.servers.windows(2).for_each(|pair| room.world.give_peer(pair[1], pair[0]));
    room.crowd.push(room.world.add_source("a", |_| {}));
    room.world.give_peer(room.crowd[0], room.servers[5]);
    room.run(secs(2));
    room.all_hold_left();
    assert!(room.servers.iter().all(|&server| room.world.status(server).nodes.len() == 7));
}

#[test]
fn servers_keep_only_the_links_that_they_need() {
    let mut world = World::new(0);
    let servers: Vec<_> = (0..40).map(|_| world.add_server(Low, |_| {})).collect();
    world.run_for(secs(40));
    for &server in &servers {
        assert_eq!(world.status(server).nodes.len(), 40);
        assert!(world.linked(server).len() <= 12, "{} links", world.linked(server).len());
        assert!(world.log(server).notices.iter().all(|notice| notice.starts_with("found")));
    }
}

#[test]
fn the_log_says_who_was_lost_and_why() {
    let mut room = Room::without_standby(0, game(""), 3);
    let [stopped, unplugged] = [0, 1].map(|index| room.world.node(room.servers[index]).short());
    room.world.stop(room.servers[0]);
    room.world.unplug(room.servers[1]);
    room.run(ms(50));
    assert!(room.has_logged(room.servers[2], &format!("lost node {stopped}: it has stopped")));
    room.run(secs(4));
    assert!(room.has_logged(room.servers[2], &format!("lost node {unplugged}: it has gone silent")));
    assert!(room.has_logged(room.servers[1], "lost the host of \"game\""));

    room.run(secs(60));
    room.world.heal();
    room.run(secs(4));
    assert_eq!(room.task().holders.len(), 2);
}

#[test]
fn only_nodes_with_the_key_may_serve() {
    let (key, wrong) = (NetworkKey::new("secret"), NetworkKey::new("guess"));
    let mut room = Room::new(0, game(""), 0);
    room.world.restart(room.host, |config| config.key = Some(key.clone()));
    let [friend, guesser, stranger] =
        [Some(key), Some(wrong), None].map(|key| room.world.add_server(High, |config| config.key = key));
    room.run(secs(1));
    room.admit(1);
    room.run(secs(60));
    room.all_hold_left();

    assert_eq!(room.task().holders, [room.world.node(friend)]);
    assert!(room.has_logged(guesser, "it has another --key") && room.has_logged(stranger, "it requires a --key"));
    for outsider in [guesser, stranger] {
        assert!(room.world.status(outsider).apps.is_empty());
        assert_eq!(room.world.log(outsider).notices.len(), 3, "once for each node");
    }
}
