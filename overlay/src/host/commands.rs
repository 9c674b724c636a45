//! The rules of the operator's orders.

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::{Action, Datum, Kind, Time, listed, quoted};

use super::{Host, HostedApp};
use crate::app::fields::suggest;
use crate::machine::Outbox;
use crate::show::{Applied, Command, Order, Switch};
use crate::wire::HostRole;
use crate::{limits, millis};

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
        let fades = matches!(order, Order::Override | Order::Release);
        if command.group.is_some() && !fades && !matches!(order, Order::Freeze | Order::Press | Order::Cue) {
            return Err("this order applies to every group; leave out `group`".into());
        } else if !command.fade.is_zero() && !fades {
            return Err("only an override and a release can fade; leave out `fade_ms`".into());
        } else if command.fade > millis(limits::FADE_MS) {
            return Err(format!("`fade_ms` can be up to {}", limits::FADE_MS));
        } else if order == Order::Cue && (command.action.is_some() || command.value.is_some()) {
            return Err(
                "a cue has no `action` or `value`; give `text`, `color`, `vibrate_ms`, `data` or `pattern`".into()
            );
        }
        let names = listed(self.iter().map(|hosted| hosted.app().name()));
        let latest = self.iter().map(|hosted| hosted.controls().featured).fold(featured, u64::max);
        let chosen: Vec<_> = self.iter_mut().filter(|hosted| matches(&command.app, hosted.app().name())).collect();
        match (&command.app, chosen.len()) {
            (Some(name), 0) => return Err(format!("this node does not host {}; it hosts: {names}", quoted(name))),
            (None, 0) => return Err("this node hosts no app".into()),
            (None, 2..) if !matches!(order, Order::Lock | Order::Unlock | Order::Arm | Order::Disarm) => {
                return Err(format!("give `app`; this node hosts: {names}"));
            }
            _ => {}
        }
        if let Some(waiting) = chosen.iter().find(|hosted| hosted.is_third_in_line()) {
            return Err(format!(
                "this host of {} only waits in line; give the order on the active one",
                quoted(waiting.app().name())
            ));
        }
        let mut applied = Applied::default();
        for hosted in chosen {
            let mut switches = Vec::new();
            match order {
                Order::Reset => applied.cleared = hosted.reset(now, &command.action)?,
                Order::Move => applied.moved = hosted.obey_move(command)?,
                Order::Next | Order::Back | Order::Go => hosted.change_scene(now, command)?,
                Order::Afresh => applied.cleared = hosted.start_afresh(hosted.journal.order_time(now), true, out),
                Order::Unname => hosted.remove_nickname(now, command.value.as_ref().and_then(Datum::as_str))?,
                Order::Show => {
                    switches.push(Switch::Featured(hosted.journal.millis_at(now).max(latest.saturating_add(1))))
                }
                Order::Lock | Order::Unlock => switches.push(Switch::Locked(order == Order::Lock)),
                Order::Arm | Order::Disarm => switches.push(Switch::Armed(Some(order == Order::Arm))),
                Order::Cue => switches.push(hosted.cue_switch(command)?),
                Order::Press => hosted.fire(now, command, out)?,
                _ => switches = hosted.switches_of(now, command)?,
            }
            for switch in switches {
                match switch {
                    Switch::Opened(name) => hosted.reopen(now, &name),
                    Switch::Revealed(name) => hosted.reveal(now, name),
                    other => hosted.journal.set(now, other),
                }
            }
            hosted.follow_scene(now);
            if !matches!(order, Order::Reset | Order::Move) {
                applied.controls.insert(hosted.app().name().into(), hosted.controls().clone());
            }
            hosted.report_key_controls(out);
            hosted.store(out);
        }
        Ok(applied)
    }

    /// Takes a notice about any app off the desk, and says whether there was one with this id.
    pub fn dismiss(&mut self, id: &str) -> bool {
        self.iter_mut().any(|hosted| hosted.dismiss(id))
    }
}

impl HostedApp {
    /// Whether an order would go into a journal that is not the show's.
    fn is_third_in_line(&self) -> bool {
        self.succession.role == HostRole::Waiting && self.succession.can_pair && self.succession.last_tick.is_some()
    }

