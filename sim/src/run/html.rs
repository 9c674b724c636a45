//! A report as one page that needs nothing else.

use super::report::{Report, Second, TaskReport};
use crate::table::escape;

const STYLE: &str = "body{font:15px/1.4 system-ui,sans-serif;max-width:1100px;margin:2em auto;padding:0 1em;color:#1b2030}\
    table{border-collapse:collapse;font-variant-numeric:tabular-nums}td,th{padding:.25em .8em;border-bottom:1px solid #dde;text-align:left}\
    .scroll{overflow:auto;max-height:32em}.plots{display:flex;flex-wrap:wrap;gap:1em}figure{margin:0;flex:0 1 520px}\
    figcaption{font-weight:600}svg text{font-size:12px;fill:#1b2030}.key{margin-right:1em;white-space:nowrap}";
/// They can be told apart with every common kind of colour blindness.
const COLORS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555"];

/// A name, and a value for each second. A line has a gap where there is none.
type Line = (String, Vec<Option<f64>>);

impl Report {
    /// The whole page.
    pub fn html(&self) -> String {
        let series = |of: &dyn Fn(&Second) -> Option<f64>| self.timeline.iter().map(of).collect();
        let by_task = |of: fn(&super::report::TaskSecond) -> Option<f64>| {
            Vec::from_iter(
                self.tasks
                    .iter()
                    .enumerate()
                    .map(|(index, task)| (name(task), series(&|second| of(&second.tasks[index])))),
            )
        };
        let busiest = |class| {
            let load = |second: &Second| {
                second
                    .load
                    .iter()
                    .zip(&self.agents)
                    .filter(|(_, agent)| agent.class == class)
                    .map(|(load, _)| 100.0 * load)
                    .reduce(f64::max)
            };
            self.agents.iter().any(|agent| agent.class == class).then(|| (class.to_string(), series(&load)))
        };
        let mut plots = vec![
            plot("The crowd counted, %", &by_task(|task| Some(100.0 * task.counted?))),
            plot("Input to frame, median ms", &by_task(|task| task.latency_p50_ms)),
            plot(
                "Load of the busiest agent in each class, %",
                &Vec::from_iter(sage_qos::Class::ALL.into_iter().filter_map(busiest)),
            ),
        ];
        plots.extend(self.airtime.map(|_| {
            plot("Airtime asked for, %", &[("channel".into(), series(&|second| Some(100.0 * second.airtime)))])
        }));
        let remarks: String = self.remarks().iter().map(|remark| format!("<p>{}</p>\n", escape(remark))).collect();
        let trees: String = self
            .tasks
            .iter()
            .map(|task| format!("<h3>{}</h3>\n<div class=\"scroll\">{}</div>\n", escape(&name(task)), self.tree(task)))
            .collect();
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n<title>Sage: a simulated run</title>\n\
             <style>{STYLE}</style>\n<h1>A simulated run</h1>\n<p>{}</p>\n{}{remarks}<h2>Over time</h2>\n<div class=\"plots\">\n{}</div>\n\
             <h2>The trees at the end</h2>\n{trees}<h2>Agents</h2>\n{}</html>\n",
            self.heading(),
            self.task_table().html(),
            plots.concat(),
            self.agent_table().html(),
        )
    }

    /// The host on the left, and a row for each leaf. Each copy has its colour.
    fn tree(&self, task: &TaskReport) -> String {
        const BOX: (usize, usize) = (230, 30);
        let (mut parts, mut rows, mut deepest) = (String::new(), 0, 0);
        // Each with its depth, and its parent's row.
        let mut stack = vec![(1, 0, 0)];
        while let Some((agent, depth, parent_row)) = stack.pop().filter(|&(_, depth, _)| depth <= task.tree.len()) {
            let (x, y, seat) =
                (depth * (BOX.0 + 30) + 1, rows * BOX.1 + 1, task.tree.iter().find(|seat| seat.agent == agent));
            let color = seat.map_or(COLORS[6], |seat| COLORS[(seat.copy as usize - 1) % 6]);
            let work = seat.map(|seat| format!(": {} cells, {} sources", seat.cells, seat.sources)).unwrap_or_default();
            let who = if agent == 1 { "host".into() } else { format!("{agent} {}", self.agents[agent - 1].class) };
            if depth > 0 {
                parts += &format!(
                    "<path d=\"M{} {}h15V{}h15\" fill=\"none\" stroke=\"#889\"/>",
                    x - 30,
                    parent_row * BOX.1 + 13,
                    y + 12
                );
            }
            parts += &format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{}\" height=\"24\" rx=\"6\" fill=\"#fff\" stroke=\"{color}\" stroke-width=\"2\"/>",
                BOX.0
            );
            parts += &format!("<text x=\"{}\" y=\"{}\">{who}{work}</text>", x + 8, y + 16);
            let waiting = stack.len();
            stack.extend(
                task.tree
                    .iter()
                    .rev()
                    .filter(|seat| seat.parent == agent && seat.agent != agent)
                    .map(|seat| (seat.agent, depth + 1, rows)),
            );
            (rows, deepest) = (rows + usize::from(stack.len() == waiting), deepest.max(depth));
        }
        format!(
            "<svg role=\"img\" aria-label=\"Tree\" width=\"{}\" height=\"{}\">{parts}</svg>",
            (deepest + 1) * (BOX.0 + 30),
            rows * BOX.1
        )
    }
}

