//! The `sim` command.

use serde_json::{Value as Json, json};

use crate::harness::{BINARY, PONG, Process, ROOT, Stage, list, until};

fn sim(stage: &Stage, words: &str) -> Process {
    Process::start(stage.command(env!("CARGO_BIN_EXE_sim-under-test")).args(words.split_whitespace()))
}

pub fn report(stage: &Stage, words: &str) -> Json {
    let mut sim = sim(stage, &format!("{words} --json"));
    assert_eq!(sim.finish(), 0);
    sim.frame()
}

#[test]
fn a_run_depends_on_its_arguments_alone() {
    let stage = Stage::new();
    let [first, again, other] =
        [1, 1, 2].map(|seed| report(&stage, &format!("run --sources 40 --seconds 12 --network wired --seed {seed}")));
    assert!(first == again && first["tasks"] != other["tasks"]);
    for task in list(&first["tasks"]) {
        assert_eq!([&task["sources"], &task["counted"], &task["frames_missed"]], [&json!(20), &json!(1.0), &json!(0)]);
        // A change waits for the next tick, wherever in the period it falls.
        assert!((60.0..180.0).contains(&task["latency_ms"]["p50"].as_f64().unwrap()), "{task}");
        assert!(task["latency_ms"]["max"].as_f64() <= Some(240.0), "{task}");
    }
}

