//! `POST /desk/ORDER`.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::Response;
use sage_overlay::{DeskGrant, Order};
use serde_json::{Map, Value as Json, json};

use crate::Error;
use crate::operator::order_keys;
use crate::web::{Context, json};

pub(super) async fn carry_out(
    State(context): State<Arc<Context>>,
    Extension(grant): Extension<DeskGrant>,
    Path(order): Path<Order>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> Result<Response, (StatusCode, String)> {
    let refuse = |cause| (StatusCode::BAD_REQUEST, cause + "\n");
    let mut pairs = Vec::from_iter(form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned());
    // A cue whose body was passed over would clear the phones.
    if order == Order::Cue {
        pairs.extend(body_pairs(body.trim_ascii()).map_err(refuse)?);
    }
    let command = order_keys::command(order, &pairs).map_err(refuse)?.of_show(grant.show);
    let (status, cause) = match tokio::task::spawn_blocking(move || context.operator.command(command)).await {
        Ok(Ok(applied)) if matches!(order, Order::Reset | Order::Afresh) => {
            return Ok(json(&json!({"cleared": applied.cleared})));
        }
        Ok(Ok(applied)) if order == Order::Move => return Ok(json(&json!({"moved": applied.moved}))),
        Ok(Ok(applied)) if matches!(order, Order::Undo | Order::Resume) => {
            return Ok(json(&json!({"restored": applied.restored})));
        }
        Ok(Ok(applied)) => return Ok(json(&applied.controls)),
        Ok(Err(Error::Stopped)) => (StatusCode::SERVICE_UNAVAILABLE, "this node is stopping".into()),
        Ok(Err(error @ Error::Unsaved(_))) => (StatusCode::INSUFFICIENT_STORAGE, error.to_string()),
        Ok(Err(error)) => (StatusCode::BAD_REQUEST, error.to_string()),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    };
    Err((status, cause + "\n"))
}

/// The keys of a form, or of a JSON object.
fn body_pairs(body: &[u8]) -> Result<Vec<(String, String)>, String> {
    if !body.starts_with(b"{") {
        return Ok(form_urlencoded::parse(body).into_owned().collect());
    }
    let fields: Map<_, _> = serde_json::from_slice(body).map_err(|error| format!("the body is not JSON: {error}"))?;
    let pair = |(key, value): (String, Json)| match value {
        Json::Null => None,
        Json::String(text) if key != "data" => Some((key, text)),
        other => Some((key, other.to_string())),
    };
    Ok(fields.into_iter().filter_map(pair).collect())
}
