//! A session with scenes, from its first question to its archive.

use serde_json::json;

use crate::harness::{Process, Socket, Stage, get, outcome};

const LECTURE: &str = r#"
name = "lecture"
period_ms = 50

[[scene]]
name = "q1"
question = "Best?"
choices = ["a", "b"]
labels = ["Apples", "Bananas"]
correct = "b"

[[scene]]
name = "q2"
question = "How many?"
range = [0, 100]

[[scene]]
leaderboard = true
"#;

fn run(stage: &Stage, words: &str) -> (i32, String) {
    let mut process = stage.start(words);
    (process.finish(), [process.stdout(), process.stderr()].concat())
}

/// The rows of an export, with a word in place of each date.
fn rows(csv: &str) -> Vec<String> {
    let is_date = |cell: &str| cell.len() == 10 && cell.starts_with("20");
    let row =
        |line: &str| Vec::from_iter(line.split(',').map(|cell| if is_date(cell) { "DATE" } else { cell })).join(",");
    csv.trim_start_matches('\u{feff}').lines().map(row).collect()
}

fn answer(host: &Process, phones: &mut [Socket], scene: &str, values: [serde_json::Value; 2]) {
    assert_eq!(host.order(&format!("go?scene={scene}")).status, 200);
    for (phone, value) in phones.iter_mut().zip(values) {
        phone.send(json!({"action": scene, "value": value}));
        phone.expect("confirmed");
    }
}

#[test]
fn a_session_outlasts_a_crash_and_is_exported_whole_before_and_after_it_is_archived() {
    let stage = Stage::new().with("lecture.toml", LECTURE);
    let mut host = stage.start("host lecture.toml --state-dir state");
    let mut phones = ["=1+1", "Zoë"].map(|id| {
        let mut phone = Socket::join_with(host.http(), json!({"join": "lecture", "id": id}));
        phone.send(json!({"nickname": id, "seq": 1}));
        phone.expect("acked");
        phone
    });
    answer(&host, &mut phones, "q1", [json!("a"), json!("b")]);
    assert!(!get(host.http(), "/apps").body.contains("How many?"));
    answer(&host, &mut phones, "q2", [json!(7), json!(40)]);
    host.kill();
    let mut host = stage.start("host lecture.toml --state-dir state");
    assert_eq!(host.shows(|frame| outcome(frame, "q2")["weight"] == 2)["scene"], "q2");

    let expected = [
        "app,group,action,result,voters,choice,votes,date,scene,question,answer,correct,tie,rank,nickname,score",
        "lecture,all,q1,tie: a / b,2,a,1,DATE,q1,Best?,Apples,no,yes,,,",
        "lecture,all,q1,tie: a / b,2,b,1,DATE,q1,Best?,Bananas,yes,yes,,,",
        "lecture,all,q2,23.5,2,7,1,DATE,q2,How many?,7,,,,,",
        "lecture,all,q2,23.5,2,40,1,DATE,q2,How many?,40,,,,,",
        "lecture,,,,1,,,DATE,,,,,,1,Zoë,1",
        "lecture,,,,1,,,DATE,,,,,,2,'=1+1,0",
    ];
    let download = |app: &str| get(host.http(), &format!("/desk/results.csv?app={app}&token={}", host.token()));
    assert_eq!(rows(&download("lecture").body), expected);
    assert_eq!((download("lectur").status, download("lectur").body.contains("it hosts: \"lecture\"")), (404, true));
    assert_eq!(rows(&run(&stage, "export lecture.toml --state-dir state").1), expected);

    assert_eq!(host.order("afresh").body, r#"{"cleared":4}"#);
    host.shows(|frame| frame["scene"] == "q1" && outcome(frame, "q1")["weight"] == 0);
    host.kill();
    std::fs::remove_file(stage.path("lecture.toml")).unwrap();
    let (_, listed) = run(&stage, "export lecture --list --state-dir state");
    assert!(listed.starts_with("1  20") && listed.trim_end().ends_with("4 votes"), "{listed}");
    assert_eq!(rows(&run(&stage, "export lecture --archive 1 --state-dir state").1), expected);
    assert!(run(&stage, "export lecture --archive 1 --state-dir state -o .").1.contains("lecture-20"));
    let (code, refusal) = run(&stage, "export lectur --list --state-dir state");
    assert!(code == 1 && refusal.contains("has no state"), "{refusal}");
}

/// The archive's format is released with the release that writes it.
#[test]
fn an_archive_of_format_1_is_read() {
    let session = r#"{"app":"123456789","at":1,"has_leaderboard":false,"scores":[{"rank":1,"score":3,"nickname":null}],"actions":[
        {"group":"all","action":"q","scene":"q","question":"Best?","at":1,"value":"b","tied":[],"voters":1,
         "answers":[{"value":"b","label":"Bananas","votes":1,"is_correct":true}]}]}"#;
    let stage = Stage::new().with("123456789-cbf43926.000000000000001.session", format!("sage session 1\n{session}\n"));
    let (_, csv) = run(&stage, "export 123456789 --archive 1 --state-dir .");
    assert!(csv.contains(",q,Best?,Bananas,yes,,,,") && csv.trim_end().ends_with(",,,,,,,,3"), "{csv}");
}

