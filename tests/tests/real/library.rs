//! The Rust API, as other programs use it.

use sage_node::unstable::http_get;
use sage_node::{App, Command, Error, Node, Options, Order, Outcome, Player, Seat};
use serde_json::json;

use crate::harness::{GAME, Stage, until};

fn host(stage: &Stage, file: &str) -> (Node, Options) {
    let mut options = Options::loopback();
    options.state_dir = Some(stage.path("state"));
    let node = Node::host(&options, [App::from_toml(file).unwrap()]).unwrap();
    options.peers.push(node.listen_address().into());
    (node, options)
}

#[test]
fn a_later_reader_gets_no_old_frames() {
    let stage = Stage::new();
    let (node, _) = host(&stage, GAME);
    let ticks = Vec::from_iter(node.frames().take(5).map(|frame| frame.tick));
    assert!(node.frames().next().unwrap().tick > ticks[4]);
    node.stop().unwrap();
    assert!(matches!(node.status(), Err(Error::Stopped)));
}

#[test]
fn it_can_be_called_from_inside_an_executor() {
    let (stage, osc) = (Stage::new(), crate::outputs::Receiver::new());
    futures::executor::block_on(async {
        let (node, options) = host(&stage, &[GAME, &osc.output("type = 'osc'")].concat());
        let (player, mut frames) = (Player::join(&options, "game").unwrap(), node.frames());
        player.set("move", "left").unwrap();
        while frames.recv().await.unwrap().outcome("all", "move").unwrap().value != "left".into() {}
        assert_eq!(node.status().unwrap().clients, 1);
    });
}

fn await_outcome(node: &Node, action: &str, wanted: impl Fn(&Outcome) -> bool) {
    let found = node.frames().take(300).any(|frame| frame.outcome("all", action).is_some_and(&wanted));
    assert!(found, "{action} never became as wanted");
}

#[test]
fn a_program_gives_the_desks_orders_and_they_outlast_a_restart() {
    let stage = Stage::new();
    let (node, options) = host(&stage, GAME);
    let player = Player::join(&options, "game").unwrap();
    node.command(Command::new(Order::Hide)).unwrap();
    player.set("poll", "yes").unwrap();
    await_outcome(&node, "poll", |poll| poll.hidden && poll.weight == 1);
    node.command(Command::new(Order::Reveal).action("poll")).unwrap();
    await_outcome(&node, "poll", |poll| poll.value == "yes".into());
    assert_eq!(node.command(Command::new(Order::Reset)).unwrap().cleared, 1);
    node.command(Command::new(Order::Override).action("move").value("right")).unwrap();

    let refused = node.command(Command::new(Order::Close).action("move"));
    assert!(matches!(&refused, Err(Error::Usage(cause)) if cause.contains("no such ballot")), "{refused:?}");
    node.stop().unwrap();
    assert!(matches!(node.command(Command::new(Order::Lock)), Err(Error::Stopped)));
    drop((player, node));

    let (node, _) = host(&stage, GAME);
    let first = node.frames().next().unwrap();
    assert_eq!(first.outcome("all", "move").unwrap().value, "right".into());
    assert_eq!(first.outcome("all", "poll").unwrap().weight, 0);
}

