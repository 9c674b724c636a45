//! `sage-node play`.

use std::collections::BTreeSet;
use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::bail;
use sage_overlay::{Act, Request, Values, limits};

use super::args::PlayArgs;
use super::shutdown::Shutdown;
use super::terminal::Terminal;
use super::{keys, print, tilt};
use crate::{Error, Node, Options, Player, Reply, Seat};

/// Lines that are read ahead of the player.
const READ_AHEAD: usize = 16_384;
/// How long a player whose input has ended waits to hear anything. It is a little more than the player's own
/// wait for its last answers, which has the better message.
const REPLY_TIMEOUT: Duration = Duration::from_secs(11);

pub(super) fn play(mut options: Options, args: PlayArgs) -> anyhow::Result<()> {
    let shutdown = Shutdown::new()?;
    let node = args.serve.then(|| Node::serve(&options)).transpose()?;
    options.peers.extend(node.as_ref().map(|node| node.listen_address().into()));
    let seat = Seat { app: args.app, group: args.group, id: args.id, code: args.code };
    let player = Arc::new(Player::join(&options, seat)?);

    let sensor = args.tilt.map(|sensor| tilt::play(&shutdown, &player, &sensor)).transpose()?;
    let has_keys = sensor.is_none() && io::stdin().is_terminal() && io::stderr().is_terminal();
    let terminal = has_keys.then(Terminal::with_keys).transpose()?;
    match &terminal {
        Some(terminal) => keys::play(&shutdown, &player, terminal.canvas.clone()),
        None if sensor.is_some() => {}
        None => follow_stdin(&shutdown, &player),
    }
    let result = shutdown.wait();
    drop((terminal, sensor));
    player.driver.stop();
    result.and(Ok(player.driver.wait()?))
}

/// Gives each of the player's replies to `on_reply`, and ends the command when the player has gone.
pub(super) fn listen(
    shutdown: &Shutdown,
    player: &Arc<Player>,
    mut on_reply: impl FnMut(Reply) -> anyhow::Result<()> + Send + 'static,
) {
    let player = player.clone();
    shutdown.spawn(move || {
        while let Some(reply) = player.reply() {
            on_reply(reply)?;
        }
        Ok(player.driver.wait()?)
    });
}

fn follow_stdin(shutdown: &Shutdown, player: &Arc<Player>) {
    let replies = Arc::new(AtomicU64::new(0));
    let counter = replies.clone();
    listen(shutdown, player, move |reply| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(print::line(&reply.to_json())?)
    });
    let (lines, queued) = mpsc::sync_channel(READ_AHEAD);
    let player = player.clone();
    std::thread::spawn(move || act_on_lines(&player, queued));
    shutdown.spawn(move || {
        read(io::stdin().lock(), lines);
        loop {
            let heard = replies.load(Ordering::Relaxed);
            std::thread::sleep(REPLY_TIMEOUT);
            if replies.load(Ordering::Relaxed) == heard {
                let cause = if heard == 0 { "there is nothing to join" } else { "the host does not answer" };
                bail!("gave up: the input has ended, and {cause}");
            }
        }
    });
}

fn read(mut input: impl BufRead, lines: mpsc::SyncSender<Vec<u8>>) {
    // There is room for the line's end, and for one byte to show that the line is too long.
    let longest = limits::SOURCE_MESSAGE_BYTES as u64 + 3;
    loop {
        let mut line = Vec::new();
        match (&mut input).take(longest).read_until(b'\n', &mut line) {
            Ok(0) => return,
            Ok(length) if length as u64 == longest && !line.ends_with(b"\n") => _ = input.skip_until(b'\n'),
            Ok(_) => {}
            Err(error) => return tracing::warn!("cannot read stdin: {error}"),
        }
        if lines.send(line).is_err() {
            return;
        }
    }
}

/// Acts on each line. A bad line is reported and changes nothing, as on a socket.
fn act_on_lines(player: &Player, lines: mpsc::Receiver<Vec<u8>>) {
    let mut numbers = BTreeSet::new();
    for (number, line) in (1_u64..).zip(&lines) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let result = match Request::from_json(line) {
            _ if line.is_empty() => Ok(()),
            Ok(Request::Act(Act { seq: Some(seq), .. })) if !numbers.insert(seq) => Ok(()),
            Ok(Request::Act(Act { action, value, seq, .. })) => player.act(&action, value, seq),
            Ok(Request::Values(Values { values, seq })) => values
                .into_iter()
                .map(|(action, value)| player.act(&action, Some(value), seq))
                .fold(Ok(()), Result::and),
            Ok(Request::Nickname { nickname, seq }) => player.name(&nickname, seq),
            Ok(Request::Leave(_)) => break,
            Ok(Request::Join(_)) => {
                tracing::warn!("line {number}: `play` joins by itself; give it APP, --group and --id instead");
                Ok(())
            }
            Ok(_) => Ok(()),
            Err(refusal) => Err(refusal.into()),
        };
        match result {
            Ok(()) => {}
            Err(Error::Refused(refusal)) => tracing::warn!("line {number}: {refusal}"),
            // The listener reports why the player has gone.
            Err(_) => return,
        }
        if numbers.len() > limits::PRESS_MEMORY {
            numbers.pop_first();
        }
    }
    if player.wait_until_ready().is_ok() {
        let _ = player.finish();
    }
}
