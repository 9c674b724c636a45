//! Plain servers carry a show when its host has gone. `faults.rs` has the deaths, over many seeds.

use sage_overlay::HostRole::{Active, Standby};
use sage_overlay::{App, Command, HostRole, Hosting, Order, OwnPages, PageFiles, tickets};
use sage_qos::Class::{High, Low, Medium};
use sage_sim::{Airtime, DeviceId, World};
use serde_json::json;

use crate::room::*;
use crate::standby::{self, add_host};

pub fn role(room: &Room, server: DeviceId) -> Option<HostRole> {
    room.world.status(server).hosting.first().map(|app| app.role)
}

fn with_role(room: &Room, wanted: HostRole) -> DeviceId {
    let mut running = room.servers.iter().copied().filter(|&server| room.world.is_running(server));
    running.find(|&server| role(room, server) == Some(wanted)).unwrap()
}

pub fn vote(room: &mut Room, server: DeviceId, id: &str) {
    let socket = room.socket(server, json!({"id": id}));
    room.world.send_text(socket, json!({"action": "poll", "value": "yes", "seq": 1}));
    room.run(ms(600));
    assert_eq!(room.received(socket, "confirmed").len(), 1, "{id}");
}

pub fn last_frame(room: &Room, server: DeviceId) -> std::sync::Arc<sage_aggregation::Frame> {
    room.world.log(server).frames.last().unwrap().1.clone()
}

fn hand_over(room: &mut Room, desk: DeviceId, to: DeviceId) -> Result<(), String> {
    let device = room.world.node(to).to_string();
    room.world.command(desk, Command::new(Order::HandOver).value(device.as_str())).map(drop)
}

fn choices(room: &Room, host: DeviceId) -> Vec<String> {
    last_frame(room, host).outcome("all", "poll").unwrap().tally.as_ref().unwrap().keys().cloned().collect()
}

fn poll(choices: &str) -> App {
    App::from_toml(format!("name = 'game'\naction = [{{ name = 'poll', kind = 'ballot', choices = [{choices}] }}]"))
        .unwrap()
}

#[test]
fn the_servers_stand_by_in_the_order_of_their_class_down_to_the_last() {
    let mut room = Room::with(World::new(0), game(""), &[Low, Medium]);
    room.servers.push(room.world.add_server(High, |_| {}));
    room.admit(10);
    room.all_hold_left();
    for (deaths, next) in room.servers.clone().into_iter().rev().enumerate() {
        assert_eq!(with_role(&room, Standby), next);
        let active = room.host;
        vote(&mut room, active, &deaths.to_string());
        room.world.kill(active);
        room.host = next;
        let start = room.world.now();
        let frames = room.run(secs(5));
        assert!(frames[0].0 - start <= secs(2) && room.world.take_driven(next).is_empty());
        assert_eq!((weight(&room.frame(), "move"), weight(&room.frame(), "poll")), (10, deaths + 1));
    }
}

#[test]
fn ctrl_c_ends_the_show_unless_it_has_been_handed_over() {
    for hands_over in [false, true] {
        let mut room = Room::new(0, game(""), 2);
        let standby = with_role(&room, Standby);
        assert!(room.has_logged(room.host, "Ctrl-C ends \"game\"; to leave it running on"));
        if hands_over {
            room.world.command(room.host, Command::new(Order::HandOver)).unwrap();
            room.run(secs(10));
            assert_eq!([standby, room.host].map(|server| role(&room, server)), [Some(Active), Some(Standby)]);
        }
        room.world.stop(room.host);
        room.run(secs(10));
        assert_eq!(role(&room, standby), hands_over.then_some(Active));
        assert_eq!(room.world.show(standby, "game").is_some(), hands_over, "a journal is kept only for a reason");

        room.world.restart(room.host, |_| {});
        room.run(if hands_over { secs(3) } else { ms(300) });
        assert_eq!(role(&room, room.host), Some(Active), "{hands_over}");
        assert!(!room.world.take_driven(room.host).is_empty(), "{hands_over}");
    }
}

#[test]
fn a_carried_show_ends_ten_minutes_after_its_last_person_and_its_ballots_reach_the_host_later() {
    let mut room = Room::new(0, game("period_ms = 250"), 2);
    room.admit(1);
    room.world.kill(room.host);
    room.run(secs(700));
    let carrier = with_role(&room, Active);
    vote(&mut room, carrier, "ada");
    room.world.stop(room.crowd[0]);
    room.run(secs(590));
    assert_eq!(role(&room, carrier), Some(Active));
    room.run(secs(60));
    assert!(
        room.servers.iter().all(|&server| room.world.status(server).apps.is_empty() && role(&room, server).is_none())
    );

    room.world.restart(carrier, |_| {});
    room.run(secs(20));
    assert_eq!(role(&room, carrier), None);
    room.world.restart(room.host, |_| {});
    room.run(secs(5));
    assert_eq!(weight(&room.frame(), "poll"), 1);
}

