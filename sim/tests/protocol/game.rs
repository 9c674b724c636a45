//! A game's state, the progress of quorums, and orders through any node of the crew.

use sage_aggregation::{Frame, GameState};
use sage_overlay::HostRole::Standby;
use sage_overlay::{App, Command, Cue, Hosting, Identity, Order, OrderError, cue_token};
use sage_qos::Class::{High, Low, Medium};
use sage_sim::{DeviceId, World};
use serde_json::{Value as Json, json};

use crate::room::*;
use crate::standby::{add_host, pair};
use crate::successors::{last_frame, role};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

fn update(state: Option<Json>, runner: Option<&str>) -> Command {
    Command::game(state.map(|state| GameState::new(&state).unwrap()), runner.map(Into::into))
}

fn set(room: &mut Room, state: Json) {
    room.world.command(room.host, update(Some(state), None)).unwrap();
}

/// The state that a claim or a runner's step is answered with; or none if another has the game.
fn run_as(room: &mut Room, runner: &str, state: Option<Json>) -> Option<Json> {
    match room.world.command(room.host, update(state, Some(runner))) {
        Ok(applied) => Some(json!(applied.game)),
        Err(cause) if cause == OrderError::NotRunner.to_string() => None,
        Err(cause) => panic!("{cause}"),
    }
}

fn state(frame: &Frame) -> Json {
    json!(frame.game)
}

/// A host with [`TOKEN`], and two nodes of its crew. The first is the standby.
fn room_with_token(app: App) -> Room {
    let mut world = World::new(0);
    let host = world.add_server(Medium, |config| {
        config.hosting = vec![Hosting::new(app)];
        config.desk_token = TOKEN.into();
    });
    let servers = vec![world.add_server(High, |_| {}), world.add_server(Medium, |_| {})];
    world.run_for(secs(4));
    let room = Room { world, host, servers, crowd: Vec::new() };
    assert_eq!(room.servers.iter().map(|&node| role(&room, node)).collect::<Vec<_>>(), [Some(Standby), None]);
    room
}

fn order_with(room: &mut Room, node: DeviceId, token: &str, command: Command) -> Result<(), String> {
    let grant = room.world.server(node).grant(token).ok_or("the token is unknown")?;
    room.world.command(node, command.of_show(grant.show)).map(drop)
}

#[test]
fn one_runner_has_the_game_until_it_falls_silent_and_can_never_set_it_back() {
    let mut room = Room::new(0, game(""), 0);
    assert_eq!(run_as(&mut room, "first", None), Some(json!(null)));
    for step in 0..30 {
        assert!(run_as(&mut room, "first", Some(json!(step))).is_some());
        assert_eq!(run_as(&mut room, "second", None), None);
        room.run(ms(100));
    }
    room.run(ms(1200));
    assert_eq!((state(&room.frame()), room.frame().game_running), (json!(29), true));
    room.run(ms(500));
    assert_eq!((state(&room.frame()), room.frame().game_running), (json!(29), false));

    assert_eq!(run_as(&mut room, "second", Some(json!(0))), None, "a runner must claim the game first");
    assert_eq!(run_as(&mut room, "second", None), Some(json!(29)));
    run_as(&mut room, "second", Some(json!(40))).unwrap();
    room.run(secs(10));
    assert_eq!(run_as(&mut room, "first", Some(json!(30))), None);
    assert_eq!(run_as(&mut room, "first", None), Some(json!(40)));

    set(&mut room, json!(null));
    assert_eq!(run_as(&mut room, "first", Some(json!(41))), None, "a state with no runner ends the runner's turn");
    room.run(ms(300));
    assert_eq!(room.frame().game, None);
}

#[test]
fn a_crash_costs_the_game_less_than_a_second_and_a_handover_or_a_stop_nothing() {
    for steps in 20..26 {
        for loss in ["restart", "takeover", "handover", "stop"] {
            let mut room = Room::new(0, game(""), usize::from(matches!(loss, "takeover" | "handover")));
            for step in 1..=steps {
                room.run(ms(100));
                set(&mut room, json!(step));
            }
            match loss {
                "handover" => drop(room.world.command(room.host, Command::new(Order::HandOver)).unwrap()),
                "stop" => room.world.stop(room.host),
                _ => room.world.kill(room.host),
            }
            room.run(secs(1));
            match room.servers.first() {
                Some(&standby) => room.host = standby,
                None => room.world.restart(room.host, |_| {}),
            }
            let lost = steps - state(&room.run(secs(3)).last().unwrap().1).as_u64().unwrap();
            assert!(lost <= if matches!(loss, "handover" | "stop") { 0 } else { 9 }, "{loss}: {lost} steps");
        }
    }
}

