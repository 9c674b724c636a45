//! A crowd of browsers on access points with contention.

use std::time::Duration;

use sage_overlay::{App, Command, Hosting, Order, Reply};
use sage_qos::Class;
use sage_sim::{DeviceId, World};

use crate::air::{least_counted, slowed};
use crate::room::{CHOICES, Room, game, ms, secs, weight};

/// A host on a cable, and people who have come in turn to access points that are so busy.
fn venue(app: App, busy: &[f64], people: usize) -> Room {
    let mut world = World::new(0);
    let host = world.add_server(Class::High, |config| config.hosting = vec![Hosting::new(app)]);
    let access_points = Vec::from_iter(busy.iter().map(|&busy| world.add_access_point(busy)));
    let mut room = Room { world, host, servers: Vec::new(), crowd: Vec::new() };
    room.run(secs(1));
    for number in 0..people {
        room.world.access_point = Some(access_points[number % busy.len()]);
        let phone = room.world.add_browser(&number.to_string(), |_| {});
        room.world.scan_qr_code(phone, host);
        room.crowd.push(phone);
        room.run(ms(10));
    }
    room.run(secs(5));
    room
}

/// Has everybody change their move every two seconds. Returns the share that was counted.
fn steer(room: &mut Room, time: Duration) -> f64 {
    const STEPS: usize = 100;
    let mut frames = Vec::new();
    for step in 0..time.as_millis() as usize / 20 {
        for &phone in room.crowd.iter().skip(step % STEPS).step_by(STEPS) {
            room.world.act(phone, "move", Some(CHOICES[step / STEPS % 3].into())).unwrap();
        }
        frames.extend(room.run(ms(20)));
    }
    frames.iter().map(|(_, frame)| weight(frame, "move")).sum::<usize>() as f64
        / (frames.len() * room.crowd.len()) as f64
}

#[test]
fn a_thousand_people_on_one_access_point_are_counted_only_because_their_links_adapt() {
    for (top, counted) in [("", 0.99..=1.0), ("adaptation = 'none'", 0.0..=0.6)] {
        let mut room = venue(game(top), &[0.0], 1000);
        steer(&mut room, secs(10));
        assert!(room.has_logged(room.host, "The Wi-Fi is full"), "{top}");
        let share = steer(&mut room, secs(20));
        assert!(counted.contains(&share), "{share} with {top:?}");
    }
}

#[test]
fn a_full_access_point_slows_only_its_own_people_and_the_operator_is_told_how_many() {
    let mut room = venue(game(""), &[0.85, 0.0], 300);
    steer(&mut room, secs(10));
    let air = room.world.status(room.host).apps.remove(0).air;
    assert!((130..=150).contains(&air.affected) && air.people == 300, "{air:?}");
    let warning = room.world.server(room.host).hosted()[0].1.health.full_channel.clone().unwrap();
    assert!(
        warning.starts_with(&format!("The Wi-Fi is full for about {} of 300 people", (air.affected + 5) / 10 * 10)),
        "{warning}"
    );
    assert!(steer(&mut room, secs(20)) >= 0.99);

    let elsewhere = Vec::from_iter(room.crowd.iter().copied().skip(1).step_by(2));
    assert!(elsewhere.iter().all(|&phone| room.world.source(phone).hold().is_zero()));
    let affected = room.world.status(room.host).apps[0].air.affected as usize;
    assert!((130..=150).contains(&affected) && slowed(&room).abs_diff(affected) <= 2, "{affected}, {}", slowed(&room));
    for &phone in &elsewhere {
        room.world.freeze(phone);
    }
    room.run(ms(350 + 200));
    assert_eq!(weight(&room.frame(), "move"), 150, "their values end with the app's own TTL");
}

#[test]
fn a_question_reaches_a_full_room_together_and_its_answers_are_soon_confirmed() {
    let file = "name = 'game'
        action = [{ name = 'move', choices = ['left', 'middle', 'right'], ttl_ms = 350 }]
        scene = [{ label = 'Welcome' }, { name = 'prime', question = 'Is 9 prime?', choices = ['Yes', 'No'] }]";
    let mut room = venue(App::from_toml(file).unwrap(), &[0.0], 1000);
    steer(&mut room, secs(30));
    let has = |room: &Room, phone: DeviceId, is_wanted: fn(&Reply) -> bool| {
        room.world.log(phone).replies.iter().any(is_wanted)
    };

    room.world.post_command(room.host, Command::new(Order::Next));
    steer(&mut room, ms(1500));
    let is_question = |reply: &Reply| matches!(reply, Reply::Joined(terms) if terms.scene.as_deref() == Some("prime"));
    let asked = Vec::from_iter(room.crowd.iter().copied().filter(|&phone| has(&room, phone, is_question)));
    assert!(asked.len() >= 980, "{}", asked.len());

    for &phone in &asked {
        room.world.act(phone, "prime", Some("No".into())).unwrap();
    }
    assert!(least_counted(&mut room, secs(3)) >= 980);
    assert!(asked.iter().all(|&phone| has(&room, phone, |reply| matches!(reply, Reply::Confirmed { .. }))));
}
