//! The Rust API, as other programs use it.

use sage_node::{App, Error, Node, Options, Player};

use crate::harness::{GAME, Stage};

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
