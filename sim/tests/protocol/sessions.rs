//! A session begins, ends and is archived as one thing.

use sage_overlay::{App, Command, HostView, Hosting, Order, SessionResults};
use sage_qos::Class;
use sage_sim::{DeviceId, World};
use serde_json::{Value as Json, json};

use crate::room::{Room, game, secs, weight};
use crate::scenes::{SHOW, show};
use crate::standby;

const HOUR: u64 = 3600;
const POLL: &str =
    "name = 'game'\naction = [{ name = 'poll', kind = 'ballot', label = 'Tea?', choices = ['yes', 'no'] }]";

impl Room {
    pub fn desk(&self) -> HostView {
        self.world.server(self.host).hosted().remove(0).1
    }

    /// Gives the order that the desk offers beside a notice, with `more` keys.
    pub fn take_remedy(&mut self, id: &str, more: impl FnOnce(Command) -> Command) {
        let notices = self.desk().notices;
        let remedy = json!(notices.iter().find(|notice| notice.id == id).expect(id).remedy);
        let mut command = Command::new(serde_json::from_value(remedy["order"].clone()).unwrap());
        for (key, text) in remedy.as_object().unwrap().iter().filter_map(|(key, own)| Some((key, own.as_str()?))) {
            command = match key.as_str() {
                "action" => command.action(text),
                "value" => command.value(text),
                "from" => command.from_choice(text),
                _ => command,
            };
        }
        self.order(more(command));
    }

    /// Stops the host for so many hours, and starts it with this file.
    pub fn restart_after(&mut self, hours: u64, file: &str) {
        self.world.kill(self.host);
        self.world.wall_clock_lead += secs(hours * HOUR);
        self.world.restart(self.host, |config| config.hosting[0].app = App::from_toml(file).unwrap());
        self.run(secs(3));
    }

    pub fn edit(&mut self, file: &str) {
        self.world.edit(self.host, App::from_toml(file).unwrap()).unwrap();
        self.run(secs(1));
    }

    /// Has each of these people take their id as a nickname, and answer "prime". The answer is then revealed.
    pub fn play_prime(&mut self, answers: &[(&str, &str)]) -> Vec<DeviceId> {
        self.go("prime");
        let phones = Vec::from_iter(answers.iter().map(|(id, _)| self.phone(id)));
        for (&phone, (id, answer)) in phones.iter().zip(answers) {
            self.say(phone, json!({"nickname": id}));
            self.say(phone, json!({"action": "prime", "value": answer}));
        }
        self.order(Command::new(Order::Reveal));
        self.go("leaderboard");
        phones
    }

    pub fn leaders(&self) -> Json {
        self.frame().leaderboard.iter().flatten().map(|leader| json!([leader.nickname, leader.score])).collect()
    }

    fn archives(&self) -> &[SessionResults] {
        &self.world.log(self.host).archives
    }
}

/// Each question that has votes, with the votes and the verdict of each of its answers.
fn questions(session: &SessionResults) -> Json {
    let answered = session.actions.iter().filter(|results| results.voters > 0);
    let answers = |results: &sage_overlay::ActionResults| -> Json {
        results.answers.iter().map(|own| json!([own.value, own.votes, own.is_correct])).collect()
    };
    answered.map(|results| json!([results.question, answers(results)])).collect()
}

fn players(session: &SessionResults) -> Json {
    let table = &session.players;
    let answer = |&index: &u32| {
        let given = &table.answers[index as usize];
        json!([table.questions[given.question], given.value, given.is_right])
    };
    let row = |own: &sage_overlay::NamedPlayer| {
        json!([own.nickname, own.score, Vec::from_iter(own.answers.iter().map(answer))])
    };
    table.players.iter().map(row).collect()
}

