//! One source's WebSocket.

use std::io::{self, Read, Write};

use mio::net::TcpStream;
use rustls::ServerConnection;
use sage_overlay::LinkId;

use super::codec::{self, Decoder, Item};
use crate::driver::inbox::EventBatch;

/// Bytes that may wait for a source, beyond the system's buffer and one message.
const BACKLOG: usize = 64 * 1024;

pub(super) struct Socket {
    pub link: LinkId,
    pub stream: TcpStream,
    tls: Option<Box<ServerConnection>>,
    decoder: Decoder,
    /// Encoded bytes that the system has yet to take.
    unsent: Vec<u8>,
    violation: Option<codec::Violation>,
}

/// The connection is over, or should be.
pub(super) struct Gone;

/// Whether a socket may have more to read.
#[derive(PartialEq, Eq)]
pub(super) enum ReadState {
    Drained,
    More,
}

impl Socket {
    pub fn new(link: LinkId, stream: TcpStream, tls: Option<Box<ServerConnection>>) -> Self {
        Self { link, stream, tls, decoder: Decoder::default(), unsent: Vec::new(), violation: None }
    }

    /// Reads once, so that a flood on one socket cannot starve the others. `closing` says that the
    /// other side has closed, which only a further read would show.
    pub fn read(&mut self, buffer: &mut [u8], closing: bool, batch: &mut EventBatch) -> Result<ReadState, Gone> {
        let length = match self.stream.read(buffer) {
            Ok(0) => return Err(Gone),
            Ok(length) => length,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(ReadState::Drained),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(ReadState::More),
            Err(_) => return Err(Gone),
        };
        // A short read has emptied the socket, which saves half of all system calls. Windows reports
        // nothing further until a read has failed.
        let drained = cfg!(unix) && length < buffer.len() && !closing;
        match self.tls {
            Some(_) => self.decrypt(&buffer[..length], batch)?,
            None => self.decode(&mut buffer[..length], batch)?,
        }
        Ok(if drained { ReadState::Drained } else { ReadState::More })
    }

    /// Takes in what came right behind the handshake, and what TLS had read beyond that.
    pub fn catch_up(&mut self, early: &mut [u8], batch: &mut EventBatch) -> Result<(), Gone> {
        self.decode(early, batch)?;
        self.decrypt(&[], batch)
    }

    fn decrypt(&mut self, mut bytes: &[u8], batch: &mut EventBatch) -> Result<(), Gone> {
        let mut plain = [0; 1024];
        while let Some(tls) = &mut self.tls {
            match tls.reader().read(&mut plain) {
                Ok(0) => return Err(Gone),
                Ok(length) => self.decode(&mut plain[..length], batch)?,
                Err(_) if bytes.is_empty() => break,
                Err(_) => {
                    tls.read_tls(&mut bytes).ok().filter(|&length| length > 0).ok_or(Gone)?;
                    tls.process_new_packets().map_err(|_| Gone)?;
                }
            }
        }
        Ok(())
    }

    fn decode(&mut self, bytes: &mut [u8], batch: &mut EventBatch) -> Result<(), Gone> {
        let (mut closed, mut ping) = (false, None);
        let fed = self.decoder.feed(bytes, |item| match item {
            Item::Message(message) if !closed => batch.push_message(self.link, message),
            Item::Ping(payload) => ping = Some(payload.to_vec()),
            _ => closed = true,
        });
        self.violation = fed.err();
        if self.violation.is_some() || closed {
            return Err(Gone);
        }
        ping.map_or(Ok(()), |payload| self.queue(codec::PONG, &payload).and_then(|()| self.flush()))
    }

    pub fn flush(&mut self) -> Result<(), Gone> {
        while !self.unsent.is_empty() {
            match self.stream.write(&self.unsent) {
                Ok(length) if length > 0 => drop(self.unsent.drain(..length)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return Err(Gone),
            }
        }
        self.unsent = Vec::new();
        Ok(())
    }

    /// Sends a close frame, if there is room for one.
    pub fn close(mut self) {
        const NORMAL: u16 = 1000;
        let code = self.violation.map_or(NORMAL, |violation| violation as u16);
        let _ = self.queue(codec::CLOSE, &code.to_be_bytes());
        let _ = self.flush();
    }

    /// Adds a message to those that the next [`Socket::flush`] sends, so that they can share a packet.
    pub fn queue(&mut self, opcode: tungstenite::protocol::frame::coding::OpCode, payload: &[u8]) -> Result<(), Gone> {
        if self.unsent.len() > BACKLOG {
            self.flush()?;
        }
        if self.unsent.len() > BACKLOG {
            return Err(Gone);
        }
        let start = self.unsent.len();
        codec::encode(opcode, payload, &mut self.unsent);
        if let Some(tls) = &mut self.tls {
            tls.set_buffer_limit(None);
            tls.writer().write_all(&self.unsent.split_off(start)).map_err(|_| Gone)?;
            while tls.wants_write() {
                tls.write_tls(&mut self.unsent).map_err(|_| Gone)?;
            }
        }
        Ok(())
    }
}
