//! `sage-node tickets`.

use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddr};

use sage_aggregation::quoted;

use super::print;
use crate::network::addresses;
use crate::network::ports::Port;
use crate::text::qr::{Qr, with_code};
use crate::text::{escape, write_csv};
use crate::{App, Error, Options, state};

const STYLE: &str = "body{margin:0;font:11pt system-ui,sans-serif}\
    div{display:inline-block;box-sizing:border-box;width:47mm;padding:3mm;border:1px dashed #999;text-align:center;break-inside:avoid}\
    p{margin:0;overflow-wrap:anywhere}code{font-size:12pt;font-weight:700}small{display:block}";

pub(super) fn print(options: &Options, app: &App, html: bool) -> anyhow::Result<()> {
    let Some(count) = app.tickets() else {
        let cure = "add `tickets = 400` at the top of its file";
        return Err(Error::Usage(format!("{} asks for no tickets\n  {cure}", quoted(app.name()))).into());
    };
    let secret = state::ticket_secret(options.state_dir.as_deref())?;
    let default = SocketAddr::from((Ipv4Addr::UNSPECIFIED, Port::HTTP.default));
    let http = options.http.filter(|http| http.port() != 0).unwrap_or(default);
    let own = format!("http://{}", addresses::reachable(http, options.advertise, &options.interfaces())[0]);
    let url = options.url.clone().unwrap_or(own);
    tracing::info!(
        "the links lead to {url}; give --url if the host will be elsewhere. The tickets hold at any address"
    );

    let tickets = (1..).zip(sage_overlay::tickets(&secret).take(count as usize));
    if !html {
        let row = |(number, ticket): (u32, String)| {
            let link = with_code(&url, &ticket).replace(',', "%2C").replace('"', "%22");
            [number.to_string(), ticket, link]
        };
        let rows = [["number", "ticket", "link"].map(String::from)].into_iter().chain(tickets.map(row));
        return Ok(print::file(write_csv(&mut csv::WriterBuilder::new(), rows).trim_end())?);
    }
    let title = escape(&app.published.outline().title.unwrap_or(app.name().into()));
    let mut page = format!("<!doctype html>\n<meta charset=\"utf-8\">\n<title>{title}</title>\n<style>{STYLE}</style>");
    for (number, ticket) in tickets {
        let qr = Qr::new(&with_code(&url, &ticket)).map(|qr| qr.svg()).unwrap_or_default();
        write!(page, "\n<div><p>{title}</p>{qr}<code>{ticket}</code><small>No. {number}</small></div>")?;
    }
    Ok(print::file(&page)?)
}
