//! Measures how many packets a second the network between this device and a node carries.
//!
//! Many WebSockets each keep one ping under way. A ping and its pong are one packet each, and carry TCP's
//! acknowledgements with them. So the channel is kept full, and its queue never holds more than one packet a socket.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use sage_overlay::ChannelCapacity;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

/// Enough to fill a channel of 10,000 packets a second whose round trip takes 20 ms.
const SOCKETS: usize = 100;
const DURATION: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(3);
/// The size of a phone's usual message.
const PAYLOAD: &[u8] = &[0; 56];
/// With more source links than this, a show is on, and filling the channel would disturb it.
pub const QUIET_ROOM: u32 = 50;

/// Fills the channel to the node with this `--http` address for two seconds. `period` is the app's.
pub fn measure(http: SocketAddr, period: Duration) -> io::Result<ChannelCapacity> {
    // The first socket shows whether the node answers at all.
    let first = connect(http)?;
    let (start, mut first) = (Instant::now() + DURATION / 2, Some(first));
    let round_trips = std::thread::scope(|scope| {
        let spawn = |_| {
            let socket = first.take();
            std::thread::Builder::new()
                .spawn_scoped(scope, move || ping(socket.map_or_else(|| connect(http), Ok)?, start))
        };
        let threads: Vec<_> = (0..SOCKETS).map(spawn).collect::<io::Result<_>>()?;
        // A socket that fails leaves its share of the channel to the others.
        io::Result::Ok(threads.into_iter().filter_map(|thread| thread.join().ok()?.ok()).sum::<u32>())
    })?;
    match round_trips {
        0 => Err(io::ErrorKind::TimedOut.into()),
        _ => Ok(ChannelCapacity::new((2.0 * f64::from(round_trips) / DURATION.as_secs_f64()) as u32, period)),
    }
}

fn connect(http: SocketAddr) -> io::Result<WebSocket<TcpStream>> {
    let stream = TcpStream::connect_timeout(&http, TIMEOUT)?;
    stream.set_nodelay(true).and(stream.set_read_timeout(Some(TIMEOUT)))?;
    let config = WebSocketConfig::default().read_buffer_size(512);
    let opened = tungstenite::client::client_with_config(format!("ws://{http}/play"), stream, Some(config));
    opened.map(|(socket, _)| socket).map_err(|error| io::Error::other(error.to_string()))
}

/// Counts the round trips that end within [`DURATION`] after `start`.
fn ping(mut socket: WebSocket<TcpStream>, start: Instant) -> io::Result<u32> {
    let mut count = 0;
    loop {
        socket.send(Message::Ping(PAYLOAD.into())).and_then(|()| socket.read()).map_err(io::Error::other)?;
        match Instant::now().checked_duration_since(start) {
            Some(elapsed) if elapsed >= DURATION => return Ok(count),
            elapsed => count += u32::from(elapsed.is_some()),
        }
    }
}
