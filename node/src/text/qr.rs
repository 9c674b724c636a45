//! QR codes, for a page and for a terminal.

use std::fmt::Write;

use qrcodegen::{QrCode, QrCodeEcc, QrSegment};

/// The number of that encoding among the Extended Channel Interpretations.
const UTF_8: u32 = 26;

pub(crate) struct Qr(QrCode);

/// `url` with a join code or a ticket.
pub(crate) fn with_code(url: &str, code: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-');
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}code={}", percent_encoding::utf8_percent_encode(code, ESCAPED))
}

impl Qr {
    /// The code of `text`, or none if that is too long. The least error correction makes the largest squares,
    /// which is what counts from the back of a hall.
    pub fn new(text: &str) -> Option<Self> {
        // Without a declaration a reader takes bytes for Latin-1, or guesses.
        let declaration = (!text.is_ascii()).then(|| QrSegment::make_eci(UTF_8));
        let segments = Vec::from_iter(declaration.into_iter().chain(QrSegment::make_segments(text)));
        QrCode::encode_segments(&segments, QrCodeEcc::Low).ok().map(Self)
    }

    pub fn svg(&self) -> String {
        const MARGIN: i32 = 4;
        let size = self.0.size();
        let mut path = String::new();
        for (x, y) in (0..size * size).map(|at| (at % size, at / size)).filter(|&(x, y)| self.0.get_module(x, y)) {
            let _ = write!(path, "M{} {}h1v1h-1z", x + MARGIN, y + MARGIN);
        }
        let side = size + 2 * MARGIN;
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {side} {side}" shape-rendering="crispEdges"><rect width="{side}" height="{side}" fill="#fff"/><path d="{path}"/></svg>"##
        )
    }

    /// The code as text, with two rows to a line. The light squares are the ones drawn, as on a dark terminal.
    pub fn lines(&self) -> Vec<String> {
        const MARGIN: i32 = 2;
        let across = || -MARGIN..self.0.size() + MARGIN;
        let cell = |x, y| match (self.0.get_module(x, y), self.0.get_module(x, y + 1)) {
            (false, false) => '█',
            (false, true) => '▀',
            (true, false) => '▄',
            (true, true) => ' ',
        };
        across().step_by(2).map(|y| across().map(|x| cell(x, y)).collect()).collect()
    }
}
