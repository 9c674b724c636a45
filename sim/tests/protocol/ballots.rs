//! What a source is told is what the host holds, and only its voter or the operator changes that.

use sage_overlay::{App, Command, Hosting, Order, tickets};
use sage_qos::Class;
use sage_sim::{DeviceId, World};
use serde_json::{Value as Json, json};

use crate::room::*;

const TEAMS: &str = "group = [{ name = 'red' }, { name = 'blue' }]";

fn last(room: &Room, socket: DeviceId, key: &str) -> Json {
    room.received(socket, key).pop().unwrap_or_default()
}

fn say(room: &mut Room, socket: DeviceId, message: Json) {
    room.world.send_text(socket, message);
    room.run(ms(500));
}

fn poll(label: &str, choices: [&str; 2]) -> App {
    let file =
        format!("name = 'game'\n[[action]]\nname = 'poll'\nkind = 'ballot'\nlabel = '{label}'\nchoices = {choices:?}");
    App::from_toml(file).unwrap()
}

fn notices(room: &Room) -> Json {
    json!(room.world.server(room.host).hosted()[0].1.notices)
}

#[test]
fn every_tab_hears_what_the_host_holds_after_its_join_another_tab_a_reset_and_an_edit() {
    let mut room = Room::new(0, poll("?", ["yes", "no"]), 1);
    let [first, second] = [(room.host, "1"), (room.servers[0], "2")]
        .map(|(server, run)| room.socket(server, json!({"id": "ada", "run": run, "ballots": true})));
    room.run(ms(500));
    say(&mut room, first, json!({"action": "poll", "value": "yes", "seq": 1}));
    say(&mut room, second, json!({"action": "poll", "value": "no", "seq": 1}));
    for app in [poll("?", ["yes", "never"]), poll("?", ["yes", "no"])] {
        room.world.edit(room.host, app).unwrap();
        room.run(secs(1));
    }
    room.reset();
    room.run(secs(1));
    let [none, yes, no] = [json!({}), json!({"poll": "yes"}), json!({"poll": "no"})];
    assert_eq!(room.received(first, "ballots"), [&none, &no, &none, &no, &none].map(Json::clone));
    assert_eq!(room.received(second, "ballots"), [&none, &yes, &none, &no, &none].map(Json::clone));
}

#[test]
fn a_superseded_ballot_is_answered_and_a_repeat_of_it_does_not_replace_the_newer() {
    let mut room = Room::new(0, game(""), 1);
    let old_tab = room.socket(room.servers[0], json!({"id": "ada", "run": "old"}));
    let new_tab = room.socket(room.host, json!({"id": "ada", "run": "new"}));
    room.run(secs(1));
    room.world.cut(room.host, room.servers[0]);
    say(&mut room, old_tab, json!({"action": "poll", "value": "yes", "seq": 7}));
    say(&mut room, new_tab, json!({"action": "poll", "value": "no", "seq": 1}));
    room.world.heal();
    room.run(secs(2));
    say(&mut room, old_tab, json!({"action": "poll", "value": "yes", "seq": 7, "age_ms": 3000}));
    let errors = room.received(old_tab, "error");
    assert_eq!(
        Vec::from_iter(errors.iter().map(|error| (error["code"].clone(), error["seq"].clone()))),
        vec![(json!("superseded"), json!(7)); 2]
    );
    assert_eq!(value(&room.frame(), "poll"), "no".into());
}

#[test]
fn a_ballot_that_the_network_held_up_does_not_replace_a_later_one() {
    let mut room = Room::new(0, game(""), 0);
    let [slow, quick] =
        ["slow", "quick"].map(|run| room.socket(room.host, json!({"id": "ada", "run": run, "sent_ms": 0})));
    room.run(ms(500));
    room.world.cut(slow, room.host);
    say(&mut room, slow, json!({"action": "poll", "value": "yes", "seq": 1, "round": 0, "sent_ms": 500}));
    say(&mut room, quick, json!({"action": "poll", "value": "no", "seq": 1, "round": 0, "sent_ms": 1000}));
    room.world.heal();
    room.run(secs(3));
    assert_eq!(
        (value(&room.frame(), "poll"), &last(&room, slow, "error")["code"]),
        ("no".into(), &json!("superseded"))
    );
}

