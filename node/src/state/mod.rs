//! What a node keeps between runs: its keys, its epoch, and the journals of its apps.

pub(crate) mod archive;
pub(crate) mod carried;
mod controls;
pub(crate) mod folder;
pub(crate) mod journal;
mod keys;
pub(crate) mod lines;
mod writer;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sage_aggregation::quoted;
use sage_overlay::{App, Hosting, Identity, JournalId, Mandate, Show, ShowId, show_at_start};
use serde::{Deserialize, Serialize};

use self::folder::Folder;
use self::journal::JournalFile;
pub(crate) use self::keys::ticket_secret;
use self::writer::JournalWriter;
use crate::Error;
use crate::driver::inbox::Inbox;
use crate::system::warnings::Warnings;

pub(crate) struct State {
    pub identity: Identity,
    /// The key by which shows know this device.
    pub device: Identity,
    pub user_secret: Option<[u8; 32]>,
    pub mandate: Option<Mandate>,
    /// The folder of a plain server, and the journals that it has of others' shows.
    pub server_folder: Option<PathBuf>,
    pub kept: Vec<(ShowId, Show)>,
    pub epoch: u64,
    pub hosting: Vec<Hosting>,
    pub journals: JournalWriter,
    /// The path of each app's journal, if it has one.
    pub journaled: BTreeMap<String, PathBuf>,
    /// The operator's token. It outlasts a restart, so that an open desk goes on working.
    pub token: String,
}

/// How to reach the node that has a state folder, for whoever may read that.
#[derive(Serialize, Deserialize)]
pub(crate) struct DeskAccess {
    pub http: SocketAddr,
    pub token: String,
}

impl DeskAccess {
    pub const KIND: &str = "desk";

    pub fn read(folder: &Path) -> Result<Option<Self>, Error> {
        folder::read(&folder.join(Self::KIND), Self::KIND, |text| serde_json::from_str(text).ok())
    }
}

impl State {
    /// Opens the folder that was `given`, or else each app's own, or one for a plain server.
    pub fn open(given: Option<&Path>, mut apps: Vec<App>, inbox: &Inbox, warnings: &Warnings) -> Result<Self, Error> {
        // The first app's folder has the key, whatever the order of the arguments.
        apps.sort_by(|a, b| a.name().cmp(b.name()));
        let mut folders = Vec::from_iter(given.map(Folder::lock).transpose()?);
        let is_default_server = given.is_none() && apps.is_empty();
        if is_default_server {
            let no_folder =
                |error: &Error| tracing::warn!("running without a state folder, so never as a standby: {error}");
            folders.extend(carried::free_folder().inspect_err(no_folder));
        }
        let mut hosting = Vec::new();
        let mut journals = BTreeMap::new();
        for app in apps {
            if given.is_none() {
                match default_folder(app.name()).and_then(|path| Folder::lock(&path)) {
                    Ok(folder) => folders.push(folder),
                    Err(Error::Locked(path)) => {
                        tracing::warn!("{} is already hosted on this machine", quoted(app.name()));
                        return Err(Error::Locked(path));
                    }
                    Err(error) if app.has_ballots() => return Err(error),
                    Err(error) => tracing::warn!("running without a state folder: {error}"),
                }
            }
            let mut hosted = Hosting::new(app);
            if hosted.app.tickets().is_some() {
                hosted.ticket_secret = ticket_secret(given)?;
            }
            if let Some(folder) = folders.last() {
                let (journal, show) = open_journal(folder, hosted.app.name())?;
                report(&hosted.app, &journal.path, &show, given);
                journals.insert(JournalId::own(hosted.app.name()), journal);
                hosted.show = show;
            }
            hosting.push(hosted);
        }
        let since_1970 = since_1970();
        let (secret, epoch) =
            folders.first().map_or(Ok((rand::random(), since_1970)), |folder| keys::resume(folder, since_1970))?;
        let device = Identity::from_secret(secret);
        let identity = match folders.first() {
            // Devices that are cloned from one disk image must not have one key on the network.
            _ if is_default_server => Identity::from_secret(rand::random()),
            Some(folder) => keys::node_identity(folder, &device)?,
            None => device.clone(),
        };
        let mandate = folders.first().map(keys::mandate).transpose()?.flatten();
        let access = folders.first().and_then(|folder| DeskAccess::read(&folder.path).ok()?);
        let token = access.map(|access| access.token).filter(|token| token.len() >= 16);
        let token = token.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        let journaled = journals.iter().map(|(id, journal)| (id.app.clone(), journal.path.clone())).collect();
        let server_folder = folders.first().filter(|_| hosting.is_empty()).map(|folder| folder.path.clone());
        let mut kept = Vec::new();
        for (id, journal, show) in server_folder.as_deref().map(carried::open_all).unwrap_or_default() {
            kept.extend(id.carried.map(|id| (id, show)));
            journals.insert(id, journal);
        }
        let journals = JournalWriter::start(journals, folders, inbox.clone(), warnings.clone())?;
        let user_secret = keys::user_secret();
        Ok(Self {
            identity,
            device,
            user_secret,
            mandate,
            server_folder,
            kept,
            epoch,
            hosting,
            journals,
            journaled,
            token,
        })
    }
}

