//! `sim` as a laboratory: parameters, sweeps, what a scenario can do, and the files that a study writes.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::harness::{PONG, Stage, list};
use crate::sim::{report, sim};

type Row = BTreeMap<String, String>;

fn read(stage: &Stage, file: &str) -> String {
    std::fs::read_to_string(stage.path(file)).unwrap()
}

/// The rows of a table none of whose cells needs quotes.
fn rows(stage: &Stage, file: &str) -> Vec<Row> {
    let text = read(stage, file);
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let heading = lines.next().unwrap();
    lines.map(|line| heading.clone().zip(line).collect()).collect()
}

fn numbers(rows: &[Row], column: &str) -> Vec<f64> {
    rows.iter().map(|row| row[column].parse().unwrap()).collect()
}

fn text(stage: &Stage, words: &str) -> String {
    let mut sim = sim(stage, words);
    assert_eq!(sim.finish(), 0);
    sim.stdout()
}

#[test]
fn a_sweep_runs_its_grid_with_the_same_seeds_and_writes_data_and_plots() {
    let stage = Stage::new();
    let words =
        "run --sources 10 --seconds 8 --seed 40 --runs 2 --sweep replication-limit=5,20 --sweep low=0,2 --csv out";
    let finding = report(&stage, words)["findings"][0].take();
    let runs = rows(&stage, "out/run.csv");
    assert_eq!(numbers(&runs, "replication_limit"), [5.0, 5.0, 5.0, 5.0, 20.0, 20.0, 20.0, 20.0]);
    assert_eq!(numbers(&runs, "seed"), [40.0, 41.0].repeat(4));
    assert_eq!(numbers(&runs, "agents_up"), [3.0, 3.0, 5.0, 5.0].repeat(2));
    assert_eq!(numbers(&runs, "copies_needed"), [1.0, 1.0, 1.0, 1.0, 4.0, 4.0, 4.0, 4.0]);
    assert_eq!([rows(&stage, "out/run-timeline.csv").len(), rows(&stage, "out/tasks.csv").len()], [8 * 8, 8 * 2]);

    let [first, second] = numbers(&runs[..2], "p50_ms")[..] else { panic!() };
    let estimate = &finding["estimates"][0]["p50 ms"];
    assert!((estimate["mean"].as_f64().unwrap() - first.midpoint(second)).abs() < 0.001, "{estimate}");
    assert!((estimate["margin"].as_f64().unwrap() - 12.706 * (first - second).abs() / 2.0).abs() < 0.01, "{estimate}");
    let plot = read(&stage, "out/run-missing-percent.svg");
    assert!(plot.starts_with("<svg xmlns") && plot.contains(&format!("{words} --json  # seeds 40 to 41")), "{plot}");
}

#[test]
fn a_flag_and_a_key_are_one_parameter_in_every_study() {
    let keys =
        "replication_limit = 4\ncapacity = [3, 1, 1]\npreference = [0, 0, 3]\nprocessing_ms = 100\nperiod_ms = 100
        task_weights = ['1/0/0', '0/1/0']\nhigh = 1\nmedium = 1\nlow = 4\nseconds = 10\nloss = 0\nsources = 8";
    let stage = Stage::new().with("lab.toml", keys);
    let flags = "--replication-limit 4 --capacity 3,1,1 --preference 0,0,3 --processing-ms 100 --period-ms 100 \
        --task-weights 1/0/0+0/1/0 --high 1 --medium 1 --low 4 --seconds 10";

    let run = report(&stage, "run lab.toml");
    assert_eq!(run, report(&stage, &format!("run {flags} --loss 0 --sources 8")));
    let [efficient, reliable] = [&run["tasks"][0], &run["tasks"][1]];
    assert_eq!([&reliable["needed"], &reliable["held"], &reliable["period_ms"]], [4, 4, 100]);
    assert!(efficient["holders"]["low"].as_u64() >= Some(2), "this p prefers low agents: {efficient}");
    assert!(run["agents"][5]["script_load"].as_f64() > Some(0.2), "{}", run["agents"]);

    let tables = |words: &str| report(&stage, words)["findings"][2]["estimates"].take();
    let by_file = tables("qos lab.toml --runs 1");
    assert_eq!(by_file, tables(&format!("qos {flags} --runs 1")));
    // Round robin keeps all six agents busy, at 100 ms a sample for 10 s.
    assert_eq!(by_file[3]["samples run"]["mean"], 600.0);
    assert_eq!(report(&stage, "run lab.toml --replication-limit 2")["tasks"][1]["needed"], 2);
}

#[test]
fn a_missed_frame_counts_nobody_and_a_lost_host_is_named_as_the_cause() {
    let scenario =
        "seconds = 20\ncrowd = [{ sources = 10, join_seconds = 1 }]\nevent = [{ at = 11, do = 'crash', agent = 1 }]";
    let stage = Stage::new().with("lost.toml", scenario);
    let alone = "run lost.toml --medium 0 --low 0";
    let task = report(&stage, alone)["tasks"][0].take();
    assert!((0.48..0.52).contains(&task["counted"].as_f64().unwrap()), "{task}");
    let said = text(&stage, alone);
    assert!(said.contains("The host was lost, and no node made a frame after 11 s") && !said.contains("add nodes"));

    let carried = report(&stage, "run lost.toml");
    assert!((12.0..13.0).contains(&carried["takeovers"][0]["at"].as_f64().unwrap()), "{}", carried["takeovers"]);
    assert!((0.8..0.95).contains(&carried["tasks"][0]["counted"].as_f64().unwrap()), "{}", carried["tasks"]);
    assert_eq!(carried["timeline"][19]["tasks"][0]["counted"], 1.0);
}

