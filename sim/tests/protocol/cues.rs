//! Cues, from the order to the phones.

use sage_overlay::{App, Command, Cue, Order, Reply};
use sage_sim::{Airtime, Delay, DeviceId};
use serde_json::{Value as Json, json};

use crate::room::{Room, game, ms, secs, weight};
use crate::{air, standby};

const TEAMS: &str = "group = [{ name = 'red' }, { name = 'blue' }]";

fn say(text: &str) -> Command {
    Command::cue(Cue::default().text(text))
}

fn order(room: &mut Room, command: Command) {
    room.world.command(room.host, command).unwrap();
    room.run(ms(300));
}

/// The texts of the cues that a native source has had since the last call.
fn texts(room: &mut Room, source: DeviceId) -> Vec<String> {
    let text = |reply| if let Reply::Cue(cue) = reply { Some(cue.text.unwrap_or_default()) } else { None };
    room.world.take_replies(source).into_iter().filter_map(text).collect()
}

#[test]
fn a_cue_reaches_a_thousand_phones_in_half_a_second_and_each_link_once() {
    for servers in [0, 3] {
        let mut room = air::room(1, game(""), servers, 1000);
        room.world.captured = Some(Vec::new());
        let start = room.world.now();
        room.world.command(room.host, say("Goal!")).unwrap();
        room.run(start + ms(500) - room.world.now());
        assert!(room.crowd.clone().into_iter().all(|source| texts(&mut room, source) == ["Goal!"]), "{servers}");
        room.run(secs(5));
        let has_text = |bytes: &&Vec<u8>| bytes.windows(5).any(|part| part == b"Goal!");
        // The standby's journal has it too.
        assert_eq!(room.world.captured.iter().flatten().filter(has_text).count(), 1000 + servers + servers.min(1));
    }
}

#[test]
fn the_last_cue_of_a_group_stands_for_latecomers_until_it_is_cleared() {
    let mut room = Room::new(2, game(TEAMS), 1);
    let join = |room: &mut Room, id: &str, group: &str| room.socket(room.servers[0], json!({"id": id, "group": group}));
    let [red, blue] = ["red", "blue"].map(|group| join(&mut room, group, group));
    order(&mut room, say("Ready"));
    order(
        &mut room,
        Command::cue(Cue::default().text("Goal!").color("red").data(json!({"score": [1, 0]}))).group("red"),
    );
    room.world.edit(room.host, game("group = [{ name = 'new' }, { name = 'blue' }, { name = 'red' }]")).unwrap();
    room.run(secs(2));
    let late = join(&mut room, "late", "red");
    room.run(secs(1));
    order(&mut room, Command::new(Order::Cue));
    let last = join(&mut room, "last", "red");
    room.run(secs(1));

    let (ready, goal) =
        (json!({"text": "Ready"}), json!({"text": "Goal!", "color": "#ff0000", "data": {"score": [1, 0]}}));
    let seen = [red, blue, late, last].map(|socket| Json::from(room.received(socket, "cue")));
    assert_eq!(seen, [json!([ready, goal, {}]), json!([ready, {}]), json!([goal, {}]), json!([])]);
}

#[test]
fn a_scene_ends_the_last_cue_and_brings_its_own() {
    let file = "name = 'game'\ngroup = [{ name = 'red' }, { name = 'blue' }]\naction = [{ name = 'fire' }]
        [[scene]]\nlabel = 'Doors'
        [[scene]]\nlabel = 'Pause'
        [[scene]]\nlabel = 'Finale'\ncue = [{ color = 'navy', data = { act = 3 } }, { group = 'red', text = 'Stand up' }]";
    let mut room = Room::new(3, App::from_toml(file).unwrap(), 1);
    let phones = ["red", "blue"].map(|group| room.socket(room.servers[0], json!({"id": group, "group": group})));
    for command in [say("Welcome"), Command::new(Order::Next), Command::new(Order::Next), Command::new(Order::Afresh)] {
        order(&mut room, command);
    }
    let [red, blue] = [json!({"text": "Stand up"}), json!({"color": "#000080", "data": {"act": 3}})];
    let seen = phones.map(|socket| Json::from(room.received(socket, "cue")));
    assert_eq!(seen, [red, blue].map(|own| json!([{"text": "Welcome"}, {}, own, {}])));
    let error = App::from_toml(file.replace("'red', text", "'rde', text")).unwrap_err();
    assert_eq!((error.line, error.cause.as_str()), (10, "there is no group \"rde\""));
}

