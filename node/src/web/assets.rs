//! The built-in pages. Each is one response, so a phone on bad Wi-Fi needs one request.
//!
//! Their sources are ordinary modules, which the linter and the type checker read as they are. Joining
//! them needs no tool: an import is one line, no two modules of a page use the same name, and they are
//! listed in order.

use std::io::Write;
use std::sync::LazyLock;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::write::GzEncoder;

macro_rules! sources {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../../web/", $name))),+) };
}

const LINK: &str = sources!("client/address.js", "client/link.js");
const SOURCE: &str = sources!(
    "client/fallback.js",
    "client/parents.js",
    "client/gate.js",
    "client/ballots.js",
    "client/inputs.js",
    "client/codes.js",
    "client/storage.js",
    "client/cues.js",
    "client/terms.js",
    "client/sending.js",
    "client/source.js"
);
const FRAMES: &str = sources!("client/frames.js");
const COMMON: &str = sources!(
    "languages/en.js",
    "languages/pt.js",
    "languages/ja.js",
    "languages/es.js",
    "languages/fr.js",
    "languages/de.js",
    "languages/ar.js",
    "common/language.js",
    "common/dom.js",
    "common/countdown.js"
);

pub(super) static CLIENT: LazyLock<Asset> = LazyLock::new(|| {
    let modules = join(&[LINK, SOURCE, FRAMES, sources!("client/send-cue.js")]);
    Asset::new("text/javascript; charset=utf-8", modules + "export { Source, frames, sendCue };\n")
});

pub(super) static CONTROLLER: LazyLock<Asset> = LazyLock::new(|| {
    let script = sources!(
        "controller/choices.js",
        "controller/ranges.js",
        "controller/read-number.js",
        "controller/number.js",
        "controller/quiz.js",
        "controller/tilt.js",
        "controller/steering.js",
        "controller/lobby.js",
        "controller/receipts.js",
        "controller/cue.js",
        "controller/own-page.js",
        "controller/main.js"
    );
    let style = sources!("common/base.css", "controller/style.css");
    page(sources!("controller/index.html"), style, &[LINK, SOURCE, COMMON, script])
});

pub(super) static SCREEN: LazyLock<Asset> = LazyLock::new(|| {
    let style = sources!("common/base.css", "screen/gauges.css", "screen/style.css");
    let script = sources!(
        "common/failover.js",
        "common/clicker.js",
        "languages/screen/en.js",
        "languages/screen/pt.js",
        "languages/screen/ja.js",
        "languages/screen/es.js",
        "languages/screen/fr.js",
        "languages/screen/de.js",
        "languages/screen/ar.js",
        "screen/phrases.js",
        "screen/histogram.js",
        "screen/gauges.js",
        "screen/leaderboard.js",
        "screen/layout.js",
        "screen/invitation.js",
        "screen/own-screen.js",
        "screen/main.js"
    );
    page(sources!("screen/index.html"), style, &[LINK, FRAMES, COMMON, script])
});

pub(super) static ID: LazyLock<Asset> = LazyLock::new(|| {
    let script = sources!("client/codes.js", "client/storage.js", "id/main.js");
    page(sources!("id/index.html"), sources!("common/base.css"), &[script])
});

pub(super) static DESK: LazyLock<Asset> = LazyLock::new(|| {
    let script = sources!(
        "common/failover.js",
        "common/clicker.js",
        "common/view.js",
        "desk/connection.js",
        "desk/presses.js",
        "desk/controls.js",
        "desk/clicker.js",
        "desk/scenes.js",
        "desk/results.js",
        "desk/players.js",
        "desk/sessions.js",
        "desk/cues.js",
        "desk/apps.js",
        "desk/network.js",
        "desk/notices.js",
        "desk/main.js"
    );
    page(sources!("desk/index.html"), sources!("common/base.css", "desk/style.css"), &[LINK, COMMON, script])
});

pub(super) struct Asset {
    kind: &'static str,
    plain: String,
    gzipped: Vec<u8>,
    tag: String,
}

impl Asset {
    fn new(kind: &'static str, plain: String) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::best());
        let gzipped = encoder.write_all(plain.as_bytes()).and_then(|()| encoder.finish());
        let gzipped = gzipped.expect("a Vec takes any number of bytes");
        Self { kind, tag: format!("W/\"{:08x}\"", crc32fast::hash(plain.as_bytes())), plain, gzipped }
    }

    pub fn answer(&'static self, request: &HeaderMap) -> Response {
        let has = |name, word: &str| {
            request.get(name).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains(word))
        };
        let headers = [
            (header::CONTENT_TYPE, self.kind),
            (header::CACHE_CONTROL, "no-cache"),
            (header::ETAG, self.tag.as_str()),
            (header::VARY, "Accept-Encoding"),
            // A page from anywhere may import the client.
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        ];
        if has(header::IF_NONE_MATCH, &self.tag) {
            (StatusCode::NOT_MODIFIED, headers).into_response()
        } else if has(header::ACCEPT_ENCODING, "gzip") {
            (headers, [(header::CONTENT_ENCODING, "gzip")], self.gzipped.as_slice()).into_response()
        } else {
            (headers, self.plain.as_str()).into_response()
        }
    }
}

fn page(html: &str, style: &str, modules: &[&str]) -> Asset {
    let html = html.replace("<!-- style -->", &format!("<style>\n{style}</style>"));
    let html = html.replace("<!-- script -->", &format!("<script type=\"module\">\n{}</script>", join(modules)));
    Asset::new("text/html; charset=utf-8", html)
}

/// One module out of many, without comments or indentation.
fn join(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.lines()).map(str::trim);
    let code = lines.filter(|line| {
        !line.is_empty()
            && !["import ", "//", "/**", "* ", "*/"].iter().any(|start| line.starts_with(start))
            && *line != "*"
    });
    code.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_controller_is_one_small_page() {
        assert!(CONTROLLER.gzipped.len() <= 40_000, "{} bytes", CONTROLLER.gzipped.len());
        for outside in ["src=", "@import", "url(", "<link rel=\"stylesheet\"", "import "] {
            assert!(!CONTROLLER.plain.contains(outside), "{outside}");
        }
    }
}
