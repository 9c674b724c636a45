//! A quiz that was left half way, in journals of formats 2 and 3: its host's folder, its standby's, and a recording.

use serde_json::{Value as Json, json};

use super::{assert_keeps, recorded_frames};
use crate::harness::{Process, Socket, Stage, fixture, get, list, until};

const FOLDERS: [&str; 2] = ["state", "standby"];

/// What the build that wrote the folders made of them.
struct Expected {
    frame: Json,
    desk: Json,
    phones: Json,
}

fn expected_json(file: &str) -> Json {
    serde_json::from_str(&fixture(&format!("v2/expected/{file}"))).unwrap()
}

fn expected_lines(file: &str) -> Vec<String> {
    lines(&fixture(&format!("v2/expected/{file}")))
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(Into::into).collect()
}

fn stage() -> Stage {
    let stage = Stage::new().with("pub.toml", fixture("v2/pub.toml"));
    stage.with_fixtures("v2/state", "state").with_fixtures("v2/standby", "standby")
}

/// Starts `sage-node` in the time zone that the expected dates are in.
fn start(stage: &Stage, words: &str) -> Process {
    Process::start(stage.local(words).env("TZ", "UTC0"))
}

fn host(stage: &Stage, flags: &str) -> Process {
    let host = start(stage, &format!("host pub.toml --key secret --state-dir {flags}"));
    host.shows(|_| true);
    host
}

fn export(stage: &Stage, folder: &str, words: &str) -> Vec<String> {
    let mut export = start(stage, &format!("export {words} --state-dir {folder}"));
    assert_eq!(export.finish(), 0);
    assert_eq!(export.stderr(), "");
    lines(&export.stdout())
}

fn download(host: &Process) -> Vec<String> {
    lines(&get(host.http(), &format!("/desk/results.csv?app=pub&token={}", host.token())).body)
}

/// The join of a new phone with a printed ticket. The holders of the first five have played.
fn join(index: usize, group: &Json) -> Json {
    let tickets = lines(&fixture("v2/tickets.csv"));
    let ticket = tickets[index + 1].split(',').nth(1).unwrap();
    json!({"join": "pub", "id": format!("new phone {index}"), "code": ticket, "group": group, "ballots": true})
}

impl Expected {
    fn as_left() -> Self {
        Self {
            frame: expected_json("frame.json"),
            desk: expected_json("desk.json"),
            phones: expected_json("phones.json"),
        }
    }

    /// The fifth player answers the open question at `host`. The answer is wrong, so no score changes.
    fn after_a_vote(host: &Process) -> Self {
        let mut phone = Socket::join_with(host.http(), join(4, &json!("snug")));
        phone.send(json!({"action": "planet", "value": "Saturn"}));
        phone.expect("confirmed");

        let mut expected = Self::as_left();
        expected.frame["groups"]["snug"]["actions"]["planet"]["weight"] = json!(2);
        expected.desk["scenes"][6]["votes"] = json!(4);
        expected.phones[4]["ballots"]["planet"] = json!("Saturn");
        expected
    }

    /// Checks the frame, the desk and every returning phone. It changes nothing in the show.
    fn assert_shown_by(&self, host: &Process) {
        let weight = |frame: &Json| frame["groups"]["snug"]["actions"]["planet"]["weight"].clone();
        assert_keeps(&host.shows(|frame| weight(frame) == weight(&self.frame)), &self.frame, "frame");
        let mut desk = host.desk()["apps"][0]["host"].take();
        desk["nicknames"] = list(&desk["players"]).iter().map(|player| player["nickname"].clone()).collect();
        assert_keeps(&desk, &self.desk, "desk");
        for (index, expected) in list(&self.phones).iter().enumerate() {
            let mut phone = Socket::open(host.http(), "/play");
            phone.send(join(index, &expected["joined"]["group"]));
            let mut seen = json!({});
            while expected.as_object().unwrap().keys().any(|key| seen.get(key).is_none()) {
                let message = phone.until(|_| true);
                assert!(message.get("error").is_none(), "{message}");
                seen.as_object_mut().unwrap().extend(message.as_object().unwrap().clone());
            }
            assert_keeps(&seen, expected, &format!("phone {index}"));
            assert_eq!(seen["ballots"], expected["ballots"]);
            assert_eq!(seen["standing"]["nickname"], expected["standing"]["nickname"]);
        }
    }
}

/// Goes through the other questions and the leaderboard, which ends the cue.
fn assert_other_scenes(host: &Process) {
    for expected in list(&expected_json("scenes.json")) {
        let scene = expected["scene"].as_str().unwrap();
        assert_eq!(host.order(&format!("go?scene={}", scene.replace(' ', "%20").replace('?', "%3F"))).status, 200);
        let frame = host.shows(|frame| frame["scene"] == scene);
        assert_keeps(&frame, expected, scene);
        assert_eq!(frame["closed"], expected["closed"], "{scene}");
    }
}

fn assert_archive(stage: &Stage, folder: &str) {
    assert_eq!(export(stage, folder, "pub --list"), expected_lines("archives.txt"), "{folder}");
    assert_eq!(export(stage, folder, "pub --archive 1"), expected_lines("archive.csv"), "{folder}");
}

