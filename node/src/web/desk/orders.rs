//! `POST /desk/ORDER`.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::Response;
use sage_overlay::{DeskGrant, Order};
use serde_json::{Map, Value as Json, json};

use super::{Refusal, off_thread};
use crate::Error;
use crate::operator::order_keys;
use crate::web::{Context, json};

pub(super) async fn carry_out(
    State(context): State<Arc<Context>>,
    Extension(grant): Extension<DeskGrant>,
    Path(order): Path<Order>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> Result<Response, Refusal> {
    let refuse = |cause| (StatusCode::BAD_REQUEST, cause + "\n");
    let mut pairs = Vec::from_iter(form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned());
    // A cue whose body was passed over would clear the phones.
    if order == Order::Cue {
        pairs.extend(body_pairs(body.trim_ascii()).map_err(refuse)?);
    }
    let command = order_keys::command(order, &pairs).map_err(refuse)?.of_show(grant.show);
    let applied = off_thread(move || context.operator.command(command)).await?.map_err(refusal)?;
    Ok(match order {
        Order::Reset | Order::Afresh => json(&json!({"cleared": applied.cleared})),
        Order::Move => json(&json!({"moved": applied.moved})),
        Order::Undo | Order::Resume => json(&json!({"restored": applied.restored})),
        _ => json(&applied.controls),
    })
}

pub(super) fn refusal(error: Error) -> Refusal {
    match error {
        Error::Stopped => (StatusCode::SERVICE_UNAVAILABLE, "this node is stopping\n".into()),
        Error::Network(_) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        Error::Unsaved(_) => (StatusCode::INSUFFICIENT_STORAGE, format!("{error}\n")),
        _ => (StatusCode::BAD_REQUEST, format!("{error}\n")),
    }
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
