//! `sage-node reset`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, bail};
use hyper::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sage_aggregation::quoted;
use sage_overlay::Record;

use crate::network::http::{HttpError, request};
use crate::state::folder::Folder;
use crate::state::journal::Journal;
use crate::state::{self, DeskAccess};
use crate::system::runtime::runtime;
use crate::{Error, Options};

pub(super) fn reset(options: &Options, app: &str, action: Option<&str>) -> anyhow::Result<()> {
    let is_file = app.to_lowercase().ends_with(".toml") && Path::new(app).is_file();
    let app = if is_file { crate::load(app)?.name().to_owned() } else { app.to_owned() };
    let path = options.state_dir.clone().map_or_else(|| state::default_folder(&app), Ok)?;
    let never_hosted = || {
        let cure = "run this on the host's machine, with the host's --state-dir if it has one";
        format!("{} has no state in {}\n  {cure}", quoted(&app), path.display())
    };
    if !path.is_dir() {
        bail!(never_hosted());
    }
    let cleared = match Folder::lock(&path) {
        Err(Error::Locked(_)) => ask_host(&path, &app, action)?,
        Ok(_) if options.state_dir.is_some() && !state::journal_path(&path, &app).exists() => bail!(never_hosted()),
        Ok(_lock) => {
            tracing::info!("no host is running from {}, so only what is stored there is cleared", path.display());
            edit_journal(&state::journal_path(&path, &app), action)?
        }
        Err(error) => return Err(error.into()),
    };
    tracing::info!("cleared {cleared} {} of {}", if cleared == 1 { "ballot" } else { "ballots" }, quoted(&app));
    Ok(())
}

fn edit_journal(path: &Path, action: Option<&str>) -> anyhow::Result<u64> {
    let (mut journal, contents) = Journal::open(path).map_err(Error::file(path))?;
    let mut names: BTreeSet<String> = contents.ledger.actions().map(Into::into).collect();
    if let Some(action) = action {
        names = [names.take(action).with_context(|| format!("no ballots of {} are stored", quoted(action)))?].into();
    }
    let cleared =
        contents.ledger.ballots().filter(|ballot| names.contains(&*ballot.action) && !ballot.value.is_null()).count();
    let round = state::since_1970().max(contents.ledger.latest().saturating_add(1));
    let resets: Vec<Record> = names.into_iter().map(|reset| Record::Reset { reset, round }).collect();
    journal.append(&resets).map_err(Error::file(path))?;
    Ok(cleared as u64)
}

fn ask_host(folder: &Path, app: &str, action: Option<&str>) -> anyhow::Result<u64> {
    let DeskAccess { http, token } =
        DeskAccess::read(folder)?.context("the host is starting, or its disk is full; stop it, and try again")?;
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let query = format!(
        "app={}{}",
        encode(app),
        action.map(|action| format!("&action={}", encode(action))).unwrap_or_default()
    );
    let path = format!("/desk/reset?{query}");
    let body = match runtime().block_on(request(http, Method::POST, &path, Some(&token))) {
        Ok(body) => body,
        Err(HttpError::NoResponse(error)) => bail!("the host at {http} does not answer: {error}"),
        Err(HttpError::Refused { reason, .. }) if !reason.is_empty() => bail!(reason),
        Err(error) => bail!("the host at {http} has cleared nothing: {error}"),
    };
    let cleared = serde_json::from_str::<serde_json::Value>(&body).ok().and_then(|body| body["cleared"].as_u64());
    cleared.with_context(|| format!("what answers at {http} is not the host"))
}
