//! The HTTP server, for browsers and programs.

pub(crate) mod assets;
mod connection;
mod demo;
mod desk;
mod file_response;
mod frame_filter;
mod frontend;
mod joining;
mod listing;
mod loaded_files;
mod metrics;
mod outage;
pub(crate) mod page_bundle;
mod page_file;
mod page_window;
mod pages;
mod passes;
mod play;
mod polling;
mod published;
mod readers;
mod references;
mod secrets;
mod show_query;
mod sockets;
mod tls;
mod tokens;
mod voter_id;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use sage_aggregation::Time;
use sage_overlay::Server;
use tokio::net::TcpListener;

pub use self::assets::controller_bytes;
use self::connection::RemoteAddress;
pub(crate) use self::demo::DemoState;
pub(crate) use self::desk::{Desk, DeskToken};
pub(crate) use self::frontend::{Frontend, qr_image};
pub use self::page_window::{PAGE_TIMEOUT, PAGE_WINDOW};
pub(crate) use self::pages::Pages;
pub(crate) use self::passes::Passes;
use self::polling::Sessions;
use self::readers::Readers;
use self::sockets::Sockets;
pub(crate) use self::tls::Tls;
use crate::driver::Handle;
use crate::operator::Operator;
use crate::system::runtime::{self, Task};
use crate::{Error, Frames};

const BODY_BYTES: usize = 64 * 1024;

/// The running server. Dropping it closes its port and its sources' sockets.
pub(crate) struct Web {
    context: Arc<Context>,
    listening: Task,
}

/// What the routes share.
struct Context {
    server: Handle<Server>,
    operator: Operator,
    frontend: Arc<Frontend>,
    desk: Desk,
    sockets: Sockets,
    sessions: Sessions,
    readers: Readers,
}

impl Web {
    pub fn start(
        listener: TcpListener,
        tls: Tls,
        server: Handle<Server>,
        operator: Operator,
        frames: Frames,
        frontend: Arc<Frontend>,
        desk: Desk,
    ) -> Result<Self, Error> {
        let sockets = Sockets::start(&server.inbox)?;
        let readers = Readers { frames, count: 0.into() };
        let sessions = Sessions::default();
        let context = Arc::new(Context { server, operator, frontend, desk, sockets, sessions, readers });
        let router = Router::new()
            .route("/", get(frontend::controller))
            .route("/controller", get(async |headers| assets::controller(&headers).answer_in_turn(&headers)))
            .route("/languages/{code}", get(language))
            .route("/screen", get(async |headers| assets::SCREEN.answer(&headers)))
            .route("/id", get(voter_id::fetch))
            .route("/id/keep", get(voter_id::keep))
            .route("/sage.js", get(async |headers| assets::CLIENT.answer(&headers)))
            .route("/qr.svg", get(frontend::qr))
            .route("/apps", get(listing::apps))
            .route("/apps/{app}/{page}/{*file}", get(pages::file))
            .route("/play", get(play::upgrade).post(polling::open))
            .route("/play/{session}", post(polling::send).get(polling::receive).delete(polling::close))
            .route("/frames", get(readers::upgrade).post(readers::advise))
            .merge(desk::routes(&context))
            .route("/metrics", get(metrics::metrics))
            .route("/status", get(status))
            .fallback(async || NOT_FOUND)
            .layer(DefaultBodyLimit::max(BODY_BYTES))
            .with_state(context.clone());
        let listening = Task::new(runtime::handshakes().spawn(connection::listen(listener, tls, router)));
        Ok(Self { context, listening })
    }

    pub fn stop(&self) {
        self.listening.abort();
        self.context.sockets.stop();
    }

    /// Whether the port is free again.
    pub fn has_stopped(&self) -> bool {
        self.listening.is_finished()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A status, and its cause in plain words.
pub(crate) type Failure = (StatusCode, &'static str);

const NOT_FOUND: Failure = (StatusCode::NOT_FOUND, "there is no such page\n");

impl Context {
    async fn ask<T: Send + 'static>(&self, question: impl FnOnce(&Server) -> T + Send + 'static) -> Result<T, Failure> {
        self.ask_now(|server, _| question(server)).await
    }

    /// [`Context::ask`], with the server's time.
    async fn ask_now<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Server, Time) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let stopping = (StatusCode::SERVICE_UNAVAILABLE, "this node is stopping\n");
        self.server.call(question).await.map_err(|_| stopping)
    }
}

async fn language(Path(code): Path<String>, headers: HeaderMap) -> Result<Response, Failure> {
    Ok(assets::language(&code).ok_or(NOT_FOUND)?.answer(&headers))
}

async fn status(State(context): State<Arc<Context>>) -> Result<Response, Failure> {
    Ok(json(&context.ask(|server| server.status()).await?))
}

pub(crate) fn json(body: &impl serde::Serialize) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (headers, serde_json::to_string(body).expect("a reply has only text keys")).into_response()
}
