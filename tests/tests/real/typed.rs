//! What a person types is what counts: numbers, choices, names and nicknames, from a phone to the export.

use serde_json::{Value as Json, json};

use crate::harness::{Process, Socket, Stage, get, list, outcome};

/// The cells under these headings in each row of the host's export that has an answer.
fn exported(host: &Process, headings: &[&str]) -> Vec<String> {
    let csv = get(host.http(), &format!("/desk/results.csv?token={}", host.token())).body;
    let rows = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
    let column = |heading: &str| rows[0].iter().position(|&own| own == heading).unwrap();
    let answers = rows[1..].iter().filter(|row| !row[column("choice")].is_empty());
    answers.map(|row| Vec::from_iter(headings.iter().map(|heading| row[column(heading)])).join(" ")).collect()
}

fn phone(host: &Process, id: &str) -> Socket {
    Socket::join_with(host.http(), json!({"join": "quiz", "id": id, "ballots": true}))
}

#[test]
fn a_typed_number_is_kept_judged_and_exported_as_it_was_typed() {
    let file = "name = 'quiz'\nperiod_ms = 50
        scene = [{ name = 'c', question = 'How fast is light?', range = [0, 2000000000], correct = 299792458 }]";
    let stage = Stage::new().with("quiz.toml", file);
    let mut host = stage.start("host quiz.toml --state-dir state");
    let answers = ["299792457", "299792458", "299792458.123456", "299792460"];
    for answer in answers {
        let mut phone = phone(&host, answer);
        phone.send(format!(r#"{{"action":"c","value":{answer}}}"#));
        assert_eq!(phone.expect("confirmed")["value"].as_f64(), answer.parse().ok());
    }
    host.kill();

    let host = stage.start("host quiz.toml --state-dir state");
    host.shows(|frame| outcome(frame, "c")["weight"] == 4);
    assert_eq!(host.order("reveal").status, 200);
    for answer in answers {
        let mut phone = phone(&host, answer);
        assert_eq!(phone.expect("ballots")["c"].as_f64(), answer.parse().ok());
        let verdict = phone.until(|message| message["standing"]["right"].is_boolean());
        assert_eq!(verdict["standing"]["right"], answer == "299792458", "{answer}");
    }
    let frame = host.shows(|frame| !outcome(frame, "c")["correct"].is_null());
    let histogram = json!({"from": 299792457.0, "step": 0.5, "counts": [1, 0, 2, 0, 0, 0, 1], "below": 0, "above": 0});
    assert_eq!(outcome(&frame, "c")["histogram"], histogram);
    assert_eq!(outcome(&frame, "c")["value"], 299792458.280864);
    assert_eq!(
        exported(&host, &["choice", "votes", "correct"]),
        ["299792457 1 no", "299792458 1 yes", "299792458.123456 1 no", "299792460 1 no"]
    );
}

#[test]
fn a_choice_in_two_spellings_is_named_as_a_repeat_and_counts_once() {
    let file = "name = 'quiz'\n[[scene]]\nquestion = 'Drink?'\nchoices = [\n'Caf\u{e9}',\n'Tea',\n'Cafe\u{301}',\n]";
    let warning = "quiz.toml:7:1: choice \"Cafe\u{301}\" is listed twice";
    let stage = Stage::new().with("quiz.toml", file);
    let mut check = stage.start("check quiz.toml");
    assert_eq!(check.finish(), 0);
    assert!(check.stderr().contains(warning), "{}", check.stderr());

    let host = stage.start("host quiz.toml --state-dir state");
    host.says(warning);
    let has_warning = |desk: &Json| list(&desk["warnings"]).iter().any(|own| own.as_str().unwrap().contains(warning));
    assert!(has_warning(&host.desk()), "{}", host.desk());
    for choice in ["Caf\u{e9}", "Cafe\u{301}"] {
        let mut phone = phone(&host, choice);
        phone.send(json!({"action": "Drink?", "value": choice}));
        phone.expect("confirmed");
    }
    let frame = host.shows(|frame| outcome(frame, "Drink?")["weight"] == 2);
    assert_eq!(outcome(&frame, "Drink?")["tally"], json!({"Caf\u{e9}": 2, "Tea": 0}));
}

#[test]
fn names_and_codes_are_understood_in_another_spelling() {
    let file = "name = '\u{e9}'\njoin_code = '\u{e9}'\nperiod_ms = 50\ngroup = [{ name = 'other' }, { name = '\u{e9}' }]
        action = [
            { name = 'vot\u{e9}', kind = 'ballot', choices = ['\u{e9}'] },
            { name = 'h\u{e9}ld', choices = ['\u{e9}'], ttl_ms = 600000 },
        ]
        [[output]]\ntype = 'keys'\nkey = [{ group = 'e\u{301}', action = 'vote\u{301}', choice = 'e\u{301}', key = 'a' }]";
    let stage = Stage::new().with("keys.toml", file).with("app.toml", file.split("[[output]]").next().unwrap());
    let mut check = stage.start("check keys.toml");
    assert_eq!(check.finish(), 0, "{}", check.stderr());
    assert!(!check.stdout().contains('\u{301}'));

    let host = stage.start("host app.toml --state-dir state");
    let other = "e\u{301}";
    let mut phone = Socket::join_with(host.http(), json!({"join": other, "group": other, "code": other, "id": "a"}));
    phone.send(json!({"values": {"he\u{301}ld": other}}));
    phone.send(json!({"action": "vote\u{301}", "value": other}));
    assert_eq!(phone.expect("confirmed"), json!({"action": "vote\u{301}", "value": other}));
    let mut player = stage.join(&host, &format!("play {other} --group {other} --code {other}"));
    player.write(json!({"action": "vote\u{301}", "value": other}));
    host.shows(|frame| {
        let actions = &frame["groups"]["\u{e9}"]["actions"];
        actions["vot\u{e9}"]["tally"]["\u{e9}"] == 2 && actions["h\u{e9}ld"]["value"] == "\u{e9}"
    });
}

#[test]
fn a_question_of_two_lines_with_a_sentence_as_its_answer_is_played_through_another_server() {
    let sentence = "It is so. ".repeat(50) + "Yes";
    let file = format!(
        "name = 'quiz'\n[[scene]]\nquestion = \"Read this.\\nIs it so?\"\nchoices = ['{sentence}', 'No']\ncorrect = '{sentence}'"
    );
    let stage = Stage::new().with("quiz.toml", file);
    let mut check = stage.start("check quiz.toml");
    assert_eq!(check.finish(), 0, "{}", check.stderr());
    let host = stage.start("host quiz.toml --state-dir state");
    let server = stage.join(&host, "serve");
    let mut phone = phone(&server, "a");
    phone.send(json!({"action": "Read this. Is it so?", "value": sentence}));
    phone.expect("confirmed");
    assert_eq!(host.order("reveal").status, 200);
    let terms = phone.until(|message| message["joined"]["correct"] == sentence);
    assert_eq!(terms["joined"]["actions"][0]["label"], "Read this.\nIs it so?");
    let csv = get(host.http(), &format!("/desk/results.csv?token={}", host.token())).body;
    assert!(csv.contains(&format!("\"Read this.\nIs it so?\",{sentence},yes")), "{csv}");
}

#[test]
fn a_nickname_that_shows_nothing_is_refused() {
    let file = "name = 'quiz'\nscene = [{ question = 'q', choices = ['a'] }, { leaderboard = true }]";
    let stage = Stage::new().with("quiz.toml", file);
    let host = stage.start("host quiz.toml --state-dir state");
    let mut phone = phone(&host, "a");
    phone.send(json!({"nickname": "\u{3164}", "seq": 1}));
    let answer = phone.until(|message| message.get("error").or(message.get("acked")).is_some());
    assert_eq!(answer["error"]["message"], "a nickname has 1 to 24 characters, and must show something");
    phone.send(json!({"nickname": "Zoe\u{308}", "seq": 2}));
    let named = phone.until(|message| message["standing"]["nickname"].is_string());
    assert_eq!(named["standing"]["nickname"], "Zo\u{eb}");
}
