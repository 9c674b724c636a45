//! The built-in pages. Each is one response, so a phone on bad Wi-Fi needs one request.
//!
//! Their sources are ordinary modules, which the linter and the type checker read as they are. A page lists
//! its modules here in the order in which they run, and [`joining`] makes one script of them.

use std::io::Write;
use std::sync::{LazyLock, OnceLock};

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::write::GzEncoder;

use super::joining;
use super::page_window::Windowed;

macro_rules! sources {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../../web/", $name))),+) };
}

const LINK: &str = sources!("client/address.js", "client/show.js", "client/link.js");
const SOURCE: &str = sources!(
    "client/fallback.js",
    "client/gate.js",
    "client/adapter.js",
    "client/floor.js",
    "client/congestion.js",
    "client/parents.js",
    "client/ballots.js",
    "client/inputs.js",
    "client/codes.js",
    "client/storage.js",
    "client/id-keepers.js",
    "client/cues.js",
    "client/terms.js",
    "client/sending.js",
    "client/code-choice.js",
    "client/admission.js",
    "client/offers.js",
    "client/reporter.js",
    "client/source.js"
);
const FRAMES: &str = sources!("client/stream.js", "client/frames.js");
const CUE_TOKEN: &str = sources!("client/cue-token.js");
const COMMON: &str = sources!("languages/en.js", "common/language.js", "common/dom.js", "common/countdown.js");
/// The languages besides English, by their codes. Each module's phrases are named by its code in capitals.
const LANGUAGES: [(&str, &str); 6] = [
    ("pt", sources!("languages/pt.js")),
    ("ja", sources!("languages/ja.js")),
    ("es", sources!("languages/es.js")),
    ("fr", sources!("languages/fr.js")),
    ("de", sources!("languages/de.js")),
    ("ar", sources!("languages/ar.js")),
];
const SCRIPT_TYPE: &str = "text/javascript; charset=utf-8";

pub(super) static CLIENT: LazyLock<Asset> = LazyLock::new(|| {
    let modules = joining::script(&[LINK, SOURCE, FRAMES, CUE_TOKEN, sources!("client/send-cue.js", "client/game.js")]);
    Asset::new(SCRIPT_TYPE, modules + "export { Game, Source, frames, sendCue };\n")
});

/// The controller for a browser that sent this `request`. The page is most of what an arrival costs the Wi-Fi, so it has
/// only English and that browser's language. It fetches any other from [`language`].
pub(super) fn controller(request: &HeaderMap) -> &'static Asset {
    static ENGLISH: LazyLock<Asset> = LazyLock::new(|| controller_with(""));
    static OTHERS: [OnceLock<Asset>; LANGUAGES.len()] = [const { OnceLock::new() }; LANGUAGES.len()];
    // Browsers list their languages best first.
    let accepted = request.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let codes = accepted.split(',').filter_map(|tag| tag.trim().split(['-', ';']).next());
    let Some(index) = codes.take_while(|code| !code.eq_ignore_ascii_case("en")).find_map(language_index) else {
        return &ENGLISH;
    };
    let (code, module) = LANGUAGES[index];
    OTHERS[index]
        .get_or_init(|| controller_with(&format!("{module}addPhrases(\"{code}\", {});\n", code.to_uppercase())))
}

/// The module with the phrases of one language.
pub(super) fn language(code: &str) -> Option<&'static Asset> {
    static MODULES: [OnceLock<Asset>; LANGUAGES.len()] = [const { OnceLock::new() }; LANGUAGES.len()];
    let index = language_index(code)?;
    Some(MODULES[index].get_or_init(|| Asset::new(SCRIPT_TYPE, LANGUAGES[index].1.into())))
}

/// The bytes of the English controller, as a browser is sent them.
pub fn controller_bytes() -> usize {
    controller(&HeaderMap::new()).gzipped.len()
}

fn language_index(code: &str) -> Option<usize> {
    LANGUAGES.iter().position(|(own, _)| own.eq_ignore_ascii_case(code))
}

