//! Scenes: what is on, who hears of it and when, and the timer.

use sage_overlay::{App, Command, Order, Reply};
use sage_sim::{Airtime, DeviceId};
use serde_json::{Value as Json, json};

use crate::room::{Room, game, ms, population, presses, secs, weight};
use crate::{air, standby};

pub const SHOW: &str = r#"
    name = "game"
    action = [{ name = "move", choices = ["left", "right"] }, { name = "fire" }, { name = "mood", range = [0, 1] }]
    scene = [
        { name = "play", actions = ["move", "fire"] },
        { name = "prime", question = "Is 9 prime?", choices = ["Yes", "No"], correct = "No", seconds = 20 },
        { question = "Which have you used?", choices = ["Rust", "Go", "C"], pick = 2 },
        { name = "keys", question = "How many keys?", range = [0, 200], correct = [85, 91] },
        { label = "Back in ten minutes" },
        { leaderboard = true },
    ]"#;

pub fn show() -> App {
    App::from_toml(SHOW).unwrap()
}

/// An app of so many questions, named by their numbers.
fn questions(count: usize) -> App {
    let scene = |number| format!("[[scene]]\nquestion = '{number:03}'\nchoices = ['a', 'b']\ncorrect = 'a'\n");
    App::from_toml(format!("name = 'game'\n{}", String::from_iter((0..count).map(scene)))).unwrap()
}

impl Room {
    pub fn order(&mut self, command: Command) {
        self.world.command(self.host, command).unwrap();
        self.run(ms(400));
    }

    pub fn go(&mut self, scene: &str) {
        self.order(Command::new(Order::Go).scene(scene));
    }

    /// A phone on the last server.
    pub fn phone(&mut self, id: &str) -> DeviceId {
        let phone =
            self.socket(*self.servers.last().unwrap_or(&self.host), json!({"id": id, "ballots": true, "scenes": true}));
        self.run(ms(200));
        phone
    }

    pub fn say(&mut self, phone: DeviceId, message: Json) {
        self.world.send_text(phone, message);
        self.run(ms(400));
    }

    pub fn last(&self, phone: DeviceId, key: &str) -> Json {
        self.received(phone, key).pop().unwrap_or_default()
    }

    fn actions(&self) -> Vec<String> {
        self.frame().groups["all"].actions.keys().cloned().collect()
    }
}

