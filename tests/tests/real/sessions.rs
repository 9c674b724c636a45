//! A rehearsal and two classes, with the commands and the desk's requests that the manual gives.

use serde_json::{Value as Json, json};

use crate::harness::{Process, Socket, Stage, get, list, outcome, until};

const LECTURE: &str = r#"
name = "lecture"
period_ms = 50
scene = [
    { label = "Welcome" },
    { name = "q1", question = "Best?", choices = ["a", "b"], labels = ["Apples", "Bananas"], correct = "b" },
    { leaderboard = true },
]"#;

fn run(stage: &Stage, words: &str) -> (i32, String) {
    let mut process = stage.start(&format!("{words} --state-dir state"));
    (process.finish(), [process.stdout(), process.stderr()].concat())
}

fn host(stage: &Stage) -> Process {
    let host = stage.start("host lecture.toml --state-dir state");
    host.shows(|_| true);
    host
}

/// One player answers, and the show ends on its leaderboard.
fn teach(host: &Process, nickname: &str, answer: &str) {
    assert_eq!(host.order("go?scene=q1").status, 200);
    let mut phone = Socket::join_with(host.http(), json!({"join": "lecture", "id": nickname}));
    phone.send(json!({"nickname": nickname, "seq": 1}));
    phone.expect("acked");
    phone.send(json!({"action": "q1", "value": answer}));
    phone.expect("confirmed");
    for order in ["reveal", "next"] {
        assert_eq!(host.order(order).status, 200);
    }
}

fn download(host: &Process, path: &str) -> String {
    get(host.http(), &format!("/desk/{path}&token={}", host.token())).body
}

/// The contents of each CSV file, in the order of the lengths of their names.
fn exports(stage: &Stage) -> Vec<String> {
    let files = std::fs::read_dir(stage.path(".")).unwrap().map(|file| file.unwrap().path());
    let mut files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|kind| kind == "csv")));
    files.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn the_reset_command_archives_a_rehearsal_and_leaves_nothing_of_it_showing() {
    for is_running in [true, false] {
        let stage = Stage::new().with("lecture.toml", LECTURE);
        let mut host = host(&stage);
        teach(&host, "Dummy", "b");
        if !is_running {
            host.kill();
        }
        assert_eq!(run(&stage, "reset lecture").0, 0);
        host.kill();

        let host = self::host(&stage);
        assert_eq!(host.frame()["scene"], "Welcome");
        assert_eq!(host.desk()["apps"][0]["host"]["players"], json!([]));
        assert!(run(&stage, "export lecture --archive 1").1.contains(",1,Dummy,1"));
        host.order("next");
        let frame = host.shows(|frame| frame["scene"] == "q1");
        assert_eq!(outcome(&frame, "q1"), &json!({"value": null, "weight": 0, "hidden": true}));

        assert_eq!(host.order("undo").body, r#"{"restored":1}"#);
        host.shows(|frame| frame["leaderboard"] == json!([{"rank": 1, "score": 1, "nickname": "Dummy"}]));
    }
}

#[test]
fn no_export_replaces_another() {
    let stage = Stage::new().with("lecture.toml", LECTURE).with("marks.txt", "marks");
    let host = host(&stage);
    for nickname in ["Ada", "Bob"] {
        teach(&host, nickname, "b");
        assert_eq!(run(&stage, "export lecture -o .").0, 0);
        host.order("afresh");
    }
    assert_eq!(run(&stage, "export lecture -o .").0, 0);
    let files = exports(&stage);
    assert!(files.len() == 3 && files[0].contains("Ada") && files[1].contains("Bob"), "{files:?}");

    let (status, said) = run(&stage, "export lecture -o marks.txt");
    assert!(status == 1 && said.contains("--archive 2 is the last one"), "{said}");
    assert_eq!(std::fs::read_to_string(stage.path("marks.txt")).unwrap(), "marks");
}

#[test]
fn the_desk_lists_the_archives_downloads_any_and_resumes_the_last() {
    let stage = Stage::new().with("lecture.toml", LECTURE);
    let host = host(&stage);
    for (nickname, answer) in [("=Ada", "a"), ("Bob", "b")] {
        teach(&host, nickname, answer);
        host.order("afresh");
    }
    let archives: Json = serde_json::from_str(&download(&host, "archives?app=lecture")).unwrap();
    let described =
        Vec::from_iter(list(&archives).iter().map(|own| json!([own["number"], own["votes"], own["players"]])));
    assert_eq!(described, [json!([1, 1, 1]), json!([2, 1, 1])]);
    assert_eq!(host.desk()["apps"][0]["host"]["session"]["resumable"]["at"], archives[1]["at"]);

    let players = "\u{feff}rank,nickname,score,Best?,correct: Best?\r\n1,'=Ada,0,Apples,no\r\n";
    assert_eq!(download(&host, "players.csv?archive=1"), players);
    assert_eq!(run(&stage, "export lecture --archive 1 --players").1.trim_end(), players.trim_end().replace('\r', ""));
    assert!(download(&host, "results.csv?archive=2").contains(",1,Bob,1"));
    assert_eq!(download(&host, "results.csv?archive=3"), "\"lecture\" has no archive 3\n");

    assert_eq!(host.order("resume").body, r#"{"restored":1}"#);
    assert!(download(&host, "players.csv?app=lecture").ends_with("1,Bob,1,Bananas,yes\r\n"));
}

#[test]
fn a_journal_that_is_deleted_under_its_host_is_written_again_whole() {
    let stage = Stage::new().with("lecture.toml", LECTURE);
    let host = host(&stage);
    teach(&host, "Ada", "b");
    let mut files = std::fs::read_dir(stage.path("state")).unwrap().map(|file| file.unwrap().path());
    std::fs::remove_file(files.find(|path| path.extension().is_some_and(|kind| kind == "ballots")).unwrap()).unwrap();
    host.order("lock");
    until(|| json!(run(&stage, "export lecture").1), |csv| csv.as_str().unwrap().contains(",1,Ada,1"));
}