#[test]
fn a_run_is_the_same_on_any_number_of_cores() {
    let stage = Stage::new().with("rush.toml", "seconds = 2\ncrowd = [{ sources = 600, join_seconds = 0 }]");
    let [one, three] = ["1", "3"].map(|threads| {
        let mut command = stage.command(env!("CARGO_BIN_EXE_sim-under-test"));
        command.args(["run", "rush.toml", "--json"]).env("RAYON_NUM_THREADS", threads).output().unwrap().stdout
    });
    assert!(one == three && String::from_utf8_lossy(&one).contains(r#""sources":300"#));
}

#[test]
fn a_scenario_shows_what_its_faults_cost_and_writes_its_files() {
    let app = PONG.replace("Racket 1", r#"=<b>\"Zoë\""#);
    let scenario = "seconds = 20\ncrowd = [{ app = 'pong.toml', sources = 20, join_seconds = 0 }]
        event = [{ at = 12, do = 'restart', agent = 1 }, { at = 10, do = 'crash', agent = 1 }, { at = 16, do = 'leave', sources = 6 }]";
    let stage = Stage::new().with("show/pong.toml", app).with("show/night.toml", scenario);
    let report = report(&stage, "run show/night.toml --csv out --html out/report.html");
    let missed = report["tasks"][0]["frames_missed"].as_u64().unwrap();
    assert!((5..=8).contains(&missed), "{missed} are missed until a plain server has taken over");
    assert_eq!(list(&report["tasks"]).iter().map(|task| task["sources"].as_u64().unwrap()).sum::<u64>(), 14);
    let [csv, html] =
        ["out/tasks.csv", "out/report.html"].map(|file| std::fs::read_to_string(stage.path(file)).unwrap());
    assert!(csv.contains(r#"pong,"'=<b>""Zoë""","#), "{csv}");
    assert!(html.contains("&lt;b&gt;&quot;Zoë") && !html.contains("<b>\"Zoë") && !html.contains("http"));
}

#[test]
fn every_example_scenario_and_app_loads() {
    let stage = Stage::new();
    for (folder, words) in [
        ("sim/scenarios", "run --seconds 1 --sources 2 --high 1 --medium 1 --low 1"),
        ("node/apps", "run --seconds 1 --sources 2 --app"),
    ] {
        let files = std::fs::read_dir(format!("{ROOT}/{folder}")).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.is_file()) {
            let mut run =
                Process::start(stage.command(env!("CARGO_BIN_EXE_sim-under-test")).args(words.split(' ')).arg(&file));
            assert_eq!((run.finish(), run.stderr().as_str()), (0, ""), "{file:?}");
        }
    }
}

#[test]
fn bad_usage_of_sim_exits_with_2() {
    let stage = Stage::new().with("pong.toml", PONG);
    for (words, cause) in [
        ("run pong.toml", "this is an app file"),
        ("run --high 0 --medium 0 --low 0", "there is no agent"),
        ("run --sources 4000000000", "the limit is 1000000"),
        ("compare --weights 1/2", "give three numbers"),
        ("compare --weights 0/0/0", "all three QoS weights are 0"),
        ("compare --weights 5/2/3", "gives only the app's own"),
        ("compare --sources 0 --seconds 1 --runs 1", "nobody played"),
        ("qos --high 0 --medium 0 --low 0", "at least one agent"),
    ] {
        let mut sim = sim(&stage, words);
        assert_eq!(sim.finish(), 2, "{words}");
        sim.says(cause);
    }
}

#[test]
fn a_live_crowd_is_counted_over_both_transports_and_refusals_are_reported() {
    let stage = Stage::new()
        .with("pong.toml", PONG.replace("350", "5000"))
        .with("small.toml", format!("max_clients = 5\n{PONG}"));
    let host = stage.start("host pong.toml");
    for flags in ["", "--native"] {
        until(|| host.status(), |status| status["apps"][0]["live"] == true && status["clients"] == 0);
        host.shows(|frame| {
            frame["groups"]["Racket 1"]["population"] == 0 && frame["groups"]["Racket 2"]["population"] == 0
        });
        let crowd =
            report(&stage, &format!("crowd pong --sources 30 --seconds 3 --no-mdns --peer {} {flags}", host.listen()));
        assert_eq!([&crowd["joined"], &crowd["least_counted"], &crowd["refused"]], [30, 30, 0], "{crowd}");
        assert!(crowd["latency_ms"]["samples"].as_u64() >= Some(1), "{crowd}");
    }
    let small = stage.start("host small.toml --state-dir small");
    small.shows(|_| true);
    let crowd = report(&stage, &format!("crowd pong --sources 8 --seconds 1 --server {}", small.http()));
    assert!(crowd["joined"].as_u64() <= Some(5) && crowd["refusal"].as_str().unwrap().contains("full"), "{crowd}");
}

#[test]
fn the_studies_find_what_the_protocol_does() {
    let stage = Stage::new();
    let rows = |words: &str| report(&stage, words)["findings"][0]["table"].take();
    let column = |rows: &Json, column: usize| {
        Vec::from_iter(list(rows)[1..].iter().map(|row| row[column].as_str().unwrap().parse::<f64>().unwrap()))
    };

    let sent = column(&rows("sage granularity --shrink 5 --html plots.html"), 1);
    assert!(sent[0] > 4.5 && sent[0] > sent[1] && sent[1] > 1.3 * sent[2], "{sent:?}");
    assert!(std::fs::read_to_string(stage.path("plots.html")).unwrap().contains("(simulated)</figcaption><svg"));

    let adaptation = rows("sage adaptation --shrink 100");
    assert_eq!(column(&adaptation, 1), [200.0; 5], "pauses are no overload");
    assert!(
        column(&adaptation, 3).iter().map(|&longest| longest > 200.0).eq([true, true, true, true, false]),
        "{adaptation}"
    );

    assert_eq!(column(&rows("growth --agents 12 --shrink 20"), 7), [100.0; 2]);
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

#[cfg(target_os = "linux")]
#[test]
fn the_benchmark_counts_every_source_on_every_server_that_is_installed() {
    let stage = Stage::new();
    let mut bench = Process::start(
        stage
            .command(env!("CARGO_BIN_EXE_sim-under-test"))
            .args("bench peers --runs 1 --seconds 1 --shrink 200 --sage-node".split(' ').chain([BINARY])),
    );
    assert_eq!(bench.finish(), 0);
    for name in ["Sage, WebSocket", "Sage, native", "Mosquitto", "NATS", "Node ws"] {
        let line = bench.stdout().lines().find(|line| line.starts_with(name)).unwrap().to_owned();
        assert!(line.contains("is missing") || line.split_whitespace().rev().nth(2) == Some("100.0"), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_quiz_benchmark_finds_every_ballot_in_the_tallies_the_scores_and_the_journal() {
    let stage = Stage::new();
    let mut bench = Process::start(
        stage
            .command(env!("CARGO_BIN_EXE_sim-under-test"))
            .args("bench quiz --seconds 1 --shrink 100 --sage-node".split(' ').chain([BINARY])),
    );
    assert_eq!(bench.finish(), 0);
    assert!(bench.stdout().contains("50 players x 2 questions"));
}

#[test]
fn a_live_crowd_says_that_its_app_has_ended_and_joins_again_when_it_is_back() {
    let stage = Stage::new().with("pong.toml", PONG);
    let server = stage.start("--no-standby");
    let mut host = stage.join(&server, "host pong.toml");
    let has_crowd = |frame: &Json| frame["groups"]["Racket 1"]["population"].as_u64() >= Some(2);
    until(|| server.status(), |status| status["apps"][0]["live"] == true);
    let crowd = sim(&stage, &format!("crowd pong --sources 8 --seconds 600 --server {}", server.http()));
    host.shows(has_crowd);
    host.kill();
    crowd.says("the crowd joins again when the app is back");
    stage.join(&server, "host pong.toml").shows(has_crowd);
}

#[test]
fn a_scenario_with_islands_counts_those_that_are_joined_and_no_others() {
    let scenario = |islands: &str| {
        format!(
            "seconds = 16\nnetwork = 'wired'\nagents = {{ high = 3 }}\ncrowd = [{{ sources = 40 }}]\nisland = [{islands}]"
        )
    };
    let stage = Stage::new()
        .with("joined.toml", scenario("{ agents = [1, 2] }, { agents = [2, 3] }"))
        .with("apart.toml", scenario("{ agents = [1, 2] }, { agents = [3] }"));
    let [joined, apart] = ["joined", "apart"].map(|name| report(&stage, &format!("run {name}.toml")));
    assert_eq!([&joined["tasks"][0]["counted"], &joined["agents"][2]["relay"]], [&json!(1.0), &json!(2)]);
    assert!((0.3..0.7).contains(&apart["tasks"][0]["counted"].as_f64().unwrap()), "{}", apart["tasks"]);
}

#[test]
fn compare_chooses_copies_where_a_device_fails_and_finds_no_difference_on_one_device() {
    let stage = Stage::new()
        .with("pong.toml", format!("qos = {{ availability = 1 }}{PONG}"))
        .with("late.toml", "[agents]\nhigh = 3\n[[event]]\nat = 20\ndo = 'crash'\nagent = 2");
    let compare = |flags: &str| {
        let words = format!(
            "compare --app pong.toml --sources 30 --seconds 14 --runs 2 --medium 0 --low 0 --weights 5/2/3 {flags}"
        );
        report(&stage, &words)["comparison"].take()
    };
    let several = compare("late.toml --html weights.html");
    assert!(several["method"].as_str().unwrap().contains("vanishes"), "the scenario's own fault comes after the end");
    assert_eq!(several["choice"], json!({"efficiency": 0.5, "reliability": 0.2, "availability": 0.3}), "{several}");
    let page = std::fs::read_to_string(stage.path("weights.html")).unwrap();
    assert!(page.contains("<b>Choose qos = ") && page.matches("<svg").count() == 4);
    assert_eq!(compare("--high 1")["verdict"], "The weights make no difference here. Keep the app's own.");

    report(&stage, "qos --runs 2 --html qos.html");
    assert!(
        std::fs::read_to_string(stage.path("qos.html"))
            .unwrap()
            .contains("Samples run in all (simulated)</figcaption><svg")
    );
}
