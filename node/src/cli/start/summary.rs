//! What the device is doing, as its start page and the Android app's notification say it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sage_aggregation::{listed, quoted};
use sage_overlay::{HostRole, Server, ShowId, Status};
use serde::Serialize;

use super::launcher::{Launcher, Role};
use crate::Node;
use crate::text::qr::with_code;

#[derive(Default, Serialize)]
pub(super) struct Summary {
    /// The node's `/status`, unless the device is paused.
    status: Option<Status>,
    /// Where this device's browser reaches the node.
    local_url: String,
    /// Whether no other device can reach the node.
    is_offline: bool,
    own_show: Option<OwnShow>,
    other_shows: Vec<OtherShow>,
    /// What the device does for the other shows, a sentence each.
    duties: Vec<String>,
    /// Whether the device makes the frames of another's show.
    is_carrying: bool,
}

#[derive(Serialize)]
struct OwnShow {
    title: String,
    /// A demo has none.
    file: Option<PathBuf>,
    join_url: String,
    /// The projector page, with the join code and the token for cues.
    screen_url: String,
    people: u32,
    /// The devices that wait to be accepted.
    offers: usize,
}

#[derive(Serialize)]
struct OtherShow {
    id: ShowId,
    host: String,
    apps: Vec<String>,
    play_url: String,
    /// Whether this device carries the show as crew, and so has its desk.
    has_desk: bool,
}

impl Summary {
    pub fn of(launcher: &Launcher) -> Self {
        let (role, node) = launcher.current();
        node.and_then(|node| Self::of_node(&node, &role)).unwrap_or_default()
    }

    /// One line for a notification.
    pub fn headline(&self) -> String {
        match (&self.own_show, self.duties.first()) {
            (Some(show), _) => format!("Hosting {}", show.title),
            (None, Some(duty)) => duty.clone(),
            (None, None) if self.status.is_some() => "Ready to help a show".into(),
            (None, None) => "Not helping".into(),
        }
    }

    /// Whether any show would notice if the device slept.
    pub fn is_needed(&self) -> bool {
        self.own_show.is_some() || !self.other_shows.is_empty()
    }

    fn of_node(node: &Node, role: &Role) -> Option<Self> {
        let ask = |server: &Server, _| (server.status(), server.own_show(), server.carried_desks());
        let (status, own_id, desks) = node.driver.handle.ask(ask)?;
        let own_id = Some(own_id).filter(|_| role.has_own_show());
        let mut shows = BTreeMap::new();
        for app in status.apps.iter().filter(|app| app.live && Some(app.show) != own_id) {
            let host = status.nodes.iter().find(|node| node.id == app.host).map(|node| node.label.clone());
            let has_desk = desks.iter().any(|&(show, _)| show == app.show);
            let play_url = format!("{}/?show={}", node.local_url(), app.show);
            let new = OtherShow { id: app.show, host: host.unwrap_or_default(), apps: Vec::new(), play_url, has_desk };
            shows.entry(app.show).or_insert(new).apps.push(app.name.clone());
        }
        for show in &status.waiting {
            // A guest takes no people.
            let Some(play_url) = show.http.map(|http| format!("http://{http}/?show={}", show.show)) else { continue };
            let (host, apps) = (show.host.clone(), show.apps.clone());
            shows.entry(show.show).or_insert(OtherShow { id: show.show, host, apps, play_url, has_desk: false });
        }
        Some(Self {
            local_url: node.local_url(),
            is_offline: node.frontend.is_offline(),
            own_show: OwnShow::of(node, role),
            other_shows: shows.into_values().collect(),
            duties: duties(&status, own_id),
            is_carrying: own_id.is_none() && status.hosting.iter().any(|app| app.role == HostRole::Active),
            status: Some(status),
        })
    }
}

impl OwnShow {
    fn of(node: &Node, role: &Role) -> Option<Self> {
        let app = node.apps.all().pop()?;
        let ask = |server: &Server, _| (server.host_health(), server.crew(server.own_show()));
        let (hosted, crew) = node.driver.handle.ask(ask)?;
        let groups = hosted.iter().flat_map(|health| health.frame.groups.values());
        let link = |url: String| app.join_code().map_or(url.clone(), |code| with_code(&url, code));
        Some(Self {
            title: app.published.outline().title.unwrap_or(app.name().into()),
            file: if let Role::Hosting(path) = role { Some(path.clone()) } else { None },
            join_url: link(node.url()),
            screen_url: link(node.local_url() + "/screen") + node.token.cue_fragment().as_str(),
            people: groups.map(|group| group.population).sum(),
            offers: crew.devices.iter().filter(|device| device.offer.is_some()).count(),
        })
    }
}

fn duties(status: &Status, own_show: Option<ShowId>) -> Vec<String> {
    let mut duties = Vec::new();
    for hosting in status.hosting.iter().filter(|_| own_show.is_none()) {
        let app = quoted(&hosting.app);
        match hosting.role {
            HostRole::Active => duties.push(format!("Carrying {app} in place of its host")),
            HostRole::Standby => duties.push(format!("Standing by to carry {app} if its host fails")),
            _ => {}
        }
    }
    for show in &status.waiting {
        let code = show.code.as_ref().map(|code| format!(", with the code {code}")).unwrap_or_default();
        duties.push(format!("Waiting for {} to accept this node for {}{code}", show.host, listed(&show.apps)));
    }
    let is_live = |show: ShowId| status.apps.iter().any(|app| app.show == show && app.live);
    let others = status.tasks.iter().filter(|task| Some(task.show) != own_show && is_live(task.show));
    let held = others.filter(|task| task.holders.contains(&status.id));
    duties.extend(held.map(|task| format!("Adding up the group {} of {}", quoted(&task.group), quoted(&task.app))));
    if own_show.is_none() && status.clients > 0 {
        duties.push(format!("Connected to {} phone{}", status.clients, if status.clients == 1 { "" } else { "s" }));
    }
    duties
}
