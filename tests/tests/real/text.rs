//! Users' text stays text in the log, in `status`, in JSON and in tables.

use serde_json::{Value as Json, json};

use crate::harness::{Socket, Stage};

const STEERING: [char; 4] = ['\u{202e}', '\u{2028}', '\u{2066}', '\u{9b}'];

#[test]
fn no_name_turns_or_breaks_a_line_and_json_keeps_it_whole() {
    let name = "a\u{202e}b\u{2028}c\u{2066}";
    let file = format!("name = '{name}'\ngroup = [{{ name = '{name}' }}]\naction = [{{ name = '{name}' }}]");
    let stage = Stage::new().with("game.toml", file);
    let host = stage.start("host game.toml --name x\u{202e}y");
    assert_eq!(host.shows(|_| true)["app"], name);
    let mut outputs = vec![host.stdout(), host.stderr()];
    for words in
        ["status --details", "status --json", "check game.toml", "watch --ticks 1", "check \u{202e}\u{9b}.toml"]
    {
        let mut command = stage.join(&host, words);
        command.finish();
        if words == "status --json" {
            assert_eq!(serde_json::from_str::<Json>(&command.stdout()).unwrap()["apps"][0]["name"], name);
        }
        outputs.push([command.stdout(), command.stderr()].concat());
    }
    let mut sim = crate::sim::sim(&stage, "run --app game.toml --sources 2 --seconds 2");
    assert_eq!(sim.finish(), 0);
    outputs.push(sim.stdout());
    for output in outputs {
        assert!(output.contains("u202e") || output.contains("u{202e}"), "{output}");
        assert!(!output.contains(STEERING), "{output}");
    }
}

#[cfg(unix)]
#[test]
fn a_line_feed_in_a_path_cannot_forge_a_line_of_the_log() {
    let stage = Stage::new().with("game.toml", crate::harness::GAME).with("a\nwarning: forged", "");
    let output = stage.local("host game.toml").args(["--state-dir", "a\nwarning: forged"]).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(log.contains("forged") && !log.contains("\nwarning: forged"), "{log}");
}

#[test]
fn a_nickname_is_no_formula_where_a_table_is_split_at_semicolons() {
    let quiz =
        "name = 'game'\nscene = [{ question = 'q', choices = ['a', 'b'], correct = 'a' }, { leaderboard = true }]";
    let stage = Stage::new().with("quiz.toml", quiz);
    let host = stage.start("host quiz.toml --state-dir state");
    let mut phone = Socket::join(host.http(), "ada");
    phone.send(json!({"nickname": "x;=1+1", "seq": 1}));
    phone.expect("acked");
    phone.send(json!({"action": "q", "value": "a"}));
    phone.expect("confirmed");
    let mut export = stage.start("export quiz.toml --players --state-dir state");
    assert_eq!(export.finish(), 0);
    assert!(export.stdout().contains(",\"x;'=1+1\","), "{}", export.stdout());
}
