//! `/metrics`, in Prometheus's text format. It is public, so it has no results.

use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use sage_overlay::{HostHealth, ShowId, TaskStatus};

use super::{Context, Failure};

/// A sample's labels, and its value.
type Sample = (String, f64);

pub(super) async fn metrics(State(context): State<Arc<Context>>) -> Result<Response, Failure> {
    let (status, work, hosted) = context.ask(|server| (server.status(), server.work(), server.host_health())).await?;
    let one = |value: f64| vec![(String::new(), value)];
    // Only an app whose name several shows have needs its show, to keep its samples apart.
    let of_app = |app: &str, show: ShowId, group: Option<&str>| {
        let show = status.is_name_shared(app).then(|| show.to_string());
        let pairs = [Some(("app", app)), group.map(|group| ("group", group)), show.as_deref().map(|id| ("show", id))];
        labels(&Vec::from_iter(pairs.into_iter().flatten()))
    };
    let tasks = |of: fn(&TaskStatus) -> f64| {
        Vec::from_iter(status.tasks.iter().map(|task| (of_app(&task.app, task.show, Some(&task.group)), of(task))))
    };
    let apps = |of: fn(&sage_overlay::AppStatus) -> u32| {
        Vec::from_iter(status.apps.iter().map(|app| (of_app(&app.name, app.show, None), f64::from(of(app)) / 1000.0)))
    };
    let own = |of: fn(&HostHealth) -> f64| {
        Vec::from_iter(hosted.iter().map(|view| (labels(&[("app", &view.app)]), of(view))))
    };
    let groups = |of: fn(&HostHealth, &str) -> Option<f64>| {
        let all = hosted.iter().flat_map(|view| view.coverage.keys().map(move |group| (view, group)));
        Vec::from_iter(
            all.filter_map(|(view, group)| Some((labels(&[("app", &view.app), ("group", group)]), of(view, group)?))),
        )
    };
    let tables =
        status.tables.iter().map(|table| (labels(&[("table", &table.name)]), table.used as f64 / table.limit as f64));
    let folds =
        status.nodes.iter().filter_map(|node| Some((labels(&[("device", &node.label)]), node.fold_ms? / 1000.0)));
    let delays =
        hosted.iter().filter_map(|view| Some((labels(&[("app", &view.app)]), view.input_to_frame_ms? / 1000.0)));
    let families: [(&str, &str, Vec<Sample>); 23] = [
        ("clients", "Source links to this node.", one(status.clients.into())),
        ("servers", "Nodes that it knows, itself included.", one(status.nodes.len() as f64)),
        ("events_total", "Events that have reached it as a holder.", one(work.events as f64)),
        ("table_fill_ratio", "How full each of its tables is.", tables.collect()),
        ("task_copies_needed", "Copies that a task asks for.", tasks(|task| task.needed.into())),
        ("task_holders", "Nodes that have selected it.", tasks(|task| task.holders.len() as f64)),
        ("task_sources", "Sources that this node folds for it.", tasks(|task| task.aggregating.into())),
        ("fold_seconds", "How long each node takes to fold one tick, scripts included.", folds.collect()),
        ("period_seconds", "The time between an app's frames.", apps(|app| app.period_ms)),
        (
            "period_in_force_seconds",
            "The period that this node asks of its sources.",
            apps(|app| app.period_in_force_ms),
        ),
        ("hop_budget_seconds", "The time for each level of the tree.", apps(|app| app.hop_budget_ms.unwrap_or(0))),
        (
            "air_queue_seconds",
            "How long phones' messages queue on their way to this node.",
            apps(|app| app.air.queue_ms),
        ),
        (
            "air_level",
            "Above 0 the Wi-Fi is full, and the slowest link has given up: 2 results and its spare, 3 to 6 renewals, 7 to 9 its period. A cable for the host or another access point helps.",
            Vec::from_iter(status.apps.iter().map(|app| (of_app(&app.name, app.show, None), app.air.level.into()))),
        ),
        (
            "air_affected",
            "The people whose link is congested: on a host those of all nodes, and elsewhere this node's.",
            Vec::from_iter(status.apps.iter().map(|app| (of_app(&app.name, app.show, None), app.air.affected.into()))),
        ),
        (
            "wifi_full",
            "Whether the Wi-Fi is full, for a hosted app.",
            own(|view| u8::from(view.full_channel.is_some()).into()),
        ),
        ("ticks_total", "The tick of a hosted app's last frame.", own(|view| view.frame.tick as f64)),
        ("frame_lateness_seconds", "How late that frame was made.", own(|view| view.late_ms / 1000.0)),
        (
            "input_to_frame_seconds",
            "The mean time from a change to its frame, as the host estimates it.",
            delays.collect(),
        ),
        ("edits_total", "The app's edits since this host became the active one.", own(|view| view.edits as f64)),
        ("failing_scripts", "Its actions whose scripts have lately failed.", own(|view| view.faults.len() as f64)),
        (
            "population",
            "Sources in a group.",
            groups(|view, group| Some(view.frame.groups.get(group)?.population.into())),
        ),
        (
            "coverage_ratio",
            "Its cells that were in the last frame.",
            groups(|view, group| Some(view.coverage[group].covered)),
        ),
        ("on_time_ratio", "Those that needed no stand-in.", groups(|view, group| Some(view.coverage[group].fresh))),
    ];
    let mut text = String::new();
    for (name, help, samples) in families.into_iter().filter(|family| !family.2.is_empty()) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP sage_{name} {help}\n# TYPE sage_{name} {kind}");
        samples.iter().for_each(|(labels, value)| _ = writeln!(text, "sage_{name}{labels} {value}"));
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

/// Formats a sample's labels. A name has no line break to escape.
fn labels(pairs: &[(&str, &str)]) -> String {
    let pair =
        |(name, value): &(&str, &str)| format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""));
    format!("{{{}}}", pairs.iter().map(pair).collect::<Vec<_>>().join(","))
}
