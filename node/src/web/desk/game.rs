//! `POST /desk/game`.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use sage_aggregation::{GameState, MAX_GAME_BYTES};
use sage_overlay::{Command, DeskGrant};
use serde::{Deserialize, Serialize};

use super::{Refusal, off_thread, orders};
use crate::web::{Context, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    app: Option<String>,
    runner: Option<String>,
}

#[derive(Serialize)]
struct Claimed {
    game: Option<GameState>,
}

/// Sets the game's state to the body. A request with no body claims the game for its `runner`.
pub(super) async fn update(
    State(context): State<Arc<Context>>,
    Extension(grant): Extension<DeskGrant>,
    Query(target): Query<Target>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let body = body.map_err(|error| match error.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            (status, format!("the game's state is over the limit of {MAX_GAME_BYTES} bytes\n"))
        }
        status => (status, error.body_text() + "\n"),
    })?;
    let state = read_state(&body).map_err(|cause| (StatusCode::BAD_REQUEST, cause + "\n"))?;
    let is_claim = state.is_none();
    let mut command = Command::game(state, target.runner).of_show(grant.show);
    if let Some(app) = &target.app {
        command = command.app(app);
    }
    let answer = off_thread(move || context.operator.update_game(command)).await?.map_err(orders::refusal)?;
    match answer {
        None => Err((StatusCode::CONFLICT, format!("{}\n", sage_overlay::OrderError::NotRunner))),
        Some(applied) if is_claim => Ok(json(&Claimed { game: applied.game })),
        Some(_) => Ok(json(&serde_json::Map::new())),
    }
}

fn read_state(body: &[u8]) -> Result<Option<GameState>, String> {
    let text = str::from_utf8(body).map_err(|error| format!("the game's state is not UTF-8: {error}"))?;
    let json = text.trim_start_matches('\u{feff}').trim();
    (!json.is_empty()).then(|| GameState::from_json(json)).transpose().map_err(|error| error.to_string())
}