#[test]
fn only_the_current_scene_is_in_frames_and_terms_and_takes_input() {
    let mut room = Room::new(1, show(), 1);
    let phone = room.phone("ada");
    let offered = |room: &Room| {
        Vec::from_iter(room.last(phone, "joined")["actions"].as_array().unwrap().iter().map(|own| own["name"].clone()))
    };
    assert_eq!((room.frame().scene.as_deref(), room.actions()), (Some("play"), vec!["move".into(), "mood".into()]));
    assert_eq!(offered(&room), ["move", "fire", "mood"]);
    room.say(phone, json!({"action": "prime", "value": "No"}));
    room.say(phone, json!({"action": "prime", "value": "What are the choices?"}));

    room.order(Command::new(Order::Next));
    assert_eq!(
        (room.last(phone, "joined")["scene"].clone(), offered(&room)),
        (json!("prime"), vec![json!("prime"), json!("mood")])
    );
    assert_eq!((room.actions(), weight(&room.frame(), "prime")), (vec!["mood".into(), "prime".into()], 0));
    room.say(phone, json!({"action": "move", "value": "left"}));
    room.say(phone, json!({"action": "fire", "seq": 4}));
    room.world.command(room.host, Command::new(Order::Back)).unwrap();
    assert_eq!(presses(&room.run(secs(1))), 0);
    let errors = room.received(phone, "error");
    assert_eq!(Vec::from_iter(errors.iter().map(|error| &error["code"])), ["closed"; 4]);
    assert!(!json!(errors).to_string().contains("Yes"), "{errors:?}");

    room.order(Command::new(Order::Back));
    assert_eq!(room.frame().scene.as_deref(), Some("play"));
    let refusal = room.world.command(room.host, Command::new(Order::Go).scene("prme")).unwrap_err();
    assert_eq!(refusal, r#""game" has no scene "prme"; did you mean `prime`?"#);
}

#[test]
fn an_app_without_scenes_has_nothing_of_them() {
    let mut room = Room::new(1, game(""), 0);
    let phone = room.phone("ada");
    assert_eq!(Vec::from_iter(json!(room.frame()).as_object().unwrap().keys()), ["app", "groups", "tick"]);
    assert_eq!((room.last(phone, "joined").get("scene"), room.last(phone, "standing")), (None, Json::Null));
    assert_eq!(room.world.command(room.host, Command::new(Order::Next)).unwrap_err(), r#""game" has no scenes"#);
}

#[test]
fn the_hosts_clock_closes_a_question_and_opening_it_gives_the_whole_time_again() {
    let mut room = Room::new(2, show(), 1);
    room.world.drift(room.servers[0], 5000);
    room.go("prime");
    room.run(secs(9));
    let [early, late] = ["early", "late"].map(|id| room.phone(id));
    assert!((10_000..10_500).contains(&room.last(late, "joined")["remaining_ms"].as_u64().unwrap()));
    room.run(ms(9900));
    room.say(early, json!({"action": "prime", "value": "No"}));
    room.say(late, json!({"action": "prime", "value": "No", "age_ms": 5000}));
    assert_eq!((weight(&room.frame(), "prime"), &room.last(late, "error")["code"]), (1, &json!("closed")));
    assert_eq!((room.frame().closed.clone(), room.frame().remaining_ms), (vec!["prime".into()], None));
    assert_eq!(room.last(early, "joined")["closed"], json!(["prime"]));

    room.order(Command::new(Order::Open));
    assert!(room.frame().remaining_ms > Some(19_000));
    // A question that was reached by a slip of the thumb is not spent.
    room.order(Command::new(Order::Back));
    room.run(secs(60));
    room.order(Command::new(Order::Next));
    assert!(room.frame().remaining_ms > Some(19_000));
}

#[test]
fn the_scene_and_its_timer_survive_a_restart_and_a_takeover() {
    for has_standby in [false, true] {
        let mut room = if has_standby { standby::pair(&[show()]).0 } else { Room::new(3, show(), 1) };
        let phone = room.phone("ada");
        let end = room.world.now() + secs(20);
        room.go("prime");
        room.run(secs(5));
        room.world.kill(room.host);
        room.run(secs(3));
        match has_standby {
            true => room.host = room.servers[0],
            false => room.world.restart(room.host, |_| {}),
        }
        let frames = room.run(secs(15));
        assert!(
            frames
                .iter()
                .all(|(_, frame)| frame.scene.as_deref() == Some("prime")
                    && frame.outcome("all", "prime").unwrap().hidden)
        );
        let (closed, _) = frames.iter().find(|(_, frame)| !frame.closed.is_empty()).unwrap();
        assert!((end - ms(20)..end + ms(250)).contains(closed), "{closed:?} {end:?}");
        let counted = room.received(phone, "joined").into_iter().filter_map(|terms| terms["remaining_ms"].as_u64());
        assert!(Vec::from_iter(counted).is_sorted_by(|a, b| a >= b));
    }
}

#[test]
fn an_edit_keeps_the_scene_and_a_reworded_question_has_no_votes() {
    let mut room = Room::new(4, show(), 1);
    let phone = room.phone("ada");
    room.go("Which have you used?");
    room.say(phone, json!({"action": "Which have you used?", "value": ["C", "Rust"]}));
    let longer = SHOW.replace("scene = [", "scene = [{ label = 'Welcome' },");
    room.world.edit(room.host, App::from_toml(&longer).unwrap()).unwrap();
    room.run(secs(1));
    assert_eq!(weight(&room.frame(), "Which have you used?"), 1);
    room.world.edit(room.host, App::from_toml(longer.replace("have you used", "do you like")).unwrap()).unwrap();
    room.run(secs(1));
    assert_eq!(room.last(phone, "joined")["scene"], "Which do you like?");
    assert_eq!(room.frame().outcome("all", "Which do you like?").unwrap().weight, 0);
}

#[test]
fn a_phones_traffic_does_not_grow_with_the_scenes() {
    let bytes = |count: usize| {
        let mut room = Room::new(5, questions(count), 1);
        let phone = room.phone("ada");
        for number in 0..count {
            room.go(&format!("{number:03}"));
            room.say(phone, json!({"action": format!("{number:03}"), "value": "b"}));
        }
        // A second tab, a return to the first question, and a changed vote.
        let tab = room.phone("ada");
        room.go("000");
        assert_eq!(room.last(tab, "ballots"), json!({"000": "b"}));
        room.say(tab, json!({"action": "000", "value": "a"}));
        assert_eq!(room.last(phone, "ballots"), json!({"000": "a"}));
        room.world.log(tab).bytes_received
    };
    let [few, many] = [2, 200].map(bytes);
    assert!(many <= few + 20, "{few} and {many} bytes");
}

fn reached(room: &mut Room, scene: &str) -> usize {
    let is_news = |reply: &Reply| matches!(reply, Reply::Joined(terms) if terms.scene.as_deref() == Some(scene));
    room.crowd.iter().filter(|&&source| room.world.log(source).replies.iter().any(is_news)).count()
}

#[test]
fn a_change_of_scene_reaches_a_thousand_phones_within_a_second() {
    let mut room = Room::new(6, show(), 2);
    room.admit(1000);
    room.run(secs(2));
    assert_eq!(population(&room.frame()), 1000);
    let start = room.world.now();
    room.world.command(room.host, Command::new(Order::Next)).unwrap();
    while reached(&mut room, "prime") < 1000 {
        assert!(room.world.now() - start < secs(1));
        room.run(ms(10));
    }
    println!("{:?}", room.world.now() - start);
}

#[test]
fn a_change_of_scene_does_not_jam_a_full_channel() {
    let both = SHOW.replace(r#"seconds = 20"#, r#"actions = ["move"]"#);
    let mut room = air::room(7, App::from_toml(both).unwrap(), 1, 400);
    room.world.airtime = Some(Airtime::of_packets(1500));
    room.run(secs(60));
    let start = room.world.now();
    assert!(air::level(&room) >= 3);
    room.world.command(room.host, Command::new(Order::Next)).unwrap();
    while reached(&mut room, "prime") < 400 {
        assert_eq!(air::least_counted(&mut room, ms(200)), 400);
        assert!(room.world.now() - start < secs(5));
    }
    println!("{:?}", room.world.now() - start);
    assert_eq!(air::least_counted(&mut room, secs(10)), 400);
}

#[test]
fn totals_of_presses_obey_hide_freeze_and_reset() {
    let mut room = Room::new(8, game(""), 0);
    let phone = room.phone("ada");
    let press = |room: &mut Room, order| {
        room.order(Command::new(order).action("fire"));
        room.say(phone, json!({"action": "fire"}));
        json!(room.frame().totals["all"]["fire"])["value"].clone()
    };
    let orders = [Order::Release, Order::Hide, Order::Reveal, Order::Freeze, Order::Release, Order::Reset];
    assert_eq!(json!(orders.map(|order| press(&mut room, order))), json!([1, null, 3, 3, 4, 1]));
}
