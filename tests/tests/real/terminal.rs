//! A plain node, `host` and `play` on a terminal.

use std::os::unix::fs::PermissionsExt;

use crate::harness::{BINARY, GAME, Stage, eventually, outcome, request, until};

/// A terminal of 80 by 24, with a tmux server of its own.
struct Terminal<'a>(&'a Stage);

impl<'a> Terminal<'a> {
    fn run(stage: &'a Stage, words: &str) -> Self {
        let flags = "--no-mdns --listen 127.0.0.1:0 --http 127.0.0.1:0";
        let line = format!("PATH=$PWD:$PATH {BINARY} {words} {flags}; echo status $?; cat");
        let terminal = Self(stage);
        terminal.tmux(&["new-session", "-d", "-x80", "-y24", &line]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output =
            self.0.command("tmux").env("LANG", "C.UTF-8").args(["-u", "-S", "tmux"]).args(args).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn shows(&self, words: &str) {
        eventually(|| {
            Some(self.tmux(&["capture-pane", "-p"]))
                .map_or(Ok(()), |seen| if seen.contains(words) { Ok(()) } else { Err(seen) })
        });
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn host_shows_the_qr_code_and_a_live_view() {
    let stage = Stage::new().with("game.toml", format!("title = '<b>\"Zoë\" & 🎮</b>'\n{GAME}"));
    let terminal = Terminal::run(&stage, "host game.toml");
    for words in ["█▀", "/screen", "<b>\"Zoë\" & 🎮</b>: 0 playing", "left 0 · middle 0 · right 0"] {
        terminal.shows(words);
    }
    stage.save("game.toml", format!("title = 'Encore'\njoin_code = 'a&b'\n{GAME}"));
    terminal.shows("Encore: 0 playing");
    terminal.shows("/screen?code=a%26b");
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows("status 0");
    terminal.shows("hosting \"game\"");
}

/// A browser that writes down the link that it is given.
fn with_browser(stage: Stage) -> Stage {
    let stage = stage.with("xdg-open", "#!/bin/sh\necho \"$1\" >link\n");
    std::fs::set_permissions(stage.path("xdg-open"), PermissionsExt::from_mode(0o755)).unwrap();
    stage
}

/// What the page at the link that the browser was given gets for its pass.
fn token_of_opened_page(stage: &Stage) -> String {
    let read = || std::fs::read_to_string(stage.path("link")).ok().filter(|link| link.ends_with('\n'));
    let link = eventually(|| read().ok_or("no browser was opened".into()));
    let address = link.split('/').nth(2).unwrap().parse().unwrap();
    let answer = request(address, "POST /pass", "", link.trim().split_once("#pass=").unwrap().1);
    assert_eq!(answer.status, 200);
    answer.body
}

#[test]
#[ignore = "needs tmux"]
fn d_opens_the_desk_and_its_token_is_never_on_the_terminal() {
    let stage = with_browser(Stage::new().with("game.toml", GAME));
    let terminal = Terminal::run(&stage, "game.toml --state-dir state");
    terminal.shows("Press D for the operator's desk");
    terminal.tmux(&["send-keys", "d", "a"]);
    let token = token_of_opened_page(&stage);
    assert!(std::fs::read_to_string(stage.path("state/desk")).unwrap().contains(&token));
    terminal.shows("/desk#pass=");
    let screen = || terminal.tmux(&["capture-pane", "-p", "-J", "-S", "-"]);
    assert!(!screen().contains("█▀") && !screen().contains(&token));
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows("status 0");
    assert!(screen().contains("sage-node desk") && !screen().contains(&token));
}

#[test]
#[ignore = "needs tmux"]
fn enter_opens_the_start_page() {
    let stage = with_browser(Stage::new());
    let terminal = Terminal::run(&stage, "");
    terminal.shows("press Enter");
    terminal.tmux(&["send-keys", "Enter"]);
    let secret = token_of_opened_page(&stage);
    assert!(terminal.tmux(&["capture-pane", "-p", "-J"]).contains(&format!("#start={secret}")));
}

#[test]
#[ignore = "needs tmux"]
fn a_digit_accepts_the_guest_with_that_code_and_l_leaves_it_the_show() {
    let stages = [(); 2].map(|()| Stage::new().with("game.toml", GAME));
    let guest = stages[1].start("serve --name foyer");
    let terminal = Terminal::run(&stages[0], &format!("host game.toml --peer {}", guest.listen()));
    let code = until(|| guest.status()["waiting"][0]["code"].clone(), |code| code.is_string());
    terminal.shows(&format!("Press 1 to accept a node, if it shows {}: foyer", code.as_str().unwrap()));
    terminal.tmux(&["send-keys", "1"]);
    terminal.shows("press L: foyer takes it");
    terminal.tmux(&["send-keys", "l"]);
    terminal.shows("status 0");
    until(|| guest.status(), |status| status["hosting"][0]["role"] == "active");
}

#[test]
#[ignore = "needs tmux"]
fn a_second_host_keeps_its_own_code_in_view() {
    let stages = [(); 2].map(|()| Stage::new().with("game.toml", GAME));
    let first = stages[0].start("host game.toml --name stage");
    let terminal = Terminal::run(&stages[1], &format!("host game.toml --peer {}", first.listen()));
    let code = until(|| first.desk()["crew"]["devices"][0]["offer"].clone(), |code| code.is_string());
    terminal.shows(&format!("This node shows {}, to be accepted by stage", code.as_str().unwrap()));
}

#[test]
#[ignore = "needs tmux"]
fn play_takes_the_arrow_keys_and_space() {
    let stage = Stage::new().with("game.toml", GAME);
    let host = stage.start("host game.toml");
    let terminal = Terminal::run(&stage, &format!("play --peer {}", host.listen()));
    terminal.shows("game, in group all");
    terminal.tmux(&["send-keys", "Space", "Left"]);
    host.shows(|frame| outcome(frame, "move")["value"] == "left");
    eventually(|| {
        host.frames().into_iter().find(|frame| outcome(frame, "fire")["value"] == 1).ok_or("no press".into())
    });
    terminal.tmux(&["send-keys", "q"]);
    terminal.shows("status 0");
    host.shows(|frame| frame["groups"]["all"]["population"] == 0);
}
