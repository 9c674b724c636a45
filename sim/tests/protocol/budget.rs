//! All that a server sends its sources unasked shares one budget.

use sage_overlay::{App, Command, Cue, Order, Reply};
use sage_sim::{Airtime, DeviceId};
use serde_json::json;

use crate::air;
use crate::room::{Room, ms, secs};
use crate::scenes::SHOW;

/// The terms that the crowd and `phones` have received so far. On a full channel the rest of a view shares their packet.
fn received(room: &Room, phones: &[DeviceId]) -> usize {
    let replies = room.crowd.iter().flat_map(|&source| &room.world.log(source).replies);
    let of_crowd = replies.filter(|reply| matches!(reply, Reply::Joined(_))).count();
    of_crowd + phones.iter().map(|&phone| room.received(phone, "joined").len()).sum::<usize>()
}

#[test]
fn a_reveal_a_change_of_scene_and_a_cue_together_stay_within_the_budget_of_a_full_channel() {
    let app = App::from_toml(SHOW.replace("seconds = 20", "actions = ['move']")).unwrap();
    let mut room = air::room(1, app, 1, 300);
    room.go("prime");
    let mut phones = Vec::new();
    for number in 0..200 {
        let server = [room.host, room.servers[0]][number % 2];
        let phone = room.socket(server, json!({"id": number.to_string(), "ballots": true, "scenes": true}));
        room.world.send_text(phone, json!({"action": "prime", "value": "No"}));
        phones.push(phone);
    }
    room.run(secs(2));
    room.world.airtime = Some(Airtime::of_packets(2000));
    room.run(secs(60));
    assert!(air::level(&room) >= 3);

    let mut counts = vec![received(&room, &phones)];
    for command in [Command::new(Order::Reveal), Command::new(Order::Back), Command::cue(Cue::default().text("Go"))] {
        room.world.post_command(room.host, command);
    }
    for _ in 0..60 {
        assert_eq!(air::least_counted(&mut room, ms(200)), 300, "everybody goes on counting");
        counts.push(received(&room, &phones));
    }

    // Terms leave within three quarters of a second, and not at once.
    let busiest_step = counts.windows(2).map(|step| step[1] - step[0]).max().unwrap();
    assert!(busiest_step <= 150 && counts[10] - counts[0] >= 500, "{counts:?}");
    for phone in phones {
        assert_eq!(room.last(phone, "joined")["scene"], "play");
        assert_eq!(room.last(phone, "standing")["score"], 1);
        assert_eq!(room.last(phone, "cue")["text"], "Go");
    }
}

#[test]
fn on_a_calm_channel_a_join_does_not_wait_for_a_change_of_scene_to_reach_the_room() {
    let mut room = Room::new(2, App::from_toml(SHOW).unwrap(), 0);
    let phones = Vec::from_iter((0..1500).map(|number| room.socket(room.host, json!({"id": number.to_string()}))));
    room.run(secs(2));
    room.world.command(room.host, Command::new(Order::Next)).unwrap();
    room.run(ms(20));

    let newcomer = room.socket(room.host, json!({"id": "newcomer"}));
    room.run(ms(30));

    assert_eq!(room.last(newcomer, "joined")["scene"], "prime");
    assert!(phones.iter().any(|&phone| room.last(phone, "joined")["scene"] == "play"));
}