/// Opens the journal of the app with this name, whichever release has written it.
pub(crate) fn open_journal(folder: &Folder, app: &str) -> Result<(JournalFile, Show), Error> {
    let path = journal_path(&folder.path, app);
    let (mut journal, mut show) = JournalFile::open(&path).map_err(Error::file(&path))?;
    controls::migrate(&folder.path, app, &mut journal, &mut show)?;
    Ok((journal, show))
}

/// Says what a host of `app` goes on with.
fn report(app: &App, path: &Path, show: &Show, given: Option<&Path>) {
    let name = quoted(app.name());
    let path = path.display();
    let show = show_at_start(show.clone(), since_1970(), app);
    for notice in show.notices_of_start() {
        let cure = if notice.remedy.is_some() { " The desk can undo that." } else { "" };
        tracing::warn!("{name}: {}{cure}", notice.text);
    }
    if let Some(first) = show.first_stranded() {
        let count = show.cast_count() - show.votes();
        let example = format!("{} for {}", first.value, quoted(&first.action));
        tracing::warn!(
            "{count} stored ballots, such as {example}, no longer fit {name}; they are kept, but not counted"
        );
    }
    controls::describe(app, show.controls()).for_each(|switch| tracing::warn!("{switch}, as the desk was left"));
    let folder = given.map(|folder| format!(" --state-dir {folder:?}")).unwrap_or_default();
    if let count @ 1.. = show.votes() {
        let ballots = if count == 1 { "ballot" } else { "ballots" };
        tracing::info!(
            "resumed {count} {ballots} of {name} from {path}; to start afresh, run: sage-node reset {name}{folder}"
        );
    }
}

/// Milliseconds by the wall clock. A host reads it once, and goes on by its steady clock.
pub(crate) fn since_1970() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Where this user's programs keep their data, on this platform.
pub(crate) fn home() -> Result<PathBuf, Error> {
    let base = dirs::state_dir().or_else(dirs::data_local_dir);
    base.map(|base| base.join("sage"))
        .ok_or_else(|| Error::Usage("this user has no home folder; give --state-dir".into()))
}

pub(crate) fn default_folder(app: &str) -> Result<PathBuf, Error> {
    Ok(home()?.join("apps").join(file_name(app)))
}

pub(crate) fn journal_path(folder: &Path, app: &str) -> PathBuf {
    folder.join(format!("{}.ballots", file_name(app)))
}

/// An app's name, made safe for every file system. The checksum tells apart names that differ in what is left out.
fn file_name(app: &str) -> String {
    let plain: String = app.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    let plain = if plain.is_empty() { "app".into() } else { plain.to_lowercase() };
    format!("{plain}-{:08x}", crc32fast::hash(app.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' ballots are found by these names, so they can never change.
    #[test]
    fn file_names_are_stable_and_stay_in_their_folder() {
        assert_eq!(file_name("123456789"), "123456789-cbf43926");
        assert!(file_name("../Poll 🎮").starts_with("poll-"));
        assert_ne!(file_name("Poll"), file_name("poll"));
    }
}