#[test]
fn start_afresh_clears_the_game_and_undo_brings_it_back_whatever_its_runner_has_done_since() {
    let mut room = Room::new(0, game(""), 1);
    run_as(&mut room, "page", None).unwrap();
    run_as(&mut room, "page", Some(json!("match point"))).unwrap();
    room.world.command(room.host, Command::new(Order::Afresh)).unwrap();
    assert_eq!(run_as(&mut room, "page", Some(json!("match point again"))), None);
    assert_eq!(run_as(&mut room, "page", None), Some(json!(null)));
    run_as(&mut room, "page", Some(json!("kick-off"))).unwrap();
    room.run(secs(1));

    room.world.command(room.host, Command::new(Order::Undo)).unwrap();
    assert_eq!(run_as(&mut room, "page", Some(json!("first goal"))), None);
    assert_eq!(run_as(&mut room, "page", None), Some(json!("match point")));
}

#[test]
fn a_double_tap_on_start_afresh_loses_no_game_and_a_session_that_was_played_is_kept() {
    for (played_for, kept) in [(1, "first"), (11, "second")] {
        let mut room = Room::new(0, game(""), 0);
        for session in ["first", "second"] {
            room.run(secs(played_for));
            set(&mut room, json!(session));
            room.world.command(room.host, Command::new(Order::Afresh)).unwrap();
        }
        room.world.command(room.host, Command::new(Order::Undo)).unwrap();
        assert_eq!(run_as(&mut room, "page", None), Some(json!(kept)));
    }
}

#[test]
fn every_reader_gets_the_game_and_nobody_else_pays_for_it() {
    let mut room = room_with_token(game("presence_ms = 60000"));
    let plain = room.servers[1];
    let phone = room.socket(plain, json!({"id": "ada", "results": true}));
    room.run(secs(2));
    assert!(!room.received(phone, "result").is_empty());
    room.world.clear_counters();
    for step in 0..30 {
        set(&mut room, json!([step, "x".repeat(16_000)]));
        room.run(ms(100));
    }
    assert_eq!(room.world.log(phone).messages_received, 0);
    assert!(room.world.log(plain).bytes_received < 16_000);
    assert!(room.world.log(room.servers[0]).bytes_received < 8 * 16_000 + 20_000, "the standby gets two a second");

    let watcher = room.world.add_watcher("game");
    for other in [room.host, room.servers[0]] {
        room.world.cut(watcher, other);
    }
    room.run(secs(5));
    let seen = &room.world.log(watcher).frames;
    assert!(!seen.is_empty() && seen.iter().all(|(_, frame)| state(frame)[0] == 29));
}

#[test]
fn a_second_host_has_the_game_in_its_own_frames_and_any_host_in_line_can_set_it() {
    let (mut room, standby) = pair(&[game("")]);
    let third = add_host(&mut room.world, 2, &[game("")]);
    for (step, node) in [room.host, standby, third].into_iter().enumerate() {
        room.world.command(node, update(Some(json!(step)), None)).unwrap();
        room.run(ms(500));
        assert_eq!([room.host, standby, third].map(|host| state(&last_frame(&room, host))), [step; 3]);
    }
}

#[test]
fn orders_and_cues_work_through_any_crew_node_and_follow_a_takeover() {
    let mut room = room_with_token(game(""));
    let (standby, plain) = (room.servers[0], room.servers[1]);
    let projectors = cue_token(TOKEN);
    assert!(room.world.server(plain).grant(&projectors).is_some_and(|grant| grant.is_for_cues));
    assert_eq!(room.world.server(plain).grant("another token"), None);

    let phone = room.socket(room.host, json!({"id": "ada"}));
    order_with(&mut room, plain, &projectors, Command::cue(Cue::default().text("Goal!"))).unwrap();
    order_with(&mut room, plain, TOKEN, Command::new(Order::Close).app("game")).unwrap();
    room.run(ms(500));
    assert!(room.world.is_saved(plain));
    assert_eq!(room.received(phone, "cue"), [json!({"text": "Goal!"})]);
    assert_eq!(room.frame().closed, ["poll"]);
    let refusal = order_with(&mut room, plain, TOKEN, Command::new(Order::Open).app("other")).unwrap_err();
    assert!(refusal.contains("it hosts: \"game\""), "{refusal}");

    room.world.kill(room.host);
    let refusal = order_with(&mut room, plain, TOKEN, Command::new(Order::Open)).unwrap_err();
    assert!(refusal.contains("again"), "{refusal}");
    room.run(secs(3));
    order_with(&mut room, plain, TOKEN, Command::new(Order::Open)).unwrap();
    room.run(ms(500));
    assert!(last_frame(&room, standby).closed.is_empty());
}

