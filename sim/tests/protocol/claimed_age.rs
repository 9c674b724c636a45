//! How much of the age that a phone claims for its answer counts towards its speed in a quiz.

use sage_overlay::{Command, Order};
use sage_sim::DeviceId;
use serde_json::{Value as Json, json};

use crate::room::{Room, ms, secs};
use crate::scenes::show;

const HOUR_MS: i64 = 3_600_000;

fn clock_ms(room: &Room) -> i64 {
    room.world.now().micros() / 1000 + 2 * HOUR_MS
}

/// A room whose question has been open for five seconds, and phones that put the time on their messages.
fn question<const N: usize>() -> (Room, [DeviceId; N]) {
    let mut room = Room::new(1, show(), 0);
    let phones = std::array::from_fn(|number| {
        room.socket(room.host, json!({"id": number.to_string(), "ballots": true, "sent_ms": clock_ms(&room)}))
    });
    room.go("prime");
    room.run(secs(5));
    (room, phones)
}

/// Sends the right answer, with a claimed age, and with a `sent_ms` that is `backdated_ms` early.
fn answer(room: &mut Room, phone: DeviceId, age_ms: i64, backdated_ms: i64) {
    let round = room.last(phone, "joined")["rounds"]["prime"].clone();
    let sent_ms = clock_ms(room) - backdated_ms;
    room.say(phone, json!({"action": "prime", "value": "No", "round": round, "age_ms": age_ms, "sent_ms": sent_ms}));
}

fn ranks(room: &mut Room, phones: &[DeviceId]) -> Json {
    room.order(Command::new(Order::Reveal));
    phones.iter().map(|&phone| room.last(phone, "standing")["rank"].clone()).collect()
}

#[test]
fn a_claimed_age_or_a_backdated_message_does_not_win_a_tie() {
    let (mut room, phones @ [honest, claims_age, just_spoke, long_silent]) = question();
    answer(&mut room, honest, 0, 0);
    answer(&mut room, claims_age, HOUR_MS, 0);
    room.say(just_spoke, json!({"sent_ms": clock_ms(&room)}));
    answer(&mut room, just_spoke, 0, HOUR_MS);
    room.run(secs(2));
    answer(&mut room, long_silent, HOUR_MS, HOUR_MS);

    assert_eq!(ranks(&mut room, &phones), json!([1, 2, 3, 4]));
}

#[test]
fn an_answer_that_its_link_held_up_keeps_its_place() {
    let (mut room, phones @ [held_up, later]) = question();
    room.world.cut(held_up, room.host);
    answer(&mut room, held_up, 0, 0);
    answer(&mut room, later, 0, 0);
    room.world.heal();
    room.run(ms(2500));

    assert_eq!(ranks(&mut room, &phones), json!([1, 2]));
}
