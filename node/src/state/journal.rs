//! One app's journal on disk.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use sage_overlay::{JournalWrite, Record, Show};

use super::lines::{self, Contents};
use super::{archive, folder};

pub(crate) struct JournalFile {
    pub path: PathBuf,
    /// The length up to which the file is whole and synced. Anything after is left from a write that failed.
    length: u64,
    /// The id of the journal in the file.
    id: Option<u64>,
    /// What the file must be written anew from before it is added to, because it is of an earlier format.
    pub migrated: Option<Show>,
    is_damaged: bool,
    /// Whether something else has taken records out of the file, which only the host still has.
    pub is_incomplete: bool,
    /// Whether the file has been replaced since its folder was last synced.
    has_new_name: bool,
}

/// Reads a journal that a host may be writing to. It is empty if there is none.
pub(crate) fn read(path: &Path) -> io::Result<Contents> {
    let contents = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Contents::default(),
        file => Contents::read(BufReader::with_capacity(1 << 16, file?))?,
    };
    if let count @ 1.. = contents.damaged {
        tracing::warn!(
            "skipped {count} damaged lines of {}; votes may be missing, and votes from before a reset or Start afresh may be counted",
            path.display()
        );
    }
    Ok(contents)
}

impl JournalFile {
    /// Reads the file, if there is one. A damaged one is copied to `PATH.damaged`, and mended.
    pub fn open(path: &Path) -> io::Result<(Self, Show)> {
        let Contents { show, damaged, is_outdated, length } = read(path)?;
        let mut journal = Self {
            path: path.into(),
            length,
            id: show.run().map(|run| run.journal),
            migrated: is_outdated.then(|| show.clone()),
            is_damaged: damaged > 0,
            is_incomplete: false,
            has_new_name: false,
        };
        // If the disk is full, the file serves as it is.
        if journal.is_damaged && journal.rewrite(&show).is_ok() {
            tracing::warn!("the file as it was is in {}.damaged", path.display());
        }
        Ok((journal, show))
    }

    /// Makes `write` durable, but for its compaction. After a failure it may be called again with what is left.
    pub fn write(&mut self, write: &mut JournalWrite) -> io::Result<()> {
        self.recover_from_removal()?;
        while let Some(session) = write.archives.first() {
            archive::write(&self.path, &session.results()).map_err(io::Error::other)?;
            write.archives.remove(0);
        }
        if let Some(show) = &write.replacement {
            if show.run().map(|run| run.journal) != self.id {
                self.put_aside()?;
            }
            self.rewrite(show)?;
            write.replacement = None;
        } else if let Some(show) = self.migrated.clone().or_else(|| (self.length == 0).then(Show::default)) {
            self.rewrite(&show)?;
        }
        if self.has_new_name {
            folder::sync_name(&self.path)?;
            self.has_new_name = false;
        }
        self.append(&write.records)
    }

    /// Writes the file anew, with the fewest records that give `show`. A failure loses nothing.
    pub fn rewrite(&mut self, show: &Show) -> io::Result<()> {
        if self.is_damaged {
            fs::copy(&self.path, self.path.with_added_extension("damaged"))?;
            self.is_damaged = false;
        }
        self.length = folder::replace(&self.path, |file| {
            let header = lines::header(lines::BALLOTS);
            file.write_all(header.as_bytes())?;
            Ok(header.len() as u64 + lines::write(file, show.clone().into_records())?)
        })?;
        self.id = show.run().map(|run| run.journal);
        self.migrated = None;
        self.has_new_name = true;
        Ok(())
    }

    fn append(&mut self, records: &[Record]) -> io::Result<()> {
        let mut bytes = Vec::new();
        lines::write(&mut bytes, records)?;
        // After a failed sync the system may have dropped the data, so all of it is written again.
        let mut file = OpenOptions::new().write(true).open(&self.path)?;
        if file.seek(SeekFrom::End(0))? != self.length {
            file.set_len(self.length)?;
            file.seek(SeekFrom::Start(self.length))?;
        }
        file.write_all(&bytes)?;
        file.sync_data()?;
        self.length += bytes.len() as u64;
        for record in records {
            if let Record::Run(run) = record {
                self.id = Some(run.journal);
            }
        }
        Ok(())
    }

    /// Moves the file aside if it has ballots, since another journal is about to take its place.
    fn put_aside(&mut self) -> io::Result<()> {
        if self.length > 0
            && Contents::read(BufReader::new(File::open(&self.path)?.take(self.length)))?.show.cast_count() > 0
        {
            let archive = self.path.with_added_extension(format!("archived-{}", super::since_1970()));
            fs::rename(&self.path, &archive)?;
            self.length = 0;
            self.is_damaged = false;
            tracing::info!("the earlier journal is now {}", archive.display());
        }
        Ok(())
    }

