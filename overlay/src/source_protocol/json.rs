//! The source protocol as JSON, which other people's programs write.

use sage_aggregation::{Datum, Named};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value as Json, json};

use super::{Act, ErrorCode, Join, Look, Occasion, Pace, Refusal, Reply, Request, Timing, Values, check_size};
use crate::identity::{NotAShowId, ShowId};

impl Request {
    /// Reads one JSON message. Keys that it does not know are ignored.
    pub fn from_json(text: &[u8]) -> Result<Self, Refusal> {
        Self::timed_from_json(text).map(|(request, _)| request)
    }

    /// Reads one JSON message, and what it says of its link.
    pub(crate) fn timed_from_json(text: &[u8]) -> Result<(Self, Timing), Refusal> {
        check_size(text)?;
        // Nearly every message is held values, and need not be a map first.
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Held {
            action: Option<String>,
            #[serde(default, deserialize_with = "present")]
            value: Option<Datum>,
            values: Option<Named<Datum>>,
            seq: Option<u64>,
            sent_ms: Option<u32>,
            #[serde(default)]
            echo: bool,
            pace: Option<Pace>,
        }
        if let Some(Ok(held)) = text.starts_with(b"{").then(|| serde_json::from_slice::<Held>(text)) {
            let timing = Timing { sent_ms: held.sent_ms, wants_echo: held.echo, pace: held.pace };
            match held {
                Held { action: Some(action), value, seq, .. } => {
                    return Ok((Self::Act(Act { action, value, seq, occasion: None }), timing));
                }
                Held { value: None, values: Some(values), seq, .. } => {
                    return Ok((Self::Values(Values { values: values.into_iter().collect(), seq }), timing));
                }
                _ => {}
            }
        }
        let fields = match serde_json::from_slice(text) {
            Ok(Json::Object(fields)) => Fields(fields),
            Ok(_) => return Err(Refusal::bad_message("a message is a JSON object")),
            Err(error) => return Err(Refusal::bad_message(format!("not JSON: {error}"))),
        };
        let timing = fields.timing();
        let seq = fields.whole("seq")?;
        Ok((Self::from_fields(fields, seq).map_err(|refusal| refusal.numbered(seq))?, timing))
    }

    fn from_fields(mut fields: Fields, seq: Option<u64>) -> Result<Self, Refusal> {
        if let Some(app) = fields.text("join")? {
            return Ok(Self::Join(Box::new(Join {
                app,
                show: fields.show()?,
                id: fields.text("id")?.unwrap_or_default(),
                group: fields.text("group")?,
                code: fields.code()?,
                run: fields.text("run")?.unwrap_or_default(),
                heartbeat: fields.flag("heartbeat")?,
                quiet: fields.flag("quiet")?,
                spare: fields.flag("spare")?,
                resume: fields.flag("resume")?,
                results: fields.flag("results")?,
                ballots: fields.flag("ballots")?,
                rounds: fields.flag("rounds")?,
                scenes: fields.flag("scenes")?,
            })));
        }
        if fields.flag("leave")? {
            return Ok(Self::Leave(seq));
        }
        let value = fields.0.remove("value");
        if let Some(action) = fields.text("action")? {
            let age_ms = fields.millis("age_ms")?.unwrap_or(0);
            let occasion = Occasion { round: fields.whole("round")?, epoch: fields.whole("epoch")?, age_ms };
            let occasion = Some(occasion).filter(|&occasion| occasion != Occasion::default());
            return Ok(Self::Act(Act { action, value: value.map(datum).transpose()?, seq, occasion }));
        }
        if value.is_some() {
            return Err(Refusal::bad_message("a `value` needs an `action`"));
        }
        if let Some(app) = fields.0.get("look") {
            return Ok(Self::Look(Box::new(Look {
                app: app.as_str().map(Into::into),
                show: fields.show()?,
                silent_ms: fields.millis("silent_ms")?,
                placing: fields.flag("placing")?,
            })));
        }
        match fields.0.remove("values") {
            Some(Json::Object(values)) => {
                let values = values.into_iter().map(|(action, value)| Ok((action, datum(value)?)));
                Ok(Self::Values(Values { values: values.collect::<Result<_, Refusal>>()?, seq }))
            }
            None | Some(Json::Null) => {
                Ok(fields.text("nickname")?.map_or(Self::Here, |nickname| Self::Nickname { nickname, seq }))
            }
            Some(_) => Err(Refusal::bad_message("`values` must be an object")),
        }
    }
}

