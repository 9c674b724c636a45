//! `sage-node status`, for people.

use std::fmt::{self, Display, Formatter};

use sage_aggregation::quoted;
use sage_overlay::{AppStatus, NodeId, Status, TaskStatus};

pub(super) struct Report<'a>(pub &'a Status);

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let status = self.0;
        let sources: u64 = status.nodes.iter().map(|node| u64::from(node.clients)).sum();
        writeln!(
            f,
            "{} and {}, as {} sees them\n",
            count(status.nodes.len() as u64, "node"),
            count(sources, "source link"),
            status.id.short()
        )?;
        writeln!(f, "NODE    CLASS   TASKS  LINKS  {:<22} BROWSERS", "NODES")?;
        for node in &status.nodes {
            let first = |addresses: &[_]| addresses.first().map_or("-".into(), std::net::SocketAddr::to_string);
            let (tasks, listen, http) =
                (format!("{}/{}", node.held, node.capacity), first(&node.listen), first(&node.http));
            writeln!(
                f,
                "{}  {:<6}  {tasks:>5}  {:>5}  {listen:<22} http://{http}",
                node.id.short(),
                node.class,
                node.clients
            )?;
        }
        if let Some(odd) = status.nodes.iter().find(|node| node.replication_limit != status.nodes[0].replication_limit)
        {
            let [one, other] =
                [&status.nodes[0], odd].map(|node| format!("{} on {}", node.replication_limit, node.id.short()));
            writeln!(f, "\nmismatch: --replication-limit is {one} but {other}; use the same on all")?;
        }
        if status.apps.is_empty() {
            writeln!(f, "\nNo app is running. Start one with `sage-node host APP.toml`.")?;
        }
        status.apps.iter().try_for_each(|app| self.app(f, app))
    }
}

impl Report<'_> {
    fn app(&self, f: &mut Formatter<'_>, app: &AppStatus) -> fmt::Result {
        let silent = if app.live { "" } else { "; its host has stopped or cannot be reached" };
        let slowed = if app.period_in_force_ms > app.period_ms {
            format!("; under overload, sources send every {} ms", app.period_in_force_ms)
        } else {
            String::new()
        };
        writeln!(f, "\n{}: a frame every {} ms{silent}{slowed}", quoted(&app.name), app.period_ms)?;
        for task in self.0.tasks.iter().filter(|task| task.app == app.name) {
            let held = task.holders.len();
            let short = if app.live && held < task.needed as usize { " (short of copies: add servers)" } else { "" };
            writeln!(f, "  {}: held {held}, needed {}{short}", quoted(&task.group), task.needed)?;
            write!(f, "    {} host", app.host.short())?;
            match task.tree.iter().find(|seat| seat.id == app.host) {
                Some(own) => writeln!(
                    f,
                    ", copy {}, {}, {}",
                    own.copy,
                    count(own.cells.into(), "cell"),
                    count(own.aggregating.into(), "source")
                )?,
                None => writeln!(f)?,
            }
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
        let is_child = |seat: &&sage_overlay::SeatStatus| seat.id != host && seat.parent.unwrap_or(host) == parent;
        let children: Vec<_> = task.tree.iter().filter(is_child).filter(|seat| !drawn.contains(&seat.id)).collect();
        drawn.extend(children.iter().map(|seat| seat.id));
        for (place, seat) in (1..).zip(&children) {
            let (branch, below) = if place == children.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let class = self
                .0
                .nodes
                .iter()
                .find(|node| node.id == seat.id)
                .map_or("gone".into(), |node| node.class.to_string());
            let (cells, sources) = (count(seat.cells.into(), "cell"), count(seat.aggregating.into(), "source"));
            writeln!(f, "{indent}{branch} {} {class}, copy {}, {cells}, {sources}", seat.id.short(), seat.copy)?;
            self.branches(f, task, host, seat.id, &format!("{indent}{below}"), drawn)?;
        }
        Ok(())
    }
}

fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
