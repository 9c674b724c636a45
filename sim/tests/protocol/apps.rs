//! Several apps on the same servers, and hosts that come and go.

use sage_overlay::{App, Hosting, Identity};
use sage_qos::Class::Medium;
use sage_sim::DeviceId;
use serde_json::json;

use crate::room::*;

fn host(room: &mut Room, app: App) -> DeviceId {
    room.world.add_server(Medium, |config| config.hosting = vec![Hosting::new(app)])
}

#[test]
fn apps_from_several_hosts_share_servers_and_outlive_each_other() {
    let mut room = Room::without_standby(0, game(""), 3);
    room.admit(10);
    room.all_hold_left();
    let pong = host(
        &mut room,
        sage_node::unstable::published(
            sage_node::App::from_toml(include_str!("../../../node/apps/pong.toml")).unwrap(),
        ),
    );
    let player = room.world.add_source("source 0", |config| config.client.app = Some("pong".into()));
    let watcher = room.world.add_watcher("pong");
    assert!(room.run(secs(2)).iter().all(|(_, frame)| weight(frame, "move") == 10));
    let undecided = room.world.add_source("u", |_| {});
    room.world.act(player, "move", Some("right".into())).unwrap();
    room.run(ms(1050));

    let (hosted, watched) = (&room.world.log(pong).frames, &room.world.log(watcher).frames);
    assert_eq!(weight(&hosted.last().unwrap().1, "move"), 1);
    assert!(watched.len() > 10 && watched.iter().rev().zip(hosted.iter().rev()).all(|(a, b)| a.1 == b.1));
    assert_eq!(room.world.status(room.servers[0]).tasks.len(), 3);
    assert_eq!(
        room.world.log(undecided).exit_result,
        Some(Err(r#"several apps are running; name one of "game", "pong""#.into()))
    );

    room.world.kill(pong);
    assert!(room.run(secs(29)).iter().all(|(_, frame)| weight(frame, "move") == 10));
    assert_eq!(room.world.status(room.servers[0]).apps.len(), 2);
    room.run(secs(2));
    assert_eq!(room.world.status(room.servers[0]).apps.len(), 1, "its settings have lapsed");
}

#[test]
fn a_restarted_host_has_its_crowd_back_within_three_seconds() {
    for (seed, servers) in [(0, 0), (1, 1), (2, 4), (3, 0), (4, 3)] {
        let mut room = Room::new(seed, game(""), servers);
        room.admit(40);
        room.all_hold_left();
        room.world.kill(room.host);
        room.run(secs(seed * 5));
        room.world.restart(room.host, |_| {});
        room.run(secs(3));
        assert_eq!(weight(&room.frame(), "move"), 40, "seed {seed}");
    }
}

#[test]
fn another_laptop_can_replace_a_crashed_host_without_waiting_for_the_lapse() {
    let mut room = Room::without_standby(0, game(""), 2);
    room.admit(10);
    room.all_hold_left();
    room.world.kill(room.host);
    room.run(secs(1));
    room.world.restart(room.host, |config| config.identity = Identity::from_secret([9; 32]));
    room.run(secs(4));
    assert_eq!(weight(&room.frame(), "move"), 10);
}

#[test]
fn sources_hear_of_a_lost_host_a_changed_app_and_its_end() {
    let mut room = Room::new(0, game(""), 1);
    let socket = room.socket(room.servers[0], json!({"id": "s"}));
    room.run(secs(1));
    room.world.kill(room.host);
    room.run(secs(1));
    assert_eq!(room.received(socket, "joined").last().unwrap()["live"], false);

    room.world.restart(room.host, |config| config.hosting[0].app = game("period_ms = 100"));
    room.run(secs(1));
    let terms = room.received(socket, "joined");
    let (first, last) = (&terms[0], terms.last().unwrap());
    assert_eq!((&last["live"], &last["period_ms"], population(&room.frame())), (&json!(true), &json!(100), 1));
    assert!(last["epoch"].as_u64() > first["epoch"].as_u64());

    room.world.stop(room.host);
    room.run(secs(31));
    assert_eq!(room.received(socket, "error")[0]["code"], "unknown_app");
}
