//! The orders that take a result from the crowd, and give it back.

use sage_aggregation::{Action, Datum, Kind, Time, quoted};

use super::HostedApp;
use crate::show::{Command, Fade, Forced, Order, Switch};

impl HostedApp {
    /// The switch that a freeze, an override or a release sets for one result.
    pub(super) fn force(&self, now: Time, command: &Command, group: &str, action: &Action) -> Result<Switch, String> {
        let (name, since) = (action.name(), self.journal.millis_at(now));
        let crowd = self.last_frame.outcome(group, name).filter(|_| action.kind() != Kind::Discrete);
        let (crowd, held) = (crowd.cloned().unwrap_or_default(), self.controls().forced(group, name));
        let shown = held.map_or(crowd.value.clone(), |held| held.value_at(since, &crowd.value));
        let fades = !command.fade.is_zero() && matches!(shown, Datum::Number(_) | Datum::List(_));
        let fade = |from| fades.then_some(Fade { from, since, length_ms: command.fade.as_millis() as u32 });
        let forced = Forced {
            group: group.into(),
            action: name.into(),
            value: shown.clone(),
            tally: None,
            frozen: false,
            fade: None,
        };
        Ok(Switch::Forced(match command.order {
            Order::Override => {
                Forced { value: read_override(action, command.value.as_ref())?, fade: fade(Some(shown)), ..forced }
            }
            Order::Freeze => {
                Forced { tally: held.map_or(crowd.tally, |held| held.tally.clone()), frozen: true, ..forced }
            }
            _ if fades && held.is_some() => Forced { fade: fade(None), ..forced },
            _ => return Ok(Switch::Released { group: forced.group, action: forced.action }),
        }))
    }

    /// Releases the results that have faded back to the crowd.
    pub fn end_fades(&mut self, now: Time) {
        let millis = self.journal.millis_at(now);
        let over = self.controls().forced.iter().filter(|forced| forced.has_faded_out(millis));
        for Forced { group, action, .. } in Vec::from_iter(over.cloned()) {
            self.journal.set(now, Switch::Released { group, action });
        }
    }
}

/// Text is read as a choice, or else as numbers in JSON or with commas between.
fn read_override(action: &Action, given: Option<&Datum>) -> Result<Datum, String> {
    let given = given.filter(|given| !given.is_null()).ok_or("give a `value`")?;
    if action.kind() == Kind::Discrete {
        return Err(format!(
            "{} is a press; it can be frozen or pressed, but has no value to set",
            quoted(action.name())
        ));
    }
    let texts = given.as_str().into_iter().flat_map(|text| [text.to_owned(), format!("[{text}]")]);
    let mut readings = [given.clone()].into_iter().chain(texts.filter_map(|text| serde_json::from_str(&text).ok()));
    let refusal = || action.read(given).err().map(|error| error.to_string()).unwrap_or_default();
    match readings.find_map(|datum| action.read(&datum).ok()?).map(|value| action.write(value)).ok_or_else(refusal)? {
        Datum::Choices(choices) if choices.len() > 1 => Err("a result is one choice".into()),
        Datum::Choices(choices) => Ok(choices[0].as_str().into()),
        value => Ok(value),
    }
}
