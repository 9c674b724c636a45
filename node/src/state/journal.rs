//! One app's ballots on disk.
//!
//! After its header the file has a line for each ballot: a CRC-32 of the rest in eight hex digits, a
//! space, and the ballot as JSON. A later line for the same source and action replaces an earlier one.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use sage_overlay::Ballot;

use super::folder;

const KIND: &str = "ballots";
/// No ballot's line is this long.
const LINE_BYTES: u64 = 8192;
/// The file is rewritten when it has this many lines more than twice those that it last needed.
const SLACK: usize = 4096;

pub(crate) struct Journal {
    pub path: PathBuf,
    /// Up to here the file is whole and synced. Anything after is left from a write that failed.
    length: u64,
    lines: usize,
    compact_at: usize,
}

/// What a journal holds.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    /// The last ballot of each source and action.
    pub ballots: Vec<Ballot>,
    /// Lines before the last that fail their checksum.
    pub damaged: usize,
    lines: usize,
    length: u64,
}

impl Journal {
    /// Opens or makes the file. A damaged one is first copied to `PATH.damaged`.
    pub fn open(path: &Path) -> io::Result<(Self, Contents)> {
        let mut journal = Self { path: path.into(), length: 0, lines: 0, compact_at: 0 };
        let contents = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Contents::default(),
            file => Contents::read(BufReader::new(file?))?,
        };
        (journal.length, journal.lines) = (contents.length, contents.lines);
        journal.compact_at = 2 * contents.ballots.len() + SLACK;
        if contents.damaged > 0 {
            fs::copy(path, path.with_added_extension("damaged"))?;
            journal.rewrite(&contents.ballots)?;
        }
        Ok((journal, contents))
    }

    /// Makes `ballots` durable. After a failure it may be called again.
    pub fn append(&mut self, ballots: &[Ballot]) -> io::Result<()> {
        let is_cut = |found: io::Result<fs::Metadata>| {
            found.map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |file| file.len() < self.length)
        };
        if self.length > 0 && is_cut(fs::metadata(&self.path)) {
            let path = self.path.display();
            tracing::warn!(
                "something else has removed or shortened {path}; ballots that were in it count only until the host stops"
            );
            self.path.parent().map_or(Ok(()), folder::create_private)?;
            *self = Self::open(&self.path)?.0;
        }
        if self.length == 0 {
            return self.rewrite(ballots);
        }
        let mut bytes = Vec::new();
        ballots.iter().try_for_each(|ballot| write_line(&mut bytes, ballot))?;
        // Opened anew each time, so that a file which has been deleted is noticed. And after a failed sync
        // the system may have dropped the data, so all of it is written again.
        let mut file = OpenOptions::new().write(true).open(&self.path)?;
        if file.seek(SeekFrom::End(0))? != self.length {
            file.set_len(self.length)?;
            file.seek(SeekFrom::Start(self.length))?;
        }
        file.write_all(&bytes)?;
        file.sync_data()?;
        (self.length, self.lines) = (self.length + bytes.len() as u64, self.lines + ballots.len());
        Ok(())
    }

    /// Drops replaced ballots, if there are many. A failure loses nothing.
    pub fn compact_if_due(&mut self) -> io::Result<()> {
        if self.lines < self.compact_at {
            return Ok(());
        }
        self.compact_at = self.lines + SLACK;
        self.retain(|_| true).map(drop)
    }

    /// Rewrites the file with the ballots that `keep` wants, and returns the others.
    pub fn retain(&mut self, keep: impl Fn(&Ballot) -> bool) -> io::Result<Vec<Ballot>> {
        if self.length == 0 {
            return Ok(Vec::new());
        }
        let contents = Contents::read(BufReader::new(File::open(&self.path)?.take(self.length)))?;
        if contents.damaged > 0 {
            fs::copy(&self.path, self.path.with_added_extension("damaged"))?;
        }
        let (kept, dropped): (Vec<_>, Vec<_>) = contents.ballots.into_iter().partition(keep);
        self.rewrite(&kept)?;
        Ok(dropped)
    }

    fn rewrite(&mut self, ballots: &[Ballot]) -> io::Result<()> {
        let mut bytes = folder::header(KIND).into_bytes();
        ballots.iter().try_for_each(|ballot| write_line(&mut bytes, ballot))?;
        let result = folder::replace(&self.path, |file| file.write_all(&bytes));
        // Only the last step, the sync of the folder, can fail with the new file in place.
        if result.is_ok() || fs::read(&self.path).is_ok_and(|found| found == bytes) {
            (self.length, self.lines, self.compact_at) = (bytes.len() as u64, ballots.len(), 2 * ballots.len() + SLACK);
        }
        result
    }
}

