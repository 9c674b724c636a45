//! Takes connections, and speaks http or https on each, by its first byte. So a node has one port to
//! advertise and to open in a firewall.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use http_body_util::BodyExt;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::Tls;
use super::page_window::{PAGE_TIMEOUT, PageWindow, Place, Windowed};
use crate::network::ports;
use crate::system::descriptors;

/// The most connections that are still speaking HTTP. A further one takes the place of the oldest.
const CONNECTIONS: usize = 16_384;
/// How long a connection may take to ask for something.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The same, for a connection that has one of the last descriptors.
const SCARCE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a connection may go without a new request or a further part of a response. It bounds a request's body that
/// stops, and a response that is not read.
const STALL_TIMEOUT: Duration = Duration::from_secs(15);
/// Bytes in the head of a request.
const HEAD_BYTES: usize = 16 * 1024;
/// The bytes that the system may hold for one connection. The default grows to megabytes for one that is not read.
const SEND_BUFFER: usize = 64 * 1024;
const TLS_HANDSHAKE: u8 = 22;

/// Where a request came from.
#[derive(Clone, Copy)]
pub(super) struct RemoteAddress(pub SocketAddr);

/// The address of this device at which a request arrived.
#[derive(Clone, Copy)]
pub(super) struct LocalAddress(pub SocketAddr);

/// What all connections use.
struct Shared {
    tls: Tls,
    router: Router,
    pages: PageWindow,
}

/// What the requests of one connection use.
#[derive(Default)]
struct ConnectionState {
    progress: Notify,
    /// Whether a response is waiting for the page window. That is no stall.
    is_waiting: AtomicBool,
    place: Mutex<Option<Place>>,
}

pub(super) async fn listen(listener: TcpListener, tls: Tls, router: Router) {
    let shared = Arc::new(Shared { tls, router, pages: PageWindow::new() });
    let mut tasks = JoinSet::new();
    let mut connections = VecDeque::<AbortHandle>::new();
    loop {
        tokio::select! {
            Some(_) = tasks.join_next() => {}
            (stream, address) = ports::accept(&listener) => {
                // `connections` has finished ones too, and is swept when they are half of it.
                if connections.len() > 2 * tasks.len() {
                    connections.retain(|connection| !connection.is_finished());
                }
                while tasks.len() >= CONNECTIONS && let Some(oldest) = connections.pop_front() {
                    if !oldest.is_finished() {
                        oldest.abort();
                        break;
                    }
                }
                connections.push_back(tasks.spawn(serve(stream, RemoteAddress(address), shared.clone())));
            }
        }
    }
}

async fn serve(stream: TcpStream, remote: RemoteAddress, shared: Arc<Shared>) -> Option<()> {
    // A phone that walks out of the building never closes its socket.
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));
    let socket = SockRef::from(&stream);
    let _ = socket.set_tcp_keepalive(&probes).and(socket.set_send_buffer_size(SEND_BUFFER));
    let (mut first, ends) = ([0], (LocalAddress(stream.local_addr().ok()?), remote));
    let is_scarce = descriptors::is_scarce(&socket);
    timeout(if is_scarce { SCARCE_TIMEOUT } else { REQUEST_TIMEOUT }, stream.peek(&mut first)).await.ok()?.ok()?;
    if first != [TLS_HANDSHAKE] {
        return Box::pin(serve_http(stream, ends, shared, is_scarce)).await;
    }
    let config = if shared.tls.is_ready() {
        shared.tls.config()
    } else {
        let shared = shared.clone();
        tokio::task::spawn_blocking(move || shared.tls.config()).await.ok()?
    };
    let stream = Box::pin(timeout(REQUEST_TIMEOUT, TlsAcceptor::from(config).accept(stream))).await.ok()?.ok()?;
    Box::pin(serve_http(stream, ends, shared, is_scarce)).await
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    (local, remote): (LocalAddress, RemoteAddress),
    shared: Arc<Shared>,
    is_scarce: bool,
) -> Option<()> {
    let router = TowerToHyperService::new(shared.router.clone());
    let state = Arc::new(ConnectionState::default());
    let service = service_fn(|mut request: hyper::Request<_>| {
        request.extensions_mut().insert(local);
        request.extensions_mut().insert(remote);
        state.progress.notify_one();
        state.place.lock().take();
        if request.uri().path() == "/play" {
            shared.pages.on_dial(remote.0.ip());
        }
        let answered = router.call(request);
        let shared = shared.clone();
        let state = state.clone();
        async move {
            let response = answered.await?;
            // Loopback uses no air.
            if response.extensions().get::<Windowed>().is_some() && !remote.0.ip().to_canonical().is_loopback() {
                state.is_waiting.store(true, Ordering::Relaxed);
                let place = shared.pages.enter(remote.0.ip()).await;
                state.place.lock().replace(place);
                state.is_waiting.store(false, Ordering::Relaxed);
            }
            // hyper takes the next part of a response only when it has room to send it.
            let watch = move |part| {
                state.progress.notify_one();
                part
            };
            Ok::<_, Infallible>(response.map(|body| body.map_frame(watch)))
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(if is_scarce { SCARCE_TIMEOUT } else { REQUEST_TIMEOUT })
        .max_buf_size(HEAD_BYTES)
        .title_case_headers(true);
    let stalled = async {
        while timeout(STALL_TIMEOUT, state.progress.notified()).await.is_ok()
            || state.is_waiting.load(Ordering::Relaxed)
        {}
    };
    let mut connection = http.serve_connection(TokioIo::new(stream), service).with_upgrades();
    tokio::select! {
        served = &mut connection => served.ok()?,
        () = stalled => return None,
    }
    // This side has closed, but the page may still be on its way. The other side closes once it has it.
    let _place = state.place.lock().take()?;
    let mut stream = connection.into_parts()?.io.into_inner();
    timeout(PAGE_TIMEOUT, stream.read(&mut [0])).await.ok()?.ok().map(drop)
}
