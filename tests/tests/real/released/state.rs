//! A state folder: the host's identity, its tickets, its ballots and the desk's switches.

use serde_json::{Value as Json, json};

use super::assert_keeps;
use crate::harness::{Process, Socket, Stage, fixture, get, outcome, until};

const NODE_ID: &str = "12D3KooWGcGTAfEBDKNARDFDCUYXfj7PAaCbjfTAdpRDE9CKEGC6";
const TOKEN: &str = "5c5de2e87a124b4d9a4a64aa19c114dd";
const HOST: &str = "host poll.toml quiz.toml --state-dir state";

fn stage() -> Stage {
    Stage::new().with_fixtures("v1/apps", "").with_fixtures("v1/state", "state")
}

/// The ticket that was printed with this number. Those up to 4 have voted, and 5 has never been used.
fn ticket(number: usize) -> String {
    fixture("v1/tickets.csv").lines().nth(number).unwrap().split(',').nth(1).unwrap().into()
}

/// Waits until the latest frame of `app` is as `wanted`, and returns its groups.
#[track_caller]
fn groups(host: &Process, app: &str, wanted: impl Fn(&Json) -> bool) -> Json {
    let latest = || host.frames().into_iter().rfind(|frame| frame["app"] == app).unwrap_or_default();
    until(latest, |frame| !frame.is_null() && wanted(frame))["groups"].take()
}

#[test]
fn a_host_keeps_its_id_its_token_and_its_tickets() {
    let stage = stage();
    // A last start that is ahead of the clock shows whether the file is read.
    stage.save("state/epoch", fixture("v1/state/epoch").replace("\n1", "\n9"));
    let last: u64 = fixture("v1/state/epoch").lines().nth(1).unwrap().replacen('1', "9", 1).parse().unwrap();
    let host = stage.start(HOST);
    let status = until(|| host.status(), |status| status["apps"][0]["epoch"].is_u64());
    assert_eq!([&status["id"], &status["apps"][0]["epoch"]], [&json!(NODE_ID), &json!(last + 1)]);
    assert_eq!(get(host.http(), &format!("/desk/state?token={TOKEN}")).status, 200);

    let mut tickets = stage.start("tickets poll.toml --state-dir state --url http://127.0.0.1:8400");
    assert_eq!((tickets.finish(), tickets.stdout().as_str()), (0, fixture("v1/tickets.csv").trim_end()));
}

#[test]
fn the_ballots_and_the_switches_are_as_they_were_left() {
    let stage = stage();
    let host = stage.start(HOST);
    let left = json!({
        "stalls": {"actions": {
            // One of three was changed from "Ada", and one for "Bob" was withdrawn.
            "best": {"value": "Zoë", "weight": 2, "tally": {"Zoë": 2, "Ada": 0, "Bob": 0}},
            "score": {"value": null, "weight": 3, "hidden": true},
            // All had voted "yes" before a reset.
            "rehearsal": {"value": "no", "weight": 1, "tally": {"yes": 0, "no": 1}},
            "frozen": {"value": "yes", "weight": 2, "tally": {"yes": 1, "no": 0}},
        }},
        "circle": {"actions": {
            "best": {"value": "Bob", "weight": 1},
            "rehearsal": {"value": null, "weight": 0},
            "aim": {"value": [0.5, -0.25]},
        }},
    });
    assert_keeps(&groups(&host, "poll", |_| true), &left, "poll");
    assert_eq!(groups(&host, "quiz", |_| true)["all"]["actions"]["answer"]["tally"], json!({"a": 2, "b": 1}));

    let mut voter = Socket::open(host.http(), "/play");
    voter.send(json!({"join": "poll", "id": "a new phone", "code": ticket(1), "group": "stalls"}));
    assert_keeps(&voter.expect("joined"), &json!({"closed": ["rehearsal"], "featured": "poll"}), "joined");
    voter.send(json!({"action": "rehearsal", "value": "yes"}));
    assert_eq!(voter.expect("error")["code"], "closed");
    let mut newcomer = Socket::open(host.http(), "/play");
    newcomer.send(json!({"join": "poll", "id": "newcomer", "code": ticket(5)}));
    assert_eq!(newcomer.expect("error")["code"], "locked");

    for order in ["reveal?app=poll", "release?app=poll"] {
        assert_eq!(host.order(order).status, 200);
    }
    let released = groups(&host, "poll", |frame| frame["groups"]["stalls"]["actions"]["frozen"]["value"] == "no");
    assert_eq!(["stalls", "circle"].map(|group| &released[group]["actions"]["score"]["value"]), [8.0, 16.0]);
}

#[test]
fn a_voter_who_returns_replaces_their_ballot_and_an_unused_ticket_adds_one() {
    let stage = stage();
    let host = stage.start(HOST);
    assert_eq!(host.order("unlock").status, 200);
    let vote = |join: Json, ballot: Json| {
        let mut voter = Socket::join_with(host.http(), join);
        voter.send(ballot);
        voter.expect("confirmed");
    };
    for number in [1, 5] {
        let join =
            json!({"join": "poll", "id": format!("new phone {number}"), "code": ticket(number), "group": "stalls"});
        vote(join, json!({"action": "best", "value": "Ada"}));
    }
    let tally = json!({"Zoë": 1, "Ada": 2, "Bob": 0});
    groups(&host, "poll", |frame| frame["groups"]["stalls"]["actions"]["best"]["tally"] == tally);

    // Eve's stored ballot is "b", with the number 5, so it outranks this one.
    let mut eve = Socket::join_with(host.http(), json!({"join": "quiz", "id": "eve", "run": "first"}));
    eve.send(json!({"action": "answer", "value": "a", "seq": 4}));
    eve.send(json!({"look": true}));
    eve.expect("offer");
    vote(json!({"join": "quiz", "id": "ada"}), json!({"action": "answer", "value": null}));
    let quiz = groups(&host, "quiz", |frame| outcome(frame, "answer")["weight"] == 2);
    assert_eq!(quiz["all"]["actions"]["answer"]["tally"], json!({"a": 1, "b": 1}));
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_state_dir_a_host_looks_where_it_did() {
    let stage = Stage::new()
        .with_fixtures("v1/apps", "")
        .with_fixtures("v1/state", ".local/state/sage/apps/poll-84bcfa45")
        .with(".local/state/sage/tickets", fixture("v1/state/tickets"));
    let host = stage.start("host poll.toml");
    assert_eq!(groups(&host, "poll", |_| true)["stalls"]["actions"]["best"]["weight"], 2);
    assert_eq!(host.status()["id"], NODE_ID);
    Socket::join_with(host.http(), json!({"join": "poll", "id": "a new phone", "code": ticket(1)}));
}
