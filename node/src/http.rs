//! Asks a node one thing, for commands.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// The body of the answer to `line`, which is a method and a path. In HTTP/1.0 that is all that follows the head.
pub fn request(node: SocketAddr, line: &str, token: Option<&str>) -> io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect_timeout(&node, Duration::from_secs(3))?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    let credentials = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    stream.write_all(format!("{line} HTTP/1.0\r\n{credentials}\r\n").as_bytes())?;
    stream.take(16 << 20).read_to_string(&mut answer)?;
    Ok(answer.split_once("\r\n\r\n").map_or("", |(_, body)| body.trim()).into())
}
