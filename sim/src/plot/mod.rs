//! Plots as SVG, and the page around them.

mod bars;
mod lines;
mod scale;

use serde::Serialize;

use crate::stats::Estimate;
use crate::table::{escape, shown};

const STYLE: &str = "body{font:15px/1.4 system-ui,sans-serif;max-width:1100px;margin:2em auto;padding:0 1em;color:#1b2030}\
    table{border-collapse:collapse;font-variant-numeric:tabular-nums}td,th{padding:.25em .8em;border-bottom:1px solid #dde;text-align:left}\
    .scroll{overflow:auto;max-height:32em}.plots{display:flex;flex-wrap:wrap;align-items:flex-start;gap:1em}.plots svg{flex:0 1 530px}\
    .scroll svg text{font-size:12px;fill:#1b2030}code{overflow-wrap:anywhere}";
/// Colours that can be told apart with every common kind of colour blindness.
pub(crate) const COLORS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555"];
const WIDTH: f64 = 530.0;
/// About the width of a character at the usual size.
const CHARACTER: f64 = 6.8;
const LINE_HEIGHT: f64 = 17.0;

#[derive(Debug, Serialize)]
pub(crate) struct Plot {
    pub title: String,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Shape {
    Lines {
        /// What the horizontal axis measures.
        unit: String,
        /// Whether the horizontal axis is time. Otherwise each point is a setting, and gets a mark and its interval.
        is_timeline: bool,
        lines: Vec<Line>,
    },
    Bars {
        bars: Vec<(String, Option<Estimate>)>,
        decimals: usize,
    },
}

/// A line's name and its (x, y) points. It has a gap where there is no y.
pub(crate) type Line = (String, Vec<(f64, Option<Estimate>)>);

/// Shapes and texts, one below the other.
#[derive(Default)]
struct Canvas {
    elements: String,
    /// How far down the canvas is used.
    bottom: f64,
}

/// A self-contained HTML page.
pub(crate) fn page(title: &str, body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>Sage: {title}</title>\n<style>{STYLE}</style>\n<h1>{title}</h1>\n{body}</html>\n"
    )
}

impl Plot {
    /// The plot as a part of a page.
    pub fn html(&self) -> String {
        self.draw("", None)
    }

    /// The plot as a file, with its `origin` below it.
    pub fn svg(&self, origin: &str) -> String {
        self.draw(" xmlns=\"http://www.w3.org/2000/svg\"", Some(origin))
    }

    fn draw(&self, namespace: &str, origin: Option<&str>) -> String {
        let mut canvas = Canvas::default();
        canvas.paragraph(&format!("{} (simulated)", shown(&self.title)), 64, "font-size=\"13\" font-weight=\"600\"");
        match &self.shape {
            Shape::Lines { unit, is_timeline, lines } => lines::draw(&mut canvas, &shown(unit), *is_timeline, lines),
            Shape::Bars { bars, decimals } => bars::draw(&mut canvas, bars, *decimals),
        }
        let mut description = String::new();
        if let Some(origin) = origin {
            canvas.paragraph(origin, 90, "font-size=\"10\" fill=\"#555\"");
            description = format!("<desc>{}</desc>", escape(origin));
        }
        let Canvas { elements, bottom } = canvas;
        format!(
            "<svg{namespace} role=\"img\" viewBox=\"0 0 {WIDTH} {}\" font-family=\"system-ui,sans-serif\" font-size=\"12\" fill=\"#1b2030\">\
             <title>{}</title>{description}<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>{elements}</svg>\n",
            bottom + 8.0,
            escape(&shown(&self.title))
        )
    }
}

impl Canvas {
    fn text(&mut self, [x, y]: [f64; 2], anchor: &str, text: &str) {
        self.elements += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", escape(text));
    }

    fn path(&mut self, path: &str, color: &str, width: f64, more: &str) {
        self.elements +=
            &format!("<path d=\"{path}\" fill=\"none\" stroke=\"{color}\" stroke-width=\"{width}\"{more}/>");
    }

    /// Adds text at the bottom, in lines of up to so many characters.
    fn paragraph(&mut self, text: &str, columns: usize, style: &str) {
        for line in textwrap::wrap(text, columns) {
            self.bottom += LINE_HEIGHT;
            self.elements += &format!("<text x=\"6\" y=\"{}\" {style}>{}</text>", self.bottom, escape(&line));
        }
    }
}
