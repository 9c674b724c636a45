//! What a node serves to browsers, and the demo, without a browser.

use serde_json::{Value as Json, json};

use crate::harness::{GAME, Process, Socket, Stage, eventually, get, outcome, request, until};

#[test]
fn a_host_serves_its_own_pages_and_nothing_else_from_their_folder() {
    let app = format!("screen = 'show/big screen.html'\ncontroller = 'show/pad.html'\njoin_code = 'sesame'\n{GAME}");
    let stage = [
        "show/big screen.html",
        "show/pad.html",
        "show/art/logo.svg",
        "show/.hidden.js",
        "show/notes.txt",
        "outside.js",
    ]
    .into_iter()
    .fold(Stage::new().with("game.toml", app), |stage, file| stage.with(file, file));
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside.js", stage.path("show/link.js")).unwrap();
    let host = stage.start("host game.toml");
    let listing = until(
        || serde_json::from_str(&get(host.http(), "/apps").body).unwrap(),
        |listing| listing["apps"][0].is_object(),
    );
    assert!(!listing.to_string().contains("sesame"));
    assert_eq!(get(host.http(), listing["apps"][0]["screen"].as_str().unwrap()).body, "show/big screen.html");
    assert_eq!(get(host.http(), "/apps/game/screen/art/logo.svg").body, "show/art/logo.svg");
    assert_eq!(get(host.http(), "/").status, 307);
    for file in [".hidden.js", "notes.txt", "../outside.js", "%2e%2e%2foutside.js", "../game.toml", "link.js", "art"] {
        assert_eq!(get(host.http(), &format!("/apps/game/screen/{file}")).status, 404, "{file}");
    }
}

#[test]
fn beside_the_app_file_only_what_the_page_uses_is_published() {
    let private = ["tickets.html", "answers.json", "holiday.jpg", "drafts/next.js"];
    let stage = Stage::new()
        .with("game.toml", format!("screen = 'screen.html'\n{GAME}"))
        .with("screen.html", "<script src=draw.js></script>")
        .with("draw.js", "load(`art/boat${team}.png`); open(name + '.html')")
        .with("art/boat2.png", "a boat");
    let stage = private.into_iter().fold(stage, |stage, file| stage.with(file, "private"));
    let host = stage.start("host game.toml");
    let status = |file: &str| get(host.http(), &format!("/apps/game/screen/{file}")).status;
    assert_eq!(["screen.html", "draw.js", "art/boat2.png"].map(status), [200; 3]);
    assert_eq!(private.map(status), [404; 4]);

    stage.save("draw.js", "fetch('answers.json')");
    assert_eq!(status("answers.json"), 200, "a page that has just been saved need not wait");
}

/// Those of `files` that a page's route serves.
fn served<'a>(host: &Process, page: &str, files: &[&'a str]) -> Vec<&'a str> {
    let is_served = |file: &&str| get(host.http(), &format!("/apps/game/{page}/{file}")).status == 200;
    files.iter().copied().filter(is_served).collect()
}

/// An app with this projector page, and other files that hold their own names.
fn stage_with(page: &str, html: &str, files: &[&str]) -> Stage {
    let stage = Stage::new().with("game.toml", format!("screen = '{page}'\n{GAME}")).with(page, html);
    files.iter().fold(stage, |stage, file| stage.with(file, file))
}

#[test]
fn a_file_that_a_page_only_mentions_is_not_published() {
    let html = "<!-- <a href='a.html'> --><p>Print b.html</p><style>/* url(c.png) */</style><img src=used.png>
        <script>// fetch('d.json')\n say('First open e.html, please')</script>";
    let files = ["a.html", "b.html", "c.png", "d.json", "e.html", "used.png"];
    let stage = stage_with("screen.html", html, &files);
    let host = stage.start("host game.toml");
    assert_eq!(served(&host, "screen", &files), ["used.png"]);
    host.says("b.html\", since the app's page does not use it");
}

#[test]
fn a_built_name_publishes_what_fits_it_for_as_long_as_the_page_has_it() {
    let html = "<script>load(`boat${n}.png`); load('levels/' + name + '.json'); load(`${name}.json`)</script>";
    let files = ["boat2.png", "levels/sea.json", "holiday.png", "old/boat2.png", "answers.json"];
    let stage = stage_with("screen.html", html, &files);
    let host = stage.start("host game.toml");
    assert_eq!(served(&host, "screen", &files), ["boat2.png", "levels/sea.json"]);

    stage.save("screen.html", "no boats");
    until(|| json!(served(&host, "screen", &files)), |served| *served == json!([]));
}

#[test]
fn each_page_has_only_its_own_files() {
    let files = ["screen.html", "pad.html", "solution.png"];
    let stage = stage_with("screen.html", "<img src=solution.png>", &files[1..]);
    stage.save("game.toml", format!("screen = 'screen.html'\ncontroller = 'pad.html'\n{GAME}"));
    let host = stage.start("host game.toml");
    assert_eq!(served(&host, "screen", &files), ["screen.html", "solution.png"]);
    assert_eq!(served(&host, "controller", &files), ["pad.html"]);
}

