//! Answers a request for a file with all of it, a range of it, or word that the browser has it already.

use std::io::SeekFrom;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_range_header::parse_range_header;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt};
use tokio_util::io::ReaderStream;

/// `tag` is the file's `ETag`. One range is served, since Safari plays no video without that.
pub(super) async fn respond(
    mut file: impl AsyncRead + AsyncSeek + Send + Unpin + 'static,
    tag: String,
    request: &HeaderMap,
) -> std::io::Result<Response> {
    let cached = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    if cached.is_some_and(|tags| tags.contains(&tag)) {
        return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response());
    }
    let length = file.seek(SeekFrom::End(0)).await?;
    // A range of this version would not fit the part of another that the browser has.
    let is_same = request.get(header::IF_RANGE).is_none_or(|begun| *begun == tag);
    let asked = request.get(header::RANGE).filter(|_| is_same);
    let ranges = asked.and_then(|asked| parse_range_header(asked.to_str().ok()?).ok()).filter(|own| own.len() == 1);
    let range = match ranges.map(|ranges| ranges.validate(length)) {
        None => None,
        Some(Ok(ranges)) => ranges.first().map(|range| (*range.start(), *range.end())),
        Some(Err(_)) => {
            let whole = [(header::CONTENT_RANGE, format!("bytes */{length}"))];
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, whole).into_response());
        }
    };
    let (start, count) = range.map_or((0, length), |(first, last)| (first, last - first + 1));
    file.seek(SeekFrom::Start(start)).await?;
    let body = Body::from_stream(ReaderStream::with_capacity(file.take(count), 32 * 1024));
    let headers =
        [(header::ACCEPT_RANGES, "bytes".into()), (header::CONTENT_LENGTH, count.to_string()), (header::ETAG, tag)];
    let part = range.map(|(first, last)| [(header::CONTENT_RANGE, format!("bytes {first}-{last}/{length}"))]);
    Ok((if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK }, headers, part, body).into_response())
}
