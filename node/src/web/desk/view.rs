//! What the desk shows.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use sage_aggregation::quoted;
use sage_overlay::{App, CrewView, DeskGrant, DeskNotice, HostView, Outline, Server, Status};
use serde::Serialize;

use super::DeskToken;
use crate::app::outputs::Output;
use crate::system::clock;
use crate::web::{Context, Failure, json};

#[derive(Serialize)]
struct DeskState {
    url: String,
    /// The projector page, with the token for cues.
    screen: String,
    status: Status,
    apps: Vec<HostedApp>,
    /// All that is wrong, with the text of each notice that is a warning.
    warnings: Vec<String>,
    notices: Vec<DeskNotice>,
    other_hosts: Vec<SocketAddr>,
    crew: CrewView,
}

#[derive(Serialize)]
struct HostedApp {
    outline: Outline,
    host: HostView,
    outputs: Vec<String>,
    /// Whether the app's keys are armed, if it has any.
    armed: Option<bool>,
}

/// `/desk/others`: where a page that has this token can go on.
pub(super) async fn others(
    State(context): State<Arc<Context>>,
    Extension(grant): Extension<DeskGrant>,
) -> Result<Response, Failure> {
    Ok(json(&context.ask(move |server| server.other_desks(grant)).await?))
}

/// `/desk/timing`: the last few minutes of each app.
pub(super) async fn timing(
    State(context): State<Arc<Context>>,
    Extension(DeskGrant { show, .. }): Extension<DeskGrant>,
) -> Result<Response, Failure> {
    Ok(json(&context.ask(move |server| server.timing(clock::now(), show)).await?))
}

/// `/desk/state`.
pub(super) async fn state(
    State(context): State<Arc<Context>>,
    Extension(DeskGrant { show, .. }): Extension<DeskGrant>,
    Extension(token): Extension<DeskToken>,
) -> Result<Response, Failure> {
    let ask = move |server: &Server| {
        (server.status(), server.hosted(), server.lost_servers(), server.other_hosts(show), server.crew(show))
    };
    let (mut status, mut hosted, mut notices, other_hosts, crew) = context.ask(ask).await?;
    // A server that carries one show may serve others.
    let is_among_others =
        status.show != Some(context.ask(Server::own_show).await?) && status.apps.iter().any(|app| app.show != show);
    let query = if is_among_others { format!("?show={show}") } else { String::new() };
    status.keep_show(show);
    hosted.retain(|(_, view)| view.show == show);
    notices.extend(crew.notices.iter().cloned());
    let frontend = &context.frontend;
    notices.extend(hosted.iter().flat_map(|(_, view)| view.notices.clone()));
    let mut warnings = context.desk.warnings.all();
    if frontend.is_offline() {
        warnings.push("No phone can reach this computer. Join the venue's Wi-Fi, or start a hotspot.".into());
    }
    if !frontend.pages.are_embedded() {
        warnings.extend(context.desk.apps.all().iter().flat_map(|app| app.doubts()));
    }
    warnings.extend(about_nodes(&status));
    warnings.extend(hosted.iter().flat_map(|(_, view)| about_app(view)));
    warnings.extend(notices.iter().filter(|notice| notice.warning).map(|notice| notice.text.clone()));
    let app = |(app, host): (Arc<App>, HostView)| {
        let outputs = context.desk.apps.get(app.name()).map(|own| own.local.outputs.clone()).unwrap_or_default();
        HostedApp {
            outline: app.outline_in(host.scene.as_deref()),
            armed: outputs.iter().find_map(Output::keys).map(|keys| keys.is_armed(host.controls.armed)),
            host,
            outputs: outputs.iter().map(Output::name).collect(),
        }
    };
    Ok(json(&DeskState {
        url: if is_among_others { format!("{}/{query}", frontend.url().trim_end_matches('/')) } else { frontend.url() },
        screen: format!("/screen{query}{}", token.cue_fragment()),
        status,
        apps: hosted.into_iter().map(app).collect(),
        warnings,
        notices,
        other_hosts,
        crew,
    }))
}

fn about_nodes(status: &Status) -> Vec<String> {
    let mut warnings = Vec::new();
    for node in &status.nodes {
        if let Some(period) = node.longest_period_ms {
            let name = quoted(&node.label);
            warnings.push(format!("Node {name} cannot keep up, so its phones send only every {period} ms. Start sage-node on another laptop."));
        }
    }
    if status.nodes.iter().any(|node| node.replication_limit != status.nodes[0].replication_limit) {
        warnings.push("The nodes have different values of --replication-limit. Give them all the same.".into());
    }
    warnings
}

fn about_app(view: &HostView) -> Vec<String> {
    let mut warnings = view.health.faults.clone();
    warnings.extend(view.health.full_channel.clone());
    warnings.extend_from_slice(&view.standby_warnings);
    warnings.extend_from_slice(&view.shortfalls);
    warnings
}