#[test]
fn a_vote_that_is_delayed_across_a_reset_is_refused() {
    let mut room = Room::new(0, game(""), 1);
    let phone = room.socket(room.servers[0], json!({"id": "ada"}));
    room.run(secs(1));
    let round = last(&room, phone, "joined")["rounds"]["poll"].clone();
    room.reset();
    room.run(secs(1));
    say(&mut room, phone, json!({"action": "poll", "value": "yes", "seq": 1, "round": round}));
    let error = last(&room, phone, "error");
    assert_eq!((weight(&room.frame(), "poll"), &error["code"], &error["seq"]), (0, &json!("closed"), &json!(1)));
}

#[test]
fn a_value_on_its_way_does_not_touch_the_ballot_that_an_edit_has_made_of_its_action() {
    let mut room = Room::new(0, game(""), 0);
    let phone = room.socket(room.host, json!({"id": "ada", "rounds": true}));
    say(&mut room, phone, json!({"action": "poll", "value": "yes", "seq": 1, "round": 0}));
    say(&mut room, phone, json!({"action": "poll", "value": null, "seq": 2}));
    assert_eq!((weight(&room.frame(), "poll"), &last(&room, phone, "error")["seq"]), (1, &json!(2)));
}

#[test]
fn every_refusal_has_the_number_of_its_message() {
    let mut room = Room::new(0, game(""), 0);
    let phone = room.socket(room.host, json!({"id": "ada"}));
    room.world.command(room.host, Command::new(Order::Close)).unwrap();
    let refused = [
        json!({"action": "jump"}),
        json!({"action": "fire", "value": "hard"}),
        json!({"action": "tilt", "value": {}}),
        json!({"action": "poll", "value": "yes"}),
        json!({"action": "fire", "epoch": 77}),
    ];
    for (seq, mut message) in (1..).zip(refused) {
        message["seq"] = json!(seq);
        say(&mut room, phone, message);
    }
    (6..=200).for_each(|seq| room.world.send_text(phone, json!({"action": "fire", "seq": seq})));
    room.run(secs(1));
    let numbers = Vec::from_iter(room.received(phone, "error").iter().map(|error| error["seq"].as_u64().unwrap()));
    assert_eq!(numbers[..6], [1, 2, 3, 4, 5, 107]);
    assert_eq!(room.received(phone, "seq").len(), numbers.len(), "the number is beside the error too");
}

#[test]
fn a_remembered_team_gives_way_to_the_one_chosen_on_another_tab_and_the_vote_goes_along() {
    let mut room = Room::new(0, game(TEAMS), 2);
    let first = room.socket(room.servers[0], json!({"id": "ada", "group": "red", "ballots": true}));
    say(&mut room, first, json!({"action": "poll", "value": "yes"}));
    room.socket(room.host, json!({"id": "ada", "group": "blue", "ballots": true}));
    room.run(secs(1));
    assert_eq!(last(&room, first, "joined")["group"], "blue");

    room.world.restart(room.host, |_| {});
    room.run(secs(3));
    let reloaded = room.socket(room.servers[1], json!({"id": "ada", "group": "red", "resume": true, "ballots": true}));
    for (_, frame) in room.run(secs(2)) {
        assert_eq!((frame.groups["red"].population, frame.outcome("blue", "poll").unwrap().weight), (0, 1));
    }
    assert!(room.received(reloaded, "joined").iter().all(|joined| joined["group"] == "blue"));
    assert_eq!(last(&room, reloaded, "ballots"), json!({"poll": "yes"}));
}

#[test]
fn a_stalled_server_does_not_take_its_backlog_for_a_flood() {
    let mut room = Room::new(0, game(""), 0);
    let phone = room.socket(room.host, json!({"id": "ada"}));
    room.run(secs(1));
    room.world.freeze(room.host);
    for _ in 0..400 {
        room.world.send_text(phone, json!({"action": "tilt", "value": 1}));
        room.run(ms(20));
    }
    room.world.send_text(phone, json!({"action": "poll", "value": "yes"}));
    room.world.thaw(room.host);
    room.run(secs(12));
    assert_eq!((room.received(phone, "error"), room.received(phone, "confirmed").len()), (vec![], 1));

    (0..400).for_each(|_| room.world.send_text(phone, json!({"action": "fire"})));
    assert_eq!(presses(&room.run(secs(1))), 101, "a flood is still one");
}