#[test]
fn a_program_records_frames_and_edits_until_it_finishes() {
    let stage = Stage::new();
    let (node, _) = host(&stage, GAME);
    let recording = node.record(stage.path("night.sage")).unwrap();
    drop(node.frames());
    node.update(App::from_toml(format!("title = 'Act two'\n{GAME}")).unwrap()).unwrap();
    let last = node.frames().nth(1).unwrap().tick;
    recording.finish().unwrap();

    let text = std::fs::read_to_string(stage.path("night.sage")).unwrap();
    assert!(text.starts_with("sage recording 1\n") && text.contains("Act two"), "{text}");
    assert!(text.contains(&format!(r#""tick":{last},"#)), "{text}");
    assert!(matches!(node.record(stage.path("night.sage")), Err(Error::Usage(_))), "it must not be written over");
}

#[test]
fn a_second_program_with_the_key_is_the_standby_and_drives_only_the_outputs_that_opt_in() {
    let (stage, [rig, game]) = (Stage::new(), [(); 2].map(|()| crate::outputs::Receiver::new()));
    let mut options = Options::loopback();
    (options.key, options.state_dir) = (Some("secret".into()), Some(stage.path("first")));
    let first = Node::host(&options, [App::from_toml(GAME).unwrap()]).unwrap();
    first.frames().next().unwrap();
    (options.peers, options.state_dir) = (vec![first.listen_address().into()], Some(stage.path("second")));
    let file = [GAME, &rig.output("type = 'osc'"), &game.output("type = 'osc'\nstandby = true")].concat();
    let second = Node::host(&options, [App::from_toml(file).unwrap()]).unwrap();
    until(|| json!(second.status().unwrap().hosting), |hosting| hosting[0]["in_step"] == true);

    let player = Player::join(&options, "game").unwrap();
    player.set("poll", "yes").unwrap();
    let has_vote = |packet: &[u8]| packet.windows(3).any(|word| word == b"yes");
    game.until(has_vote);
    first.stop().unwrap();
    assert!(rig.until(|packet| packet.starts_with(b"/sage/game/all/poll")).ends_with(b"yes\0\0\0\0\x01"));
    assert_eq!(second.command(Command::new(Order::Reset)).unwrap().cleared, 1);
}

#[test]
fn a_program_loads_a_file_takes_a_seat_and_watches_from_another_node() -> Result<(), Error> {
    let stage = Stage::new().with("game.toml", format!("join_code = 'sesame'\n{GAME}"));
    let mut options = Options::loopback();
    options.state_dir = Some(stage.path("state"));
    let host = Node::host(&options, [sage_node::load(stage.path("game.toml"))?])?;
    assert!(host.desk_url().starts_with(&format!("{}/desk?token=", host.url())));

    let mut options = Options::loopback();
    options.peers.push(host.listen_address().into());
    assert_eq!(sage_node::status(&options)?.id, host.status()?.id);
    let mut seat = Seat::from("game");
    seat.code = Some("sesame".into());
    let player = Player::join(&options, seat)?;
    player.set("poll", "yes")?;
    let mut watched = sage_node::watch(&options, Some("game"))?.take(1000);
    assert!(watched.any(|frame| frame.outcome("all", "poll").is_some_and(|poll| poll.value == "yes".into())));
    assert!(matches!(player.set("poll", "maybe"), Err(Error::Refused(_))));
    player.press("fire")?;
    player.finish()?;
    assert!(std::iter::from_fn(|| player.reply()).any(|reply| matches!(reply, sage_node::Reply::Acked(_))));
    Ok(())
}

#[test]
fn a_host_keeps_its_folder_and_its_port_until_it_stops() {
    let stage = Stage::new();
    let (host, options) = host(&stage, GAME);
    assert!(matches!(Node::serve(&options), Err(Error::Locked(path)) if path == stage.path("state")));
    let mut taken = Options::loopback();
    taken.http = Some(host.http_address());
    assert!(matches!(Node::serve(&taken), Err(Error::Listen { address, .. }) if address == host.http_address()));

    let frames = host.frames();
    assert!(!frames.has_ended());
    host.stop().unwrap();
    until(|| json!(frames.has_ended()), |has_ended| has_ended == true);
}

#[test]
fn the_http_client_names_a_status_other_than_success() {
    let node = Node::serve(&Options::loopback()).unwrap();
    assert!(http_get(node.http_address(), "/status").unwrap().starts_with('{'));
    let error = http_get(node.http_address(), "/nothing").unwrap_err();
    assert_eq!(error.to_string(), "the node answered 404 Not Found: there is no such page");
}
