//! A state folder: its lock, and the small files in it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::lines::{check_header, damaged, header};
use crate::Error;

/// How long to wait for a folder's lock. A node that was just killed may take a moment to let go.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// A folder that this process has to itself.
pub(crate) struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Makes the folder if need be. The system frees the lock however the process ends.
    pub fn lock(path: &Path) -> Result<Self, Error> {
        Self::lock_within(path, LOCK_TIMEOUT)
    }

    pub fn lock_at_once(path: &Path) -> Result<Self, Error> {
        Self::lock_within(path, Duration::ZERO)
    }

    fn lock_within(path: &Path, timeout: Duration) -> Result<Self, Error> {
        create_private(path).map_err(Error::file(path))?;
        let lock = private().write(true).create(true).open(path.join("lock")).map_err(Error::file(path))?;
        let start = Instant::now();
        loop {
            match try_lock(&lock) {
                Ok(()) => return Ok(Self { path: path.into(), _lock: lock }),
                Err(TryLockError::WouldBlock) if start.elapsed() < timeout => std::thread::sleep(LOCK_TIMEOUT / 50),
                Err(TryLockError::WouldBlock) => return Err(Error::Locked(path.into())),
                Err(TryLockError::Error(cause)) => return Err(Error::file(path)(cause)),
            }
        }
    }

    /// What the file named `kind` holds, if it exists.
    pub fn read<T>(&self, kind: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, Error> {
        read(&self.path.join(kind), kind, parse)
    }

    pub fn write(&self, kind: &str, contents: &str) -> Result<(), Error> {
        write(&self.path.join(kind), kind, contents)
    }
}

/// The standard library has no lock on Android before Rust 1.98.
#[cfg(unix)]
fn try_lock(file: &File) -> Result<(), TryLockError> {
    rustix::fs::flock(file, rustix::fs::FlockOperation::NonBlockingLockExclusive).map_err(|error| match error {
        rustix::io::Errno::WOULDBLOCK => TryLockError::WouldBlock,
        error => TryLockError::Error(error.into()),
    })
}

#[cfg(not(unix))]
fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

pub(crate) fn read<T>(path: &Path, kind: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(Error::file(path))?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    check_header(first, kind).and_then(|_| parse(rest.trim()).map(Some).ok_or_else(damaged)).map_err(Error::file(path))
}

pub(crate) fn write(path: &Path, kind: &str, contents: &str) -> Result<(), Error> {
    let written = replace(path, |file| writeln!(file, "{}{contents}", header(kind)));
    written.and_then(|()| sync_name(path)).map_err(Error::file(path))
}

/// Gives a file new contents. After a crash it has the old or the new, never a mixture. After an error it has the old.
pub(super) fn replace<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    let written = private().write(true).create(true).truncate(true).open(&draft).and_then(|file| {
        let mut writer = io::BufWriter::new(file);
        let filled = fill(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        fs::rename(&draft, path).map(|()| filled)
    });
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

/// A file that has been replaced is durable only once its folder is. Windows cannot open a folder, and need not.
pub(super) fn sync_name(path: &Path) -> io::Result<()> {
    match path.parent().filter(|_| cfg!(unix)) {
        Some(folder) => File::open(folder)?.sync_all(),
        None => Ok(()),
    }
}

pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn private() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
