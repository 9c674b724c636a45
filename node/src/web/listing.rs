//! `/apps`: what a projector page needs to know.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use axum::response::Response;
use percent_encoding::percent_decode_str;
use sage_overlay::{Outline, Server, ShowId, ShowOffer};
use serde::Serialize;

use super::connection::{LocalAddress, RemoteAddress};
use super::pages::Page;
use super::show_query::WantedShow;
use super::{Context, Failure, Frontend, json};

#[derive(Serialize)]
struct Listing {
    url: String,
    offline: bool,
    addresses: Vec<SocketAddr>,
    other_hosts: Vec<SocketAddr>,
    simulated: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    cue_token: Option<String>,
    /// The shows that the request may mean.
    shows: Vec<ShowOffer>,
    /// Whether an address at this node must name the show to lead to it.
    needs_show: bool,
    /// The apps of those shows, and then the others.
    apps: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    outline: Outline,
    show: ShowId,
    screen: Option<String>,
    live: bool,
    locked: bool,
}

pub(super) async fn apps(
    State(context): State<Arc<Context>>,
    Query(wanted): Query<WantedShow>,
    Extension(RemoteAddress(remote)): Extension<RemoteAddress>,
    Extension(local): Extension<LocalAddress>,
) -> Result<Response, Failure> {
    let ip = remote.ip().to_canonical();
    let frontend = context.frontend.clone();
    // Whoever sits at a demo's own machine has typed its address, and has not followed the printed link.
    let may_cue = frontend.is_own_machine(ip) && frontend.pages.are_embedded();
    let cue_token = may_cue.then(|| sage_overlay::cue_token(&context.desk.token.0));
    let list = move |server: &Server, now| {
        let shows = wanted.find(server, now);
        let meant = Vec::from_iter(shows.iter().map(|show| show.id));
        Listing {
            url: frontend.url_beside(local),
            offline: frontend.is_offline(),
            addresses: frontend.addresses(),
            other_hosts: if let [show] = meant[..] { server.other_hosts(show) } else { Vec::new() },
            simulated: frontend.demo.people(),
            cue_token,
            needs_show: WantedShow::default().find(server, now) != shows,
            shows,
            apps: list_apps(server, &frontend, &meant, ip),
        }
    };
    Ok(json(&context.ask_now(list).await?))
}

/// Every app, as a browser at `ip` finds it. Those of the shows that are `meant` come first.
fn list_apps(server: &Server, frontend: &Frontend, meant: &[ShowId], ip: IpAddr) -> Vec<Listed> {
    let statuses = server.app_statuses();
    let mut shows = Vec::from_iter(statuses.iter().map(|status| status.show));
    shows.sort_unstable_by_key(|&show| (!meant.contains(&show), show));
    shows.dedup();
    let listed = |show: ShowId, outline: Outline| {
        let status = statuses.iter().find(|status| status.show == show && status.name == outline.name);
        let own_screen = frontend.pages.path(&outline.name, Page::Screen).filter(|_| show == server.own_show());
        // A page of this node's own may have been deleted since the settings named it.
        let is_there = |url: &String| {
            let file = url.splitn(4, '/').nth(3).map(|file| percent_decode_str(file).decode_utf8_lossy());
            !url.starts_with('/') || file.is_some_and(|file| server.page_file(&outline.name, &file).is_some())
        };
        Listed {
            show,
            screen: own_screen.or_else(|| server.screen_url(show, &outline.name, ip).filter(is_there)),
            live: status.is_some_and(|status| status.live),
            locked: status.is_some_and(|status| status.locked),
            outline,
        }
    };
    shows.into_iter().flat_map(|show| server.outlines(show).into_iter().map(move |app| listed(show, app))).collect()
}
