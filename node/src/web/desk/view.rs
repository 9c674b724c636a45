//! What the desk shows, and the results as a file.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use sage_aggregation::{Datum, quoted};
use sage_overlay::{App, HostView, Status};
use serde::Deserialize;
use serde_json::json;

use crate::text;
use crate::web::{Context, Failure, json};

#[derive(Deserialize)]
pub(super) struct Filter {
    app: Option<String>,
}

/// `/desk/state`.
pub(super) async fn state(State(context): State<Arc<Context>>) -> Result<Response, Failure> {
    let (status, hosted) = context.ask(|server| (server.status(), server.hosted())).await?;
    let mut warnings = context.frontend.desk.warnings.all();
    warnings.extend(
        context
            .frontend
            .is_offline()
            .then(|| "No phone can reach this computer. Join the venue's Wi-Fi, or start a hotspot.".into()),
    );
    warnings.extend(about_nodes(&status));
    warnings.extend(hosted.iter().flat_map(|(_, view)| about_app(&status, view)));
    let apps = context.frontend.apps.lock().clone();
    let app = |(app, view): &(App, HostView)| {
        let outputs = apps.iter().filter(|own| own.name() == app.name()).flat_map(|own| &own.local.outputs);
        json!({"outline": app.outline(), "host": view, "outputs": Vec::from_iter(outputs.map(|output| output.name()))})
    };
    Ok(json(
        &json!({"url": context.frontend.url(), "status": status, "apps": Vec::from_iter(hosted.iter().map(app)), "warnings": warnings}),
    ))
}

fn about_nodes(status: &Status) -> impl Iterator<Item = String> {
    let overloaded = status.nodes.iter().filter_map(|node| {
        let (name, period) = (node.id.short(), node.longest_period_ms?);
        Some(format!("Device {name} cannot keep up, so its phones send only every {period} ms. Start sage-node on another laptop."))
    });
    let differ = status.nodes.iter().any(|node| node.replication_limit != status.nodes[0].replication_limit);
    overloaded.chain(
        differ.then(|| "The devices have different values of --replication-limit. Give them all the same.".into()),
    )
}

fn about_app(status: &Status, view: &HostView) -> Vec<String> {
    let (name, mut warnings) = (quoted(&view.app), view.faults.clone());
    warnings.extend(view.full_channel.clone());
    if status.apps.iter().any(|app| app.name == view.app && app.host != status.id) {
        warnings.push(format!(
            "Another computer already hosts {name}, so nobody can join this one. Stop that, or change `name`."
        ));
    }
    let least = view.coverage.values().map(|coverage| coverage.covered).fold(1.0, f64::min);
    if least < 1.0 && view.frame.tick > 10 {
        let missing = 100.0 - 100.0 * least;
        warnings.push(format!("About {missing:.0} % of the crowd of {name} is not being counted: a device has stopped answering. This mends itself within seconds."));
    }
    // One laptop alone is a whole show, and its death ends that anyway.
    let is_short = status.tasks.iter().any(|task| task.app == view.app && task.holders.len() < task.needed as usize);
    if is_short && status.nodes.len() > 1 && view.full_channel.is_none() {
        warnings.push(format!("{name} has fewer copies than it asks for, so losing a device may show for a moment. Start sage-node on another laptop."));
    }
    warnings
}

/// `/desk/results.csv`: a row for each choice, or for each action that has none. Nothing is hidden in it.
pub(super) async fn results(
    State(context): State<Arc<Context>>,
    Query(filter): Query<Filter>,
) -> Result<Response, Failure> {
    let mut rows = vec![["app", "group", "action", "result", "voters", "choice", "votes"].map(String::from).to_vec()];
    let hosted = context.ask(|server| server.hosted()).await?;
    for (_, view) in hosted.iter().filter(|(_, view)| filter.app.as_ref().is_none_or(|app| *app == view.app)) {
        for (group, shown) in &view.frame.groups {
            for (action, outcome) in &shown.actions {
                let result = match &outcome.value {
                    Datum::Null => String::new(),
                    Datum::Text(choice) => choice.clone(),
                    other => other.to_string(),
                };
                let row = |choice: &str, votes: String| {
                    [&view.app, group, action, &result, &outcome.weight.to_string(), choice, &votes]
                        .map(String::from)
                        .to_vec()
                };
                match &outcome.tally {
                    Some(tally) => rows.extend(tally.iter().map(|(choice, votes)| row(choice, votes.to_string()))),
                    None => rows.push(row("", String::new())),
                }
            }
        }
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"results.csv\""),
    ];
    // Without the mark, Excel reads UTF-8 as its own code page.
    Ok((headers, format!("\u{feff}{}", text::csv(&rows))).into_response())
}
