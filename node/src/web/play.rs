//! `/play`: the handshake of a source's WebSocket.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use super::sockets::Upgraded;
use super::{Context, RemoteAddress};

pub(super) async fn upgrade(
    State(context): State<Arc<Context>>,
    Extension(RemoteAddress(address)): Extension<RemoteAddress>,
    mut request: Request,
) -> Response {
    let Ok(accepted) = tungstenite::handshake::server::create_response_with_body(&request, axum::body::Body::empty)
    else {
        let hint = "/play is a WebSocket; its first message is {\"join\":\"APP\",\"id\":\"SECRET\"}\n";
        return (StatusCode::UPGRADE_REQUIRED, [(header::UPGRADE, "websocket")], hint).into_response();
    };
    let upgraded = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let (stream, tls, early) = match upgraded.await.ok()?.downcast::<TokioIo<TcpStream>>() {
            Ok(plain) => (plain.io.into_inner(), None, plain.read_buf),
            Err(other) => {
                let secure = other.downcast::<TokioIo<TlsStream<TcpStream>>>().ok()?;
                let (stream, tls) = secure.io.into_inner().into_inner();
                (stream, Some(Box::new(tls)), secure.read_buf)
            }
        };
        context.sockets.adopt(Upgraded { stream: stream.into_std().ok()?, tls, address, early: early.to_vec() });
        Some(())
    });
    accepted
}
