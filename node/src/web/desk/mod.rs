//! The operator's desk. All of it needs a token, which says which show it is for. Cues and the game also take the projector's
//! token. A node that is neither the host nor the standby has no desk, and only passes orders on.

mod app_file;
mod game;
mod orders;
mod results;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use sage_aggregation::{MAX_GAME_BYTES, listed, quoted, same_text};
use sage_overlay::{Order, ShowId, Snapshot};
use serde::Deserialize;

use super::{Context, Passes, assets};
use crate::app::Registry;
use crate::editing::Editor;
use crate::state::carried;
use crate::system::warnings::Warnings;

const NO_TOKEN: &str = "this needs the operator's token, at the host or another node of its crew; \
    the host logs the token, and keeps it in its state folder\n";
const NO_DESK_HERE: &str = "this node only passes orders on; ask the host or its standby for that\n";

/// What the desk knows of its own node, besides what the server tells it.
pub(crate) struct Desk {
    pub token: DeskToken,
    pub apps: Registry,
    /// The path of each app's journal. Its archives are beside it.
    pub journals: BTreeMap<String, PathBuf>,
    /// The state folder of a plain server.
    pub server_folder: Option<PathBuf>,
    pub warnings: Warnings,
    pub editor: Editor,
    pub passes: Passes,
}

/// A status, and its cause in plain words.
type Refusal = (StatusCode, String);

impl Desk {
    /// An app without ballots may run without a state folder.
    fn journal_of(&self, show: ShowId, app: &str) -> Option<PathBuf> {
        let carried = self.server_folder.as_ref().map(|folder| carried::path_of(folder, show, app));
        carried.or_else(|| self.journals.get(app).cloned())
    }
}

/// The operator's secret.
#[derive(Clone)]
pub(crate) struct DeskToken(pub String);

impl DeskToken {
    /// What a link to the projector page ends in, so that a game there can keep its state and send cues.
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
        .route("/desk/app", get(app_file::read).put(app_file::save).layer(DefaultBodyLimit::max(app_file::BODY_BYTES)))
        .route("/desk/draft", post(app_file::draft).layer(DefaultBodyLimit::max(app_file::BODY_BYTES)))
        .route("/desk/game", post(game::update).layer(DefaultBodyLimit::max(MAX_GAME_BYTES)))
        .route("/desk/link", post(link))
        .route("/desk/state", get(view::state))
        .route("/desk/timing", get(view::timing))
        .route("/desk/others", get(view::others))
        .route("/desk/results.csv", get(results::results))
        .route("/desk/players.csv", get(results::players))
        .route("/desk/archives", get(results::archives))
        .route("/desk/{order}", post(orders::carry_out))
        .route_layer(middleware::from_fn_with_state(context.clone(), guard))
        .route("/pass", context.desk.passes.route())
}

/// `POST /desk/link`: an address that opens this desk once.
async fn link(State(context): State<Arc<Context>>, Extension(token): Extension<DeskToken>) -> String {
    context.desk.passes.desk_link(&context.frontend.own_url(), &token.0)
}

/// Demands the token. No cookie is set, so another site's page has nothing to ride on; nor may it frame the desk.
/// A page that has been given the token, such as a game on a development server, may call from anywhere.
async fn guard(State(context): State<Arc<Context>>, mut request: Request, next: Next) -> Response {
    if request.method() == Method::OPTIONS && request.headers().contains_key(header::ACCESS_CONTROL_REQUEST_METHOD) {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "Authorization, Content-Type, If-Match"),
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT"),
            (header::ACCESS_CONTROL_MAX_AGE, "600"),
        ];
        return (StatusCode::NO_CONTENT, allowed).into_response();
    }
    let bearer =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    // A link cannot set a header.
    let linked = Query::<Credentials>::try_from_uri(request.uri()).ok().filter(|_| request.method() == Method::GET);
    let given = bearer.or(linked.as_ref().map(|query| query.token.as_str()));
    let token = DeskToken(given.unwrap_or_default().to_owned());
    let has_bearer = bearer.is_some();
    let takes_cue_token = matches!(request.uri().path(), "/desk/cue" | "/desk/game" | "/desk/others");
    let name = request.uri().path().trim_start_matches("/desk/");
    let needs_desk = name != "others" && serde_json::from_value::<Order>(name.into()).is_err();
    let mut response = match context.ask(move |server| (server.grant(&token.0), token)).await {
        Ok((Some(grant), token)) if (takes_cue_token || !grant.is_for_cues) && !(needs_desk && grant.is_forwarded) => {
            request.extensions_mut().insert(grant);
            request.extensions_mut().insert(token);
            next.run(request).await
        }
        // The page has no secret. Its tab may have the token, or its address a pass.
        Ok(_) if request.uri().path() == "/desk" => {
            (StatusCode::UNAUTHORIZED, assets::DESK.answer(&HeaderMap::new())).into_response()
        }
        Ok((Some(grant), _)) if !grant.is_for_cues => (StatusCode::UNAUTHORIZED, NO_DESK_HERE).into_response(),
        Ok(_) => (StatusCode::UNAUTHORIZED, NO_TOKEN).into_response(),
        Err(stopping) => stopping.into_response(),
    };
    let headers = response.headers_mut();
    if has_bearer {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("ETag"));
    } else {
        headers.remove(header::ACCESS_CONTROL_ALLOW_ORIGIN);
    }
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// The name of the app that `selection` names, or of the only one.
async fn only_app(context: &Context, show: ShowId, wanted: Option<&str>) -> Result<String, Refusal> {
    let snapshots = snapshots(context, show).await?;
    let apps = Vec::from_iter(snapshots.iter().filter_map(|own| own.show.app()));
    let hosted = listed(apps.iter().map(|app| app.name()));
    match (wanted, &apps[..]) {
        (None, [only]) => Ok(only.name().into()),
        (None, _) => Err((StatusCode::BAD_REQUEST, format!("give `app`; this node hosts: {hosted}\n"))),
        (Some(name), _) => apps
            .iter()
            .find(|app| same_text(app.name(), name))
            .map(|app| app.name().into())
            .ok_or((StatusCode::NOT_FOUND, format!("this node does not host {}; it hosts: {hosted}\n", quoted(name)))),
    }
}

async fn snapshots(context: &Context, show: ShowId) -> Result<Vec<Snapshot>, Refusal> {
    context.ask(move |server| server.snapshots(show)).await.map_err(|(status, cause)| (status, cause.into()))
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(failure)
}

fn failure(error: impl std::error::Error) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n"))
}
