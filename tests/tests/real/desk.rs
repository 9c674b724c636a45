//! The operator's desk over HTTP, and edits to a running app.

use serde_json::json;

use crate::harness::{GAME, PONG, Socket, Stage, get, list, outcome, request, until};

#[test]
fn nothing_of_the_desk_opens_without_the_token() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let token = host.token();
    for (line, headers) in [
        ("GET /desk", ""),
        ("GET /desk/state?token=", ""),
        ("GET /desk/results.csv?token=0123456789abcdef", ""),
        ("POST /desk/lock", "Authorization: Bearer wrong\r\n"),
        ("OPTIONS /desk/lock", "Origin: http://elsewhere\r\n"),
        (&format!("POST /desk/lock?token={token}"), ""),
    ] {
        assert_eq!(request(host.http(), line, headers, "").status, 401, "{line}");
    }
    assert_eq!(get(host.http(), &format!("/desk?token={token}")).status, 200);
    assert!(
        ["/", "/apps", "/status", "/metrics", "/screen"]
            .iter()
            .all(|path| !get(host.http(), path).body.contains(&token))
    );
}

#[test]
fn a_poll_is_hidden_closed_downloaded_and_revealed_and_a_restart_changes_none_of_it() {
    let stage = Stage::new().with("game.toml", GAME.replace("\"yes\"", "'=\"Zoë\", yes'"));
    let mut host = stage.start("host game.toml");
    let mut phone = Socket::join(host.http(), "ada");
    assert_eq!(host.order("hide").status, 200);
    phone.send(json!({"action": "poll", "value": "no"}));
    phone.expect("confirmed");
    assert_eq!(host.order("close?app=game&action=poll").status, 200);
    phone.send(json!({"action": "poll", "value": null}));
    assert_eq!(phone.expect("error")["code"], "closed");

    let token = host.token();
    host.kill();
    let host = stage.start("host game.toml");
    host.says("has \"poll\" hidden");
    let hidden = json!({"value": null, "weight": 1, "hidden": true});
    assert_eq!(outcome(&Socket::open(host.http(), "/frames").next(), "poll"), &hidden);
    assert_eq!(outcome(&stage.join(&host, "watch").shows(|_| true), "poll"), &hidden);
    assert!(host.frames().iter().all(|frame| outcome(frame, "poll") == &hidden));
    let csv = get(host.http(), &format!("/desk/results.csv?token={token}")).body;
    assert!(csv.contains("\ngame,all,poll,no,1,\"'=\"\"Zoë\"\", yes\",0,"), "{csv}");
    assert!(csv.contains("\ngame,all,poll,no,1,no,1,") && csv.contains(",rank,nickname,score\r\n"), "{csv}");

    host.order("reveal");
    host.shows(|frame| outcome(frame, "poll")["value"] == "no");
    assert_eq!(host.order("reset").body, r#"{"cleared":1}"#);
}

#[test]
fn results_are_frozen_overridden_and_released_and_joins_are_locked() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let mut phone = Socket::join(host.http(), "ada");
    phone.send(json!({"action": "tilt", "value": 8}));
    host.shows(|frame| outcome(frame, "tilt")["value"] == 8.0);
    ["freeze?action=tilt", "override?action=move&value=right", "lock"]
        .iter()
        .for_each(|order| assert_eq!(host.order(order).status, 200));
    phone.send(json!({"action": "tilt", "value": 9}));
    phone.send(json!({"action": "move", "value": "left"}));
    let frame = host.shows(|frame| outcome(frame, "move")["weight"] == 1);
    assert_eq!([&outcome(&frame, "tilt")["value"], &outcome(&frame, "move")["value"]], [&json!(8.0), &json!("right")]);
    host.order("release");
    host.shows(|frame| outcome(frame, "tilt")["value"] == 9.0 && outcome(frame, "move")["value"] == "left");

    let mut late = Socket::open(host.http(), "/play");
    late.send(json!({"join": "game", "id": "bob"}));
    assert_eq!(late.expect("error")["code"], "locked");
    Socket::join(host.http(), "ada");

    for (order, cause) in [
        ("override?action=move&value=up", "takes one of"),
        ("close?action=move", "no such ballot"),
        ("show?app=pong", "does not host"),
        ("freeze?acton=tilt", "unknown field"),
        ("dance", "expected one of"),
        ("reset?group=all", "applies to every group"),
    ] {
        let answer = host.order(order);
        assert!(answer.status == 400 && answer.body.contains(cause), "{order}: {}", answer.body);
    }
}

#[test]
fn saving_the_app_file_applies_it_and_a_broken_edit_changes_nothing() {
    let stage = Stage::new().with("pong.toml", PONG);
    let host = stage.start("host pong.toml --class medium");
    let server = stage.join(&host, "serve --class high");
    until(|| server.status(), |status| list(&status["tasks"][0]["holders"]).len() == 2);

    stage.save("pong.toml", PONG.replace("period_ms", "periodms"));
    host.says("goes on as it was, because the edit is refused: pong.toml:3:1: unknown key");
    assert!(host.desk()["warnings"].to_string().contains("did you mean `period_ms`"));

    // A host that started without ballots can be given some.
    let poll = "}, { name = 'poll', kind = 'ballot', choices = ['yes'] }]\nqos = { reliability = 1 }";
    stage.save("pong.toml", PONG.replace("350 }]", &format!("350 {poll}")));
    until(|| server.status(), |status| status["tasks"][0]["needed"] == 10);
    let mut phone = Socket::join_with(server.http(), json!({"join": "pong", "id": "ada"}));
    phone.send(json!({"action": "poll", "value": "yes"}));
    phone.expect("confirmed");
    assert!(!host.desk()["warnings"].to_string().contains("refused"));
}

#[test]
fn init_writes_a_file_that_works_with_every_setting_turned_on() {
    let stage = Stage::new();
    assert_eq!([stage.start("init fête").finish(), stage.start("init fête.toml").finish()], [0, 2]);
    let file = std::fs::read_to_string(stage.path("fête.toml")).unwrap();
    let all = file.lines().map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    stage.save("all.toml", all.collect::<Vec<_>>().join("\n"));
    for (file, shown) in [("fête.toml", "\"name\": \"fête\""), ("all.toml", "\"type\": \"osc\"")] {
        let mut check = stage.start(&format!("check {file}"));
        assert!(check.finish() == 0 && check.stdout().contains(shown), "{}", check.stdout());
    }
}
