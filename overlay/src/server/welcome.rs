//! Tells a source the terms on which it takes part.

use sage_aggregation::{ActionSpec, Time};
use sage_qos::Rules;

use super::client::Client;
use super::offers::Ranking;
use super::service::Service;
use crate::app::Assign;
use crate::outbox::Outbox;
use crate::{Joined, Reply, millis};

pub(super) fn welcome(
    now: Time,
    client: &mut Client,
    service: &Service,
    rules: Rules,
    ranking: &Ranking<'_>,
    out: &mut Outbox,
) {
    let Some(group) = client.place.as_ref().and_then(|place| place.group) else { return };
    let (spec, group) = (service.app().spec(), &service.app().groups()[usize::from(group)]);
    let in_force = |lifetime_ms| u32::try_from(service.stretched(millis(lifetime_ms)).as_millis()).unwrap_or(u32::MAX);
    let stretched = |mut action: ActionSpec| {
        action.ttl_ms = action.ttl_ms.map(in_force);
        action
    };
    let joined = Joined {
        app: spec.name.clone(),
        epoch: service.settings.epoch,
        group: group.name.clone(),
        period_ms: service.period_ms,
        presence_ms: in_force(spec.presence_ms),
        actions: group.specs().into_iter().map(stretched).collect(),
        rounds: service.told.rounds.clone(),
        closed: service.told.switches.closed.clone(),
        featured: service.told.featured.clone(),
        servers: ranking.others(client.ip),
        links: rules.need(group.weights).min(2) as u8,
        live: service.is_live(),
        title: spec.title.clone(),
        groups: service.app().looks().filter(|look| spec.assign == Assign::Choose || look.name == group.name).collect(),
    };
    client.reply(now, Reply::Joined(Box::new(joined)), out);
}
