//! A report as one self-contained HTML page.

use sage_qos::Class;

use super::report::{Report, Second, TaskReport, TaskSecond};
use crate::plot::{COLORS, Plot, page};
use crate::table::escape;

impl Report {
    pub fn html(&self) -> String {
        let plot = |title: &str, lines: Vec<_>| Plot::Lines { title: title.into(), unit: "s", lines }.html();
        let by_task = |of: fn(&TaskSecond) -> Option<f64>| {
            let line = |(index, task): (usize, &TaskReport)| (task.name(), self.series(&|at| of(&at.tasks[index])));
            Vec::from_iter(self.tasks.iter().enumerate().map(line))
        };
        let busiest = |class: Class| {
            let load = |second: &Second| {
                let of_class = second.load.iter().zip(&self.agents).filter(|(_, agent)| agent.class == class);
                of_class.map(|(load, _)| 100.0 * load).reduce(f64::max)
            };
            self.agents.iter().any(|agent| agent.class == class).then(|| (class.to_string(), self.series(&load)))
        };
        let mut plots = vec![
            plot("The crowd counted, %", by_task(|task| Some(100.0 * task.counted?))),
            plot("Input to frame, median ms", by_task(|task| task.latency_p50_ms)),
            plot("Load of the busiest agent in each class, %", Class::ALL.into_iter().filter_map(busiest).collect()),
        ];
        if self.airtime.is_some() {
            let airtime = self.series(&|second| Some(100.0 * second.airtime));
            plots.push(plot("Airtime asked for, %", vec![("channel".into(), airtime)]));
        }
        let [summaries, remarks] = [self.task_summaries(), self.remarks()]
            .map(|lines| String::from_iter(lines.iter().map(|line| format!("<p>{}</p>\n", escape(line)))));
        let mut trees = String::new();
        for task in &self.tasks {
            trees += &format!("<h3>{}</h3>\n<div class=\"scroll\">{}</div>\n", escape(&task.name()), self.tree(task));
        }
        let body = format!(
            "<p>{}</p>\n{summaries}{}{remarks}<h2>Over time</h2>\n<div class=\"plots\">\n{}</div>\n<h2>The trees at the end</h2>\n{trees}<h2>Agents</h2>\n{}<br>\n{}",
            self.heading(),
            self.task_table().html(),
            plots.concat(),
            self.holding_table().html(),
            self.agent_table().html(),
        );
        page("A simulated run", &body)
    }

    /// A measure over the timeline, with a point for each second.
    pub(crate) fn series(&self, of: &dyn Fn(&Second) -> Option<f64>) -> Vec<(f64, Option<f64>)> {
        self.timeline.iter().map(|second| (second.second.into(), of(second))).collect()
    }

    /// Draws a task's tree, with the host on the left and a row for each leaf. Each copy has its colour.
    fn tree(&self, task: &TaskReport) -> String {
        const WIDTH: usize = 230;
        const ROW: usize = 30;
        struct Node {
            agent: usize,
            depth: usize,
            parent_row: usize,
        }
        let mut parts = String::new();
        let mut rows = 0;
        let mut deepest = 0;
        let mut stack = vec![Node { agent: 1, depth: 0, parent_row: 0 }];
        while let Some(Node { agent, depth, parent_row }) = stack.pop().filter(|node| node.depth <= task.tree.len()) {
            let x = depth * (WIDTH + 30) + 1;
            let y = rows * ROW + 1;
            let seat = task.tree.iter().find(|seat| seat.agent == agent);
            let color = seat.map_or(COLORS[6], |seat| COLORS[(seat.copy as usize - 1) % 6]);
            let work = seat.map(|seat| format!(": {} cells, {} sources", seat.cells, seat.sources)).unwrap_or_default();
            let who = if agent == 1 { "host".into() } else { format!("{agent} {}", self.agents[agent - 1].class) };
            if depth > 0 {
                let start = format!("M{} {}", x - 30, parent_row * ROW + 13);
                parts += &format!("<path d=\"{start}h15V{}h15\" fill=\"none\" stroke=\"#889\"/>", y + 12);
            }
            parts += &format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{WIDTH}\" height=\"24\" rx=\"6\" fill=\"#fff\" stroke=\"{color}\" stroke-width=\"2\"/>"
            );
            parts += &format!("<text x=\"{}\" y=\"{}\">{who}{work}</text>", x + 8, y + 16);
            let waiting = stack.len();
            for child in task.tree.iter().rev().filter(|seat| seat.parent == agent && seat.agent != agent) {
                stack.push(Node { agent: child.agent, depth: depth + 1, parent_row: rows });
            }
            if stack.len() == waiting {
                rows += 1;
            }
            deepest = deepest.max(depth);
        }
        let width = (deepest + 1) * (WIDTH + 30);
        format!("<svg role=\"img\" aria-label=\"Tree\" width=\"{width}\" height=\"{}\">{parts}</svg>", rows * ROW)
    }
}
