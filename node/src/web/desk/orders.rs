//! `POST /desk/ORDER`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use sage_aggregation::{Action, Datum, Kind, Time, listed, quoted};
use sage_overlay::{App, Controls, Forced, HostView, Server};
use serde::Deserialize;
use serde_json::json;

use crate::state;
use crate::web::{Context, json};

/// How long a reset may take to reach the disk.
const RESET_TIMEOUT: Duration = Duration::from_secs(5);

type Declined = (StatusCode, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Order {
    Show,
    Open,
    Close,
    Hide,
    Reveal,
    Reset,
    Freeze,
    Override,
    Release,
    Lock,
    Unlock,
}

/// What an order applies to. A field that is left out means all that the order suits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    app: Option<String>,
    group: Option<String>,
    action: Option<String>,
    value: Option<String>,
}

pub(super) async fn carry_out(
    State(context): State<Arc<Context>>,
    Path(order): Path<Order>,
    Query(target): Query<Target>,
) -> Result<Response, Declined> {
    // A handler is dropped when its browser goes. An order that has been applied must still be saved.
    tokio::spawn(apply_and_save(context, order, target))
        .await
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")))?
}

async fn apply_and_save(context: Arc<Context>, order: Order, target: Target) -> Result<Response, Declined> {
    let (desk, stopping) =
        (&context.frontend.desk, |_| (StatusCode::SERVICE_UNAVAILABLE, "this node is stopping\n".to_owned()));
    let _turn = desk.turn.lock().await;
    let refused = |cause: String| (StatusCode::BAD_REQUEST, cause + "\n");
    let (changed, cleared) = context
        .server
        .call(move |server, now| apply(server, now, order, &target))
        .await
        .map_err(stopping)?
        .map_err(refused)?;
    let unsaved = |cause: String| {
        (StatusCode::INSUFFICIENT_STORAGE, format!("that is done, but a restart would undo it: {cause}\n"))
    };
    if order == Order::Reset {
        let start = Instant::now();
        while context.server.call(|server, _| server.is_resetting()).await.map_err(stopping)? {
            if start.elapsed() > RESET_TIMEOUT {
                return Err(unsaved("the host cannot write to its disk".into()));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        tracing::info!("the operator has cleared {cleared} ballots");
        return Ok(json(&json!({"cleared": cleared})));
    }
    for (app, controls) in changed.clone() {
        let Some(folder) = desk.folders.get(&app).cloned() else { continue };
        let kept = tokio::task::spawn_blocking(move || state::controls::keep(&folder, &app, &controls)).await;
        kept.map_err(|error| unsaved(error.to_string()))?.map_err(|error| unsaved(error.to_string()))?;
    }
    Ok(json(&std::collections::BTreeMap::from_iter(changed)))
}

/// Returns the new switches of each app that it has changed, and the ballots that it has cleared.
fn apply(
    server: &mut Server,
    now: Time,
    order: Order,
    target: &Target,
) -> Result<(Vec<(String, Controls)>, usize), String> {
    if target.group.is_some() && !matches!(order, Order::Freeze | Order::Override | Order::Release) {
        return Err("this order applies to every group; leave out `group`".into());
    }
    let mut hosted = server.hosted();
    let names = listed(hosted.iter().map(|(app, _)| app.name()));
    let latest = hosted.iter().map(|(_, view)| view.controls.featured).max().unwrap_or(0);
    hosted.retain(|(app, _)| target.app.as_ref().is_none_or(|name| name == app.name()));
    match (&target.app, hosted.len()) {
        (Some(name), 0) => return Err(format!("this node does not host {}; it hosts: {names}", quoted(name))),
        (None, 0) => return Err("this node hosts no app".into()),
        (None, 2..) if !matches!(order, Order::Lock | Order::Unlock) => {
            return Err(format!("give `app`; this node hosts: {names}"));
        }
        _ if order == Order::Reset => {
            return Ok((
                Vec::new(),
                server.reset(now, hosted[0].0.name(), target.action.as_deref(), state::since_1970())?,
            ));
        }
        _ => {}
    }
    let mut changed = Vec::new();
    for (app, mut view) in hosted {
        match order {
            Order::Show => view.controls.featured = state::since_1970().max(latest + 1),
            Order::Lock | Order::Unlock => view.controls.locked = order == Order::Lock,
            _ => set_results(order, target, &app, &mut view)?,
        }
        server.control(now, app.name(), view.controls.clone())?;
        changed.push((view.app, view.controls));
    }
    Ok((changed, 0))
}

fn set_results(order: Order, target: &Target, app: &App, view: &mut HostView) -> Result<(), String> {
    let (outline, of_polls) =
        (app.outline(), matches!(order, Order::Open | Order::Close | Order::Hide | Order::Reveal));
    let is = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
    let all = outline.groups.iter().flat_map(|group| {
        group.actions.iter().filter_map(|action| Some((&group.look.name, app.find(&group.look.name, &action.name)?)))
    });
    // Any result can be hidden, if it is named.
    let suits = |action: &Action| {
        !of_polls
            || action.kind() == Kind::Ballot
            || (matches!(order, Order::Hide | Order::Reveal) && target.action.is_some())
    };
    let chosen: Vec<_> = all
        .filter(|(group, action)| is(&target.group, group) && is(&target.action, action.name()) && suits(action))
        .collect();
    if chosen.is_empty() {
        return Err(format!(
            "{} has no such {}",
            quoted(app.name()),
            if of_polls { "ballot" } else { "group and action" }
        ));
    }
    for (group, action) in chosen {
        let (name, controls) = (action.name().to_owned(), &mut view.controls);
        let held = controls
            .forced
            .extract_if(.., |forced| !of_polls && (&forced.group, &forced.action) == (group, &name))
            .last();
        let force = |value, tally| Forced { group: group.clone(), action: name.clone(), value, tally };
        match order {
            Order::Open => drop(controls.closed.remove(&name)),
            Order::Close => drop(controls.closed.insert(name)),
            Order::Reveal => drop(controls.hidden.remove(&name)),
            Order::Hide => drop(controls.hidden.insert(name)),
            Order::Override => controls.forced.push(force(read_value(action, target.value.as_deref())?, None)),
            Order::Freeze => {
                let shown = view.frame.outcome(group, &name).filter(|_| action.kind() != Kind::Discrete);
                let shown = shown.cloned().unwrap_or_default();
                controls.forced.push(held.unwrap_or_else(|| force(shown.value, shown.tally)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Reads an override's value: a choice as it is, and numbers as JSON or with commas between.
fn read_value(action: &Action, text: Option<&str>) -> Result<Datum, String> {
    let text = text.ok_or("give a `value`")?;
    if action.kind() == Kind::Discrete {
        return Err(format!("{} is a press; it can be frozen, but has no value to set", quoted(action.name())));
    }
    let readings =
        [Some(text.into()), serde_json::from_str(text).ok(), serde_json::from_str(&format!("[{text}]")).ok()];
    let value = readings.into_iter().flatten().find_map(|datum: Datum| action.read(&datum).ok()?);
    let refusal = || action.read(&text.into()).err().map(|error| error.to_string()).unwrap_or_default();
    value.map(|value| action.write(value)).ok_or_else(refusal)
}