#[test]
fn an_order_that_was_held_up_until_its_node_gave_it_up_is_not_carried_out() {
    let mut room = room_with_token(game(""));
    let plain = room.servers[1];
    room.world.weaken_link(plain, secs(7));
    let refusal = order_with(&mut room, plain, TOKEN, Command::new(Order::Close)).unwrap_err();
    assert!(refusal.contains("has not answered"), "{refusal}");
    room.world.weaken_link(plain, ms(0));
    room.run(secs(10));
    assert!(room.frame().closed.is_empty());
}

#[test]
fn a_guest_knows_no_token_and_passes_no_order_on_until_it_is_accepted() {
    let app = App::from_toml("name = 'game'\naction = [{ name = 'move', choices = ['left', 'right'] }]").unwrap();
    let mut room = room_with_token(app);
    let guest = room.world.add_server(Medium, |config| {
        config.user_secret = None;
        config.device = Some(Identity::from_secret([9; 32]));
    });
    room.run(secs(3));
    let show = room.world.server(room.host).own_show();
    let id = room.world.node(guest).to_string();
    for order in [Order::Accept, Order::Expel] {
        let is_crew = order == Order::Accept;
        assert_eq!(room.world.server(guest).grant(TOKEN).is_none(), is_crew);
        room.world.command(room.host, Command::new(order).value(id.as_str())).unwrap();
        room.run(secs(3));
        assert_eq!(room.world.server(guest).grant(TOKEN).is_some(), is_crew);
        let answer = room.world.command(guest, Command::new(Order::Lock).of_show(show));
        assert_eq!(answer.is_ok(), is_crew, "{answer:?}");
    }
}

#[test]
fn a_node_that_is_expelled_while_it_is_cut_off_knows_no_token_when_it_is_back() {
    let app = App::from_toml("name = 'game'\naction = [{ name = 'move', choices = ['left', 'right'] }]").unwrap();
    let mut room = room_with_token(app);
    let node = room.world.add_server(Low, |config| {
        config.user_secret = None;
        config.device = Some(Identity::from_secret([9; 32]));
    });
    room.run(secs(3));
    let id = room.world.node(node).to_string();
    room.order(Command::new(Order::Accept).value(id.as_str()));
    room.run(secs(3));
    assert!(room.world.server(node).grant(TOKEN).is_some());

    room.world.unplug(node);
    room.run(secs(15));
    let device = Identity::from_secret([9; 32]).id().to_string();
    room.order(Command::new(Order::Expel).value(device.as_str()));
    room.world.plug_in(node);
    room.run(secs(10));

    assert!(room.world.server(node).grant(TOKEN).is_none());
}

#[test]
fn a_quorum_shows_how_far_it_has_come_in_frames_and_on_phones() {
    let boost = "{ name = 'boost', kind = 'discrete', aggregate = 'quorum', quorum = 0.5, window_ms = 2000 }";
    let app = App::from_toml(format!(
        "name = 'game'\npresence_ms = 60000\naction = [{boost}, {{ name = 'fire', kind = 'discrete' }}]"
    ));
    let mut room = Room::new(0, app.unwrap(), 1);
    room.admit(10);
    let phone = room.socket(room.servers[0], json!({"id": "ada", "results": true}));
    let press = |room: &mut Room, people: std::ops::Range<usize>| {
        for person in people {
            room.world.act(room.crowd[person], "boost", None).unwrap();
        }
        let frames = room.run(ms(700));
        Vec::from_iter(frames.iter().map(|(_, frame)| json!(frame.groups["all"].quorums)))
    };
    let progress = |pressed| json!({"boost": {"pressed": pressed, "needed": 6}});
    assert_eq!(press(&mut room, 0..0).last(), Some(&progress(0)));
    press(&mut room, 0..4);
    assert_eq!(press(&mut room, 0..4).last(), Some(&progress(4)), "a second press of one person adds nothing");
    assert_eq!(room.received(phone, "result").last().unwrap()["quorums"], progress(4));
    let firing = press(&mut room, 4..6);
    assert!(firing.contains(&progress(6)) && firing.last() == Some(&progress(0)), "{firing:?}");

    press(&mut room, 0..2);
    room.run(secs(2));
    assert_eq!(json!(room.frame().groups["all"].quorums), progress(0), "presses leave the window");
    room.world.command(room.host, Command::new(Order::Freeze).action("boost")).unwrap();
    assert_eq!(press(&mut room, 0..2).last(), Some(&json!({})));
}
