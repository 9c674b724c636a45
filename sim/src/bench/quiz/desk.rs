//! The operator's requests to a host, and their times.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::PATIENCE;

/// A host's address and token, as its state folder has them.
#[derive(Clone, Deserialize)]
pub(super) struct Desk {
    http: SocketAddr,
    token: String,
}

/// Clients that repeat one request until this is dropped.
pub(super) struct Pollers(Receiver<anyhow::Result<f64>>);

impl Desk {
    pub fn of(state_dir: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(state_dir.join("desk"))?;
        Ok(serde_json::from_str(text.lines().last().unwrap_or_default())?)
    }

    /// The body of the response to a request such as `GET /metrics`. HTTP/1.0 has it come in one piece.
    pub fn request(&self, request: &str) -> anyhow::Result<String> {
        let mut stream = TcpStream::connect(self.http)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let head = format!("{request} HTTP/1.0\r\nHost: {}\r\nAuthorization: Bearer {}\r\n\r\n", self.http, self.token);
        stream.write_all(head.as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").with_context(|| format!("{request} got no response"))?;
        ensure!(head.split(' ').nth(1) == Some("200"), "{request} failed: {body}");
        Ok(body.into())
    }

    pub fn poll(&self, request: &'static str, clients: usize, pause: Duration) -> Pollers {
        let (sender, times) = mpsc::channel();
        for _ in 0..clients {
            let desk = self.clone();
            let sender = sender.clone();
            std::thread::spawn(move || {
                loop {
                    let start = Instant::now();
                    let time = desk.request(request).map(|_| 1000.0 * start.elapsed().as_secs_f64());
                    if sender.send(time).is_err() {
                        return;
                    }
                    std::thread::sleep(pause);
                }
            });
        }
        Pollers(times)
    }
}

impl Pollers {
    /// The milliseconds that each request since the last call took. It is an error if any failed.
    pub fn take_times(&self) -> anyhow::Result<Vec<f64>> {
        self.0.try_iter().collect()
    }
}