    /// Voids the ballots and the total of `action`, or of every action, and says how many ballots there were.
    fn reset(&mut self, now: Time, action: &Option<String>) -> Result<usize, String> {
        let (app, round) = (&self.settings.app, self.journal.order_time(now));
        let known = app.ballots().chain(self.journal.ledger().actions());
        let names: BTreeSet<String> = known.filter(|name| matches(action, name)).map(Into::into).collect();
        let is_press = |name: &str| app.actions().any(|own| own.name() == name && own.kind() == Kind::Discrete);
        if let Some(action) = action.as_ref().filter(|action| names.is_empty() && !is_press(action)) {
            return Err(format!("{} has no ballot named {}, and no such press", quoted(app.name()), quoted(action)));
        }
        for totals in Arc::make_mut(&mut self.last_frame).totals.values_mut() {
            totals.retain(|name, _| !matches(action, name));
        }
        let cleared = names.iter().map(|name| self.begin_round(name, round)).sum();
        for name in Vec::from_iter(names.into_iter().filter(|name| self.closes_by_itself(name))) {
            self.reopen(now, &name);
        }
        Ok(cleared)
    }

    fn obey_move(&mut self, Command { action, from, value, .. }: &Command) -> Result<usize, String> {
        let (Some(action), Some(from), Some(to)) = (action, from, value) else {
            return Err("give `action`, the choice to move `from`, and a `value` to move to".into());
        };
        let own = self.app().ballot(action);
        let own = own.ok_or_else(|| format!("{} has no ballot named {}", quoted(self.app().name()), quoted(action)))?;
        own.read(to).map_err(|error| error.to_string())?.ok_or("give a `value`")?;
        if own.read(&from.as_str().into()).is_ok() {
            return Err(format!("{} is still a choice, and its votes are the voters' own", quoted(from)));
        }
        self.journal.await_as_order();
        Ok(self.move_votes(action, from, to))
    }

    pub(super) fn check_group(&self, name: &str) -> Result<(), String> {
        let known = self.app().groups().iter().map(|group| group.name.as_str());
        let unknown =
            || format!("{} has no group {}; {}", quoted(self.app().name()), quoted(name), suggest(name, known));
        self.app().group_named(name).map(drop).ok_or_else(unknown)
    }

    /// The groups' names and the actions that `command` names, or leaves open.
    pub(super) fn results_named(&self, command: &Command) -> impl Iterator<Item = (&str, &Action)> {
        let groups = self.app().groups().iter().filter(|group| matches(&command.group, &group.name));
        let all = groups.flat_map(|group| group.actions.iter().map(|action| (group.name.as_str(), action)));
        all.filter(|(_, action)| matches(&command.action, action.name()))
    }

    /// The switches that an order about results sets.
    fn switches_of(&self, now: Time, command: &Command) -> Result<Vec<Switch>, String> {
        let order = command.order;
        let is_about_ballots = matches!(order, Order::Open | Order::Close | Order::Hide | Order::Reveal);
        // Any result can be hidden, if it is named.
        let takes_any = !is_about_ballots || (matches!(order, Order::Hide | Order::Reveal) && command.action.is_some());
        let chosen = Vec::from_iter(self.results_named(command).filter(|(_, action)| {
            let is_meant = command.action.is_some() || order == Order::Release || self.is_current(action.name());
            is_meant && (takes_any || action.kind() == Kind::Ballot)
        }));
        if chosen.is_empty() {
            let what = if is_about_ballots { "ballot" } else { "group and action" };
            let place = if command.action.is_none() && self.scene().is_some() { " in this scene" } else { "" };
            return Err(format!("{} has no such {what}{place}", quoted(self.app().name())));
        }
        let switch = |(group, action): (&str, &Action)| match order {
            Order::Open => Ok(Switch::Opened(action.name().into())),
            Order::Close => Ok(Switch::Closed(action.name().into())),
            Order::Reveal => Ok(Switch::Revealed(action.name().into())),
            Order::Hide => Ok(Switch::Hidden(action.name().into())),
            _ => self.force(now, command, group, action),
        };
        chosen.into_iter().map(switch).collect()
    }
}

fn matches(wanted: &Option<String>, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}
