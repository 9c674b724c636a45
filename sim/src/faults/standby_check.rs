//! The checker of the eleventh promise: the host may die.

use std::ops::Range;
use std::time::Duration;

use sage_aggregation::Time;

use super::checks::ensure;
use super::history::{RECOVERY, seconds};
use super::{History, HostLoss, Takeover};

const TAKEOVER: Duration = Duration::from_secs(2);
const ALL_COUNT: Duration = Duration::from_secs(5);
/// A host that returns finds the network, gets in step, and has then had the show for half a second.
const TAKE_BACK: Duration = Duration::from_secs(8);
/// The hosts' own work, and the difference between their clocks.
const SLACK: Duration = Duration::from_millis(20);

/// Confirmed ballots are the fifth checker's, which reads the frames of both hosts.
pub(super) fn the_host_may_die(history: &History) -> Result<(), String> {
    if history.pairings.is_empty() {
        return Ok(());
    }
    for (index, pairing) in history.pairings.iter().enumerate() {
        let most = if index + 1 == history.pairings.len() { RECOVERY } else { ALL_COUNT + TAKEOVER };
        ensure!(pairing.end - pairing.start <= most, pairing.end, "there is still no standby in step");
    }
    let last = history.takeovers.last().ok_or("no host was active")?;
    history.takeovers.iter().try_for_each(|takeover| standby_takes_over(history, takeover))?;
    outputs_have_one_sender(history, last.ended)?;
    history.host_return.iter().try_for_each(|during| host_takes_show_back(history, during))?;
    ensure!(history.stray_outputs == 0, history.settled, "a node without the app file has driven outputs");
    ensure!(history.disks_agree, history.settled, "the two hosts have different ballots or switches on disk");
    Ok(())
}

fn standby_takes_over(history: &History, takeover: &Takeover) -> Result<(), String> {
    let Takeover { loss, during, .. } = takeover;
    let last = history.frames.iter().rfind(|shown| shown.at < during.start).ok_or("there was no frame")?;
    let first = history.frames.iter().find(|shown| shown.at >= during.start && shown.host != last.host);
    let first = first.filter(|first| first.at - during.start <= TAKEOVER);
    let first = first.ok_or(format!("no frame within {TAKEOVER:?} of the {loss:?} at {}", seconds(during.start)))?;
    let before = history.frames.iter().rfind(|shown| shown.at <= first.at && shown.host == last.host).unwrap_or(last);
    let (tick, earlier) = (first.frame.tick, before.frame.tick);
    ensure!(tick > earlier, first.at, "tick {tick} follows the other host's tick {earlier}");
    if matches!(loss, HostLoss::Stop | HostLoss::HandOver) {
        let gap = first.at - before.at;
        ensure!(gap <= 2 * history.app.period() + SLACK, first.at, "the handover took {gap:?}");
    }
    ensure!(takeover.kept_order, during.end, "the last order is lost");

    let so_far = || history.frames.iter().filter(|shown| shown.at <= takeover.ended);
    for (index, person) in history.people.iter().enumerate() {
        for shown in so_far().filter(|shown| (during.start + ALL_COUNT..during.end).contains(&shown.at)) {
            let counts = !shown.values("pick", index).is_empty();
            ensure!(counts || !person.holds_throughout(during.clone()), shown.at, "person {index} is missing");
        }
        let counted = so_far().flat_map(|shown| shown.counts("press", index)).flatten().sum::<u64>() as usize;
        let made = person.pressed.partition_point(|&at| at <= takeover.ended);
        ensure!(counted <= made, takeover.ended, "person {index} has pressed {made} times, and {counted} are counted");
    }
    Ok(())
}

fn host_takes_show_back(history: &History, during: &Range<Time>) -> Result<(), String> {
    ensure!(during.end - during.start <= TAKE_BACK, during.end, "the host has not taken the show back");
    for pair in history.frames.windows(2).filter(|pair| during.contains(&pair[1].at)) {
        let gap = pair[1].at - pair[0].at;
        ensure!(gap <= 2 * history.app.period() + SLACK, pair[1].at, "the host's return has cost {gap:?} of frames");
        ensure!(pair[1].frame.tick > pair[0].frame.tick, pair[1].at, "the host's return has set the ticks back");
    }
    Ok(())
}

/// While the hosts hear each other, one of them makes the frames and misses no tick, but for each takeover. The last of
/// those has `ended` by then.
fn outputs_have_one_sender(history: &History, ended: Time) -> Result<(), String> {
    let is_divided = |from: Time, to: Time| history.divided.iter().any(|span| span.start <= to && from <= span.end);
    let takeovers = history.takeovers.iter().map(|takeover| &takeover.during);
    let mut unused = Vec::from_iter(takeovers.chain(&history.host_return));
    for pair in history.frames.windows(2).filter(|pair| !is_divided(pair[0].at, pair[1].at)) {
        let (before, shown) = (&pair[0], &pair[1]);
        if before.host != shown.host {
            let cause = unused.extract_if(.., |during| during.contains(&shown.at)).next();
            ensure!(cause.is_some(), shown.at, "the other host drives the outputs");
        } else if shown.at <= ended || before.at >= history.settled {
            let (tick, earlier) = (shown.frame.tick, before.frame.tick);
            ensure!(tick == earlier + 1, shown.at, "tick {tick} follows tick {earlier}");
        }
    }
    Ok(())
}
