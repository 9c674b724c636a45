//! `sage-node status`, for people.

use std::fmt::{self, Display, Formatter};

use sage_aggregation::{listed, plain_line, quoted};
use sage_overlay::{AppStatus, NodeId, NodeStatus, SeatStatus, Status, TaskStatus};

pub(super) struct Report<'a> {
    pub status: &'a Status,
    /// Whether to show addresses and cells.
    pub has_details: bool,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let status = self.status;
        let links: u64 = status.nodes.iter().map(|node| u64::from(node.clients)).sum();
        let devices = count(status.nodes.len() as u64, "node");
        let links = count(links, "source link");
        writeln!(f, "{devices} and {links}, as {} sees them", self.name(status.id))?;
        for waiting in &status.waiting {
            let [apps, host] = [listed(&waiting.apps), quoted(&waiting.host)];
            let code =
                waiting.code.as_ref().map(|code| format!(", with the code {}", plain_line(code))).unwrap_or_default();
            writeln!(f, "\nThat node waits to be accepted for {apps} on {host}{code}.")?;
        }
        if status.apps.is_empty() && status.waiting.is_empty() {
            writeln!(f, "\nNo app is running. Start one with `sage-node host APP.toml`.")?;
        }
        for app in &status.apps {
            self.app(f, app)?;
        }
        let mut nodes = Vec::from_iter(&status.nodes);
        nodes.sort_by_key(|node| (node.class, &node.label));
        for node in &nodes {
            self.device(f, node)?;
        }
        if let Some(odd) = nodes.iter().find(|node| node.replication_limit != nodes[0].replication_limit) {
            let [one, other] =
                [nodes[0], odd].map(|node| format!("{} on {}", node.replication_limit, self.name(node.id)));
            writeln!(f, "\nmismatch: --replication-limit is {one} but {other}; use the same on all")?;
        }
        Ok(())
    }
}

impl Report<'_> {
    fn app(&self, f: &mut Formatter<'_>, app: &AppStatus) -> fmt::Result {
        let silent = if app.live { "" } else { "; its host has stopped or cannot be reached" };
        let [name, host] = [quoted(&app.name), self.name(app.host)];
        write!(f, "\n{name}: a frame every {} ms from {host}, in the show {}{silent}", app.period_ms, app.show)?;
        if app.period_in_force_ms > app.period_ms {
            write!(f, "; under overload, sources send every {} ms", app.period_in_force_ms)?;
        }
        writeln!(f)?;
        for task in self.status.tasks.iter().filter(|task| task.app == app.name && task.show == app.show) {
            let held = task.holders.len();
            let short = if app.live && held < task.needed as usize { " (short of copies: add nodes)" } else { "" };
            writeln!(f, "  {} {}", quoted(&task.group), plain_line(&task.survival))?;
            writeln!(f, "    {}; held {held}, needed {}{short}", task.qos, task.needed)?;
            self.copies(f, task, app.host)?;
        }
        Ok(())
    }

    /// Each copy counts everybody once, so the numbers add up within a copy.
    fn copies(&self, f: &mut Formatter<'_>, task: &TaskStatus, host: NodeId) -> fmt::Result {
        for seats in task.tree.chunk_by(|a, b| a.copy == b.copy) {
            let sources = seats.iter().map(|seat| u64::from(seat.aggregating)).sum();
            writeln!(f, "    copy {} counts {}", seats[0].copy, count(sources, "source"))?;
            for (place, seat) in (1..).zip(seats) {
                let branch = if place == seats.len() { "└─" } else { "├─" };
                writeln!(f, "    {branch} {}", self.seat(seat, host))?;
            }
        }
        Ok(())
    }

    fn seat(&self, seat: &SeatStatus, host: NodeId) -> String {
        let mut line = format!("{} on {}", seat.aggregating, self.name(seat.id));
        if seat.id == host {
            line += ", the host";
        } else if let Some(parent) = seat.parent.filter(|&parent| parent != host) {
            line += &format!(", which reports through {}", self.name(parent));
        }
        if self.has_details {
            line += &format!(", in {}", count(seat.cells.into(), "cell"));
        }
        line
    }

    fn device(&self, f: &mut Formatter<'_>, node: &NodeStatus) -> fmt::Result {
        let links = count(node.clients.into(), "source link");
        write!(f, "\n{}: class {}, utility {:.2}, {links}", self.name(node.id), node.class, node.utility)?;
        if let Some(relay) = node.relay {
            write!(f, ", reaches the host through {}", self.name(relay))?;
        }
        if let Some(fold_ms) = node.fold_ms {
            write!(f, ", folds a tick in {fold_ms:.2} ms")?;
        }
        writeln!(f, "\n  holds {} of {}", node.held, count(node.capacity.into(), "task"))?;
        for task in &self.status.tasks {
            let Some(own) = task.proposals.iter().find(|own| own.id == node.id) else { continue };
            let name = quoted(&format!("{}: {}", task.app, task.group));
            let pi = own.pi.map_or("undefined".into(), |pi| format!("{pi:.2}"));
            writeln!(f, "    {name}: μ {}, u {:.2}, π {pi}", own.above, own.u)?;
        }
        writeln!(f, "  {}", plain_line(&node.why))?;
        if let Some((listen, http)) = node.listen.first().zip(node.http.first()).filter(|_| self.has_details) {
            writeln!(f, "  {listen} for nodes, http://{http} for browsers, id {}", node.id)?;
        }
        Ok(())
    }

    fn name(&self, id: NodeId) -> String {
        let node = self.status.nodes.iter().find(|node| node.id == id);
        node.map_or_else(|| "a node that has gone".into(), |node| plain_line(&node.label))
    }
}

fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
