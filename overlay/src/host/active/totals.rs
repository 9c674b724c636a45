//! Adds up presses over frames. Each frame carries the totals, so a page that reloads and a host that takes over have them.

use sage_aggregation::{Datum, Frame, Kind, Named, Outcome};

use crate::app::App;
use crate::show::Controls;

/// The totals of `last`, with the presses of `frame`. Presses that the operator holds back are left out.
pub(super) fn add_presses(app: &App, controls: &Controls, last: &Frame, frame: &Frame) -> Named<Named<Outcome>> {
    let mut totals = Named::<Named<Outcome>>::default();
    for group in app.groups() {
        for name in group.actions.iter().filter(|action| action.kind() == Kind::Discrete).map(|action| action.name()) {
            let is_kept = last.scene == frame.scene || app.is_current(None, name);
            let mut total = last.totals.get(&group.name).and_then(|own| own.get(name)).filter(|_| is_kept).cloned();
            if let Some(new) = frame.outcome(&group.name, name).filter(|_| controls.forced(&group.name, name).is_none())
            {
                add(total.get_or_insert_default(), new);
            }
            if let Some(total) = total {
                totals.entry(group.name.clone()).or_default().insert(name.into(), total);
            }
        }
    }
    totals
}

/// A quorum or a script that fires counts as one.
fn add(total: &mut Outcome, new: &Outcome) {
    let count = |value: &Datum, otherwise| if let Datum::Count(count) = value { *count } else { otherwise };
    let more = count(&new.value, u64::from(!matches!(new.value, Datum::Flag(false) | Datum::Null)));
    total.value = Datum::Count(count(&total.value, 0).saturating_add(more));
    let old = total.tally.take().unwrap_or_default();
    let sum = |(choice, presses): (&String, &u64)| {
        (choice.clone(), presses.saturating_add(old.get(choice).copied().unwrap_or(0)))
    };
    total.tally = new.tally.as_ref().map(|tally| tally.iter().map(sum).collect());
}
