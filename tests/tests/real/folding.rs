//! The tree does the work, and the result is that of a flat fold.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::harness::{GAME, Process, Socket, Stage, list, outcome, until};

#[test]
fn three_servers_fold_300_sources_for_a_host_at_capacity_0() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml --capacity 0");
    let servers: Vec<Process> = (0..3).map(|_| stage.join(&host, "serve --class medium")).collect();

    let input = |index: usize| (["left", "middle", "right", "right"][index % 4], (index * 7 % 129) as f64 - 64.0);
    let _crowd: Vec<Socket> = (0..300)
        .map(|index| {
            let mut socket = Socket::join(servers[index % 3].http(), &format!("source {index}"));
            socket.send(json!({"action": "move", "value": input(index).0}));
            socket.send(json!({"action": "tilt", "value": input(index).1}));
            socket
        })
        .collect();

    let frame = host.shows(|frame| outcome(frame, "tilt")["weight"] == 300);
    let tally = json!({"left": 75, "middle": 75, "right": 150});
    assert_eq!(*outcome(&frame, "move"), json!({"value": "right", "weight": 300, "tally": tally}));
    let mean = (0..300).map(|index| input(index).1).sum::<f64>() / 300.0;
    assert!((outcome(&frame, "tilt")["value"].as_f64().unwrap() - mean).abs() < 128e-6, "{frame} against {mean}");
    assert_eq!(frame["groups"]["all"]["population"], 300);

    // The default weights ask for two copies.
    let folded = || servers.iter().map(|server| server.status()["tasks"][0]["aggregating"].clone()).collect();
    let is_shared = |counts: &Json| {
        let counts = list(counts).iter().map(|count| count.as_u64().unwrap());
        counts.clone().all(|count| count > 0) && counts.sum::<u64>() == 600
    };
    until(folded, is_shared);
    until(
        || host.status(),
        |status| status["tasks"][0]["aggregating"] == 0 && list(&status["tasks"][0]["holders"]).len() == 3,
    );
    assert!(servers.iter().all(|server| server.status()["clients"] == 100));
}

#[test]
fn seventeen_processes_settle_on_the_papers_seven_tasks() {
    let weights = |group: &str| match &group[..1] {
        "E" => "efficiency",
        "R" => "reliability",
        _ => "availability",
    };
    let groups = ["E1", "E2", "E3", "R", "A1", "A2", "A3"]
        .map(|name| format!("{{ name = '{name}', qos = {{ {} = 1 }} }}", weights(name)));
    let app =
        format!("name = 'paper'\nperiod_ms = 1000\ngroup = [{}]\naction = [{{ name = 'press' }}]", groups.join(", "));
    let stage = Stage::new().with("paper.toml", app);
    let host = stage.start("host paper.toml --class high");
    let classes = [["high"].as_slice(), &["medium"; 5], &["low"; 10]].concat();
    let servers: Vec<Process> = classes.iter().map(|class| stage.join(&host, &format!("--class {class}"))).collect();

    let is_settled = |status: &Json| {
        let class: BTreeMap<_, _> =
            list(&status["nodes"]).iter().map(|node| (node["id"].to_string(), &node["class"])).collect();
        let holders: Vec<&[Json]> = list(&status["tasks"]).iter().map(|task| list(&task["holders"])).collect();
        let mut copies: Vec<usize> = holders.iter().map(|holders| holders.len()).collect();
        copies.get_mut(..3).map(<[usize]>::sort_unstable);
        let efficient = || holders[..3].concat().iter().all(|holder| class[&holder.to_string()] == "high");
        class.len() == 17 && copies == [1, 2, 2, 10, 5, 5, 5] && efficient()
    };
    // Everybody agrees, and it is the same placement throughout.
    let placement = |status: Json| Json::from_iter(list(&status["tasks"]).iter().map(|task| task["holders"].clone()));
    let views = || {
        Json::from_iter([&host].into_iter().chain(&servers).map(|node| placement(until(|| node.status(), is_settled))))
    };
    until(views, |views| list(views).iter().all(|view| *view == views[0]));
}