#[test]
fn a_run_follows_the_side_of_a_split_show_that_has_the_people_and_hides_no_early_fault() {
    let scenario =
        "seconds = 24\ncrowd = [{ sources = 10, join_seconds = 1 }]\nevent = [{ at = 7, do = 'unplug', agent = 1 }]";
    let early = "seconds = 26\nagents = { high = 1 }\ncrowd = [{ sources = 10, join_seconds = 20 }]
        event = [{ at = 3, do = 'crash', agent = 1 }, { at = 9, do = 'restart', agent = 1 }]";
    let stage = Stage::new().with("split.toml", scenario).with("early.toml", early);
    let split = report(&stage, "run split.toml");
    assert_eq!((list(&split["takeovers"]).len(), &split["timeline"][23]["tasks"][0]["counted"]), (1, &json!(1.0)));
    assert!(report(&stage, "run early.toml")["tasks"][0]["frames_missed"].as_u64() >= Some(29));
}

#[test]
fn a_sweep_that_changes_nothing_says_so_and_a_files_crowd_replaces_a_studys() {
    let stage = Stage::new().with("few.toml", "seconds = 6\ncrowd = [{ sources = 4 }]");
    let finding =
        report(&stage, "sage phone --scenario few.toml --runs 1 --sweep down-seconds=1,2")["findings"][0].take();
    assert!(finding["method"].as_str().unwrap().ends_with("No figure here changes with down_seconds."));
    assert_eq!(list(&finding["table"][0])[..2], ["period_ms", "down_seconds"]);
}

#[test]
fn copies_hide_the_failures_of_agents_that_come_and_go() {
    let stage = Stage::new();
    let churn = "--high 8 --medium 0 --low 0 --sources 20 --seconds 40 --up-seconds 15 --down-seconds 5";
    report(&stage, &format!("run {churn} --runs 2 --sweep task-weights=0/0/1,0/1/1 --csv out"));
    let runs = rows(&stage, "out/run.csv");
    let [up, counted] = ["agents_up", "counted_percent"].map(|column| numbers(&runs, column));
    assert!(
        up[..2] == up[2..] && up.iter().all(|up| (4.0..7.5).contains(up)),
        "a seed has one set of failures: {up:?}"
    );
    assert!(counted[0] + 1.0 < counted[2] && counted[1] + 1.0 < counted[3], "{counted:?}");
}

#[test]
fn people_and_agents_move_between_networks_and_weights_change_in_mid_run() {
    let scenario =
        "seconds = 40\nnetwork = 'wired'\nagents = { high = 3 }\ncrowd = [{ sources = 20, join_seconds = 1 }]
        island = [{ agents = [1, 2] }, { agents = [3], share = 0 }]
        event = [
          { at = 5, do = 'move', sources = 10, island = 2 },
          { at = 15, do = 'move', agent = 3, island = 1 },
          { at = 20, do = 'move', sources = 10, island = 1 },
          { at = 30, do = 'weights', group = 'Racket 2', reliability = 3, availability = 7 },
        ]";
    let run = report(&Stage::new().with("walk.toml", scenario), "run walk.toml");
    let counted = |second: usize| {
        list(&run["timeline"][second]["tasks"]).iter().map(|task| task["counted"].as_f64().unwrap()).sum::<f64>() / 2.0
    };
    assert_eq!([4, 14, 29, 39].map(counted), [1.0, 0.5, 1.0, 1.0]);
    let copies = |task: usize| list(&run["tasks"][task]["tree"]).iter().filter_map(|seat| seat["copy"].as_u64()).max();
    assert_eq!([copies(0), copies(1)], [Some(2), Some(3)]);
}

#[test]
fn a_run_plays_every_scene_also_after_a_takeover() {
    let quiz = "name = 'quiz'\naction = [{ name = 'move', choices = ['left', 'right'] }]
        scene = [{ label = 'Hello' }, { question = 'One?', choices = ['a', 'b'], correct = 'a' }, { name = 'game', actions = ['move'] },
          { question = 'Two?', choices = ['a', 'b'] }]";
    let scenario = "seconds = 32\ncrowd = [{ app = 'quiz.toml', sources = 12, changes_per_second = 0 }]
        event = [{ at = 21, do = 'crash', agent = 1 }]";
    let run = report(&Stage::new().with("quiz.toml", quiz).with("night.toml", scenario), "run night.toml");
    let scenes = list(&run["scenes"])
        .iter()
        .map(|own| json!([own["scene"], own["from"].as_f64().unwrap().floor(), own["answered"]]));
    let expected = json!([["Hello", 0.0, null], ["One?", 8.0, 1.0], ["game", 16.0, null], ["Two?", 24.0, 1.0]]);
    assert_eq!(Json::from_iter(scenes), expected);
    assert_eq!(run["timeline"][19]["tasks"][0]["counted"], 1.0, "everybody holds a value in the game");
}

