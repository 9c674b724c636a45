//! The apps that this server knows, and which one each name means.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::links::Links;
use super::members::Members;
use crate::identity::NodeId;
use crate::machine::Outbox;
use crate::timeouts::{NAME_PROBATION, REPLACEMENT_DELAY, SETTINGS_TTL};
use crate::wire::Announcement;
use crate::wire::settings::{AppTag, Settings, Signed};
use crate::{limits, millis};

/// Ages pass through the network, so they cannot order starts that are closer than this.
const AGE_TOLERANCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Catalog {
    names: BTreeMap<String, Claims>,
}

/// The apps of one name.
struct Claims {
    entries: BTreeMap<NodeId, Entry>,
    /// The host that the name means.
    owner: NodeId,
    owner_since: Time,
}

struct Entry {
    settings: Arc<Settings>,
    signed: Signed,
    tag: AppTag,
    /// When the app first started, across restarts of its host.
    since: Time,
    heard: Time,
    /// The app's host said goodbye. Sources stay for a restart, but the name is free.
    left: bool,
    /// Whether the user has been told that the app has a rival.
    has_warned_of_rival: bool,
}

impl Catalog {
    /// Takes in settings that another server has sent. An error says why they were refused.
    pub fn learn(&mut self, now: Time, me: NodeId, announcement: Announcement) -> Result<(), String> {
        let Announcement { tag, counter, signed, age_ms, silent_ms } = announcement;
        let since = now - millis(age_ms);
        let heard = now - millis(silent_ms);
        let is_known = self.entries().any(|entry| entry.tag == tag && entry.settings.counter >= counter);
        if is_known || now - heard >= SETTINGS_TTL {
            return Ok(());
        }
        let settings = Arc::new(signed.open()?);
        if let Some(entry) = self.entry_for(&settings) {
            entry.since = entry.since.min(since);
            let order = |settings: &Settings| (settings.incarnation, settings.version());
            if settings.host != me && order(&settings) > order(&entry.settings) {
                *entry = Entry::new(settings, signed, entry.since, heard);
            }
        } else if settings.host != me {
            if self.entries().filter(|entry| entry.settings.host == settings.host).count() >= limits::HOSTED {
                return Err(format!("the limit is {} apps of one host", limits::HOSTED));
            }
            if self.len() >= limits::APPS {
                return Err(format!("the limit is {} apps", limits::APPS));
            }
            self.insert(now, Entry::new(settings, signed, since, heard));
        }
        Ok(())
    }

    /// Adds an app that this server hosts, or a new version of one.
    pub fn publish(&mut self, now: Time, settings: Arc<Settings>, signed: Signed) {
        let since = self.entry_for(&settings).map_or(now, |entry| entry.since);
        self.insert(now, Entry::new(settings, signed, since, Time::NEVER));
    }

    pub fn knows(&self, tag: AppTag) -> bool {
        self.entries().any(|entry| entry.tag == tag)
    }

    pub fn host_left(&mut self, host: NodeId, incarnation: u64) {
        for entry in self.names.values_mut().filter_map(|claims| claims.entries.get_mut(&host)) {
            entry.left |= entry.settings.incarnation <= incarnation;
        }
    }

    /// Lets silent apps lapse, and settles what each name means.
    ///
    /// With a key, the hosts of one name settle among themselves which is active, and their `links` say which are heard.
    pub fn maintain(&mut self, now: Time, members: &Members, links: Option<&Links>, out: &mut Outbox) {
        self.names.retain(|name, claims| {
            claims.entries.retain(|&host, entry| {
                if members.beacon(host).is_some_and(|beacon| beacon.hosting.contains(&entry.tag)) {
                    entry.heard = entry.heard.max(members.heard(host));
                }
                now - entry.heard < SETTINGS_TTL
            });
            match links {
                Some(links) => claims.follow_active(now, members, links),
                None => claims.settle(now, name, members, out),
            }
            !claims.entries.is_empty()
        });
    }

