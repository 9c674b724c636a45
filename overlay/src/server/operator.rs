//! What only a server's own program can have it do. What a call causes comes out with the next input.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Time, quoted};

use super::Server;
use crate::host::Host;
use crate::settings::Settings;
use crate::tickets::Stubs;
use crate::wire::{Message, Rumour};
use crate::{App, Controls, HostView};

impl Server {
    /// Voids the ballots of `action`, or of every action, in an app that this server hosts. `round` names
    /// the round that begins. It says how many ballots there were.
    pub fn reset(&mut self, now: Time, app: &str, action: Option<&str>, round: u64) -> Result<usize, String> {
        let host = hosted(&mut self.hosts, app)?;
        let known = host.settings.app.ballots().chain(host.ballots().actions());
        let names: BTreeSet<String> =
            known.filter(|&name| action.is_none_or(|action| action == name)).map(Into::into).collect();
        if let Some(action) = action.filter(|_| names.is_empty()) {
            return Err(format!("{} has no ballot named {}", quoted(app), quoted(action)));
        }
        self.chores.hurry(now);
        Ok(names.into_iter().map(|name| host.reset(&name, round, &mut self.out)).sum())
    }

    /// Whether a reset has yet to reach the disk.
    pub fn is_resetting(&self) -> bool {
        self.hosts.iter().any(|host| host.ballots().is_resetting())
    }

    /// The apps that it hosts.
    pub fn hosted(&self) -> Vec<(App, HostView)> {
        self.hosts.iter().map(|host| (host.settings.app.clone(), host.view())).collect()
    }

    /// Sets the operator's switches of an app that this server hosts.
    pub fn control(&mut self, now: Time, app: &str, controls: Controls) -> Result<(), String> {
        hosted(&mut self.hosts, app)?.controls = controls;
        self.chores.hurry(now);
        Ok(())
    }

    /// Publishes a new version of an app that this server hosts. `ticket_secret` is for one that asks for tickets.
    pub fn update(&mut self, now: Time, app: App, ticket_secret: Option<[u8; 32]>) -> Result<(), String> {
        let host = hosted(&mut self.hosts, app.name())?;
        host.can_run(&app)?;
        host.ticket_secret = ticket_secret.unwrap_or(host.ticket_secret);
        let (old, stubs) = (&host.settings, Stubs::of(&app, &host.ticket_secret));
        let (counter, layout) = (old.counter + 1, old.layout + u32::from(!app.has_layout_of(&old.app)));
        let settings = Arc::new(Settings { host: old.host, epoch: old.epoch, counter, layout, app, stubs });
        host.adopt(now, settings.clone());
        self.catalog.publish(now, settings.clone(), settings.sign(&self.identity));
        self.members.own_mut().hosting = self.hosts.iter().map(|host| host.tag).collect();
        let own = self.catalog.announcements(now, Some(settings.host));
        for announcement in own.filter(|announcement| announcement.tag == settings.tag()).collect::<Vec<_>>() {
            self.out.send_all(self.links.all().map(|(link, ..)| link), &Message::Settings(announcement.clone()));
            self.gossip(&Rumour::Settings(announcement));
        }
        self.chores.hurry(now);
        Ok(())
    }

    /// Emits a recorded frame of an app that this server hosts as [`crate::Hosting::replayed`].
    pub fn replay(&mut self, frame: Arc<Frame>) -> Result<(), String> {
        hosted(&mut self.hosts, &frame.app)?.emit(frame, Duration::ZERO, &mut self.out);
        Ok(())
    }

    /// While its battery is low, it offers half its capacity.
    pub fn set_low_battery(&mut self, is_low: bool) {
        if std::mem::replace(&mut self.fitness.low_battery, is_low) != is_low {
            let own = &mut self.members.own_mut().proposal;
            self.fitness.limit(own);
            let (state, capacity) = (if is_low { "low" } else { "no longer low" }, own.capacity);
            self.out.tell(format!("the battery is {state}, so this device's capacity is now {capacity}"));
            self.members.changed = true;
        }
    }

    /// From now on it holds these tasks, as (app, index of the group), whatever it would choose. The simulator compares
    /// strategies by this.
    pub fn pin<'a>(&mut self, tasks: impl IntoIterator<Item = (&'a str, usize)>) {
        let id = |(app, group): (&str, usize)| Some(self.services.get(app)?.settings.tasks().nth(group)?.id);
        self.herald.pinned = Some(tasks.into_iter().filter_map(id).collect());
    }
}

fn hosted<'a>(hosts: &'a mut [Host], app: &str) -> Result<&'a mut Host, String> {
    let host = hosts.iter_mut().find(|host| host.settings.app.name() == app);
    host.ok_or_else(|| format!("this node does not host {}", quoted(app)))
}
