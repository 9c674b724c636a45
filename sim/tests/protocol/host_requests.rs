//! Presses, ballots and groups: what only the host can settle.

use sage_aggregation::Datum;
use sage_overlay::Reply;
use serde_json::json;

use crate::room::*;

#[test]
fn a_numbered_press_counts_once_however_often_and_wherever_it_is_sent() {
    let mut room = Room::new(0, game(""), 2);
    let links = [0, 1].map(|index| room.socket(room.servers[index], json!({"id": "a", "run": "x"})));
    let reloaded = room.socket(room.host, json!({"id": "a", "run": "y"}));
    for (socket, seq) in [(links[0], 5), (links[1], 5), (links[1], 2), (links[0], 5), (reloaded, 5)] {
        room.world.send_text(socket, json!({"action": "fire", "seq": seq}));
    }
    room.world.send_text(reloaded, json!({"action": "fire"}));
    room.world.send_text(reloaded, json!({"action": "fire"}));
    let mut frames = room.run(secs(1));
    room.world.send_text(links[0], json!({"action": "fire", "seq": 2}));
    frames.extend(room.run(secs(1)));

    assert_eq!(presses(&frames), 5);
    assert_eq!(room.received(links[0], "acked"), [json!([5]), json!([2])]);
    assert_eq!(room.received(links[1], "acked"), [json!([5, 2])]);
}

#[test]
fn native_presses_count_once_through_the_death_of_their_parent() {
    for seed in 0..8 {
        let mut room = Room::new(seed, game(""), 3);
        room.admit(10);
        let mut frames = Vec::new();
        for round in 0..100 {
            room.crowd.iter().for_each(|&source| room.world.act(source, "fire", None).unwrap());
            frames.extend(room.run(ms(11)));
            match round {
                30 => room.world.kill(room.servers[0]),
                60 => room.world.unplug(room.servers[1]),
                _ => {}
            }
        }
        frames.extend(room.run(secs(4)));
        room.world.heal();
        room.crowd.iter().for_each(|&source| room.world.finish(source));
        frames.extend(room.run(secs(4)));
        assert_eq!(presses(&frames), 1000, "seed {seed}");
        assert!(room.crowd.iter().all(|&source| room.world.log(source).exit_result == Some(Ok(()))), "seed {seed}");
    }
}

#[test]
fn arkanoids_power_up_needs_half_the_team() {
    let mut room = Room::new(
        0,
        sage_node::unstable::published(
            sage_node::App::from_toml(include_str!("../../../node/apps/arkanoid.toml")).unwrap(),
        ),
        2,
    );
    room.admit(9);
    let mut fired = |pressers: std::ops::Range<usize>| {
        pressers.for_each(|index| room.world.act(room.crowd[index], "power", None).unwrap());
        let frames = room.run(ms(400));
        frames
            .iter()
            .filter_map(|(_, frame)| {
                frame.outcome("all", "power").map(|outcome| (outcome.value.clone(), outcome.weight))
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(fired(0..4), []);
    assert_eq!(fired(3..5), [(Datum::Flag(true), 5)]);
    assert_eq!(fired(5..9), [], "the first five are spent");
}

#[test]
fn a_confirmed_ballot_outlasts_its_voter_the_servers_and_the_host() {
    let mut room = Room::without_standby(0, game(""), 2);
    room.admit(3);
    let socket = room.socket(room.servers[0], json!({"id": "s"}));
    room.world.send_text(socket, json!({"action": "poll", "value": "yes"}));
    room.world.send_text(socket, json!({"action": "poll", "value": "no", "seq": 7}));
    for (&source, last) in room.crowd.iter().zip([Datum::from("yes"), "yes".into(), Datum::Null]) {
        room.world.act(source, "poll", Some("no".into())).unwrap();
        room.world.act(source, "poll", Some(last)).unwrap();
        room.world.finish(source);
    }
    room.run(ms(100));
    assert_eq!(
        room.received(socket, "confirmed"),
        [json!({"action": "poll", "value": "yes"}), json!({"action": "poll", "value": "no", "seq": 7})]
    );
    assert!(
        matches!(room.world.log(room.crowd[0]).replies.last(), Some(Reply::Confirmed { value, .. }) if *value == "yes".into())
    );

    room.servers.iter().for_each(|&server| room.world.kill(server));
    room.world.restart(room.host, |_| {});
    room.run(secs(1));
    assert_eq!(
        json!(room.frame().outcome("all", "poll")),
        json!({"value": "yes", "weight": 3, "tally": {"yes": 2, "no": 1}})
    );
    assert_eq!(population(&room.frame()), 0);
}

const THREE_GROUPS: &str = "group = [{ name = 'a' }, { name = 'b' }, { name = 'c' }]";

fn sizes(room: &Room) -> Vec<u32> {
    room.frame().groups.values().map(|group| group.population).collect()
}

#[test]
fn a_change_of_group_takes_the_ballot_along_with_the_next_vote() {
    let mut room = Room::new(0, game(THREE_GROUPS), 2);
    let socket = room.socket(room.servers[0], json!({"id": "s", "group": "b"}));
    room.world.send_text(socket, json!({"action": "poll", "value": "yes"}));
    room.run(ms(500));
    assert_eq!(sizes(&room), [0, 1, 0]);

    room.world.send_text(socket, json!({"join": "game", "id": "s", "group": "c"}));
    room.world.send_text(socket, json!({"action": "poll", "value": "no"}));
    room.run(ms(500));
    assert_eq!(sizes(&room), [0, 0, 1]);
    assert_eq!((weight(&room.frame(), "poll"), room.frame().outcome("c", "poll").unwrap().weight), (1, 1));
}

#[test]
fn balance_gives_the_smallest_group_and_the_first_assignment_sticks() {
    let mut room = Room::new(0, game(&format!("assign = 'balance'\n{THREE_GROUPS}")), 2);
    room.admit(90);
    assert_eq!(sizes(&room), [30, 30, 30]);

    let group_of = |room: &Room, source| match &room.world.log(source).replies[..] {
        [.., Reply::Joined(terms)] => terms.group.clone(),
        replies => panic!("{replies:?}"),
    };
    let in_b: Vec<usize> = (0..90).filter(|&index| group_of(&room, room.crowd[index]) == "b").collect();
    in_b[..10].iter().for_each(|&index| room.world.stop(room.crowd[index]));
    room.run(secs(2));
    room.admit(13);
    assert_eq!(sizes(&room), [31, 31, 31]);

    room.world.restart(room.host, |_| {});
    room.run(secs(3));
    assert_eq!(sizes(&room), [31, 31, 31]);
    let tab = room.socket(room.host, json!({"id": format!("source {}", in_b[20]), "group": "a"}));
    room.run(secs(1));
    assert_eq!((room.received(tab, "joined")[0]["group"].clone(), sizes(&room)), (json!("b"), vec![31, 31, 31]));
}

#[test]
fn what_a_source_says_before_it_has_a_group_is_not_lost() {
    let mut room = Room::new(0, game(THREE_GROUPS), 1);
    let socket = room.socket(room.servers[0], json!({"id": "s"}));
    room.world.send_text(socket, json!({"action": "poll", "value": "yes"}));
    room.run(ms(400));
    assert_eq!((weight(&room.frame(), "poll"), room.received(socket, "error")), (1, vec![]));
}