#[test]
fn who_is_in_outlasts_a_restart_a_change_of_app_and_a_change_of_server() {
    let named = |name: &str, top: &str| {
        App::from_toml(format!("name = '{name}'\n{top}\naction = [{{ name = 'go' }}]")).unwrap()
    };
    let mut world = World::new(0);
    let host = world.add_server(Class::Medium, |config| {
        let apps = [named("game", ""), named("next", ""), named("quiz", "tickets = 2"), named("poll", "tickets = 2")];
        config.hosting = apps.map(Hosting::new).into();
    });
    let servers = [(); 2].map(|()| world.add_server(Class::Medium, |_| {})).into();
    let mut room = Room { world, host, servers, crowd: Vec::new() };
    room.run(secs(2));
    let printed: Vec<String> = tickets(&[0; 32]).take(2).collect();
    let is_let_in = |room: &mut Room, server: usize, join: Json| {
        let socket = room.world.add_socket(room.servers[server]);
        say(room, socket, join);
        room.world.kill(socket);
        !room.received(socket, "joined").is_empty()
    };
    assert!(is_let_in(&mut room, 0, json!({"join": "game", "id": "ada"})));
    assert!(is_let_in(&mut room, 0, json!({"join": "quiz", "id": "bob", "code": printed[0]})));
    room.world.command(host, Command::new(Order::Lock)).unwrap();
    room.run(secs(1));
    room.world.kill(room.servers[0]);
    room.world.restart(host, |_| {});
    room.run(secs(3));
    let joins = [
        json!({"join": "game", "id": "ada"}),
        json!({"join": "next", "id": "ada"}),
        json!({"join": "poll", "id": "a borrowed phone", "code": printed[0]}),
        json!({"join": "game", "id": "eve"}),
        json!({"join": "poll", "id": "eve", "code": printed[1]}),
    ];
    assert_eq!(joins.map(|join| is_let_in(&mut room, 1, join)), [true, true, true, false, false]);
}

fn room_with_votes(app: App, votes: &[&str]) -> (Room, Vec<DeviceId>) {
    let mut room = Room::new(0, app, 0);
    let vote = |(id, value): (usize, &&str)| {
        let phone = room.socket(room.host, json!({"id": id.to_string(), "ballots": true}));
        say(&mut room, phone, json!({"action": "poll", "value": value}));
        phone
    };
    let phones = votes.iter().enumerate().map(vote).collect();
    (room, phones)
}

#[test]
fn the_desk_says_that_a_changed_question_has_kept_its_votes_and_offers_to_reset_them() {
    let (mut room, _) = room_with_votes(poll("Is 7 prime?", ["Yes", "No"]), &["Yes", "Yes"]);
    room.world.edit(room.host, poll("Is 9 prime?", ["Yes", "No"])).unwrap();
    let [applied, kept] = &notices(&room).as_array().unwrap().clone()[..] else { panic!("{}", notices(&room)) };
    assert_eq!(applied["text"], "Edit 1 of \"game\" is applied: every vote is kept.");
    assert_eq!(kept["text"], "The question \"Is 9 prime?\" has changed, and has kept 2 votes from before.");
    assert_eq!(kept["remedy"], json!({"order": "reset", "app": "game", "action": "poll", "value": "reworded"}));
    room.reset();
    for id in ["game/edit", "game/order"] {
        room.world.command(room.host, Command::new(Order::Dismiss).value(id)).unwrap();
    }
    assert_eq!(notices(&room), json!([]));
}