impl Reply {
    /// Writes one JSON message.
    pub fn to_json(&self) -> String {
        match self {
            Self::Here => "{}".into(),
            // The number is echoed beside the ballot too, where the source put it.
            Self::Confirmed { action, value, seq: Some(seq) } => {
                json!({"confirmed": {"action": action, "value": value, "seq": seq}, "seq": seq}).to_string()
            }
            Self::Error(refusal @ Refusal { seq: Some(seq), .. }) => json!({"error": refusal, "seq": seq}).to_string(),
            _ => serde_json::to_string(self).expect("a reply has only text keys"),
        }
    }
}

/// Reads a key that is there, even as `null`.
fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Datum>, D::Error> {
    Datum::deserialize(from).map(Some)
}

fn datum(value: Json) -> Result<Datum, Refusal> {
    let refusal = || Refusal::new(ErrorCode::BadValue, "a value is a string, a number, a list of either, or null");
    Datum::deserialize(value).map_err(|_| refusal())
}

/// A message's keys. `null` is as good as absent.
struct Fields(Map<String, Json>);

impl Fields {
    /// These keys only save packets, so one of the wrong type is ignored.
    fn timing(&self) -> Timing {
        Timing {
            // Only differences matter, so the time may wrap.
            sent_ms: self.0.get("sent_ms").and_then(Json::as_f64).map(|millis| millis as i64 as u32),
            wants_echo: self.0.get("echo") == Some(&Json::Bool(true)),
            pace: self.0.get("pace").and_then(|pace| Pace::deserialize(pace).ok()),
        }
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, Refusal> {
        match self.0.remove(key) {
            None | Some(Json::Null) => Ok(None),
            Some(Json::String(text)) => Ok(Some(text)),
            Some(_) => Err(Refusal::bad_message(format!("`{key}` must be a string"))),
        }
    }

    fn show(&mut self) -> Result<Option<ShowId>, Refusal> {
        let show = self.text("show")?.map(|text| text.parse()).transpose();
        show.map_err(|error: NotAShowId| Refusal::bad_message(format!("`show`: {error}")))
    }

    fn millis(&self, key: &str) -> Result<Option<u32>, Refusal> {
        Ok(self.whole(key)?.map(|millis| u32::try_from(millis).unwrap_or(u32::MAX)))
    }

    fn code(&mut self) -> Result<Option<String>, Refusal> {
        match self.0.get("code") {
            Some(Json::Number(digits)) => Ok(Some(digits.to_string())),
            _ => self.text("code"),
        }
    }

    fn flag(&self, key: &str) -> Result<bool, Refusal> {
        match self.0.get(key) {
            None | Some(Json::Null) => Ok(false),
            Some(flag) => flag.as_bool().ok_or_else(|| Refusal::bad_message(format!("`{key}` must be true or false"))),
        }
    }

    /// Some engines write every number as a float, so 3.0 is 3.
    fn whole(&self, key: &str) -> Result<Option<u64>, Refusal> {
        let Some(given) = self.0.get(key).filter(|given| !given.is_null()) else { return Ok(None) };
        let float = given.as_f64().filter(|number| number.fract() == 0.0 && (0.0..9e15).contains(number));
        let whole = given.as_u64().or(float.map(|number| number as u64));
        whole.map(Some).ok_or_else(|| Refusal::bad_message(format!("`{key}` must be a whole number, 0 or more")))
    }
}
