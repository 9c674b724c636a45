//! The `sim` command.

use serde_json::{Value as Json, json};

use crate::harness::{BINARY, PONG, Process, ROOT, Stage, list, until};

pub fn sim(stage: &Stage, words: &str) -> Process {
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
    for (folder, words) in [("sim/scenarios", "run --sources 20"), ("node/apps", "run --seconds 1 --sources 2 --app")] {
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
    let stage = Stage::new()
        .with("pong.toml", PONG)
        .with("late.toml", "event = [{ at = 12, do = 'crash', agent = 3 }, { at = 13, do = 'leave', sources = 6 }]")
        .with("twice.toml", "event = [{ at = 1, do = 'crash', agent = 2 }, { at = 2, do = 'crash', agent = 2 }]")
        .with("plug.toml", "event = [{ at = 1, do = 'plug', agent = 2 }]")
        .with("vote.toml", PONG)
        .with("wrong.toml", "seconds = 5\ncapacity = [5, 2]");
    for (words, cause) in [
        ("run pong.toml", "this is an app file"),
        ("run --high 0 --medium 0 --low 0", "there is no node"),
        ("run --sources 4000000000", "the limit is 1000000"),
        ("compare --weights 1/2", "give three numbers"),
        ("compare --weights 0/0/0", "all three QoS weights are 0"),
        ("compare --weights 5/2/3", "gives only the app's own"),
        ("compare --sources 0 --seconds 1 --runs 1", "nobody played"),
        ("qos --high 0 --medium 0 --low 0", "at least one node"),
        ("qos --efficiency 0 --reliability 0 --availability 0", "one task"),
        ("run --network god-wifi", "did you mean `good-wifi`?"),
        ("run --capacity 5,2", "give three numbers"),
        ("qos --preference 2.45,0,0", "at most one decimal"),
        ("run --alpha 99", "`alpha = 99` is out of bounds"),
        ("run --task-weights 1/0/0+0/1/0+0/0/1", "there are 2 tasks"),
        ("run --sweep replicaton-limit=1,2", "did you mean `replication-limit`?"),
        ("run --sweep replication-limit=1,0", "--replication-limit cannot be \"0\""),
        ("run --sweep high=1,2 --high 3", "--high is given twice"),
        ("qos --sweep loss=0,0.1", "no \"loss\" to sweep"),
        ("run --radio --sweep packets=100,200", "both access points and a channel"),
        ("run --sweep seed=1,2", "give the first with --seed"),
        ("qos --task-weights 1/0/0+0/1/0 --mixed", "leave out --mixed"),
        ("worth missing --seconds 12", "no node would fail"),
        ("growth --high 3", "sets --high by itself"),
        ("run --sweep high=1,2,3,4 --sweep low=1,2,3 --runs 10000", "the limit is 100000"),
        ("run late.toml --seconds 10", "the event at 12 s would never happen"),
        ("run late.toml --medium 0 --low 0", "names node 3, but there are only 1"),
        ("run late.toml --sources 5", "takes 6 people, but there are only 5"),
        ("run twice.toml", "the event at 2 s crashes node 2, which is down already"),
        ("run plug.toml", "plugs in node 2, which is not unplugged"),
        ("sage granularity --app vote.toml", "--app or scenario\n  the app needs a continuous action with a `range`"),
        ("sage granularity --sweep granularity=50", "--sweep granularity cannot be \"50\""),
        ("run wrong.toml", "wrong.toml:2:12: `capacity` cannot be \"5,2\""),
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
