//! The rules of the operator's orders.

use std::collections::BTreeSet;

use sage_aggregation::{Action, Datum, Kind, Time, listed, quoted};

use super::{Host, HostedApp};
use crate::outbox::Outbox;
use crate::{Applied, Command, Controls, Forced, Order};

impl Host {
    /// `featured` is the highest that any host has published. If the command is refused, nothing has changed.
    pub fn on_command(
        &mut self,
        now: Time,
        command: &Command,
        featured: u64,
        out: &mut Outbox,
    ) -> Result<Applied, String> {
        let order = command.order;
        if command.group.is_some() && !matches!(order, Order::Freeze | Order::Override | Order::Release) {
            return Err("this order applies to every group; leave out `group`".into());
        }
        let names = listed(self.iter().map(|hosted| hosted.app().name()));
        let latest = self.iter().map(|hosted| hosted.controls.featured).fold(featured, u64::max);
        let chosen: Vec<_> = self.iter_mut().filter(|hosted| matches(&command.app, hosted.app().name())).collect();
        match (&command.app, chosen.len()) {
            (Some(name), 0) => return Err(format!("this node does not host {}; it hosts: {names}", quoted(name))),
            (None, 0) => return Err("this node hosts no app".into()),
            (None, 2..) if !matches!(order, Order::Lock | Order::Unlock) => {
                return Err(format!("give `app`; this node hosts: {names}"));
            }
            _ => {}
        }
        let mut applied = Applied::default();
        for hosted in chosen {
            match order {
                Order::Reset => applied.cleared = hosted.reset(now, &command.action, out)?,
                Order::Show => {
                    hosted.controls.featured = hosted.ballots.wall_clock_ms(now).max(latest.saturating_add(1))
                }
                Order::Lock | Order::Unlock => hosted.controls.locked = order == Order::Lock,
                _ => hosted.controls = hosted.controls_after(command)?,
            }
            if order != Order::Reset {
                applied.controls.insert(hosted.app().name().into(), hosted.controls.clone());
            }
        }
        out.request_upkeep();
        Ok(applied)
    }
}

impl HostedApp {
    /// Voids the ballots of `action`, or of every action, and says how many there were.
    fn reset(&mut self, now: Time, action: &Option<String>, out: &mut Outbox) -> Result<usize, String> {
        let (app, round) = (&self.settings.app, self.ballots.wall_clock_ms(now));
        let known = app.ballots().chain(self.ballots.actions());
        let names: BTreeSet<String> = known.filter(|name| matches(action, name)).map(Into::into).collect();
        if let Some(action) = action.as_ref().filter(|_| names.is_empty()) {
            return Err(format!("{} has no ballot named {}", quoted(app.name()), quoted(action)));
        }
        let cleared = names.iter().map(|name| self.ballots.reset(name, round)).sum();
        self.ballots.store(app, self.tag, out);
        Ok(cleared)
    }

    /// The controls after an order that is about results.
    fn controls_after(&self, command: &Command) -> Result<Controls, String> {
        let (order, mut controls) = (command.order, self.controls.clone());
        let is_about_ballots = matches!(order, Order::Open | Order::Close | Order::Hide | Order::Reveal);
        // Any result can be hidden, if it is named.
        let takes_any = !is_about_ballots || (matches!(order, Order::Hide | Order::Reveal) && command.action.is_some());
        let groups = self.app().groups().iter().filter(|group| matches(&command.group, &group.name));
        let chosen: Vec<_> = (groups.flat_map(|group| group.actions.iter().map(|action| (&group.name, action))))
            .filter(|(_, action)| {
                matches(&command.action, action.name()) && (takes_any || action.kind() == Kind::Ballot)
            })
            .collect();
        if chosen.is_empty() {
            let what = if is_about_ballots { "ballot" } else { "group and action" };
            return Err(format!("{} has no such {what}", quoted(self.app().name())));
        }
        for (group, action) in chosen {
            let name = action.name().to_owned();
            let is_replaced =
                |forced: &mut Forced| !is_about_ballots && (&forced.group, &forced.action) == (group, &name);
            let held = controls.forced.extract_if(.., is_replaced).last();
            let force = |value, tally| Forced { group: group.clone(), action: name.clone(), value, tally };
            match order {
                Order::Open => drop(controls.closed.remove(&name)),
                Order::Close => drop(controls.closed.insert(name)),
                Order::Reveal => drop(controls.hidden.remove(&name)),
                Order::Hide => drop(controls.hidden.insert(name)),
                Order::Override => controls.forced.push(force(read_override(action, command.value.as_ref())?, None)),
                Order::Freeze => {
                    let shown = self.last_frame.outcome(group, &name).filter(|_| action.kind() != Kind::Discrete);
                    let shown = shown.cloned().unwrap_or_default();
                    controls.forced.push(held.unwrap_or_else(|| force(shown.value, shown.tally)));
                }
                _ => {}
            }
        }
        Ok(controls)
    }
}

fn matches(wanted: &Option<String>, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}

/// Text is read as a choice, or else as numbers in JSON or with commas between.
fn read_override(action: &Action, given: Option<&Datum>) -> Result<Datum, String> {
    let given = given.filter(|given| !given.is_null()).ok_or("give a `value`")?;
    if action.kind() == Kind::Discrete {
        return Err(format!("{} is a press; it can be frozen, but has no value to set", quoted(action.name())));
    }
    let texts = given.as_str().into_iter().flat_map(|text| [text.to_owned(), format!("[{text}]")]);
    let mut readings = [given.clone()].into_iter().chain(texts.filter_map(|text| serde_json::from_str(&text).ok()));
    let refusal = || action.read(given).err().map(|error| error.to_string()).unwrap_or_default();
    readings.find_map(|datum| action.read(&datum).ok()?).map(|value| action.write(value)).ok_or_else(refusal)
}