#[test]
fn the_studies_find_what_the_protocol_does() {
    let stage = Stage::new();
    report(&stage, "sage granularity --shrink 5 --csv out --html plots.html");
    let sent = numbers(&rows(&stage, "out/granularity.csv"), "messages_sent");
    assert!(sent[0] > 4.5 && sent[0] > sent[1] && sent[1] > 1.3 * sent[2], "{sent:?}");
    assert!(read(&stage, "plots.html").contains("messages sent (simulated)</text>"));

    report(&stage, "sage adaptation --sources 40 --period-ms 200 --seconds 60 --csv out");
    let adapters = rows(&stage, "out/adaptation.csv");
    assert_eq!(numbers(&adapters, "longest_period_under_pauses"), [200.0; 5], "pauses are no overload");
    let longest = numbers(&adapters, "longest_period_when_slow");
    assert!(longest.iter().map(|&ms| ms > 200.0).eq([true, true, true, true, false]), "{longest:?}");

    report(&stage, "qos --runs 2 --html qos.html");
    assert!(read(&stage, "qos.html").contains("samples run (simulated)</text>"));
}

#[test]
fn what_shrinking_would_bend_is_left_out() {
    let stage = Stage::new();
    let finding = report(&stage, "growth --agents 12 --shrink 20 --csv out")["findings"][0].take();
    assert_eq!(finding["table"], json!([["agents", "counted %"], ["10", "100.00"], ["12", "100.00"]]));
    assert!(finding["method"].as_str().unwrap().contains("left out: host load %"));
    assert!(!read(&stage, "out/growth.csv").contains("load") && !stage.path("out/growth-host-kb.svg").exists());
    report(&stage, "sage phone --shrink 10 --seconds 6 --csv out");
    assert_eq!(numbers(&rows(&stage, "out/phone.csv"), "sources"), [2.0, 5.0, 2.0, 5.0], "the sizes that were run");
    report(&stage, "sage phone --shrink 3 --seconds 2 --runs 1 --sweep sources=9.0,12 --csv out");
    assert_eq!(numbers(&rows(&stage, "out/phone.csv"), "sources"), [3.0, 4.0, 3.0, 4.0]);
}

#[test]
fn a_files_counts_replace_a_studys_even_if_they_are_the_defaults() {
    let stage = Stage::new()
        .with("same.toml", "seconds = 2\nperiod_ms = 200\nagents = { high = 1 }\ncrowd = [{ sources = 400 }]");
    let finding = report(&stage, "sage scalability --scenario same.toml --shrink 200")["findings"][0].take();
    assert_eq!(list(&finding["table"]).len(), 2, "{finding}");
}

#[test]
fn a_strategy_places_the_tasks_and_efficiency_shows_in_the_latency() {
    let scenario = "seconds = 25\nagents = { high = 2, low = 2, costs = 'paper', host = 'idle' }\ncrowd = [{ app = 'a.toml', sources = 16 }]";
    let stage = Stage::new()
        .with("night.toml", scenario)
        .with("a.toml", "name = 'a'\nqos = { efficiency = 1 }\naction = [{ name = 'go' }]");
    let [sage, dealt] = ["sage", "round-robin"]
        .map(|strategy| report(&stage, &format!("run night.toml --strategy {strategy}"))["tasks"][0].take());
    assert_eq!([&sage["holders"]["low"], &dealt["holders"]["low"]], [0, 2]);
    assert!(
        sage["latency_ms"]["p50"].as_f64().unwrap() + 50.0 < dealt["latency_ms"]["p50"].as_f64().unwrap(),
        "{sage} {dealt}"
    );
}

#[test]
fn compare_chooses_copies_where_a_device_fails_and_finds_no_difference_on_one_device() {
    let stage = Stage::new().with("pong.toml", format!("qos = {{ availability = 1 }}{PONG}"));
    let compare = |flags: &str| {
        let words = "compare --app pong.toml --sources 30 --seconds 14 --runs 2 --medium 0 --low 0 --weights 5/2/3";
        report(&stage, &format!("{words} {flags}"))["comparison"].take()
    };
    let several = compare("--high 3 --html weights.html");
    assert!(several["method"].as_str().unwrap().contains("vanishes"));
    assert_eq!(several["choice"], json!({"efficiency": 0.5, "reliability": 0.2, "availability": 0.3}), "{several}");
    let page = read(&stage, "weights.html");
    assert!(page.contains("<b>Choose qos = ") && page.matches("<svg").count() == 5);

    let swept = compare("--sweep high=1,3");
    let verdicts = Vec::from_iter(swept["verdict"].as_str().unwrap().lines());
    assert_eq!(verdicts[0], "With high 1: The weights make no difference here. Keep the app's own.");
    assert!(verdicts[1].starts_with("With high 3: Choose") && swept["choice"].is_null(), "{swept}");
}