    fn recover_from_removal(&mut self) -> io::Result<()> {
        let is_cut = match fs::metadata(&self.path) {
            Ok(file) => file.len() < self.length,
            Err(error) => error.kind() == io::ErrorKind::NotFound && self.length > 0,
        };
        if is_cut {
            let path = self.path.display();
            tracing::warn!("something else has removed or shortened {path}; writing it again");
            self.path.parent().map_or(Ok(()), folder::create_private)?;
            *self = Self { id: self.id, is_incomplete: true, ..Self::open(&self.path)?.0 };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sage_aggregation::{SourceKey, Stamp};
    use sage_overlay::{Ballot, Run};

    use super::*;

    fn ballot(source: u64, value: &str) -> Record {
        Record::Cast(Ballot {
            action: "best".into(),
            source: SourceKey(source),
            group: "all".into(),
            value: value.into(),
            stamp: Some(Stamp { run: 7, seq: 1 }),
            at: 5,
            acted: None,
            round: 0,
            version: 0,
        })
    }

    fn append(journal: &mut JournalFile, records: &[Record]) {
        journal.write(&mut JournalWrite { records: records.into(), ..JournalWrite::default() }).unwrap();
    }

    fn journal_of(records: &[Record]) -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("poll");
        let (mut journal, _) = JournalFile::open(&path).unwrap();
        records.chunks(1).for_each(|record| append(&mut journal, record));
        (folder, path)
    }

    fn records_in(path: &Path) -> Vec<Record> {
        let contents = read(path).unwrap();
        assert_eq!(contents.damaged, 0);
        contents.show.into_records().collect()
    }

    #[test]
    fn format_1_stays_readable() {
        let (_folder, path) = journal_of(&[]);
        let json = r#"{"action":"best","source":3,"group":"all","value":"tea","stamp":[7,1],"at":5}"#;
        let file = format!("sage ballots 1\n{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
        for file in [file.replace('\n', "\r\n"), file] {
            fs::write(&path, file).unwrap();
            assert_eq!(records_in(&path), [ballot(3, "tea")]);
        }
    }

    #[test]
    fn the_ballots_of_another_journal_are_archived() {
        let run = |journal| Record::Run(Run { journal, created: 0, epoch: 1, is_shared: false });
        let (folder, path) = journal_of(&[run(1), ballot(1, "tea")]);
        let (mut journal, _) = JournalFile::open(&path).unwrap();
        for value in ["water", "milk"] {
            let replacement = Some(Show::from_iter([run(2), ballot(2, value)]));
            journal.write(&mut JournalWrite { replacement, ..JournalWrite::default() }).unwrap();
        }
        let mut files = Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()));
        files.sort();
        assert!(files[0] == path && files[1].to_string_lossy().contains("poll.archived-"), "{files:?}");
        let held = files.iter().map(|file| records_in(file));
        assert_eq!(Vec::from_iter(held), [[run(2), ballot(2, "milk")], [run(1), ballot(1, "tea")]]);
    }

    #[test]
    fn a_journal_of_an_earlier_format_becomes_format_5_before_it_is_added_to() {
        for header in ["sage ballots 1", "sage ballots 2", "sage ballots 3", "sage ballots 4"] {
            let (_folder, path) = journal_of(&[ballot(1, "tea")]);
            fs::write(&path, fs::read_to_string(&path).unwrap().replace("sage ballots 5", header)).unwrap();
            append(&mut JournalFile::open(&path).unwrap().0, &[ballot(2, "milk")]);
            assert!(fs::read_to_string(&path).unwrap().starts_with("sage ballots 5\n"));
            assert_eq!(records_in(&path), [ballot(1, "tea"), ballot(2, "milk")]);
        }
    }

    #[test]
    fn a_tail_torn_at_any_byte_costs_only_the_unfinished_ballot() {
        let (_folder, path) = journal_of(&[ballot(1, "tea"), ballot(2, "Zoë")]);
        let whole = fs::read(&path).unwrap();
        let last_line = whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
        for length in last_line..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            append(&mut JournalFile::open(&path).unwrap().0, &[ballot(3, "milk")]);
            assert_eq!(records_in(&path), [ballot(1, "tea"), ballot(3, "milk")]);
        }
    }

    #[test]
    fn a_damaged_line_is_skipped_and_the_file_is_kept() {
        let (_folder, path) = journal_of(&[ballot(1, "tea"), ballot(2, "milk")]);
        let damaged = fs::read_to_string(&path).unwrap().replace("tea", "tee");
        fs::write(&path, &damaged).unwrap();
        assert_eq!(read(&path).unwrap().damaged, 1);
        JournalFile::open(&path).unwrap();
        assert_eq!(records_in(&path), [ballot(2, "milk")]);
        assert_eq!(fs::read_to_string(path.with_added_extension("damaged")).unwrap(), damaged);
    }

    #[test]
    fn a_file_that_is_emptied_or_deleted_under_a_host_starts_again() {
        let (_folder, path) = journal_of(&[]);
        let (mut journal, _) = JournalFile::open(&path).unwrap();
        for spoil in [|path| fs::write(path, ""), fs::remove_file] {
            append(&mut journal, &[ballot(1, "tea")]);
            spoil(&path).unwrap();
            append(&mut journal, &[ballot(2, "milk")]);
            assert_eq!(records_in(&path), [ballot(2, "milk")]);
        }
    }

    #[test]
    fn a_reset_voids_what_came_before_it() {
        let reset = Record::Reset { reset: "best".into(), round: 9 };
        let (_folder, path) = journal_of(&[ballot(1, "tea"), reset.clone(), ballot(2, "milk")]);
        assert!(fs::read_to_string(&path).unwrap().contains(r#" {"reset":"best","round":9}"#));
        let Record::Cast(milk) = ballot(2, "milk") else { unreachable!() };
        assert_eq!(records_in(&path), [reset, Record::Cast(Ballot { round: 9, ..milk })]);
    }

    #[test]
    fn a_newer_format_is_refused_and_left_alone() {
        let (_folder, path) = journal_of(&[]);
        fs::write(&path, "sage ballots 6\nanything\n").unwrap();
        assert!(JournalFile::open(&path).err().unwrap().to_string().contains("format 6"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "sage ballots 6\nanything\n");
    }
}