#[test]
fn phones_with_clocks_of_their_own_start_a_pattern_within_30_ms_of_each_other() {
    let mut room = Room::new(4, game(""), 3);
    room.world.delay = Delay { base: ms(3), jitter: ms(25) };
    room.world.drift(room.servers[1], 100);
    let clock = |room: &Room, phone: u32| {
        ((room.world.now().micros() / 1000) as u32).wrapping_add(phone.wrapping_mul(987_654_321))
    };
    // Each join is held up for a long time.
    let join = |phone: u32| {
        let join = json!({"id": phone.to_string(), "sent_ms": clock(&room, phone).wrapping_sub(30 * phone)});
        room.socket(room.servers[phone as usize % 3], join)
    };
    let phones = Vec::from_iter((1..=30).map(join).zip(1..));
    order(&mut room, Command::cue(Cue::default().pattern(["red", "blue"], 180.0)));
    for second in 1..=600 {
        for &(socket, phone) in &phones {
            let here = json!({"sent_ms": clock(&room, phone)});
            room.world.send_text(socket, here);
        }
        room.run(secs(1));
        let age = |&(socket, phone): &(DeviceId, u32)| {
            clock(&room, phone)
                .wrapping_sub(room.received(socket, "cue").last().unwrap()["started_ms"].as_u64().unwrap() as u32)
        };
        let ages = Vec::from_iter(phones.iter().map(age));
        assert!(second < 15 || ages.iter().max().unwrap() - ages.iter().min().unwrap() <= 30, "{second}: {ages:?}");
    }
    let sent: usize = phones.iter().map(|&(socket, _)| room.received(socket, "cue").len()).sum();
    assert!(sent <= 30 * 10, "{sent} cues in ten minutes");
}

#[test]
fn a_stream_of_cues_is_merged_and_costs_a_full_channel_nobody() {
    for (packets, most) in [(20_000, 60), (1200, 15)] {
        let mut room = air::room(5, game(""), 1, 200);
        room.world.airtime = Some(Airtime::of_packets(packets));
        room.run(secs(40));
        let mut frames = Vec::new();
        for number in 1..=500 {
            room.world.post_command(room.host, say(&number.to_string()));
            frames.extend(room.run(ms(20)));
        }
        room.run(secs(4));
        assert!(frames.iter().all(|(_, frame)| weight(frame, "move") == 200), "{packets}");
        for source in room.crowd.clone() {
            let seen = texts(&mut room, source);
            assert!((3..=most).contains(&seen.len()) && seen.last().unwrap() == "500", "{packets}: {seen:?}");
        }
    }
}

#[test]
fn a_takeover_keeps_the_cue_without_repeating_it_and_keeps_the_keys_as_they_were() {
    let (mut room, standby) = standby::pair(&[game("")]);
    room.admit(6);
    room.world.command(standby, say("Interval")).unwrap();
    order(&mut room, Command::new(Order::Disarm));
    room.world.kill(room.host);
    room.run(secs(6));
    room.admit(1);
    assert!(room.crowd.clone().into_iter().all(|source| texts(&mut room, source) == ["Interval"]));
    assert_eq!(room.world.server(standby).hosted()[0].1.controls.armed, Some(false));
}

#[test]
fn a_cue_past_a_limit_is_refused_and_changes_nothing() {
    let mut room = Room::new(6, game(TEAMS), 0);
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    for (command, cause) in [
        (Command::cue(Cue::default().pattern(["red", "black"], 181.0)), "three flashes a second"),
        (Command::cue(Cue::default().color("url(x)")), "is not a colour"),
        (Command::cue(Cue::default().data("x".repeat(1023))), "over 1024 bytes"),
        (Command::cue(Cue::default().data(deep)), "nested"),
        (Command::cue(Cue::default().vibrate(secs(6))), "too long"),
        (say("a\u{1b}[2J"), "`text`"),
        (say("Hi").group("bleu"), "did you mean `blue`"),
    ] {
        let refusal = room.world.command(room.host, command).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(room.world.server(room.host).hosted()[0].1.cues.is_empty());
}
