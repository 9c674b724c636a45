//! What a show knows of devices: its hosts' secrets and files, and its crew. A guest is given only the last.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{CrewMember, HostFile, Record, Secrets, Show, Switch};
use crate::identity::NodeId;
use crate::limits;

#[derive(Clone, Debug, Default)]
pub(crate) struct Devices {
    /// The latest first.
    pub secrets: Vec<Secrets>,
    /// The latest first.
    pub files: Vec<HostFile>,
    /// Each device that has been accepted or expelled.
    pub crew: Arc<BTreeMap<NodeId, CrewMember>>,
}

impl Devices {
    pub fn file_of(&self, host: NodeId) -> Option<&HostFile> {
        self.files.iter().find(|file| file.host == host)
    }

    pub(super) fn insert_secrets(&mut self, secrets: Secrets) {
        self.secrets.retain(|held| held.host != secrets.host);
        self.secrets.push(secrets);
        self.secrets.sort_by(|a, b| (b.at, &b.host).cmp(&(a.at, &a.host)));
        self.secrets.truncate(limits::HOSTS);
    }

    pub(super) fn insert_file(&mut self, file: HostFile) {
        self.files.retain(|held| held.host != file.host);
        self.files.push(file);
        self.files.sort_by_key(|file| std::cmp::Reverse((file.at, file.host)));
        self.files.truncate(limits::HOSTS);
    }

    pub(super) fn insert_crew(&mut self, member: CrewMember) {
        let crew = Arc::make_mut(&mut self.crew);
        crew.insert(member.device, member);
        if crew.len() > limits::CREW
            && let Some((_, oldest)) = crew.values().map(|member| (member.at, member.device)).min()
        {
            crew.remove(&oldest);
        }
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Record> {
        let secrets = self.secrets.iter().cloned().map(Record::Secrets);
        let files = self.files.iter().cloned().map(Record::File);
        secrets.chain(files).chain(self.crew.values().cloned().map(Record::Crew))
    }
}

impl Show {
    /// Whether the show has, or could bring back, anything that a guest may not learn.
    pub(crate) fn has_secrets(&self) -> bool {
        self.stage.app.is_guarded()
            || !self.ballots.is_empty()
            || !self.nicknames.by_source.is_empty()
            || self.history.entries().any(|entry| entry.removed.has_secrets())
    }

    /// Whether the session has votes, or the one before it could be resumed with some.
    pub(crate) fn has_votes_to_keep(&self) -> bool {
        self.cast_count() > 0 || self.history.last_session().is_some_and(|last| last.cast_count() > 0)
    }

    /// What a host keeps of its own show, when it takes a guest's copy in place of the rest.
    pub(crate) fn crews_part(&self) -> Self {
        let app = self.app().map(|app| Record::App { app: app.clone(), edits: self.stage.edits });
        let armed = self.stage.clone().into_records().filter(Record::is_crews_alone);
        app.into_iter().chain(self.devices.records()).chain(armed).collect()
    }
}

impl Record {
    /// Whether a guest may have the record, in a show that has no secrets.
    pub(crate) fn is_for_guests(&self) -> bool {
        !matches!(self, Self::Secrets(_) | Self::File(_))
    }

    /// Whether the record counts only if it comes from crew.
    pub(crate) fn is_crews_alone(&self) -> bool {
        match self {
            Self::Switch { switch, .. } => matches!(switch, Switch::Armed(_)),
            Self::Removed { record, .. } => record.is_crews_alone(),
            Self::Run(_) | Self::Member(_) | Self::Reset { .. } | Self::Afresh { .. } => false,
            Self::Undoable(_) | Self::Undo { .. } | Self::Resume { .. } => false,
            Self::Cast(_) | Self::Nickname(_) | Self::Wording { .. } | Self::App { .. } => true,
            Self::Secrets(_) | Self::File(_) | Self::Crew(_) => true,
        }
    }
}
