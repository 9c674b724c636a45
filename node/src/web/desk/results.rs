//! `GET /desk/results.csv`.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sage_aggregation::{listed, quoted};
use sage_overlay::Snapshot;

use crate::operator::export;
use crate::web::readers::Filter;
use crate::web::{Context, Failure};

pub(super) async fn download(
    State(context): State<Arc<Context>>,
    Query(filter): Query<Filter>,
) -> Result<Response, Failure> {
    let snapshots = context.ask(|server| server.snapshots()).await?;
    let results = tokio::task::spawn_blocking(move || Vec::from_iter(snapshots.iter().map(Snapshot::results)));
    let mut sessions = results.await.map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "the export has failed\n"))?;
    let hosted = listed(sessions.iter().map(|session| &session.app));
    sessions.retain(|session| filter.app.as_ref().is_none_or(|app| *app == session.app));
    if let Some(app) = filter.app.filter(|_| sessions.is_empty()) {
        let cause = format!("this node does not host {}; it hosts: {hosted}\n", quoted(&app));
        return Ok((StatusCode::NOT_FOUND, cause).into_response());
    }
    let name = export::file_name(&sessions);
    let ascii = name.replace(|letter: char| !letter.is_ascii(), "_");
    let encoded = utf8_percent_encode(&name, NON_ALPHANUMERIC);
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{ascii}\"; filename*=UTF-8''{encoded}")),
    ];
    Ok((headers, export::csv(&sessions)).into_response())
}
