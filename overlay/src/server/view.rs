//! A server's view of the network, for people.

use sage_qos::TaskId;

use super::Server;
use super::service::Service;
use crate::table::Seat;
use crate::wire::Beacon;
use crate::{AppStatus, NodeId, NodeStatus, Outline, SeatStatus, Status, TableStatus, TaskStatus, limits};

/// What a server has done since it started, for the apps that it still serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// Events that reached it in batches, as a holder.
    pub events: u64,
    /// Times that it folded its cells of a task.
    pub folds: u64,
    /// Sources in those folds.
    pub folded: u64,
}

impl Server {
    /// What it has done.
    pub fn work(&self) -> Work {
        let add = |sum: Work, work: Work| Work {
            events: sum.events + work.events,
            folds: sum.folds + work.folds,
            folded: sum.folded + work.folded,
        };
        self.services.values().flat_map(Service::work).fold(Work::default(), add)
    }

    /// How full its tables are. For those that each app has, it is the fullest.
    fn tables(&self) -> Vec<TableStatus> {
        let most = |size: fn(&Service) -> usize| self.services.values().map(size).max().unwrap_or(0);
        let own = self.members.own();
        let tables = [
            ("members", self.members.all().len(), limits::MEMBERS),
            ("apps", self.catalog.len(), limits::APPS),
            ("hints", self.dialer.len(), limits::HINTS),
            ("strangers", self.door.len(), limits::STRANGERS),
            ("server links", self.links.all().count(), 2 * limits::SERVER_LINKS * limits::MEMBERS),
            ("idle links", self.clients.len().saturating_sub(own.clients as usize), limits::IDLE_LINKS),
            ("errands", most(|service| service.courier.len()), limits::ERRANDS),
            ("sources", most(Service::relayed), limits::RELAYED),
            ("sources in a cell", most(Service::fullest_cell), limits::CELL_SOURCES),
            ("ballots", self.hosts.iter().map(|host| host.ballots().count).max().unwrap_or(0), limits::BALLOTS),
        ];
        tables.into_iter().map(|(name, used, limit)| TableStatus { name: name.into(), used, limit }).collect()
    }

    /// What this server is doing, and what it knows of the others.
    pub fn status(&self) -> Status {
        let own = self.members.own();
        Status {
            id: self.members.me(),
            class: own.proposal.class,
            capacity: own.proposal.capacity,
            clients: own.clients,
            tasks: self.services.values().flat_map(|service| self.task_statuses(service)).collect(),
            nodes: self.members.all().map(node_status).collect(),
            tables: self.tables(),
            apps: self.services.values().map(app_status).collect(),
        }
    }

    /// The apps that it serves, the one that a screen should show first.
    pub fn outlines(&self) -> Vec<Outline> {
        let mut services: Vec<&Service> = self.services.values().collect();
        services.sort_by_key(|service| {
            (
                !service.is_live(),
                std::cmp::Reverse(service.switches().featured),
                service.settings.host != self.members.me(),
            )
        });
        services.into_iter().map(|service| service.app().outline()).collect()
    }

    fn task_statuses(&self, service: &Service) -> Vec<TaskStatus> {
        let groups = service.settings.tasks().zip(service.app().groups()).zip(service.folding());
        (groups.enumerate())
            .map(|(index, ((task, group), aggregating))| {
                let seats = service.table().map_or(&[][..], |table| &table.groups[index]);
                TaskStatus {
                    app: service.app().name().into(),
                    group: group.name.clone(),
                    needed: self.rules.need(task.weights),
                    holders: self.members.holders(task.id).collect(),
                    aggregating,
                    tree: seats.iter().map(|seat| self.seat_status(task.id, seat)).collect(),
                }
            })
            .collect()
    }

    fn seat_status(&self, task: TaskId, seat: &Seat) -> SeatStatus {
        let folding =
            self.members.beacon(seat.node).and_then(|beacon| beacon.folding.iter().find(|(id, _)| *id == task));
        SeatStatus {
            id: seat.node,
            parent: seat.parent,
            copy: u32::from(seat.lane) + 1,
            cells: seat.cells.count_ones(),
            aggregating: folding.map_or(0, |&(_, sources)| sources),
        }
    }
}

fn node_status((id, beacon): (NodeId, &Beacon)) -> NodeStatus {
    NodeStatus {
        id,
        class: beacon.proposal.class,
        capacity: beacon.proposal.capacity,
        held: beacon.proposal.tasks.len() as u32,
        score: beacon.proposal.score,
        clients: beacon.clients,
        replication_limit: beacon.replication_limit,
        listen: beacon.listen.clone(),
        http: beacon.http.clone(),
        longest_period_ms: beacon.periods.iter().map(|&(_, period_ms)| period_ms).max(),
    }
}

fn app_status(service: &Service) -> AppStatus {
    AppStatus {
        name: service.app().name().into(),
        host: service.settings.host,
        epoch: service.settings.epoch,
        period_ms: service.app().spec().period_ms,
        period_in_force_ms: service.period_ms,
        hop_budget_ms: service.table().map(|table| table.budget_ms),
        script_budget_ms: service.table().map_or(0, |table| table.fold_ms.saturating_add(table.decide_ms)),
        live: service.is_live(),
    }
}