impl Contents {
    /// Reads a journal. An unfinished last line is a write that a crash cut short, and was never confirmed.
    pub fn read(mut file: impl BufRead) -> io::Result<Self> {
        let (mut contents, mut latest, mut line) = (Self::default(), BTreeMap::new(), Vec::new());
        loop {
            line.clear();
            let mut length = (&mut file).take(LINE_BYTES).read_until(b'\n', &mut line)?;
            if length as u64 == LINE_BYTES && !line.ends_with(b"\n") {
                length += file.skip_until(b'\n')?;
                line = b"\n".into();
            }
            if contents.length == 0 && length > 0 {
                folder::check_header(&String::from_utf8_lossy(&line), KIND)?;
            }
            if !line.ends_with(b"\n") {
                break;
            }
            match read_line(&line) {
                Some(ballot) => drop(latest.insert((ballot.action.clone(), ballot.source), ballot)),
                None => contents.damaged += usize::from(contents.length > 0),
            }
            (contents.length, contents.lines) = (contents.length + length as u64, contents.lines + 1);
        }
        Ok(Self { ballots: latest.into_values().collect(), ..contents })
    }
}

fn write_line(to: &mut Vec<u8>, ballot: &Ballot) -> io::Result<()> {
    let json = serde_json::to_string(ballot)?;
    writeln!(to, "{:08x} {json}", crc32fast::hash(json.as_bytes()))
}

fn read_line(line: &[u8]) -> Option<Ballot> {
    let (checksum, json) = std::str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    let intact = u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(json.as_bytes()));
    intact.then(|| serde_json::from_str(json).ok())?
}

#[cfg(test)]
mod tests {
    use sage_aggregation::{SourceKey, Stamp};

    use super::*;

    fn ballot(source: u64, value: &str) -> Ballot {
        let (action, group) = ("best".into(), "all".into());
        Ballot { action, source: SourceKey(source), group, value: value.into(), stamp: Some(Stamp(7, 1)) }
    }

    fn journal_of(ballots: &[Ballot]) -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("poll");
        let (mut journal, _) = Journal::open(&path).unwrap();
        ballots.chunks(1).for_each(|ballot| journal.append(ballot).unwrap());
        (folder, path)
    }

    #[test]
    fn format_1_stays_readable() {
        let json = r#"{"action":"best","source":3,"group":"all","value":"tea","stamp":[7,1]}"#;
        let file = format!("sage ballots 1\n{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
        assert_eq!(Contents::read(file.as_bytes()).unwrap().ballots, [ballot(3, "tea")]);
        assert_eq!(Contents::read(file.replace('\n', "\r\n").as_bytes()).unwrap().ballots, [ballot(3, "tea")]);
    }

    #[test]
    fn a_tail_torn_at_any_byte_costs_only_the_unfinished_ballot() {
        let (_folder, path) = journal_of(&[ballot(1, "tea"), ballot(2, "Zoë")]);
        let whole = fs::read(&path).unwrap();
        let last_line = whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
        for length in last_line..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            Journal::open(&path).unwrap().0.append(&[ballot(3, "milk")]).unwrap();
            let (_, contents) = Journal::open(&path).unwrap();
            assert_eq!((contents.ballots, contents.damaged), (vec![ballot(1, "tea"), ballot(3, "milk")], 0));
        }
    }

    #[test]
    fn a_damaged_line_is_skipped_and_the_file_is_kept() {
        let (_folder, path) = journal_of(&[ballot(1, "tea"), ballot(2, "milk")]);
        let damaged = fs::read_to_string(&path).unwrap().replace("tea", "tee");
        fs::write(&path, &damaged).unwrap();
        let (_, contents) = Journal::open(&path).unwrap();
        assert_eq!((contents.ballots, contents.damaged), (vec![ballot(2, "milk")], 1));
        assert_eq!(fs::read_to_string(path.with_added_extension("damaged")).unwrap(), damaged);
    }

    #[test]
    fn a_file_that_is_emptied_or_deleted_under_a_host_starts_again() {
        let (_folder, path) = journal_of(&[]);
        let (mut journal, _) = Journal::open(&path).unwrap();
        for spoil in [|path| fs::write(path, ""), fs::remove_file] {
            journal.append(&[ballot(1, "tea")]).unwrap();
            spoil(&path).unwrap();
            journal.append(&[ballot(2, "milk")]).unwrap();
            assert_eq!(Journal::open(&path).unwrap().1.ballots, [ballot(2, "milk")]);
        }
    }

    #[test]
    fn a_newer_format_is_refused_and_left_alone() {
        let (_folder, path) = journal_of(&[]);
        fs::write(&path, "sage ballots 2\nanything\n").unwrap();
        assert!(Journal::open(&path).err().unwrap().to_string().contains("format 2"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "sage ballots 2\nanything\n");
    }

    #[test]
    fn changed_minds_do_not_grow_the_file() {
        let (_folder, path) = journal_of(&[]);
        let (mut journal, _) = Journal::open(&path).unwrap();
        for round in 0..30 {
            journal.append(&(0..500).map(|source| ballot(source, &round.to_string())).collect::<Vec<_>>()).unwrap();
            journal.compact_if_due().unwrap();
            assert!(fs::read_to_string(&path).unwrap().lines().count() <= 1001 + SLACK);
        }
        assert_eq!(
            Journal::open(&path).unwrap().1.ballots,
            (0..500).map(|source| ballot(source, "29")).collect::<Vec<_>>()
        );
    }
}