    /// The settings of the hosts that may be active for a name.
    pub fn claims<'a>(&'a self, name: &str, members: &'a Members) -> impl Iterator<Item = &'a Settings> + use<'a> {
        let entries = self.names.get(name).into_iter().flat_map(|claims| claims.entries.values());
        entries.filter(|entry| entry.is_current(members)).map(|entry| &*entry.settings)
    }

    /// The hosts of the names that several claim.
    pub fn rival_hosts<'a>(&'a self, members: &'a Members) -> impl Iterator<Item = NodeId> {
        let contested = self.names.keys().filter(|name| self.claims(name, members).nth(1).is_some());
        contested.flat_map(|name| self.claims(name, members)).map(|settings| settings.host)
    }

    pub fn highest_epoch(&self, name: &str) -> Option<u64> {
        self.names.get(name)?.entries.values().map(|entry| entry.settings.epoch).max()
    }

    /// The settings that each name means.
    pub fn current(&self) -> impl Iterator<Item = &Arc<Settings>> {
        self.names.values().filter_map(|claims| Some(&claims.entries.get(&claims.owner)?.settings))
    }

    /// Every running app; or only those of one host.
    pub fn announcements(&self, now: Time, host: Option<NodeId>) -> impl Iterator<Item = Announcement> {
        let wanted = move |entry: &&Entry| {
            (!entry.left || entry.settings.is_withdrawn) && host.is_none_or(|host| host == entry.settings.host)
        };
        self.entries().filter(wanted).map(move |entry| Announcement {
            tag: entry.tag,
            counter: entry.settings.counter,
            signed: entry.signed.clone(),
            age_ms: now.millis_since(entry.since),
            silent_ms: now.millis_since(entry.heard),
        })
    }

    pub fn len(&self) -> usize {
        self.entries().count()
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.names.values().flat_map(|claims| claims.entries.values())
    }

    /// The entry that has the same name and host as `settings`.
    fn entry_for(&mut self, settings: &Settings) -> Option<&mut Entry> {
        self.names.get_mut(settings.app.name())?.entries.get_mut(&settings.host)
    }

    fn insert(&mut self, now: Time, entry: Entry) {
        let host = entry.settings.host;
        let unclaimed = Claims { entries: BTreeMap::new(), owner: host, owner_since: now };
        self.names.entry(entry.settings.app.name().into()).or_insert(unclaimed).entries.insert(host, entry);
    }
}

impl Claims {
    /// Stays with a host while it is heard, so one that was cut off takes nobody when it comes back.
    fn follow_active(&mut self, now: Time, members: &Members, links: &Links) {
        let rank = |(&host, entry): (&NodeId, &Entry)| {
            let is_current = entry.is_current(members);
            let is_heard = is_current && links.responsive_to(now, host).is_some();
            (is_heard && host == members.me(), is_heard, is_current, host == self.owner, entry.settings.epoch, host)
        };
        self.owner = self.entries.iter().map(rank).max().map_or(self.owner, |(.., host)| host);
    }

    /// Gives the name to the app that started first, and tells the user of this server's rivals.
    fn settle(&mut self, now: Time, name: &str, members: &Members, out: &mut Outbox) {
        let me = members.me();
        let before = self.owner;
        let has_claim = |entry: &&Entry| {
            let replaces = |other: &Entry| other.since > entry.heard && now - entry.heard >= REPLACEMENT_DELAY;
            !entry.left && !self.entries.values().any(replaces)
        };
        let claimants = Vec::from_iter(self.entries.values().filter(has_claim));
        let has_rivals = claimants.len() > 1;
        let incumbent = self.entries.get(&before);
        let settled = incumbent.filter(has_claim).filter(|_| now - self.owner_since >= NAME_PROBATION);
        let earliest = claimants.into_iter().reduce(|a, b| if b.is_before(a) { b } else { a });
        let Some(meant) = settled.or(earliest).or(incumbent).or(self.entries.values().next()) else { return };
        let host = meant.settings.host;
        if host != before {
            self.owner = host;
            self.owner_since = now;
        }
        let Some(own) = self.entries.get_mut(&me) else { return };
        let name = quoted(name);
        if host == me && before != me {
            out.info(format!("the other host of {name} has stopped; this one takes over"));
        } else if host != me && (before == me || !own.has_warned_of_rival) {
            let other = members.name(host);
            out.warn(format!("{name} is already hosted by {other}, so nobody can join this one until that one stops; to make this its standby, start both with the same --key; to run both, change `name` in the app file"));
        } else if has_rivals && !own.has_warned_of_rival {
            out.warn(format!("another node is trying to host {name} too; this one keeps the name"));
        }
        own.has_warned_of_rival = has_rivals || host != me;
    }
}

impl Entry {
    fn new(settings: Arc<Settings>, signed: Signed, since: Time, heard: Time) -> Self {
        let left = settings.is_withdrawn;
        Self { tag: settings.tag(), left, settings, signed, since, heard, has_warned_of_rival: false }
    }

    /// Whether the host has neither stopped, withdrawn nor restarted since, as far as is known.
    fn is_current(&self, members: &Members) -> bool {
        !self.left && !members.has_restarted(self.settings.host, self.settings.incarnation)
    }

    fn is_before(&self, other: &Self) -> bool {
        if self.since.max(other.since) - self.since.min(other.since) > AGE_TOLERANCE {
            self.since < other.since
        } else {
            (self.settings.epoch, self.settings.host) < (other.settings.epoch, other.settings.host)
        }
    }
}