/// Checks the export after [`Expected::after_a_vote`], which has put today's date in some rows.
fn assert_export_with_the_vote(stage: &Stage, folder: &str) {
    let undated = |row: &String| {
        let is_date = |cell: &str| cell.len() == 10 && cell.matches('-').count() == 2;
        Vec::from_iter(row.split(',').filter(|cell| !is_date(cell))).join(",")
    };
    let mut expected = expected_lines("export.csv");
    let first = expected.iter().position(|row| row.starts_with("pub,snug,planet,")).unwrap();
    let common = "pub,snug,planet,tie: Jupiter / Saturn,2";
    expected[first] = format!("{common},Jupiter,1,planet,Which planet is largest?,Jupiter,yes,yes,,,");
    expected[first + 1] = format!("{common},Saturn,1,planet,Which planet is largest?,Saturn,no,yes,,,");
    let exported = export(stage, folder, "pub.toml");
    assert_eq!(Vec::from_iter(exported.iter().map(undated)), Vec::from_iter(expected.iter().map(undated)), "{folder}");
}

#[test]
fn both_folders_are_exported_while_stopped_and_their_journals_are_left_alone() {
    let stage = stage();
    for folder in FOLDERS {
        assert_eq!(export(&stage, folder, "pub.toml"), expected_lines("export.csv"), "{folder}");
        assert_archive(&stage, folder);
        let journal = format!("{folder}/pub-5a443c85.ballots");
        assert_eq!(std::fs::read_to_string(stage.path(&journal)).unwrap(), fixture(&format!("v2/{journal}")));
    }
}

#[test]
fn either_folder_is_hosted_alone_as_it_was_left() {
    for folder in FOLDERS {
        let stage = stage();
        let host = host(&stage, folder);
        assert!(fixture(&format!("v2/{folder}/desk")).contains(&host.token()));
        assert_eq!(download(&host), expected_lines("download.csv"), "{folder}");
        Expected::as_left().assert_shown_by(&host);

        let mut newcomer = Socket::open(host.http(), "/play");
        newcomer.send(join(5, &json!("bar")));
        assert_eq!(newcomer.expect("error")["code"], "locked");
        assert_other_scenes(&host);
    }
}

#[test]
fn either_folder_is_whole_after_one_more_vote_and_a_crash() {
    for folder in FOLDERS {
        let stage = stage();
        let mut first = host(&stage, folder);
        let expected = Expected::after_a_vote(&first);
        first.kill();
        assert_export_with_the_vote(&stage, folder);
        assert_archive(&stage, folder);

        let second = host(&stage, folder);
        expected.assert_shown_by(&second);
        assert_other_scenes(&second);
    }
}

#[test]
fn a_session_of_an_earlier_format_is_archived_whole_and_comes_back_whole() {
    for fixture_folder in ["v2/state", "v3/state", "v4/state"] {
        let stage = Stage::new().with("pub.toml", fixture("v2/pub.toml")).with_fixtures(fixture_folder, "state");
        assert_eq!(export(&stage, "state", "pub.toml"), expected_lines("export.csv"), "{fixture_folder}");
        assert_eq!(start(&stage, "reset pub.toml --state-dir state").finish(), 0);
        assert_eq!(export(&stage, "state", "pub --archive 2"), expected_lines("export.csv"));
        assert_eq!(export(&stage, "state", "pub --archive 1"), expected_lines("archive.csv"));
        let host = host(&stage, "state");
        assert_eq!(host.order("undo").status, 200);
        assert_other_scenes(&host);
    }
}

#[test]
fn the_two_folders_pair_again_and_the_standby_takes_over_whole() {
    let stage = stage();
    let mut active = host(&stage, "state");
    let standby = host(&stage, &format!("standby --peer {}", active.listen()));
    let hosting = |host: &Process| host.status()["hosting"][0].take();
    until(|| hosting(&standby), |own| own["role"] == "standby" && own["in_step"] == true);
    until(|| hosting(&active), |own| own["in_step"] == true);
    Expected::as_left().assert_shown_by(&active);

    let expected = Expected::after_a_vote(&active);
    active.kill();
    until(|| hosting(&standby), |own| own["role"] == "active");
    expected.assert_shown_by(&standby);
    assert_other_scenes(&standby);
    for folder in FOLDERS {
        assert_export_with_the_vote(&stage, folder);
        assert_archive(&stage, folder);
    }
}

#[test]
fn the_recording_replays_every_frame_with_or_without_its_app_file() {
    let recording = fixture("v2/pub.sage");
    let recorded = recorded_frames(&recording);
    assert_eq!(recorded.last().unwrap()["leaderboard"][0], json!({"rank": 1, "score": 4, "nickname": "Ada"}));

    let stage = stage().with("pub.sage", recording);
    for words in ["replay pub.sage", "replay pub.sage pub.toml"] {
        let mut replay = stage.start(words);
        assert_eq!(replay.finish(), 0);
        assert_keeps(&replay.frames().into(), &recorded.clone().into(), words);
        assert!(!replay.stderr().contains("skipped"));
    }
}