#[test]
fn a_handover_goes_to_the_device_that_it_names() {
    let mut room = Room::with(World::new(0), game(""), &[High, Low]);
    let (host, low) = (room.host, room.servers[1]);
    vote(&mut room, host, "ada");
    assert!(hand_over(&mut room, host, host).unwrap_err().contains("already"));
    let unknown = room.world.command(host, Command::new(Order::HandOver).value("pi")).unwrap_err();
    assert!(unknown.contains("there is no node \"pi\""), "{unknown}");
    hand_over(&mut room, host, low).unwrap();
    room.run(secs(5));
    assert_eq!((role(&room, low), weight(&last_frame(&room, low), "poll")), (Some(Active), 1));
    hand_over(&mut room, host, host).unwrap();
    room.run(secs(1));
    assert_eq!(role(&room, host), Some(Active));
}

#[test]
fn edits_tickets_and_the_desks_token_travel_and_the_desk_names_the_stopped_outputs() {
    let mut world = World::new(0);
    let host = world.add_server(Medium, |config| {
        let mut hosting = Hosting::new(game(""));
        hosting.local.rig = vec!["sACN universe 1 to 10.0.0.9".into()];
        (config.hosting, config.desk_token) = (vec![hosting], "the token".into());
    });
    let server = world.add_server(Medium, |_| {});
    let mut room = Room { world, host, servers: vec![server], crowd: Vec::new() };
    room.run(secs(2));
    room.world.edit(host, game("tickets = 3")).unwrap();
    room.run(secs(1));
    room.world.kill(host);
    room.run(secs(3));
    let codes = [tickets(&[0; 32]).next().unwrap(), "wrong".into()];
    let sockets = codes.map(|code| room.socket(server, json!({"id": "ada", "code": code})));
    room.run(secs(1));
    assert_eq!(sockets.map(|socket| room.received(socket, "joined").is_empty()), [false, true]);
    assert_eq!(["the token", ""].map(|token| room.world.server(server).grant(token).is_some()), [true, false]);
    assert!(room.world.server(server).hosted()[0].1.standby_warnings.concat().contains("sACN universe 1"));
}

#[test]
fn a_script_goes_on_from_its_state_after_a_handover_and_after_a_death() {
    let script = "fn decide(summary, crowd) { this.count = (this.count ?? 0) + 1; this.count }";
    let app =
        App::from_toml(format!("name = 'game'\naction = [{{ name = 'n', range = [0, 1], script = '{script}' }}]"));
    let mut room = Room::new(0, app.unwrap(), 2);
    for dies in [false, true] {
        room.run(secs(10));
        let (before, next) = (value(&room.frame(), "n").as_f64().unwrap(), with_role(&room, Standby));
        if dies {
            room.world.kill(room.host);
        } else {
            room.world.command(room.host, Command::new(Order::HandOver)).unwrap();
            room.world.stop(room.host);
        }
        room.host = next;
        let counts = Vec::from_iter(room.run(secs(3)).iter().filter_map(|(_, frame)| value(frame, "n").as_f64()));
        assert!(before >= 50.0 && (before..=before + 2.0).contains(&counts[0]), "{before}, {counts:?}");
    }
}

#[test]
fn pages_travel_from_standby_to_standby_and_wait_while_the_channel_is_full() {
    let mut world = World::new(0);
    let host = world.add_server(Medium, |config| {
        let mut hosting = Hosting::new(game(""));
        hosting.local.pages = OwnPages { screen: Some("/apps/game/screen/game.html".into()), controller: None };
        config.hosting = vec![hosting];
    });
    let servers = [High, Low].map(|class| world.add_server(class, |_| {})).to_vec();
    let mut room = Room { world, host, servers: servers.clone(), crowd: Vec::new() };
    room.admit(300);
    room.all_hold_left();
    room.world.airtime = Some(Airtime::of_packets(1500));
    room.run(secs(10));
    let page = Vec::from_iter((0..200_000_u32).map(|index| (index % 251) as u8));
    let mut files = PageFiles::default();
    assert!(
        files.insert("screen/game.html".into(), page.clone().into()) && files.insert("screen/e.js".into(), [].into())
    );
    assert!(!files.insert("screen/film.mp4".into(), vec![0; sage_overlay::limits::PAGE_BYTES].into()));
    room.world.set_pages(host, "game", files);
    let has_page = |room: &Room, server| {
        room.world.server(server).page_file("game", "screen/game.html").is_some_and(|own| *own == page)
    };
    room.run(secs(20));
    assert!(!has_page(&room, servers[0]));

    room.world.airtime = None;
    room.run(secs(40));
    for (dead, next) in [(host, servers[0]), (servers[0], servers[1])] {
        room.world.kill(dead);
        room.run(secs(5));
        let show = room.world.status(next).show.unwrap();
        let url = room.world.server(next).screen_url(show, "game", next.http().ip());
        assert!(has_page(&room, next) && url.as_deref() == Some("/apps/game/screen/game.html"));
    }
}

