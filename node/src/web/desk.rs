//! The operator's controls. They need the token, which only the host's own user can read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::{Failure, Site, json};
use crate::state;

/// How long a reset may take to reach the disk.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub(super) struct Target {
    app: String,
    action: Option<String>,
}

pub(super) async fn reset(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Query(target): Query<Target>,
) -> Result<Response, Failure> {
    authorize(&site, &headers)?;
    let reset = site
        .server
        .call(move |server, now| server.reset(now, &target.app, target.action.as_deref(), state::since_1970()));
    let cleared = match reset.await.unwrap_or(Err("this node is stopping".into())) {
        Ok(cleared) => cleared,
        Err(cause) => return Ok((StatusCode::NOT_FOUND, cause).into_response()),
    };
    let start = Instant::now();
    while site.ask(|server| server.is_resetting()).await? {
        if start.elapsed() > PATIENCE {
            return Err((
                StatusCode::INSUFFICIENT_STORAGE,
                "the ballots are cleared, but the host cannot write that to its disk\n",
            ));
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tracing::info!("the operator has cleared {cleared} ballots");
    Ok(json(&serde_json::json!({"cleared": cleared})))
}

/// The token must be in a header, which no page of another site can set.
fn authorize(site: &Site, headers: &HeaderMap) -> Result<(), Failure> {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let matches = given.is_some_and(|given| subtle::ConstantTimeEq::ct_eq(given, site.show.token.as_bytes()).into());
    matches.then_some(()).ok_or((StatusCode::UNAUTHORIZED, "this needs the operator's token\n"))
}
