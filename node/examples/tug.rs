//! A tug of war: two teams tap, and their phones say who is winning. The show keeps the lead, so it outlasts a restart.

use std::time::Duration;

use sage_node::{Action, AppBuilder, Command, Cue, Error, Frame, Node, Options};

const TEAMS: [&str; 2] = ["red", "blue"];
const WINNING_LEAD: f64 = 30.0;

fn main() -> Result<(), Error> {
    let app = AppBuilder::new("tug").groups(TEAMS).action(Action::press("pull")).build()?;
    let host = Node::host(&Options::default(), [app])?;
    println!("Join at {}", host.url());

    for frame in host.frames() {
        let mut cue = None;
        let has_played = host.step_game("tug", |lead: &mut f64| cue = pull(lead, &frame))?;
        if let Some(cue) = cue.filter(|_| has_played) {
            host.command(Command::cue(cue))?;
        }
    }
    Ok(())
}

/// Moves red's lead by the pulls in `frame`, and gives the news for the phones, if there is any.
fn pull(lead: &mut f64, frame: &Frame) -> Option<Cue> {
    let [red, blue] = TEAMS.map(|team| frame.outcome(team, "pull").and_then(|pulls| pulls.value.as_f64()));
    if red == blue {
        return None;
    }
    *lead += red.unwrap_or(0.0) - blue.unwrap_or(0.0);
    let leader = TEAMS[usize::from(*lead < 0.0)];
    if lead.abs() < WINNING_LEAD {
        return Some(Cue::default().text(&format!("{leader} leads by {}", lead.abs())).color(leader));
    }
    *lead = 0.0;
    let win = Cue::default().text(&format!("{leader} wins!")).pattern([leader, "white"], 120.0);
    Some(win.vibrate(Duration::from_millis(400)))
}