#[test]
fn a_recording_replays_its_scenes() {
    let stage = Stage::new().with("lecture.toml", LECTURE);
    let mut host = stage.start("host lecture.toml --record show");
    host.order("reveal");
    host.shows(|frame| outcome(frame, "q1")["correct"] == "b");
    host.order("next");
    crate::harness::eventually(|| {
        std::fs::read_to_string(stage.path("show"))
            .unwrap()
            .contains(r#""scene":"q2""#)
            .then_some(())
            .ok_or_else(String::new)
    });
    host.kill();
    let recording = std::fs::read_to_string(stage.path("show")).unwrap();
    assert!(!recording.lines().nth(1).unwrap().contains("correct"), "the settings have no answers");
    let replay = stage.start("replay show lecture.toml --loop");
    crate::harness::until(|| json!(replay.stdout().contains(r#""correct":"b""#)), |has| *has == true);
    crate::harness::eventually(|| {
        get(replay.http(), "/apps").body.contains("How many?").then_some(()).ok_or_else(String::new)
    });
}

#[test]
fn init_writes_a_quiz() {
    let stage = Stage::new();
    assert_eq!(run(&stage, "init pub --quiz").0, 0);
    let (code, checked) = run(&stage, "check pub.toml");
    assert!(
        code == 0 && checked.contains(r#""name": "pub""#) && checked.contains(r#""correct": "Jupiter""#),
        "{checked}"
    );
}

#[test]
fn a_stopped_host_takes_a_reset_as_a_running_one_does_and_an_export_tells_of_damage() {
    let stage = Stage::new().with("lecture.toml", LECTURE);
    let mut host = stage.start("host lecture.toml --state-dir state");
    let mut phones = ["ada", "bob"].map(|id| Socket::join_with(host.http(), json!({"join": "lecture", "id": id})));
    for order in ["afresh", "reveal"] {
        answer(&host, &mut phones, "q1", [json!("a"), json!("b")]);
        assert_eq!(host.order(order).status, 200);
    }
    host.kill();
    let (status, said) = run(&stage, "reset lecture q1 --state-dir state");
    assert!(status == 0 && said.contains("cleared 2 ballots"), "{said}");
    let mut host = stage.start("host lecture.toml --state-dir state");
    let frame = host.shows(|frame| frame["scene"] == "q1");
    assert_eq!(
        (outcome(&frame, "q1"), frame.get("closed")),
        (&json!({"value": null, "weight": 0, "hidden": true}), None)
    );
    host.kill();

    let files = std::fs::read_dir(stage.path("state")).unwrap().map(|file| file.unwrap().path());
    let journal = files.into_iter().find(|path| path.extension().is_some_and(|kind| kind == "ballots")).unwrap();
    assert!(!run(&stage, "export lecture --state-dir state").1.contains("damaged"));
    std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap().replace(r#"{"afresh""#, r#"{"afrosh""#))
        .unwrap();
    let (status, said) = run(&stage, "export lecture --state-dir state");
    assert!(status == 0 && said.contains("skipped 1 damaged lines"), "{said}");
}
