//! Several hosts of one app. `faults.rs` has the ways in which the active one is lost.

use std::sync::LazyLock;

use sage_overlay::HostRole::{Active, Standby, Waiting};
use sage_overlay::{App, Command, HostRole, Hosting, NetworkKey, Order, tickets};
use sage_qos::Class;
use sage_sim::{Airtime, DeviceId, World};
use serde_json::json;

use crate::room::*;

pub static KEY: LazyLock<NetworkKey> = LazyLock::new(|| NetworkKey::new("secret"));

/// Starts a host whose desk token and ticket secret are made from `number`, and lets it find its role.
pub fn add_host(world: &mut World, number: u8, apps: &[App]) -> DeviceId {
    let host = world.add_server(Class::Medium, |config| {
        (config.key, config.desk_token) = (Some(KEY.clone()), format!("token {number}"));
        config.hosting = apps.iter().cloned().map(Hosting::new).collect();
        config.hosting.iter_mut().for_each(|hosting| hosting.ticket_secret = [number; 32]);
    });
    world.run_for(secs(3));
    host
}

pub fn pair(apps: &[App]) -> (Room, DeviceId) {
    let mut world = World::new(0);
    let [host, standby] = [0, 1].map(|number| add_host(&mut world, number, apps));
    let room = Room { world, host, servers: vec![standby], crowd: Vec::new() };
    assert_eq!(roles(&room, &[host, standby]), [Active, Standby]);
    (room, standby)
}

fn roles(room: &Room, hosts: &[DeviceId]) -> Vec<HostRole> {
    hosts.iter().map(|&host| room.world.status(host).hosting[0].role).collect()
}

fn warnings(room: &Room, host: DeviceId) -> String {
    room.world.server(host).hosted()[0].1.standby_warnings.concat()
}

fn vote(room: &mut Room, server: DeviceId, id: &str) -> DeviceId {
    let socket = room.socket(server, json!({"id": id}));
    room.run(ms(200));
    room.world.send_text(socket, json!({"action": "poll", "value": "yes", "seq": 1}));
    socket
}

fn votes(room: &Room, host: DeviceId) -> usize {
    weight(&room.world.log(host).frames.last().unwrap().1, "poll")
}

#[test]
fn the_standby_passes_frames_on_drives_nothing_and_goes_on_from_the_last_tick() {
    let (mut room, standby) = pair(&[game("")]);
    room.admit(5);
    room.all_hold_left();
    room.run(ms(10));
    assert_eq!(room.world.log(standby).frames.last().unwrap().1.groups, room.frame().groups);
    assert_eq!(room.world.take_driven(standby), []);

    room.world.unplug(room.host);
    room.run(secs(6));
    assert!(room.world.log(standby).frames.is_sorted_by(|(_, a), (_, b)| a.tick < b.tick));
    let driven = room.world.take_driven(standby);
    assert!(!driven.is_empty() && driven.iter().all(|(_, frame)| value(frame, "move") == "left".into()));
}

#[test]
fn a_host_of_several_apps_hands_them_all_over() {
    let quiz = App::from_toml("name = 'quiz'\naction = [{ name = 'buzz' }]").unwrap();
    let (mut room, standby) = pair(&[game(""), quiz]);
    room.world.command(room.host, Command::new(Order::HandOver)).unwrap();
    room.run(secs(2));
    for (host, role) in [(room.host, Standby), (standby, Active)] {
        let hosting = room.world.status(host).hosting;
        assert_eq!(Vec::from_iter(hosting.iter().map(|app| (app.role, app.in_step))), [(role, true); 2]);
    }
}

#[test]
fn the_first_hosts_tickets_token_and_lock_work_once_it_is_gone() {
    let (mut room, standby) = pair(&[game("tickets = 5")]);
    let printed = Vec::from_iter(tickets(&[0; 32]).take(2));
    room.socket(room.host, json!({"id": "ada", "code": printed[0]}));
    room.run(ms(500));
    room.world.command(room.host, Command::new(Order::Lock)).unwrap();
    room.run(ms(100));
    room.world.kill(room.host);
    room.run(secs(3));

    let [ada, bob] = [0, 1].map(|index| room.socket(standby, json!({"id": index.to_string(), "code": printed[index]})));
    room.run(secs(1));
    assert!(!room.received(ada, "joined").is_empty());
    assert_eq!(room.received(bob, "error")[0]["code"], "locked");
    assert_eq!(["token 0", "token 2"].map(|token| room.world.server(standby).grant(token).is_some()), [true, false]);
}