fn name(task: &TaskReport) -> String {
    format!("{} / {}", task.app, task.group)
}

fn plot(title: &str, lines: &[Line]) -> String {
    const LEFT: f64 = 46.0;
    let (width, height) = (460.0, 170.0);
    let seconds = lines.first().map_or(1, |line| line.1.len()).max(1) as f64;
    let highest = lines.iter().flat_map(|line| &line.1).flatten().fold(1e-3, |highest: f64, &value| highest.max(value));
    let (x_step, y_step) = (tick(seconds).max(1.0), tick(highest));
    let top = (highest / y_step).ceil() * y_step;
    let (x, y) = (|second: f64| LEFT + width * second / seconds, |value: f64| 10.0 + height * (1.0 - value / top));
    let mut parts = String::new();
    for value in
        (0..).map(|count| crate::stats::round(f64::from(count) * y_step)).take_while(|&value| value <= top * 1.001)
    {
        parts += &format!(
            "<path d=\"M{LEFT} {:.1}h{width}\" stroke=\"#dde\"/><text x=\"40\" y=\"{:.1}\" text-anchor=\"end\">{value}</text>",
            y(value),
            y(value) + 4.0
        );
    }
    for second in (0..).map(|count| f64::from(count) * x_step).take_while(|&second| second <= seconds) {
        parts += &format!("<text x=\"{:.1}\" y=\"198\" text-anchor=\"middle\">{second} s</text>", x(second));
    }
    let mut keys = String::new();
    for ((name, values), color) in lines.iter().zip(COLORS.iter().cycle()) {
        let point = |(index, value): (usize, &Option<f64>)| {
            let verb = if index > 0 && values[index - 1].is_some() { 'L' } else { 'M' };
            value.map(|value| format!("{verb}{:.1} {:.1}h0", x(index as f64 + 1.0), y(value)))
        };
        let path: String = values.iter().enumerate().filter_map(point).collect();
        parts += &format!(
            "<path d=\"{path}\" fill=\"none\" stroke=\"{color}\" stroke-width=\"2\" stroke-linecap=\"round\"/>"
        );
        keys += &format!("<span class=\"key\"><b style=\"color:{color}\">━</b> {}</span> ", escape(name));
    }
    format!(
        "<figure><figcaption>{title} (simulated)</figcaption><svg role=\"img\" aria-label=\"{title}\" viewBox=\"0 0 525 205\">{parts}</svg>{keys}</figure>\n"
    )
}

/// 1, 2 or 5 times a power of ten, so that `range` has at most six steps.
fn tick(range: f64) -> f64 {
    let steps = (-4..12).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
    steps.into_iter().find(|step| range / step <= 6.0).unwrap_or(range)
}