#[test]
fn an_archive_has_the_questions_as_they_were_asked_though_next_weeks_were_put_in_first() {
    let same_names = SHOW.replace("Is 9", "Is 7").replace(r#"correct = "No""#, r#"correct = "Yes""#);
    let other_names = "name = 'game'\nscene = [{ label = 'Hello' }, { question = 'Tea?', choices = ['a', 'b'] }]";
    for (file, is_stopped) in [(&*same_names, false), (other_names, false), (other_names, true)] {
        let mut room = Room::new(0, show(), 0);
        room.play_prime(&[("Ada", "No"), ("Bob", "Yes")]);
        if is_stopped {
            room.restart_after(1, file)
        } else {
            room.edit(file)
        }
        room.restart_after(1, file);
        room.order(Command::new(Order::Afresh));

        let [archive] = room.archives() else { panic!("{:?}", room.archives()) };
        assert_eq!(questions(archive), json!([["Is 9 prime?", [["Yes", 1, false], ["No", 1, true]]]]));
        assert_eq!(json!(archive.scores[0]), json!({"rank": 1, "score": 1, "nickname": "Ada"}));
        let expected =
            json!([["Ada", 1, [["Is 9 prime?", ["No"], true]]], ["Bob", 0, [["Is 9 prime?", ["Yes"], false]]]]);
        assert_eq!(players(archive), expected);
    }
}

#[test]
fn the_archive_of_a_poll_names_nobody() {
    let mut room = Room::new(0, App::from_toml(POLL).unwrap(), 0);
    let phone = room.phone("ada");
    room.say(phone, json!({"nickname": "Ada"}));
    room.say(phone, json!({"action": "poll", "value": "yes"}));
    room.order(Command::new(Order::Afresh));
    let archive = &room.archives()[0];
    assert_eq!((archive.votes(), players(archive), archive.scores.len()), (1, json!([]), 0));
}

#[test]
fn a_start_after_six_idle_hours_begins_a_session_and_offers_the_old_one() {
    let mut room = Room::new(0, show(), 0);
    room.play_prime(&[("Ada", "No")]);
    room.restart_after(5, SHOW);
    assert_eq!(room.leaders(), json!([["Ada", 1]]));

    room.restart_after(7, SHOW);
    assert_eq!((room.frame().scene.as_deref(), room.desk().session.votes), (Some("play"), 0));
    assert_eq!(players(&room.archives()[0])[0][0], "Ada");
    room.restart_after(7 * 24, SHOW);
    room.take_remedy("game/idle", |command| command);
    assert_eq!((room.leaders(), room.archives().len()), (json!([["Ada", 1]]), 1));
}

#[test]
fn a_standby_that_starts_alone_a_week_later_does_not_end_the_session_that_has_gone_on() {
    let (mut room, standby) = standby::pair(&[show()]);
    room.servers.clear();
    room.play_prime(&[("Ada", "No")]);
    room.world.kill(standby);
    room.restart_after(7 * 24, SHOW);
    room.play_prime(&[("Bob", "No")]);
    room.world.cut(room.host, standby);
    room.world.restart(standby, |_| {});
    room.run(secs(4));
    room.world.heal();
    room.run(secs(15));
    for host in [room.host, standby] {
        let view = room.world.server(host).hosted().remove(0).1;
        assert_eq!((view.hosting.in_step, view.session.votes, &*view.players[0].nickname), (true, 1, "Bob"));
        assert_eq!(view.scene.as_deref(), Some("leaderboard"));
    }
}

#[test]
fn a_plain_poll_keeps_its_votes_for_a_week_unless_it_is_reworded_meanwhile() {
    let mut room = Room::new(0, App::from_toml(POLL).unwrap(), 0);
    let phone = room.phone("ada");
    room.say(phone, json!({"action": "poll", "value": "yes"}));
    room.restart_after(7 * 24, &POLL.replace("'no'", "'no', 'maybe'"));
    assert_eq!(weight(&room.frame(), "poll"), 1);

    room.order(Command::new(Order::Close));
    room.restart_after(7 * 24, &POLL.replace("Tea", "Coffee"));
    assert_eq!((weight(&room.frame(), "poll"), room.frame().closed.len()), (0, 0));
    let answers = json!([["yes", 1, null], ["no", 0, null], ["maybe", 0, null]]);
    assert_eq!(questions(&room.archives()[0]), json!([["Tea?", answers]]));
    room.take_remedy("game/set-aside", |command| command);
    assert_eq!(weight(&room.frame(), "poll"), 1);
    assert!(room.desk().notices.iter().all(|notice| !notice.warning));
}

#[test]
fn resuming_swaps_two_classes_and_mixes_none() {
    let mut room = Room::new(0, show(), 0);
    room.play_prime(&[("Ada", "No")]);
    for _ in 0..2 {
        room.order(Command::new(Order::Afresh));
    }
    assert_eq!(room.desk().session.resumable.map(|last| Some(last.at)), Some(room.archives()[0].at));
    room.play_prime(&[("Bob", "No")]);
    for (order, leader) in [(Order::Resume, "Ada"), (Order::Undo, "Bob"), (Order::Resume, "Ada")] {
        room.order(Command::new(order));
        assert_eq!(room.leaders(), json!([[leader, 1]]));
    }
    assert_eq!(
        Vec::from_iter(room.archives().iter().map(|own| players(own)[0][0].clone())),
        ["Ada", "Bob", "Ada", "Bob"]
    );
}

#[test]
fn the_lock_is_the_whole_shows() {
    let other = |name: &str| App::from_toml(POLL.replace("game", name)).unwrap();
    let mut world = World::new(0);
    let apps = [game(""), other("second"), other("third")];
    let host = world.add_server(Class::Medium, |config| config.hosting = apps.map(Hosting::new).into());
    let mut room = Room { world, host, servers: Vec::new(), crowd: Vec::new() };
    room.run(secs(2));
    let steps = [
        (Order::Lock, "second", true),
        (Order::Afresh, "game", true),
        (Order::Unlock, "third", false),
        (Order::Resume, "game", false),
        (Order::Lock, "third", true),
        (Order::Resume, "game", true),
    ];
    for (number, (order, app, is_locked)) in steps.into_iter().enumerate() {
        room.order(Command::new(order).app(app));
        let hosted = room.world.server(host).hosted();
        assert_eq!(Vec::from_iter(hosted.iter().map(|(_, view)| view.controls.locked)), [is_locked; 3]);
        let newcomer = room.phone(&number.to_string());
        assert_eq!(room.last(newcomer, "error")["code"] == "locked", is_locked, "after {order:?}");
    }
}

#[test]
fn a_timed_first_question_waits_for_the_operator() {
    let file = "name = 'game'\nscene = [{ question = 'Tea?', choices = ['a', 'b'], correct = 'a', seconds = 5 }]";
    let mut room = Room::new(0, App::from_toml(file).unwrap(), 0);
    let phone = room.phone("ada");
    for order in [Order::Reset, Order::Afresh] {
        room.order(Command::new(order));
        room.run(secs(10));
        room.say(phone, json!({"action": "Tea?", "value": "a"}));
        assert_eq!((weight(&room.frame(), "Tea?"), room.frame().remaining_ms), (1, None));
        assert!(room.desk().scenes[0].is_waiting);
    }
    room.order(Command::new(Order::Open));
    assert!(room.frame().remaining_ms.is_some_and(|left| left > 4000));
    room.run(secs(5));
    assert_eq!(room.frame().closed, ["Tea?"]);
}

#[test]
fn a_host_that_missed_the_end_of_last_weeks_class_brings_none_of_it_into_this_weeks() {
    let (mut room, standby) = standby::pair(&[show()]);
    room.servers.clear();
    room.go("keys");
    room.world.kill(standby);
    room.play_prime(&[("Ada", "No")]);
    let fuller = std::mem::replace(&mut room.host, standby);
    room.world.kill(fuller);
    room.restart_after(7 * 24, SHOW);
    room.world.restart(fuller, |_| {});
    room.run(secs(6));
    let desk = room.desk();
    assert_eq!((desk.hosting.in_step, desk.session.votes, desk.players.len()), (true, 0, 0));
    assert_eq!((desk.scene.as_deref(), desk.scenes[1].is_revealed), (Some("play"), false));
    assert_eq!(players(&room.archives()[0])[0][0], "Ada");
    room.take_remedy("game/idle", |command| command);
    assert_eq!(room.leaders(), json!([["Ada", 1]]));
}

#[test]
fn a_host_that_missed_a_whole_session_mixes_its_rehearsal_into_no_other() {
    for (last, is_stale_first) in [Order::Undo, Order::Resume].into_iter().flat_map(|own| [(own, false), (own, true)]) {
        let (mut room, stale) = standby::pair(&[show()]);
        room.servers.clear();
        room.play_prime(&[("Dummy", "No")]);
        room.world.kill(stale);
        room.order(Command::new(Order::Afresh));
        room.play_prime(&[("Ada", "No")]);
        room.order(Command::new(Order::Afresh));
        if last == Order::Undo {
            room.order(Command::new(last));
        }
        let mut late = stale;
        if is_stale_first {
            late = std::mem::replace(&mut room.host, stale);
            room.world.kill(late);
            room.restart_after(0, SHOW);
        }
        room.world.restart(late, |_| {});
        room.run(secs(6));
        if last == Order::Resume {
            room.order(Command::new(last));
        }
        assert_eq!(room.leaders(), json!([["Ada", 1]]), "{last:?}, and the stale host first: {is_stale_first}");
    }
}

#[test]
fn another_question_under_an_old_name_finds_the_old_votes_archived() {
    let mut room = Room::new(0, App::from_toml(POLL).unwrap(), 0);
    let phone = room.phone("ada");
    room.say(phone, json!({"action": "poll", "value": "yes"}));
    room.restart_after(1, &POLL.replace("Tea?", "Which day?").replace("'yes', 'no'", "'Mon', 'Tue'"));
    assert_eq!(questions(&room.archives()[0]), json!([["Tea?", [["yes", 1, null], ["no", 0, null]]]]));
}

#[test]
fn an_archive_has_the_scores_that_the_room_saw_after_a_question_was_mended() {
    let next_week = "name = 'game'\nscene = [{ question = 'Tea?', choices = ['a', 'b'] }]";
    let misspelt = SHOW.replace(r#""No""#, r#""Ni""#);
    let misjudged = SHOW.replace("Is 9", "Is  9").replace(r#"correct = "No""#, r#"correct = "Yes""#);
    for (file, answer) in [(misspelt, "Ni"), (misjudged, "No")] {
        let mut room = Room::new(0, App::from_toml(file).unwrap(), 0);
        room.play_prime(&[("Ada", answer)]);
        room.edit(SHOW);
        room.order(Command::new(Order::Move).action("prime").from_choice("Ni").value("No"));
        room.order(Command::new(Order::Reveal).action("prime"));
        assert_eq!(room.leaders(), json!([["Ada", 1]]));
        room.edit(next_week);
        room.order(Command::new(Order::Afresh));
        assert_eq!(players(&room.archives()[0]), json!([["Ada", 1, [["Is 9 prime?", ["No"], true]]]]));
    }
}

#[test]
fn a_question_that_is_asked_again_under_another_name_gives_nobody_two_points() {
    let mut room = Room::new(0, show(), 0);
    let phones = room.play_prime(&[("Ada", "No"), ("Bob", "No")]);
    room.edit(&SHOW.replace(r#"name = "prime""#, r#"name = "mended""#));
    room.go("mended");
    room.say(phones[0], json!({"action": "mended", "value": "No"}));
    room.order(Command::new(Order::Afresh));
    assert_eq!(Vec::from_iter(room.archives()[0].scores.iter().map(|player| player.score)), [1, 1]);
}

#[test]
fn a_nickname_that_a_server_has_held_up_does_not_come_into_the_next_session() {
    let mut room = Room::new(0, show(), 1);
    let phone = room.phone("dummy");
    room.world.cut(room.host, room.servers[0]);
    room.say(phone, json!({"nickname": "Dummy", "seq": 1}));
    room.order(Command::new(Order::Afresh));
    room.world.heal();
    room.run(secs(5));
    assert_eq!((room.desk().players.len(), &room.last(phone, "error")["code"]), (0, &json!("closed")));
}

#[test]
fn a_copy_of_a_nickname_that_reaches_the_other_side_of_a_partition_does_not_outlast_its_session() {
    for (afresh_side, is_healed_first) in [(0, false), (1, false), (0, true), (1, true)] {
        let case = format!("afresh on side {afresh_side}, healed first: {is_healed_first}");
        let (mut room, standby) = standby::pair(&[show()]);
        let hosts = [room.host, standby];
        let links =
            hosts.map(|host| room.socket(host, json!({"id": "ada", "run": "r", "ballots": true, "scenes": true})));
        room.run(secs(1));
        room.world.cut(hosts[0], hosts[1]);
        room.run(secs(4));
        room.say(links[afresh_side], json!({"nickname": "Dummy", "seq": 1}));
        room.world.command(hosts[afresh_side], Command::new(Order::Afresh)).unwrap();
        room.run(secs(1));
        if is_healed_first {
            room.world.heal();
            room.run(secs(5));
        }
        room.say(links[1 - afresh_side], json!({"nickname": "Dummy", "seq": 1}));
        room.world.heal();
        room.run(secs(5));

        let nicknames = |room: &Room| links.map(|link| room.last(link, "standing")["nickname"].clone());
        assert_eq!(nicknames(&room), [Json::Null, Json::Null], "{case}");
        room.order(Command::new(Order::Undo));
        room.run(secs(1));
        assert_eq!(nicknames(&room), ["Dummy", "Dummy"], "{case}");
    }
}

#[test]
fn a_nickname_of_a_resumed_session_is_not_taken_for_a_late_copy() {
    let (mut room, standby) = standby::pair(&[show()]);
    room.servers.clear();
    room.world.kill(standby);
    room.world.wipe_disk(standby);
    let phone = room.socket(room.host, json!({"id": "ann", "run": "r", "ballots": true, "scenes": true}));
    room.go("prime");
    room.say(phone, json!({"action": "prime", "value": "No"}));
    room.say(phone, json!({"nickname": "Ann", "seq": 1}));
    room.order(Command::new(Order::Afresh));
    room.say(phone, json!({"nickname": "Annie", "seq": 2}));
    for command in [Command::new(Order::Resume), Command::new(Order::Unname).value("Ann"), Command::new(Order::Undo)] {
        room.order(command);
    }

    room.world.restart(standby, |_| {});
    room.run(secs(4));
    room.world.kill(room.host);
    room.host = standby;
    room.run(secs(4));

    assert_eq!(json!(room.desk().players)[0]["nickname"], "Ann");
}

#[test]
fn votes_that_were_reset_while_a_host_was_away_do_not_come_back_into_the_ended_session() {
    for is_stale_first in [false, true] {
        let (mut room, stale) = standby::pair(&[game("")]);
        room.servers.clear();
        let [dummy, ada] = ["dummy", "ada"].map(|id| room.phone(id));
        room.say(dummy, json!({"action": "poll", "value": "no"}));
        room.world.kill(stale);
        room.order(Command::new(Order::Reset));
        room.say(ada, json!({"action": "poll", "value": "yes"}));
        room.order(Command::new(Order::Afresh));
        let mut late = stale;
        if is_stale_first {
            late = std::mem::replace(&mut room.host, stale);
            room.world.kill(late);
            room.world.restart(stale, |_| {});
            room.run(secs(3));
        }
        room.world.restart(late, |_| {});
        room.run(secs(6));
        assert_eq!(room.archives().last().unwrap().votes(), 1, "the stale host first: {is_stale_first}");
        for expected in [1, 2] {
            room.order(Command::new(Order::Undo));
            assert_eq!(weight(&room.frame(), "poll"), expected, "the stale host first: {is_stale_first}");
        }
    }
}
