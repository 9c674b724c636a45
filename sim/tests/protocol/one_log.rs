//! The show has one state, whoever asks: a phone, either desk, or a command on a stopped host.

use sage_overlay::{App, Command, HostRole, Order};
use sage_sim::DeviceId;
use serde_json::{Value as Json, json};

use crate::room::{Room, game, ms, presses, secs, weight};
use crate::scenes::{SHOW, show};
use crate::standby;

fn notice_ids(room: &Room, host: DeviceId) -> Vec<String> {
    room.world.server(host).hosted()[0].1.notices.iter().map(|notice| notice.id.clone()).collect()
}

#[test]
fn no_flood_of_nicknames_or_orders_stretches_a_questions_time() {
    let mut room = Room::new(0, show(), 0);
    let phones = Vec::from_iter((0..50).map(|id| room.phone(&id.to_string())));
    for step in 0..200 {
        for &phone in &phones {
            room.world.send_text(phone, json!({"nickname": step.to_string()}));
        }
        (0..20).for_each(|_| room.world.post_command(room.host, Command::new(Order::Lock)));
        room.run(ms(10));
    }
    for order in [Order::Unlock, Order::Afresh] {
        room.order(Command::new(order));
        room.go("prime");
        let remaining = room.frame().remaining_ms.unwrap();
        assert!((19_500..=20_000).contains(&remaining), "{remaining} ms after {order:?}");
    }
}

#[test]
fn the_same_answer_again_changes_no_rank() {
    let mut room = Room::new(0, show(), 0);
    let [quick, slow] = ["quick", "slow"].map(|id| room.phone(id));
    room.go("prime");
    for phone in [quick, slow, quick] {
        room.say(phone, json!({"action": "prime", "value": "No"}));
    }
    room.order(Command::new(Order::Reveal));
    let told = room.received(quick, "standing");
    room.say(quick, json!({"action": "prime", "value": "No"}));
    assert_eq!((room.received(quick, "confirmed").len(), room.received(quick, "standing")), (3, told));
    assert_eq!([quick, slow].map(|phone| room.last(phone, "standing")["rank"].clone()), [1, 2]);
}

#[test]
fn a_reset_and_a_dismissal_on_the_standbys_desk_are_the_same_as_on_the_active_one() {
    let (mut room, standby) = standby::pair(&[show()]);
    let phone = room.phone("ada");
    room.say(phone, json!({"action": "fire"}));
    assert_eq!(json!(room.frame().totals)["all"]["fire"]["value"], 1);
    room.world.command(standby, Command::new(Order::Reset)).unwrap();
    room.run(secs(1));
    assert_eq!(json!(room.frame().totals)["all"]["fire"], Json::Null);

    room.go("prime");
    room.say(phone, json!({"action": "prime", "value": "No"}));
    for host in [standby, room.host] {
        room.world.edit(host, App::from_toml(SHOW.replace("Is 9", "Is 15")).unwrap()).unwrap();
    }
    room.run(secs(1));
    assert_eq!([room.host, standby].map(|host| notice_ids(&room, host)), [["game/edit", "game/reworded/prime"]; 2]);
    room.world.command(standby, Command::new(Order::Dismiss).value("game/reworded/prime")).unwrap();
    room.run(secs(1));
    assert_eq!([room.host, standby].map(|host| notice_ids(&room, host)), [["game/edit"]; 2]);
}

#[test]
fn a_reset_on_a_stopped_host_opens_a_revealed_question_and_hides_its_answer() {
    let mut room = Room::without_standby(0, show(), 1);
    let phone = room.phone("ada");
    room.go("prime");
    room.say(phone, json!({"action": "prime", "value": "No"}));
    room.order(Command::new(Order::Reveal));
    room.world.kill(room.host);
    assert_eq!(room.world.command(room.host, Command::new(Order::Reset).action("prime")).unwrap().cleared, 1);
    room.run(secs(60));
    room.world.restart(room.host, |_| {});
    room.run(secs(3));
    let frame = room.frame();
    assert_eq!(json!(frame.outcome("all", "prime")), json!({"value": null, "weight": 0, "hidden": true}));
    assert_eq!((frame.closed.len(), frame.remaining_ms), (0, Some(17_000)));
}