#[test]
fn a_folder_is_a_pages_own_only_below_the_app_file_and_never_for_documents() {
    let stage = stage_with("pages/screen.html", "", &["pages/sea.png", "pages/notes.html"]);
    assert_eq!(served(&stage.start("host game.toml"), "screen", &["sea.png", "notes.html"]), ["sea.png"]);

    stage.save("shows/game.toml", format!("screen = '../pages/screen.html'\n{GAME}"));
    assert_eq!(served(&stage.start("host shows/game.toml"), "screen", &["screen.html", "sea.png"]), ["screen.html"]);
}

#[test]
fn no_secret_that_sage_writes_is_served_under_any_name() {
    let app = format!("screen = 'pages/screen.html'\ntickets = 5\n{GAME}");
    let stage = Stage::new().with("game.toml", &app).with("pages/screen.html", "<a href=sheet.html><a href=wide.html>");
    let output = |words: &str| {
        let output = stage.local(&format!("{words} --state-dir state")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [frames, log] = output("host game.toml --ticks 1 --record pages/recording.data");
    let [sheet, _] = output("tickets game.toml --html");
    let [table, _] = output("tickets game.toml");
    let tickets = Vec::from_iter(table.lines().skip(1).map(|row| row.split(',').nth(1)));
    let utf_16 = format!("\u{feff}{sheet}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let secrets: [(&str, Vec<u8>); _] = [
        ("sheet.html", sheet.into()),
        ("wide.html", utf_16),
        ("list.json", json!(tickets).to_string().into()),
        ("table.data", table.into()),
        ("export.data", output("export game.toml")[0].clone().into()),
        ("checked.json", output("check game.toml")[0].clone().into()),
        ("app.data", app.into()),
        ("frames.json", frames.into()),
        ("log.data", log.into()),
        ("key.bin", std::fs::read(stage.path("state/key")).unwrap()),
    ];
    for (name, contents) in &secrets {
        stage.save(&format!("pages/{name}"), contents);
    }
    stage.save("pages/level.json", "{}");
    let files = [&secrets.map(|(name, _)| name)[..], &["recording.data", "level.json"]].concat();
    let host = stage.start("host game.toml --state-dir state");
    assert_eq!(served(&host, "screen", &files), ["level.json"]);
    host.says("sheet.html\", since it holds tickets");
}

#[test]
fn a_projector_page_has_a_new_version_only_when_its_code_has() {
    let html = "<link href=look.css><script>import './later.js'; fetch('score.json'); import(`./part${n}.js`)</script>";
    let stage = stage_with("screen.html", html, &["look.css", "score.json", "part1.js"]);
    let version = |host: &Process| {
        request(host.http(), "HEAD /apps/game/screen/screen.html", "", "").header("sage-saves").unwrap().to_owned()
    };
    let mut known = version(&stage.start("host game.toml"));
    let host = stage.start("host game.toml");
    assert_eq!(served(&host, "screen", &["part1.js"]), ["part1.js"]);
    stage.save("score.json", "{}");
    assert_eq!(version(&host), known, "neither a restart nor data interrupts a game");
    for file in ["look.css", "later.js", "part1.js"] {
        stage.save(file, "/* saved */");
        assert_ne!(std::mem::replace(&mut known, version(&host)), known, "{file}");
    }
}

#[test]
fn a_file_is_sent_again_only_when_it_has_changed() {
    let stage = stage_with("screen.html", "<video src=a.mp4>", &["a.mp4"]);
    let host = stage.start("host game.toml");
    let ask = |headers: &str| request(host.http(), "GET /apps/game/screen/a.mp4", headers, "");
    let tag = ask("").header("etag").expect("a tag").to_owned();
    let [cached, resumed] = [format!("If-None-Match: {tag}\r\n"), format!("If-Range: {tag}\r\nRange: bytes=2-\r\n")];
    assert_eq!([ask(&cached).status, ask(&resumed).status], [304, 206]);
    stage.save("a.mp4", "another film");
    assert_eq!([ask(&cached).body, ask(&resumed).body], ["another film"; 2]);
}

#[test]
fn a_models_buffers_and_an_engines_compressed_files_are_served() {
    let html = "<script>load('boat.gltf'); const build = 'Build'; load(build + '/game.wasm.br', build + '/game.js.gz')</script>";
    let stage = stage_with("screen.html", html, &["boat.bin", "Build/game.wasm.br", "Build/game.js.gz"])
        .with("boat.gltf", r#"{"buffers": [{"uri": "boat.bin"}]}"#);
    let host = stage.start("host game.toml");
    for (file, kind, encoding) in [
        ("boat.bin", "application/octet-stream", None),
        ("Build/game.wasm.br", "application/wasm", Some("br")),
        ("Build/game.js.gz", "text/javascript; charset=utf-8", Some("gzip")),
    ] {
        let answer = get(host.http(), &format!("/apps/game/screen/{file}"));
        assert_eq!(answer.body, file);
        assert_eq!((answer.header("content-type"), answer.header("content-encoding")), (Some(kind), encoding));
    }
}

#[test]
fn a_file_is_served_by_ranges() {
    let stage = Stage::new()
        .with("game.toml", format!("screen = 'a.html'\n{GAME}"))
        .with("a.html", "<video src=a.mp4>")
        .with("a.mp4", "0123456789");
    let host = stage.start("host game.toml");
    for (range, status, body) in [
        ("0-1", 206, "01"),
        ("7-", 206, "789"),
        ("8-99", 206, "89"),
        ("-2", 206, "89"),
        ("-99", 206, "0123456789"),
        ("10-", 416, ""),
        ("0-1,4-5", 200, "0123456789"),
        ("nonsense", 200, "0123456789"),
    ] {
        let answer = request(host.http(), "GET /apps/game/screen/a.mp4", &format!("Range: bytes={range}\r\n"), "");
        assert_eq!((answer.status, answer.body.as_str()), (status, body), "{range}");
    }
}

#[test]
fn a_websocket_that_breaks_the_rules_is_closed_with_the_reason() {
    use tungstenite::Message;
    use tungstenite::protocol::frame::Frame;
    use tungstenite::protocol::frame::coding::{Data, OpCode};

    let stage = Stage::new();
    let server = stage.start("serve");
    for (kind, payload, code) in [(Data::Continue, &b"{}"[..], 1002), (Data::Text, b"\xff", 1007)] {
        let Socket(mut socket) = Socket::open(server.http(), "/play");
        socket.send(Message::Frame(Frame::message(payload.to_vec(), OpCode::Data(kind), true))).unwrap();
        let Message::Close(Some(close)) = socket.read().unwrap() else { panic!("{kind} was taken") };
        assert_eq!(u16::from(close.code), code);
    }
}

#[test]
fn a_source_can_play_over_plain_requests() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    host.shows(|_| true);
    let link = request(host.http(), "POST /play", "", "").body;
    let messages = "{\"join\":\"game\",\"id\":\"ada\"}\r\n{\"action\":\"fire\",\"seq\":1}\n";
    assert_eq!(request(host.http(), &format!("POST {link}"), "", messages).status, 204);
    eventually(|| {
        Some(get(host.http(), &link).body).filter(|lines| lines.contains("{\"acked\":[1]}\n")).ok_or("no ack".into())
    });
    request(host.http(), &format!("DELETE {link}"), "", "");
    until(|| host.status(), |status| status["clients"] == 0);
    assert_eq!(get(host.http(), &link).status, 410);
}

#[test]
fn a_certificate_that_cannot_be_used_is_refused_at_the_start() {
    let stage = Stage::new().with("cert.pem", "not a certificate");
    let mut server = stage.start("serve --tls-cert cert.pem --tls-key cert.pem");
    assert_eq!(server.finish(), 1);
    server.says("cert.pem: the key cannot be read");
}

#[test]
fn simulated_people_play_until_real_ones_join() {
    let stage = Stage::new();
    let demo = stage.start("demo");
    demo.says("/screen");
    demo.says("█▀");
    let sizes = |frame: &Json| json!(["Racket 1", "Racket 2"].map(|group| &frame["groups"][group]["population"]));
    demo.shows(|frame| {
        sizes(frame) == json!([6, 6]) && frame["groups"]["Racket 1"]["actions"]["move"]["value"] != "middle"
    });
    let simulated = || serde_json::from_str::<Json>(&get(demo.http(), "/apps").body).unwrap()["simulated"].take();
    until(simulated, |count| count == 12);

    // One stays as an opponent, until that team has somebody too.
    let mut people = Vec::new();
    for (group, staying) in [("Racket 1", 1), ("Racket 2", 0)] {
        people.push(Process::start(stage.local(&format!("play --peer {}", demo.listen())).args(["--group", group])));
        until(simulated, |count| count == staying);
        demo.shows(|frame| sizes(frame) == json!([1, 1]));
    }
}

#[test]
fn simulated_voters_take_their_ballots_with_them() {
    let stage = Stage::new();
    let demo = stage.start("demo poll");
    demo.shows(|frame| outcome(frame, "encore")["weight"].as_u64() >= Some(3));
    let mut voter = Socket::join_with(demo.http(), json!({"join": "poll", "id": "ada"}));
    voter.send(json!({"action": "encore", "value": "A cover"}));
    let frame = demo.shows(|frame| frame["groups"]["all"]["population"].as_u64() <= Some(1));
    assert_eq!(
        (&outcome(&frame, "encore")["weight"], &outcome(&frame, "encore")["value"]),
        (&json!(1), &json!("A cover"))
    );
}

#[test]
fn a_demo_leaves_no_ballots_in_a_real_state_folder() {
    let stage = Stage::new();
    let demo = stage.start("demo poll --state-dir real");
    demo.shows(|frame| outcome(frame, "encore")["weight"].as_u64() >= Some(1));
    assert!(!stage.path("real").exists());
}
