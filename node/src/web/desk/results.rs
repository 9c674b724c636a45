//! `GET /desk/results.csv`, `/desk/players.csv` and `/desk/archives`.

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sage_aggregation::{listed, quoted, same_text};
use sage_overlay::{SessionResults, Snapshot};
use serde::Deserialize;

use crate::operator::export::Table;
use crate::state::archive;
use crate::web::{Context, json};

type Refusal = (StatusCode, String);

#[derive(Deserialize)]
pub(super) struct Selection {
    app: Option<String>,
    /// The number of an archive. Without it, the session that is on is meant.
    archive: Option<usize>,
}

pub(super) async fn results(State(context): State<Arc<Context>>, Query(selection): Query<Selection>) -> Response {
    download(&context, selection, Table::Results).await.into_response()
}

pub(super) async fn players(State(context): State<Arc<Context>>, Query(selection): Query<Selection>) -> Response {
    download(&context, selection, Table::Players).await.into_response()
}

pub(super) async fn archives(
    State(context): State<Arc<Context>>,
    Query(selection): Query<Selection>,
) -> Result<Response, Refusal> {
    let journal = journal_of(&context, &only_app(&context, &selection)?);
    let listed = off_thread(move || journal.map_or(Ok(Vec::new()), |journal| archive::list(&journal))).await?;
    Ok(json(&listed.map_err(failure)?))
}

async fn download(context: &Context, selection: Selection, table: Table) -> Result<Response, Refusal> {
    let is_of_all_apps = selection.app.is_none() && selection.archive.is_none() && table == Table::Results;
    let app = if is_of_all_apps { None } else { Some(only_app(context, &selection)?) };
    let sessions = match (app, selection.archive) {
        (Some(app), Some(number)) => vec![archived(context, app, number).await?],
        (app, _) => current(context, app).await?,
    };
    let name = table.file_name(&sessions, 1);
    let ascii = name.replace(|letter: char| !letter.is_ascii(), "_");
    let encoded = utf8_percent_encode(&name, NON_ALPHANUMERIC);
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{ascii}\"; filename*=UTF-8''{encoded}")),
    ];
    Ok((headers, off_thread(move || table.csv(&sessions)).await?).into_response())
}

async fn current(context: &Context, app: Option<String>) -> Result<Vec<SessionResults>, Refusal> {
    let snapshots = context.ask(|server| server.snapshots()).await;
    let mut snapshots = snapshots.map_err(|(status, cause)| (status, cause.into()))?;
    snapshots.retain(|own| app.is_none() || own.show.app().map(|own| own.name()) == app.as_deref());
    off_thread(move || snapshots.iter().map(Snapshot::results).collect()).await
}

async fn archived(context: &Context, app: String, number: usize) -> Result<SessionResults, Refusal> {
    let missing = (StatusCode::NOT_FOUND, format!("{} has no archive {number}\n", quoted(&app)));
    let Some(journal) = journal_of(context, &app) else { return Err(missing) };
    off_thread(move || archive::read(&journal, &app, number)).await?.map_err(failure)?.ok_or(missing)
}

/// The name of the app that `selection` names, or of the only one.
fn only_app(context: &Context, selection: &Selection) -> Result<String, Refusal> {
    let apps = context.desk.apps.all();
    let hosted = listed(apps.iter().map(|app| app.name()));
    match (&selection.app, &apps[..]) {
        (None, [only]) => Ok(only.name().into()),
        (None, _) => Err((StatusCode::BAD_REQUEST, format!("give `app`; this node hosts: {hosted}\n"))),
        (Some(name), _) => apps
            .iter()
            .find(|app| same_text(app.name(), name))
            .map(|app| app.name().into())
            .ok_or((StatusCode::NOT_FOUND, format!("this node does not host {}; it hosts: {hosted}\n", quoted(name)))),
    }
}

/// An app without ballots may run without a state folder.
fn journal_of(context: &Context, app: &str) -> Option<PathBuf> {
    context.desk.journals.get(app).cloned()
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(failure)
}

fn failure(error: impl std::error::Error) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n"))
}
