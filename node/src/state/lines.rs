//! The formats of stored files.
//!
//! Every file starts with the line `sage KIND VERSION`. A journal then has a line for each record: a CRC-32 of
//! the rest in eight hex digits, a space, and the record as JSON.

use std::borrow::Borrow;
use std::io::{self, BufRead, Read, Write};

use sage_overlay::{Ballot, Record, Show, Switch};
use serde::Deserialize;

pub(super) const BALLOTS: &str = "ballots";
pub(super) const SESSION: &str = "session";
/// No record's line is this long, not even an app's.
const LINE_BYTES: u64 = 8 << 20;

/// What a journal holds.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub show: Show,
    /// Lines before the last that fail their checksum.
    pub damaged: usize,
    /// Whether the file is of an earlier format, and must be written anew before it is added to.
    pub is_outdated: bool,
    /// The bytes up to the end of the last whole line.
    pub length: u64,
}

#[derive(Deserialize)]
struct RemovedBallot {
    removed_by: u64,
    record: Ballot,
}

impl Contents {
    /// Reads a journal. An unfinished last line is a write that a crash cut short, and was never confirmed.
    pub fn read(mut file: impl BufRead) -> io::Result<Self> {
        let mut contents = Self::default();
        let mut line = Vec::new();
        let mut format = version(BALLOTS);
        loop {
            let length = read_line(&mut file, &mut line)?;
            let is_header = contents.length == 0;
            if is_header && length > 0 {
                format = check_header(&String::from_utf8_lossy(&line), BALLOTS)?;
                contents.is_outdated = format < version(BALLOTS);
            }
            if !line.ends_with(b"\n") {
                return Ok(contents);
            }
            contents.length += length;
            if let Some(record) = decode(&line) {
                contents.show.apply(if format < 3 { migrate(record) } else { record });
            } else if !is_header {
                contents.damaged += 1;
            }
        }
    }
}

/// Reads a line and returns its length. Only the last piece of one that is too long is kept, which is enough to find it
/// damaged.
fn read_line(file: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<u64> {
    let mut length = 0;
    loop {
        line.clear();
        let piece = file.take(LINE_BYTES).read_until(b'\n', line)? as u64;
        length += piece;
        if piece < LINE_BYTES || line.ends_with(b"\n") {
            return Ok(length);
        }
    }
}

/// Format 2 ends a scene's cues by its `since`, and format 3 by the time of its record.
fn migrate(mut record: Record) -> Record {
    if let Record::Switch { switch: Switch::Scene(scene), at } = &mut record {
        *at = scene.since;
    }
    record
}

/// Writes a line for each record, and returns how many bytes that took.
pub(super) fn write(file: &mut dyn Write, records: impl IntoIterator<Item = impl Borrow<Record>>) -> io::Result<u64> {
    let mut length = 0;
    for record in records {
        let json = serde_json::to_string(record.borrow())?;
        let line = format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
        file.write_all(line.as_bytes())?;
        length += line.len() as u64;
    }
    Ok(length)
}

fn decode(line: &[u8]) -> Option<Record> {
    let (checksum, json) = std::str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    if u32::from_str_radix(checksum, 16) != Ok(crc32fast::hash(json.as_bytes())) {
        return None;
    }
    // Nearly every line is a ballot. Trying each kind of record in turn would double the time of a restart.
    if json.starts_with(r#"{"action":"#) {
        serde_json::from_str(json).map(Record::Cast).ok()
    } else if json.starts_with(r#"{"removed_by":"#)
        && let Ok(RemovedBallot { removed_by, record }) = serde_json::from_str(json)
    {
        Some(Record::Removed { removed_by, record: Box::new(Record::Cast(record)) })
    } else {
        serde_json::from_str(json).ok()
    }
}

pub(super) fn header(kind: &str) -> String {
    format!("sage {kind} {}\n", version(kind))
}

/// The format in which this release writes a kind of file. A journal of format 1 has only ballots and resets, and one of
/// format 2 has neither the app, the desk's notices nor what can be undone. One of format 3 has neither the crew nor
/// the hosts' files, and one of format 4 has no game. A session of format 1 has no player's answers.
fn version(kind: &str) -> u32 {
    match kind {
        BALLOTS => 5,
        SESSION => 2,
        _ => 1,
    }
}

/// The format of a file that this release can read.
pub(super) fn check_header(line: &str, kind: &str) -> io::Result<u32> {
    let newest = version(kind);
    let version = line.trim_start_matches('\u{feff}').trim().strip_prefix(&format!("sage {kind} "));
    match version.and_then(|version| version.parse::<u32>().ok()) {
        Some(known) if (1..=newest).contains(&known) => Ok(known),
        Some(other) => Err(io::Error::other(format!(
            "it is of format {other}, and this release reads up to {newest}\n  use a newer release of Sage, or another --state-dir"
        ))),
        None => Err(damaged()),
    }
}

pub(super) fn damaged() -> io::Error {
    io::Error::other("it is damaged, or not a file of Sage's\n  move it away, and a new one will be made")
}
