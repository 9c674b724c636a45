//! Keeps a browser one person at every server's address. A browser stores its id under the address of the page.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{Context, Failure, assets};

/// As in `web/client/storage.js`.
const COOKIE_ATTRIBUTES: &str = "path=/; max-age=2592000; samesite=lax";
const TICKET_BYTES: usize = 256;

#[derive(Default, Deserialize)]
pub(super) struct Visit {
    to: Option<String>,
    id: Option<String>,
    ticket: Option<String>,
}

/// `/id`: sends a browser on `?to=` a page of another server, with the id that it has here. The id is a secret, so it goes
/// only to crew.
pub(super) async fn fetch(
    State(context): State<Arc<Context>>,
    Query(visit): Query<Visit>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let is_crew = is_crews(&context, visit.to.as_deref()).await?;
    Ok(if is_crew { assets::ID.answer(&headers) } else { Redirect::temporary("/").into_response() })
}

/// `/id/keep`: stores the id and the ticket that a page of another server brings, in case the show moves here.
///
/// Only a visit by the whole tab may set a cookie. The answer has no content, so the tab stays on its page.
pub(super) async fn keep(
    State(context): State<Arc<Context>>,
    Query(visit): Query<Visit>,
    headers: HeaderMap,
) -> Response {
    let referrer = headers.get(header::REFERER).and_then(|value| value.to_str().ok());
    let is_crew = is_crews(&context, referrer).await.unwrap_or(false);
    let id = visit.id.filter(|id| id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let ticket = visit.ticket.filter(|ticket| ticket.len() <= TICKET_BYTES);
    let cookies = [("sage", id), ("sage_ticket", ticket)].into_iter().filter_map(|(name, value)| {
        let value = utf8_percent_encode(value.as_deref().filter(|_| is_crew)?, NON_ALPHANUMERIC);
        Some((header::SET_COOKIE, format!("{name}={value}; {COOKIE_ATTRIBUTES}")))
    });
    (StatusCode::NO_CONTENT, [(header::CACHE_CONTROL, "no-store")], AppendHeaders(Vec::from_iter(cookies)))
        .into_response()
}

/// Whether `url` is that of a page on a server that is crew.
async fn is_crews(context: &Context, url: Option<&str>) -> Result<bool, Failure> {
    let address = url.and_then(|url| url.strip_prefix("http://")?.split_once('/')?.0.parse::<SocketAddr>().ok());
    context.ask(move |server| address.is_some_and(|address| server.has_crew_at(address))).await
}
