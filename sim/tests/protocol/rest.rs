//! Servers with no show rest, and that costs the next show nothing.

use sage_overlay::{Hosting, Machine};
use sage_qos::Class;
use sage_sim::{DeviceId, World};

use crate::room::{Room, game, secs};

fn resting_servers(count: usize) -> (World, Vec<DeviceId>) {
    let mut world = World::new(0);
    let servers = Vec::from_iter((0..count).map(|_| world.add_server(Class::Medium, |_| {})));
    world.run_for(secs(40));
    assert!(servers.iter().all(|&server| world.server(server).is_resting()));
    (world, servers)
}

fn has_lost_any(world: &World, server: DeviceId) -> bool {
    world.log(server).notices.iter().any(|notice| notice.contains("lost node"))
}

#[test]
fn servers_rest_for_an_hour_and_serve_a_host_as_soon_as_it_comes() {
    for count in [1, 2, 7] {
        let (mut world, servers) = resting_servers(count);
        world.drift(servers[0], 100);
        world.run_for(secs(3600));
        assert!(servers.iter().all(|&server| world.status(server).nodes.len() == count));

        let mut room = Room::with(world, game(""), &[]);
        assert!(!room.task().holders.is_empty());
        room.admit(20);
        room.all_hold_left();
        for &server in &servers {
            assert!(!room.world.server(server).is_resting());
            assert!(!has_lost_any(&room.world, server));
        }
    }
}

#[test]
fn a_server_that_died_in_its_rest_is_dropped_when_a_show_begins() {
    let (mut world, servers) = resting_servers(3);
    world.unplug(servers[0]);
    let host = world.add_server(Class::Medium, |config| config.hosting = vec![Hosting::new(game(""))]);
    world.run_for(secs(3));
    for server in [host, servers[1], servers[2]] {
        assert_eq!(world.status(server).nodes.len(), 3);
    }
}

#[test]
fn servers_rest_again_after_a_show() {
    let room = Room::without_standby(0, game(""), 2);
    let Room { mut world, host, servers, .. } = room;
    world.stop(host);
    world.run_for(secs(60));
    assert!(servers.iter().all(|&server| world.server(server).is_resting()));
}
