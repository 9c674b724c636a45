//! Writes the first inputs of each target into `corpus/`.

// This program is built with coverage like the targets, and needs the same symbols.
use libfuzzer_sys as _;

use std::fs;
use std::time::Duration;

use sage_aggregation::GameState;
use sage_overlay::{Command, Cue};
use sage_qos::Class;
use sage_sim::Islands;

fn main() -> std::io::Result<()> {
    let mut room = sage_fuzz::Room::with_default_app(true);
    for (action, value) in
        [("v", Some("y".into())), ("m", Some([0.5, -1.0].into())), ("p", None), ("b", Some("x".into()))]
    {
        room.world.act(room.source, action, value).expect("the source has joined");
    }
    let cue = Cue::default().text("a").data(serde_json::json!({"b": [1]})).pattern(["red", "blue"], 60.0);
    room.world.command(room.host, Command::cue(cue)).expect("the cue is valid");
    let state = GameState::from_json(r#"{"a":[1]}"#).expect("it is JSON");
    room.world.command(room.host, Command::game(Some(state), None)).expect("the host takes it");
    room.world.add_watcher("a");
    // The second of these reaches the host through the first.
    for islands in [0b11, 0b10] {
        room.world.islands = Islands(islands);
        room.world.add_server(Class::Low, |_| {});
    }
    room.world.run_for(Duration::from_secs(3));
    room.world.stop(room.server);

    let source = [
        r#"{"join":"a","id":"k","group":"h","code":1,"run":"r","heartbeat":true,"spare":true,"resume":true}"#,
        "{\"action\":\"m\",\"value\":[0.5,1],\"seq\":1}\n{\"action\":\"s\",\"value\":1e9}\n{\"action\":\"p\",\"seq\":2}",
        "{\"action\":\"b\",\"value\":\"x\",\"seq\":3}\n{\"action\":\"v\",\"value\":null}\n{\"look\":\"a\"}\n{\"leave\":true}",
    ];
    let secrets = serde_json::json!({"host": "h", "token": vec![1; 32], "tickets": null, "at": 2}).to_string();
    let records = [
        r#"{"journal":1,"created":1,"epoch":1}"#,
        &secrets,
        r#"{"afresh":3}"#,
        r#"{"member":3,"group":"g","credentials":[1,2],"at":4}"#,
        r#"{"named":3,"nickname":"n","at":5}"#,
        r#"{"undoable":9,"removal":"reset","actions":["b"],"session":3,"text":"t","undone":null}"#,
        r#"{"reset":"b","round":9}"#,
        r#"{"removed_by":9,"record":{"action":"b","source":4,"group":"g","value":"y","stamp":null,"version":2}}"#,
        r#"{"undo":9,"at":10}"#,
        r#"{"resume":11}"#,
        r#"{"switch":{"game":{"state":"{\"a\":[1]}","runner":"r"}},"at":12}"#,
        r#"{"action":"b","source":3,"group":"g","value":"x","stamp":[7,1]}"#,
        r##"{"switch":{"cue":{"group":"g","cue":{"text":"a","pattern":["#f00"],"bpm":60.0}}},"at":9}"##,
        r#"{"switch":{"forced":{"group":"g","action":"s","value":1.0,"fade":{"from":0.0,"since":9,"length_ms":5}}},"at":9}"#,
    ];
    let whole = records.join("\n");
    let journal = [&records[..], &[&whole, "sage ballots 1\n"]].concat();
    let tuned = "name = 'a'\ntickets = 3\n[qos]\nefficiency = 1\n[adapt]\nalpha = 0.5\nmax = 3\n[[action]]\nname = 'p'";
    let apps = [
        sage_fuzz::APP,
        tuned,
        include_str!("../../node/apps/pong.toml"),
        include_str!("../../node/apps/lights.toml"),
        include_str!("../../node/apps/quiz.toml"),
        include_str!("../../node/apps/ltris.toml"),
        "name = 'a'\ninput = { type = 'osc', from = ['::1'] }\n[[scene]]\nquestion = 'q'\nrange = [0, 1]\ncue = { data = { a = [1] } }",
    ];
    let osc = [
        "/sage/a/override/g/m\0\0\0\0,ffi\0\0\0\0?\0\0\0?\0\0\0\0\0\x01\0",
        "/sage/a/cue\0,ss\0Hi\0\0data={\"a\":[1]}\0\0",
        "#bundle\0\0\0\0\0\0\0\0\x01\0\0\0\x14/sage/a/press\0\0\0,\0\0\0",
    ];
    let texts = |texts: &[&str]| texts.iter().map(|text| text.as_bytes().to_vec()).collect::<Vec<_>>();
    let wire = room.world.captured.take().unwrap_or_default();
    for (target, inputs) in [
        ("wire", wire),
        ("source", texts(&source)),
        ("journal", texts(&journal)),
        ("app_file", texts(&apps)),
        ("osc", texts(&osc)),
    ] {
        let folder = format!("{}/corpus/{target}", env!("CARGO_MANIFEST_DIR"));
        fs::create_dir_all(&folder)?;
        inputs.iter().try_for_each(|input| fs::write(format!("{folder}/{:08x}", crc32fast::hash(input)), input))?;
    }
    Ok(())
}
