//! Texts in app files: other Unicode spellings, several lines, and long choices.

use sage_overlay::{App, limits};
use serde_json::json;

fn question(keys: &str) -> Result<App, String> {
    App::from_toml(format!("name = 'quiz'\n[[scene]]\n{keys}")).map_err(|error| error.to_string())
}

/// A question with so many different choices of so many bytes, which may all be picked.
fn long_choices(count: usize, bytes: usize) -> Result<App, String> {
    let choices = Vec::from_iter((0..count).map(|index| format!("{index:0bytes$}")));
    question(&format!("question = '{}'\npick = {count}\nchoices = {choices:?}", "\"".repeat(128)))
}

#[test]
fn a_choice_in_two_spellings_is_offered_once() {
    let app = question(
        "question = 'q'\nchoices = ['Caf\u{e9}', 'Cafe\u{301}', 'Tea']\npick = 3\ncorrect = ['Cafe\u{301}', 'Caf\u{e9}']
        labels = ['a', 'b', 'c']\ncolors = ['#111', '#222', '#333']",
    );
    let app = json!(app.unwrap());
    let action = &app["actions"][0];
    assert_eq!(action["choices"], json!(["Caf\u{e9}", "Tea"]));
    assert_eq!(action["labels"], json!(["a", "c"]));
    assert_eq!(action["colors"], json!(["#111", "#333"]));
    assert_eq!(action["pick"], 2);
    assert_eq!(app["scenes"][0]["correct"], json!(["Caf\u{e9}"]));
}

#[test]
fn a_name_may_be_referred_to_in_another_spelling() {
    let file = |own: &str, other: &str| {
        let file = format!(
            "name = 'x'\ngroup = [{{ name = '{own}' }}]
            action = [{{ name = '{own}', groups = ['{other}'], choices = ['{own}'], rest = '{other}' }}]
            scene = [{{ name = 's', actions = ['{other}'], cue = [{{ group = '{other}', text = 'hi' }}] }}]"
        );
        App::from_toml(file).unwrap()
    };
    for [own, other] in [["\u{e9}", "e\u{301}"], ["e\u{301}", "\u{e9}"]] {
        assert_eq!(file(own, other), file(own, own));
        assert!(file(own, other).find(own, own).is_some());
    }
}

#[test]
fn a_question_or_label_may_have_several_lines_and_its_scene_has_a_name_of_one() {
    let app = question(
        "question = '''\nWhat does  this print?\n\n\tprint(1)\n'''\nchoices = ['a']\nlabels = [\"1\\n2\"]
        [[scene]]\nlabel = \"Back \\n soon\"",
    );
    let app = app.unwrap();
    assert_eq!(Vec::from_iter(app.scene_names()), ["What does  this print? print(1)", "Back soon"]);
    assert_eq!(json!(app)["actions"][0]["label"], "What does  this print?\n\n\tprint(1)\n");
    assert!(question("question = \"a\\u001b\"\nchoices = ['a']").unwrap_err().contains("control character"));
}

#[test]
fn a_choice_may_be_a_sentence_as_long_as_every_ballot_fits_in_a_message() {
    assert!(long_choices(2, 513).unwrap_err().contains("choice 1 is 513 bytes long; the limit is 512"));
    assert!(long_choices(6, 512).is_ok());
    assert!(long_choices(7, 510).unwrap_err().contains("could have 3591 bytes; the limit is 3584"));

    let fullest = long_choices(7, 509).unwrap();
    let spec = fullest.actions().next().unwrap().spec();
    let message = json!({
        "action": spec.name, "value": spec.choices, "seq": u64::MAX, "round": u64::MAX, "age_ms": u32::MAX, "sent_ms": u32::MAX
    });
    assert!(message.to_string().len() <= limits::SOURCE_MESSAGE_BYTES);
}

#[test]
fn a_file_with_too_many_short_choices_to_pick_opens_with_a_warning() {
    assert!(long_choices(64, 128).unwrap().doubts()[0].contains("the limit is 3584"));
}
