//! The HTTP server, for browsers and programs.

mod play;
mod readers;
mod sockets;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use sage_overlay::Server;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use self::readers::Readers;
use self::sockets::Sockets;
use crate::driver::Handle;
use crate::runtime::{self, Task};
use crate::{Error, Frames, ports};

/// Connections that are still speaking HTTP. Past it, new ones wait in the system's queue.
const CONNECTIONS: usize = 16_384;
/// How long a connection may take to ask for something.
const PATIENCE: Duration = Duration::from_secs(10);
/// Bytes in the head of a request.
const HEAD_BYTES: usize = 16 * 1024;
/// What the system may hold for one connection. Its default grows to megabytes for one that is not read.
const SEND_BUFFER: usize = 64 * 1024;

/// The running server. Dropping it closes its port and its sources' sockets.
pub(crate) struct Web {
    site: Arc<Site>,
    listening: Task,
}

/// What the routes share.
struct Site {
    server: Handle<Server>,
    sockets: Sockets,
    readers: Readers,
}

/// Where a request came from.
#[derive(Clone, Copy)]
struct Caller(SocketAddr);

impl Web {
    pub fn start(listener: TcpListener, server: Handle<Server>, frames: Frames) -> Result<Self, Error> {
        let (sockets, readers) = (Sockets::start(&server.inbox)?, Readers::new(frames, server.inbox.clone()));
        let site = Arc::new(Site { server, sockets, readers });
        let router = Router::new()
            .route("/play", get(play::upgrade))
            .route("/frames", get(readers::upgrade))
            .route("/status", get(status))
            .fallback(async || (StatusCode::NOT_FOUND, "there is no such page\n"))
            .with_state(site.clone());
        Ok(Self { site, listening: runtime::spawn(listen(listener, router)) })
    }

    pub fn stop(&self) {
        self.listening.abort();
        self.site.sockets.stop();
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn listen(listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            (stream, address) = ports::accept(&listener), if connections.len() < CONNECTIONS => {
                connections.spawn(converse(stream, Caller(address), router.clone()));
            }
        }
    }
}

async fn converse(stream: TcpStream, caller: Caller, router: Router) {
    // A phone that walks out of the building never closes its socket.
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));
    let socket = SockRef::from(&stream);
    let _ = socket.set_tcp_keepalive(&probes).and(socket.set_send_buffer_size(SEND_BUFFER));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(caller);
        router.call(request)
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_BYTES).title_case_headers(true);
    let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

async fn status(State(site): State<Arc<Site>>) -> Result<Response, StatusCode> {
    let status = site.server.call(|server, _| server.status()).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(json(&status))
}

fn json(body: &impl serde::Serialize) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (headers, serde_json::to_string(body).expect("a reply has only text keys")).into_response()
}
