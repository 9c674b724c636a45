//! The HTTP client, with which a command or a node asks another node one thing.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use hyper::client::conn::http1;
use hyper::{Method, Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::system::runtime::{self, runtime};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
const BODY_BYTES: usize = 16 << 20;

/// Why a request got no successful response.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// No whole response came.
    #[error(transparent)]
    NoResponse(#[from] io::Error),
    /// The response has a status other than success.
    #[error("the node answered {status}: {reason}")]
    Refused {
        /// The response's status.
        status: StatusCode,
        /// The start of the response's body, safe for a terminal.
        reason: String,
    },
}

/// The body of a successful `GET` of `path`. It blocks, so async code must not call it.
pub fn get(node: SocketAddr, path: &str) -> Result<String, HttpError> {
    runtime().block_on(request(node, Method::GET, path, None))
}

/// The body of the response, if its status is success. `token` is the operator's.
pub(crate) async fn request(
    node: SocketAddr,
    method: Method,
    path: &str,
    token: Option<&str>,
) -> Result<String, HttpError> {
    let mut request = Request::builder().method(method).uri(path).header(header::HOST, node.to_string());
    if let Some(token) = token {
        request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
    }
    let request = request.body(Body::empty()).map_err(io::Error::other)?;
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(node)).await.map_err(io::Error::from)??;
    let exchange = async {
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let _connection = runtime::spawn(connection);
        let (head, body) = sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
        io::Result::Ok((head.status, to_bytes(Body::new(body), BODY_BYTES).await.map_err(io::Error::other)?))
    };
    let (status, body) = timeout(RESPONSE_TIMEOUT, exchange).await.map_err(io::Error::from)??;
    let body = String::from_utf8_lossy(body.trim_ascii());
    if status.is_success() {
        return Ok(body.into());
    }
    let reason = String::from_iter(body.chars().take(4096)).replace(char::is_control, " ");
    Err(HttpError::Refused { status, reason })
}