fn controller_with(language: &str) -> Asset {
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
        "controller/result-line.js",
        "controller/stay-awake.js",
        "controller/own-page.js",
        "controller/main.js"
    );
    let style = sources!("common/base.css", "controller/style.css");
    page(sources!("controller/index.html"), style, &[LINK, SOURCE, COMMON, language, script])
}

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
        "common/wifi.js",
        "screen/phrases.js",
        "screen/histogram.js",
        "screen/gauges.js",
        "screen/leaderboard.js",
        "screen/page-breaks.js",
        "screen/layout.js",
        "screen/invitation.js",
        "screen/own-screen.js",
        "screen/main.js"
    );
    let languages = LANGUAGES.map(|(_, module)| module).concat();
    page(sources!("screen/index.html"), style, &[LINK, FRAMES, CUE_TOKEN, COMMON, &languages, script])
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
        "common/token.js",
        "common/save-file.js",
        "desk/connection.js",
        "desk/presses.js",
        "desk/controls.js",
        "desk/clicker.js",
        "desk/scenes.js",
        "desk/results.js",
        "desk/players.js",
        "desk/sessions.js",
        "desk/cues.js",
        "desk/editor/draft.js",
        "desk/editor/fields.js",
        "desk/editor/item-form.js",
        "desk/editor/lists.js",
        "desk/editor/panel.js",
        "desk/handoff.js",
        "desk/apps.js",
        "desk/crew.js",
        "desk/network.js",
        "desk/timing.js",
        "desk/notices.js",
        "desk/main.js"
    );
    page(
        sources!("desk/index.html"),
        sources!("common/base.css", "common/panels.css", "desk/style.css", "desk/editor/style.css"),
        &[LINK, COMMON, script],
    )
});

pub(crate) static START: LazyLock<Asset> = LazyLock::new(|| {
    let script = sources!(
        "common/view.js",
        "common/token.js",
        "common/wifi.js",
        "start/connection.js",
        "start/own-show.js",
        "start/saved-shows.js",
        "start/other-shows.js",
        "start/main.js"
    );
    let style = sources!("common/base.css", "common/panels.css", "start/style.css");
    page(sources!("start/index.html"), style, &[COMMON, script])
});

pub(crate) struct Asset {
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

    /// [`Asset::answer`], for what a whole room asks for at once.
    pub fn answer_in_turn(&'static self, request: &HeaderMap) -> Response {
        let mut response = self.answer(request);
        if response.status() == StatusCode::OK {
            response.extensions_mut().insert(Windowed);
        }
        response
    }

    pub fn answer(&'static self, request: &HeaderMap) -> Response {
        let has = |name, word: &str| {
            request.get(name).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains(word))
        };
        let headers = [
            (header::CONTENT_TYPE, self.kind),
            (header::CACHE_CONTROL, "no-cache"),
            (header::ETAG, self.tag.as_str()),
            (header::VARY, "Accept-Encoding, Accept-Language"),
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
    let html = html.replace("<!-- style -->", &format!("<style>{}</style>", joining::style(style)));
    let html =
        html.replace("<!-- script -->", &format!("<script type=\"module\">{}</script>", joining::script(modules)));
    Asset::new("text/html; charset=utf-8", html)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn controller_for(languages: &'static str) -> &'static Asset {
        controller(&HeaderMap::from_iter([(header::ACCEPT_LANGUAGE, languages.try_into().unwrap())]))
    }

    #[test]
    fn the_controller_is_one_small_page() {
        for (code, _) in LANGUAGES {
            let page = controller_for(code);
            assert!(page.gzipped.len() <= 38_000, "{} bytes in {code}", page.gzipped.len());
            for outside in ["src=", "@import", "url(", "<link rel=\"stylesheet\"", "import "] {
                assert!(!page.plain.contains(outside), "{outside}");
            }
        }
    }

    #[test]
    fn the_controller_has_english_and_the_browsers_best_language() {
        for (accepted, wanted) in [("nl, PT-br;q=0.9, de;q=0.8", &["pt"][..]), ("en-GB,de;q=0.5", &[]), ("*", &[])] {
            let page = &controller_for(accepted).plain;
            let has = |code: &&str| page.contains(&format!("const {}={{", code.to_uppercase()));
            assert!(has(&"en"));
            assert_eq!(Vec::from_iter(LANGUAGES.map(|(code, _)| code).into_iter().filter(has)), wanted, "{accepted}");
        }
    }
}
