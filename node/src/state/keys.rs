//! A node's keys: its device's, which lasts, its own on the network, and the secret that one user's nodes share.

use std::path::Path;

use data_encoding::HEXLOWER;
use sage_overlay::{Identity, Mandate};

use super::folder::{self, Folder};
use crate::Error;

const KEY: &str = "key";
const PLACE: &str = "place";
pub(super) const MANDATE: &str = "mandate";

/// The device's key, and an epoch above the last: the wall clock's, unless that has gone back.
pub(super) fn resume(folder: &Folder, since_1970: u64) -> Result<([u8; 32], u64), Error> {
    let kept = folder.read(KEY, parse_secret)?;
    let secret = kept.unwrap_or_else(rand::random);
    let last = folder.read("epoch", |digits| digits.parse::<u64>().ok())?;
    let epoch = last.map_or(since_1970, |last| since_1970.max(last.saturating_add(1)));
    let saved = if kept.is_none() { folder.write(KEY, &HEXLOWER.encode(&secret)) } else { Ok(()) };
    // A full disk must not keep a show from starting.
    if let Err(error) = saved.and_then(|()| folder.write("epoch", &epoch.to_string())) {
        tracing::warn!("cannot write {error}");
    }
    Ok((secret, epoch))
}

/// The node's key on the network. It is the device's own, unless the folder is a copy: two nodes cannot have one key.
pub(super) fn node_identity(folder: &Folder, device: &Identity) -> Result<Identity, Error> {
    let path = folder.path.canonicalize().unwrap_or_default();
    let created = folder.path.metadata().and_then(|metadata| metadata.created()).ok();
    let place = crc32fast::hash(format!("{:?} {path:?} {created:?}", gethostname::gethostname()).as_bytes());
    match folder.read(PLACE, |hex| u32::from_str_radix(hex, 16).ok())? {
        Some(first) if first != place => return Ok(device.derive(&place.to_be_bytes())),
        Some(_) => {}
        // A full disk has been reported already.
        None => drop(folder.write(PLACE, &format!("{place:08x}"))),
    }
    Ok(device.clone())
}

/// The mandate of the show that this host has joined, if it has joined another's.
pub(super) fn mandate(folder: &Folder) -> Result<Option<Mandate>, Error> {
    folder.read(MANDATE, |json| serde_json::from_str(json).ok())
}

/// The secret by which this user's nodes on this machine know each other.
pub(super) fn user_secret() -> Option<[u8; 32]> {
    let secret = super::home().and_then(|home| shared_secret(&home, "user", || {}));
    let secret = secret.inspect_err(|error| tracing::debug!("this user's other nodes will be guests here: {error}"));
    // Several machines may share a home folder.
    let machine = crc32fast::hash(gethostname::gethostname().as_encoded_bytes());
    let mut secret = secret.ok()?;
    secret[..4].copy_from_slice(&machine.to_be_bytes());
    Some(secret)
}

/// The secret that tickets are made from. The apps of a folder share it, so that one ticket serves all evening.
pub(crate) fn ticket_secret(given: Option<&Path>) -> Result<[u8; 32], Error> {
    let folder = given.map_or_else(super::home, |given| Ok(given.into()))?;
    shared_secret(&folder, "tickets", || {
        let folder = folder.display();
        tracing::warn!("made a new set of tickets in {folder}; a host admits them only if its --state-dir is the same");
    })
}

/// The secret in the file named `kind`, which is made if there is none.
fn shared_secret(folder: &Path, kind: &str, on_making: impl FnOnce()) -> Result<[u8; 32], Error> {
    let read = || folder::read(&folder.join(kind), kind, parse_secret);
    if let Some(secret) = read()? {
        return Ok(secret);
    }
    // Two processes must not each make their own.
    let _making = Folder::lock(&folder.join(format!("{kind}.lock")))?;
    if let Some(secret) = read()? {
        return Ok(secret);
    }
    on_making();
    let secret: [u8; 32] = rand::random();
    folder::write(&folder.join(kind), kind, &HEXLOWER.encode(&secret)).map(|()| secret)
}

fn parse_secret(hex: &str) -> Option<[u8; 32]> {
    HEXLOWER.decode(hex.as_bytes()).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_lasts_and_the_epoch_rises_though_the_clock_goes_back() {
        let path = tempfile::tempdir().unwrap();
        let folder = Folder::lock(path.path()).unwrap();
        let (secret, epoch) = resume(&folder, 5000).unwrap();
        assert_eq!((epoch, resume(&folder, 17).unwrap()), (5000, (secret, 5001)));
    }
}