#[test]
fn an_order_waits_for_its_own_record_and_not_for_a_fader_to_stop() {
    let mut room = Room::new(0, game(""), 0);
    room.world.disk_sync = ms(10);
    let fade = |room: &mut Room| {
        room.world.post_command(room.host, Command::new(Order::Override).action("tilt").value(1.0));
        room.run(ms(5));
        room.world.last_request(room.host)
    };
    (0..100).for_each(|_| _ = fade(&mut room));
    room.world.post_command(room.host, Command::new(Order::Close));
    let order = room.world.last_request(room.host);
    assert!(room.world.last_saved(room.host) < order);
    let last = (0..5).map(|_| fade(&mut room)).max().unwrap();
    assert!((order..last).contains(&room.world.last_saved(room.host)));
}

#[test]
fn a_press_just_before_a_handover_fires_once_and_at_once() {
    let (mut room, standby) = standby::pair(&[game("")]);
    let first = room.host;
    room.world.command(first, Command::new(Order::Press)).unwrap();
    for (from, to, expected) in [(first, standby, 1), (standby, first, 0)] {
        room.host = to;
        room.world.command(from, Command::new(Order::HandOver)).unwrap();
        assert_eq!(presses(&room.run(secs(3))), expected);
        assert_eq!(room.world.status(to).hosting[0].role, HostRole::Active);
    }
}

#[test]
fn an_order_on_a_standby_that_has_lost_its_host_is_refused_with_the_cause() {
    let (mut room, standby) = standby::pair(&[game("")]);
    room.world.unplug(room.host);
    let refusal = room.world.command(standby, Command::new(Order::Lock)).unwrap_err();
    assert!(refusal.contains("has not answered"), "{refusal}");
    assert!(room.world.command(standby, Command::new(Order::Lock)).unwrap().controls["game"].locked);
}

#[test]
fn changed_minds_and_a_late_standby_leave_both_disks_with_the_last_ballots() {
    let (mut room, standby) = standby::pair(&[game("")]);
    room.world.kill(standby);
    let phones = Vec::from_iter((0..700).map(|id| room.socket(room.host, json!({"id": id.to_string()}))));
    for (round, value) in ["yes", "no"].repeat(6).into_iter().enumerate() {
        if round == 10 {
            room.world.restart(standby, |_| {});
        }
        phones.iter().for_each(|&phone| room.world.send_text(phone, json!({"action": "poll", "value": value})));
        room.run(ms(500));
    }
    room.run(secs(2));
    assert!(room.world.status(standby).hosting[0].in_step);
    let [first, second] =
        [room.host, standby].map(|host| Vec::from_iter(room.world.show(host, "game").unwrap().ballots()));
    assert!(first == second && first.iter().all(|ballot| ballot.value == "no".into()));
    assert_eq!((first.len(), weight(&room.frame(), "poll")), (700, 700));
}

/// A pair whose first host has more members than one part of a copy takes, and has locked joins.
fn crowded_pair(app: App) -> (Room, DeviceId) {
    let (mut room, standby) = standby::pair(&[app]);
    (0..4500).for_each(|id| _ = room.socket(room.host, json!({"id": id.to_string()})));
    room.run(secs(2));
    room.order(Command::new(Order::Lock));
    (room, standby)
}

#[test]
fn a_standby_whose_copy_is_cut_short_has_the_switches_and_calls_no_lost_order_saved() {
    let (mut room, standby) = crowded_pair(game(""));
    room.world.kill(standby);
    room.world.wipe_disk(standby);
    room.world.weaken_link(standby, ms(100));
    room.world.restart(standby, |_| {});
    while !room.world.server(standby).hosted()[0].1.controls.locked {
        assert!(room.world.now().millis_since(Default::default()) < 20_000);
        room.run(ms(5));
    }
    room.world.command(standby, Command::new(Order::Close)).unwrap();
    room.world.unplug(room.host);
    room.run(secs(4));
    let controls = &room.world.server(standby).hosted()[0].1.controls;
    assert_eq!((controls.locked, controls.closed.len(), room.world.is_saved(standby)), (true, 0, false));
}

#[test]
fn a_large_merge_keeps_the_scene_that_was_ordered_after_starting_afresh() {
    let (mut room, standby) = crowded_pair(show());
    let hosts = [room.host, standby];
    room.world.weaken_link(standby, ms(100));
    room.world.cut(hosts[0], hosts[1]);
    room.run(secs(3));
    for host in hosts {
        room.world.command(host, Command::new(Order::Afresh)).unwrap();
        room.world.command(host, Command::new(Order::Go).scene("keys")).unwrap();
        room.run(ms(100));
    }
    room.world.heal();
    room.run(secs(15));
    assert_eq!(hosts.map(|host| room.world.server(host).hosted()[0].1.scene.clone().unwrap()), ["keys"; 2]);
}