#[test]
fn a_full_radio_moves_no_show_to_a_plain_server() {
    for busy in [0.3, 0.5, 0.7, 0.8] {
        let mut world = World::new(0);
        let access_point = world.add_access_point(busy);
        world.access_point = Some(access_point);
        let mut room = Room::with(world, game(""), &[Medium, Medium]);
        for index in 0..300 {
            room.crowd.push(room.world.add_source(&index.to_string(), |_| {}));
            room.run(ms(30));
        }
        room.run(secs(10));
        room.crowd.iter().for_each(|&source| _ = room.world.act(source, "move", Some("left".into())));
        room.run(secs(30));
        assert!(room.has_logged(room.host, "The Wi-Fi is full"), "{busy}");
        for &server in &room.servers {
            assert!(room.world.log(server).frames.is_empty(), "{busy}: {:#?}", room.world.log(server).notices);
        }
    }
}

#[test]
fn a_carrier_keeps_ballots_that_the_hosts_full_disk_has_not_taken() {
    let mut room = Room::new(0, game(""), 1);
    let (host, carrier) = (room.host, room.servers[0]);
    room.admit(3);
    room.run(secs(2));
    let show = room.world.server(host).own_show();
    room.world.kill(host);
    room.run(secs(3));
    vote(&mut room, carrier, "ada");
    room.world.kill(carrier);
    room.world.restart(host, |_| {});
    room.run(secs(4));
    room.world.set_disk_full(host, true);
    room.world.restart(carrier, |_| {});
    room.run(secs(2));
    assert_eq!((weight(&room.frame(), "poll"), role(&room, carrier)), (1, Some(Standby)));
    room.world.stop(host);
    room.run(secs(10));
    assert_eq!(room.world.journal(carrier, show).map(|journal| journal.ballots().count()), Some(1));
}

#[test]
fn a_full_disk_moves_the_show_to_the_standby() {
    let (mut room, standby) = standby::pair(&[game("")]);
    room.world.set_disk_full(room.host, true);
    let socket = room.socket(room.host, json!({"id": "ada"}));
    room.world.send_text(socket, json!({"action": "poll", "value": "yes", "seq": 1}));
    room.run(secs(6));
    assert_eq!((role(&room, standby), room.received(socket, "confirmed").len()), (Some(Active), 1));
    let in_step = |room: &Room| [room.host, standby].map(|host| room.world.status(host).hosting[0].in_step);
    assert_eq!(in_step(&room), [false; 2]);
    room.world.set_disk_full(room.host, false);
    room.run(secs(2));
    assert_eq!((role(&room, standby), in_step(&room)), (Some(Active), [true; 2]));
}

#[test]
fn an_edit_on_either_host_is_the_shows_and_a_file_that_has_fallen_behind_undoes_nothing() {
    let (mut room, second) = standby::pair(&[poll("'yes', 'no'")]);
    let first = room.host;
    room.world.edit(first, poll("'yes', 'no', 'maybe'")).unwrap();
    room.run(secs(1));
    room.world.kill(first);
    room.run(secs(3));
    room.world.restart(second, |_| {});
    room.run(secs(3));
    assert_eq!(choices(&room, second), ["yes", "no", "maybe"]);

    room.world.restart(first, |_| {});
    room.run(secs(3));
    room.world.edit(second, poll("'never', 'yes', 'no'")).unwrap();
    room.world.edit(first, poll("'yes', 'maybe'")).unwrap();
    room.run(secs(1));
    assert_eq!(
        (role(&room, first), choices(&room, second)),
        (Some(Standby), ["never", "yes", "maybe"].map(String::from).into())
    );
}

#[test]
fn yesterdays_votes_go_on_although_a_host_without_any_has_started_first() {
    let mut world = World::new(0);
    let host = add_host(&mut world, 0, &[game("")]);
    let mut room = Room { world, host, servers: Vec::new(), crowd: Vec::new() };
    vote(&mut room, host, "ada");
    room.world.stop(host);
    let empty = add_host(&mut room.world, 1, &[game("")]);
    room.admit(3);
    room.world.restart(host, |_| {});
    room.run(secs(5));
    assert_eq!([host, empty].map(|host| weight(&last_frame(&room, host), "poll")), [1; 2]);
    assert!(room.world.status(empty).hosting[0].in_step && population(&room.frame()) == 3);
}

#[test]
fn a_standby_that_boots_before_its_network_takes_nothing_from_a_host_without_an_audience() {
    let (mut room, standby) = standby::pair(&[game("")]);
    room.world.unplug(standby);
    room.world.restart(standby, |_| {});
    room.run(secs(5));
    room.world.take_driven(room.host);
    room.world.plug_in(standby);
    let frames = room.run(secs(5));
    assert_eq!((role(&room, standby), frames.len(), room.world.take_driven(room.host).len()), (Some(Standby), 25, 25));
}