#[test]
fn votes_for_a_mended_spelling_can_be_moved_and_until_then_their_phones_hold_none() {
    let (mut room, phones) = room_with_votes(poll("Lunch?", ["Soup", "Piza"]), &["Piza", "Piza", "Soup"]);
    room.world.edit(room.host, poll("Lunch?", ["Soup", "Pizza"])).unwrap();
    room.run(secs(1));
    assert_eq!(notices(&room)[0]["text"], "Edit 1 of \"game\" is applied: 2 votes on \"poll\" no longer count.");
    assert_eq!(notices(&room)[1]["text"], "2 votes for \"Piza\" no longer count, since \"poll\" has no such choice.");
    assert_eq!(notices(&room)[1]["remedy"]["choices"], json!(["Pizza", "Soup"]));
    assert_eq!(last(&room, phones[0], "ballots"), json!({}));

    let to_pizza = Command::new(Order::Move).action("poll").value("Pizza");
    assert!(room.world.command(room.host, to_pizza.clone().from_choice("Soup")).is_err());
    assert_eq!(room.world.command(room.host, to_pizza.from_choice("Piza")).unwrap().moved, 2);
    room.run(secs(1));
    assert_eq!((last(&room, phones[0], "ballots"), notices(&room)[2].clone()), (json!({"poll": "Pizza"}), Json::Null));
    assert_eq!(notices(&room)[1]["text"], "Moved 2 votes from \"Piza\" to \"Pizza\".");
    room.world.restart(room.host, |_| {});
    room.run(secs(1));
    assert_eq!(json!(room.frame().outcome("all", "poll").unwrap().tally), json!({"Soup": 1, "Pizza": 2}));
}

#[test]
fn a_shared_top_is_a_tie_and_the_value_stays_the_first_choice() {
    let (room, _) = room_with_votes(poll("?", ["yes", "no"]), &["no", "yes"]);
    let tie = json!({"value": "yes", "weight": 2, "tally": {"yes": 1, "no": 1}, "tie": true});
    assert_eq!(json!(room.frame().outcome("all", "poll")), tie);
    assert!(!room_with_votes(poll("?", ["yes", "no"]), &[]).0.frame().outcome("all", "poll").unwrap().tie);
}

#[test]
fn an_override_that_an_edit_has_made_illegal_is_dropped() {
    let dimmer = |high: u32| {
        App::from_toml(format!("name = 'game'\naction = [{{ name = 'level', range = [0, {high}] }}]")).unwrap()
    };
    let mut room = Room::new(0, dimmer(100), 0);
    room.world.command(room.host, Command::new(Order::Override).value(100.0)).unwrap();
    for (high, shown) in [(200, json!(100.0)), (60, Json::Null)] {
        room.world.edit(room.host, dimmer(high)).unwrap();
        room.run(secs(1));
        assert_eq!(json!(value(&room.frame(), "level")), shown);
    }
    assert!(notices(&room)[0]["text"].as_str().unwrap().contains("\"level\" no longer fits, and is released"));
}

#[test]
fn a_dead_server_is_named_until_it_is_back_and_a_new_server_or_group_is_no_alarm() {
    let mut room = Room::new(0, game(""), 2);
    room.admit(20);
    room.all_hold_left();
    let stage = room.world.add_server(Class::High, |config| config.name = Some("stage left".into()));
    room.world.edit(room.host, game("group = [{ name = 'all' }, { name = 'new' }]")).unwrap();
    for _ in 0..100 {
        room.run(ms(50));
        assert_eq!(room.world.server(room.host).hosted()[0].1.shortfalls, [""; 0]);
    }
    room.world.stop(room.servers[0]);
    room.world.kill(stage);
    room.run(secs(120));
    let lost = room.world.server(room.host).lost_servers();
    assert!(matches!(&lost[..], [only] if only.text.starts_with("Node \"stage left\" at 10.0.0.")), "{lost:?}");
    room.world.restart(stage, |config| config.identity = sage_overlay::Identity::from_secret([9; 32]));
    room.run(secs(3));
    assert_eq!(room.world.server(room.host).lost_servers(), []);
}

#[test]
fn a_code_is_the_same_in_any_scripts_digits() {
    let mut room = Room::new(0, game("join_code = 'Ré 2580'"), 0);
    let phones = ["rÉ٢٥٨٠", "ré ۲۵۸۰", "Ｒé２５８０", "ré२५८०", "ré٢٥٨١"]
        .map(|code| room.socket(room.host, json!({"id": code, "code": code})));
    room.run(ms(500));
    assert_eq!(phones.map(|phone| room.received(phone, "joined").len()), [1, 1, 1, 1, 0]);
}
