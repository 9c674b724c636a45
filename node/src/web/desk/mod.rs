//! The operator's desk. All of it needs the token, which only a host prints. Cues also take the projector's token.

mod orders;
mod results;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use sage_overlay::Server;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::{Context, assets};
use crate::app::Registry;
use crate::system::warnings::Warnings;

/// What the desk knows of its own node, besides what the server tells it.
pub(crate) struct Desk {
    pub token: DeskToken,
    pub apps: Registry,
    /// The path of each app's journal. Its archives are beside it.
    pub journals: BTreeMap<String, PathBuf>,
    pub warnings: Warnings,
}

/// The operator's secret.
#[derive(Clone)]
pub(crate) struct DeskToken(pub String);

impl DeskToken {
    /// What a link to the projector page ends in, so that a game there can send cues.
    pub fn cue_fragment(&self) -> String {
        format!("#cue={}", sage_overlay::cue_token(&self.0))
    }
}

#[derive(Deserialize)]
struct Credentials {
    token: String,
}

pub(super) fn routes(context: &Arc<Context>) -> Router<Arc<Context>> {
    Router::new()
        .route("/desk", get(async |headers: HeaderMap| assets::DESK.answer(&headers)))
        .route("/desk/state", get(view::state))
        .route("/desk/results.csv", get(results::results))
        .route("/desk/players.csv", get(results::players))
        .route("/desk/archives", get(results::archives))
        .route("/desk/{order}", post(orders::carry_out))
        .route_layer(middleware::from_fn_with_state(context.clone(), guard))
}

/// Demands the token. No cookie is set, so another site's page has nothing to ride on; nor may it frame the desk.
/// A page that has been given the token, such as a game on a development server, may call from anywhere.
async fn guard(State(context): State<Arc<Context>>, request: Request, next: Next) -> Response {
    if request.method() == Method::OPTIONS && request.headers().contains_key(header::ACCESS_CONTROL_REQUEST_METHOD) {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "Authorization, Content-Type"),
            (header::ACCESS_CONTROL_MAX_AGE, "600"),
        ];
        return (StatusCode::NO_CONTENT, allowed).into_response();
    }
    let bearer =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    // A link cannot set a header.
    let linked = Query::<Credentials>::try_from_uri(request.uri()).ok().filter(|_| request.method() == Method::GET);
    let given = bearer.or(linked.as_ref().map(|query| query.token.as_str()));
    let is_operator = match given.map(str::to_owned) {
        Some(given) if given.as_bytes().ct_eq(context.desk.token.0.as_bytes()).into() => true,
        Some(given) => {
            let is_cue = request.uri().path() == "/desk/cue";
            let knows = move |server: &Server| server.knows_token(&given) || (is_cue && server.knows_cue_token(&given));
            context.ask(knows).await.unwrap_or(false)
        }
        None => false,
    };
    let has_bearer = bearer.is_some();
    let refusal = (StatusCode::UNAUTHORIZED, "this needs the operator's token; the host prints a link that has it\n");
    let mut response = if is_operator { next.run(request).await } else { refusal.into_response() };
    let headers = response.headers_mut();
    if has_bearer {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    } else {
        headers.remove(header::ACCESS_CONTROL_ALLOW_ORIGIN);
    }
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
