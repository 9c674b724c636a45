//! The operator of the quiz demo.

use serde_json::json;

use crate::harness::{Socket, Stage, list, outcome};

#[test]
fn a_player_has_time_for_a_second_pick_and_keeps_the_nickname_in_the_next_round() {
    const QUESTION: &str = "Which two of these numbers are prime?";
    let stage = Stage::new();
    let demo = stage.start("demo quiz");
    let first = demo.shows(|_| true)["scene"].take();
    let mut phone = Socket::join_with(demo.http(), json!({"join": "quiz", "id": "ada"}));
    phone.send(json!({"nickname": "Ada", "seq": 1}));
    phone.expect("acked");
    let go = |scene: &str| {
        assert_eq!(demo.order(&format!("go?scene={}", scene.replace(' ', "+").replace('?', "%3F"))).status, 200);
    };
    go(QUESTION);
    demo.shows(|frame| frame["scene"] == QUESTION);
    phone.send(json!({"action": QUESTION, "value": ["11"]}));
    // The simulated people have answered 4 s into the question's 15.
    let is_late = |frame: &serde_json::Value| frame["remaining_ms"].as_u64().is_none_or(|left| left < 8000);
    let is_open = |frame: &serde_json::Value| outcome(frame, QUESTION)["hidden"] == true;
    demo.shows(|frame| is_late(frame) || !is_open(frame));
    assert!(demo.frames().iter().any(|frame| is_late(frame) && is_open(frame)), "it was revealed early");

    (0..3).for_each(|_| assert_eq!(demo.order("next").status, 200));
    demo.shows(|frame| frame["scene"] == first);
    go(QUESTION);
    demo.shows(|frame| is_open(frame));
    let desk = demo.desk();
    assert!(list(&desk["apps"][0]["host"]["players"]).iter().any(|player| player["nickname"] == "Ada"), "{desk}");
}