#[test]
fn after_a_partition_the_ballots_of_both_sides_count_but_for_those_from_before_a_reset() {
    for resets_on in [None, Some(0), Some(1)] {
        let (mut room, standby) = pair(&[game("")]);
        let hosts = [room.host, standby];
        vote(&mut room, standby, "before");
        room.run(ms(500));
        room.world.cut(hosts[0], hosts[1]);
        room.run(secs(3));
        assert_eq!(roles(&room, &hosts), [Active, Active]);
        if let Some(side) = resets_on {
            room.world.command(hosts[side], Command::new(Order::Reset)).unwrap();
        }
        let voters = [vote(&mut room, hosts[0], "here"), vote(&mut room, hosts[1], "there")];
        room.run(secs(1));
        assert!(voters.iter().all(|&voter| room.received(voter, "confirmed").len() == 1));

        room.world.heal();
        room.run(secs(5));
        let now = roles(&room, &hosts);
        assert!(now.contains(&Active) && now.contains(&Standby), "{now:?}");
        assert_eq!(hosts.map(|host| votes(&room, host)), [if resets_on.is_some() { 2 } else { 3 }; 2]);
    }
}

#[test]
fn a_full_channel_causes_no_takeover() {
    for (people, packets) in [(300, 600), (300, 2000), (600, 1500)] {
        let (mut room, standby) = pair(&[game("")]);
        room.admit(people);
        room.all_hold_left();
        room.world.airtime = Some(Airtime::of_packets(packets));
        room.run(secs(30));
        assert!(room.world.status(room.host).apps[0].air.level > 0);
        assert!(room.world.take_driven(standby).is_empty(), "{people} people on {packets} packets a second");
    }
}

#[test]
fn a_frozen_or_slow_standby_delays_no_frame_and_a_confirmation_by_at_most_two_seconds() {
    for is_frozen in [true, false] {
        let (mut room, standby) = pair(&[game("")]);
        let (host, period) = (room.host, game("").period());
        if is_frozen {
            room.world.freeze(standby)
        } else {
            room.world.weaken_link(standby, ms(1100))
        }
        let voter = vote(&mut room, host, "ada");
        let frames = room.run(secs(2));
        assert_eq!(room.received(voter, "confirmed").len(), 1);
        assert!(frames.len() > 5 && frames.windows(2).all(|pair| pair[1].0 - pair[0].0 == period));
        assert!(warnings(&room, host).contains("standby"), "{}", warnings(&room, host));
    }
}

#[test]
fn a_third_host_waits_in_line() {
    let (mut room, standby) = pair(&[game("")]);
    let third = add_host(&mut room.world, 2, &[game("")]);
    vote(&mut room, third, "ada");
    room.run(secs(1));
    assert_eq!(roles(&room, &[room.host, standby, third]), [Active, Standby, Waiting]);
    room.world.unplug(room.host);
    room.run(secs(4));
    assert_eq!(roles(&room, &[standby, third]), [Active, Standby]);
    assert_eq!(room.world.take_driven(third), []);
    room.world.unplug(standby);
    room.run(secs(3));
    assert_eq!((roles(&room, &[third]), votes(&room, third)), (vec![Active], 1));
}

#[test]
fn last_nights_ballots_on_the_standby_are_not_merged() {
    let mut world = World::new(0);
    let host = add_host(&mut world, 0, &[game("")]);
    let mut room = Room { world, host, servers: Vec::new(), crowd: Vec::new() };
    vote(&mut room, host, "rehearsal 1");
    vote(&mut room, host, "rehearsal 2");
    room.run(secs(1));
    room.world.kill(host);
    let tonight = add_host(&mut room.world, 1, &[game("")]);
    vote(&mut room, tonight, "ada");
    room.world.restart(host, |_| {});
    room.run(secs(4));
    assert_eq!((roles(&room, &[tonight, host]), votes(&room, tonight)), (vec![Active, Standby], 1));
    assert_eq!(room.world.show(host, "game").unwrap().ballots().count(), 1);
    assert!(room.has_logged(host, "archived"));
}

#[test]
fn both_desks_warn_while_the_outputs_differ() {
    let (mut room, standby) = pair(&[game("")]);
    for (edited, differs) in [(standby, true), (room.host, false)] {
        room.world.restart(edited, |config| config.hosting[0].local.outputs = "a lamp".into());
        room.run(secs(4));
        assert_eq!([room.host, standby].map(|host| warnings(&room, host).contains("differ")), [differs; 2]);
    }
}

#[test]
fn a_host_in_either_role_that_wakes_before_its_wifi_drives_nothing() {
    for sleeper in 0..2 {
        let (mut room, standby) = pair(&[game("")]);
        room.admit(3);
        let sleeper = [room.host, standby][sleeper];
        room.world.freeze(sleeper);
        room.world.unplug(sleeper);
        room.run(secs(40));
        room.world.take_driven(sleeper);
        room.world.thaw(sleeper);
        room.run(secs(6));
        room.world.plug_in(sleeper);
        room.run(secs(5));
        assert_eq!((roles(&room, &[sleeper]), room.world.take_driven(sleeper)), (vec![Standby], vec![]));
    }
}

#[test]
fn a_host_whose_standby_is_long_gone_goes_straight_on_after_a_short_stall() {
    let (mut room, standby) = pair(&[game("")]);
    room.world.kill(standby);
    room.run(secs(10));
    room.world.freeze(room.host);
    room.run(secs(1));
    room.world.thaw(room.host);
    assert!(!room.run(game("").period()).is_empty());
}
