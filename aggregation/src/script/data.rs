//! A script's data, in a form that can be sent in a report.

use std::collections::BTreeMap;

use rhai::{Array, Dynamic, Map};
use serde::{Deserialize, Serialize};

/// About the most bytes in one piece of data. A report carries one for each cell and scripted action.
const BYTES: usize = 2000;
const DEPTH: usize = 8;
/// About the most bytes of a script's state that reach a standby, and how deep it may be.
const STATE_BYTES: usize = 64 * 1024;
const STATE_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ScriptData {
    #[serde(rename = "u")]
    Nothing,
    #[serde(rename = "b")]
    Flag(bool),
    #[serde(rename = "i")]
    Whole(i64),
    #[serde(rename = "f")]
    Number(f64),
    #[serde(rename = "s")]
    Text(String),
    #[serde(rename = "a")]
    List(Vec<ScriptData>),
    #[serde(rename = "m")]
    Map(BTreeMap<String, ScriptData>),
}

/// A script's `this`, on its way to another host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptState(pub(super) ScriptData);

impl ScriptState {
    /// None if `state` is too large, or is not plain data.
    pub(super) fn new(state: &Dynamic) -> Option<Self> {
        ScriptData::read(state, STATE_DEPTH, &mut { STATE_BYTES }).ok().map(Self)
    }
}

impl ScriptData {
    /// Copies `data` out of Rhai, or says what is wrong with it.
    pub fn new(data: &Dynamic) -> Result<Self, String> {
        Self::read(data, DEPTH, &mut { BYTES })
    }

    pub fn to_dynamic(&self) -> Dynamic {
        match self {
            Self::Nothing => Dynamic::UNIT,
            Self::Flag(flag) => (*flag).into(),
            Self::Whole(whole) => (*whole).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => text.into(),
            Self::List(list) => Dynamic::from_array(list.iter().map(Self::to_dynamic).collect()),
            Self::Map(map) => {
                Dynamic::from_map(map.iter().map(|(key, item)| (key.into(), item.to_dynamic())).collect())
            }
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Whole(whole) => Some(whole as f64),
            Self::Number(number) => Some(number).filter(|number| number.is_finite()),
            _ => None,
        }
    }

    fn read(data: &Dynamic, depth: usize, bytes_left: &mut usize) -> Result<Self, String> {
        let depth = depth.checked_sub(1).ok_or_else(|| format!("is nested more than {DEPTH} deep"))?;
        take_bytes(bytes_left, 12)?;
        if let Some(list) = data.read_lock::<Array>() {
            let items = list.iter().map(|item| Self::read(item, depth, bytes_left));
            return items.collect::<Result<_, _>>().map(Self::List);
        } else if let Some(map) = data.read_lock::<Map>() {
            let entry = |(key, item): (_, _)| {
                let key = format!("{key}");
                take_bytes(bytes_left, key.len() + 2).and_then(|()| Ok((key, Self::read(item, depth, bytes_left)?)))
            };
            return map.iter().map(entry).collect::<Result<_, _>>().map(Self::Map);
        } else if data.is_string() || data.is_char() {
            let text = data.to_string();
            return take_bytes(bytes_left, text.len()).map(|()| Self::Text(text));
        }
        let plain = data.as_int().map(Self::Whole).or(data.as_float().map(Self::Number));
        let plain = plain.or(data.as_bool().map(Self::Flag)).or(data.as_unit().map(|()| Self::Nothing));
        plain.map_err(|_| "holds something other than numbers, texts, true, false, arrays and maps".into())
    }
}

fn take_bytes(bytes_left: &mut usize, bytes: usize) -> Result<(), String> {
    *bytes_left = bytes_left.checked_sub(bytes).ok_or_else(|| format!("is larger than the limit of {BYTES} bytes"))?;
    Ok(())
}
