//! `sage-node status`, for people.

use std::fmt::{self, Display, Formatter};

use sage_aggregation::{listed, plain_line, quoted};
use sage_overlay::{AppStatus, NodeId, NodeStatus, SeatStatus, Status, TaskStatus};

pub(super) struct Report<'a> {
    pub status: &'a Status,
    /// Whether to show addresses, cells and copies.
    pub has_details: bool,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let status = self.status;
        let links: u64 = status.nodes.iter().map(|node| u64::from(node.clients)).sum();
        let devices = count(status.nodes.len() as u64, "device");
        let links = count(links, "source link");
        writeln!(f, "{devices} and {links}, as {} sees them", self.name(status.id))?;
        for waiting in &status.waiting {
            let [apps, host] = [listed(&waiting.apps), quoted(&waiting.host)];
            let code =
                waiting.code.as_ref().map(|code| format!(", with the code {}", plain_line(code))).unwrap_or_default();
            writeln!(f, "\nThat device waits to be accepted for {apps} on {host}{code}.")?;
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
        write!(f, "\n{}: a frame every {} ms, in the show {}{silent}", quoted(&app.name), app.period_ms, app.show)?;
        if app.period_in_force_ms > app.period_ms {
            write!(f, "; under overload, sources send every {} ms", app.period_in_force_ms)?;
        }
        writeln!(f)?;
        for task in self.status.tasks.iter().filter(|task| task.app == app.name && task.show == app.show) {
            let held = task.holders.len();
            let short = if app.live && held < task.needed as usize { " (short of copies: add servers)" } else { "" };
            writeln!(f, "  {} {}", quoted(&task.group), plain_line(&task.survival))?;
            writeln!(f, "    {}; held {held}, needed {}{short}", task.qos, task.needed)?;
            let own = task.tree.iter().find(|seat| seat.id == app.host).map(|own| self.work(own));
            writeln!(f, "    {}, the host{}", self.name(app.host), own.unwrap_or_default())?;
            self.branches(f, task, app.host, app.host, "    ", &mut Vec::new())?;
        }
        Ok(())
    }

    /// Draws the seats below `parent`. `drawn` guards against a loop in what another node has sent.
    fn branches(
        &self,
        f: &mut Formatter<'_>,
        task: &TaskStatus,
        host: NodeId,
        parent: NodeId,
        indent: &str,
        drawn: &mut Vec<NodeId>,
    ) -> fmt::Result {
        let is_child = |seat: &&SeatStatus| seat.id != host && seat.parent.unwrap_or(host) == parent;
        let children: Vec<_> = task.tree.iter().filter(is_child).filter(|seat| !drawn.contains(&seat.id)).collect();
        drawn.extend(children.iter().map(|seat| seat.id));
        for (place, seat) in (1..).zip(&children) {
            let (branch, below) = if place == children.len() { ("└─", "   ") } else { ("├─", "│  ") };
            writeln!(f, "{indent}{branch} {}{}", self.name(seat.id), self.work(seat))?;
            self.branches(f, task, host, seat.id, &format!("{indent}{below}"), drawn)?;
        }
        Ok(())
    }

    fn device(&self, f: &mut Formatter<'_>, node: &NodeStatus) -> fmt::Result {
        let links = count(node.clients.into(), "source link");
        write!(f, "\n{}: class {}, utility {:.2}, {links}", self.name(node.id), node.class, node.utility)?;
        if let Some(relay) = node.relay {
            write!(f, ", reaches the host through {}", self.name(relay))?;
        }
        let held = self.status.tasks.iter().filter(|task| task.holders.contains(&node.id));
        let held = Vec::from_iter(held.map(|task| quoted(&format!("{}: {}", task.app, task.group))));
        let names = if held.is_empty() { String::new() } else { format!(": {}", held.join(", ")) };
        writeln!(f, "\n  holds {} of {}{names}", node.held, count(node.capacity.into(), "task"))?;
        writeln!(f, "  {}", plain_line(&node.why))?;
        if let Some((listen, http)) = node.listen.first().zip(node.http.first()).filter(|_| self.has_details) {
            writeln!(f, "  {listen} for nodes, http://{http} for browsers, id {}", node.id)?;
        }
        Ok(())
    }

    fn work(&self, seat: &SeatStatus) -> String {
        let cells =
            self.has_details.then(|| format!(", in copy {} with {}", seat.copy, count(seat.cells.into(), "cell")));
        format!(", counts {}{}", count(seat.aggregating.into(), "source"), cells.unwrap_or_default())
    }

    fn name(&self, id: NodeId) -> String {
        let node = self.status.nodes.iter().find(|node| node.id == id);
        node.map_or_else(|| "a device that has gone".into(), |node| plain_line(&node.label))
    }
}

fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
