//! Bounds a script's memory, where Rhai's own limits leave gaps.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rhai::debugger::DebuggerCommand;
use rhai::{Array, Dynamic, Engine, EvalAltResult, ImmutableString, Map, Position};

use super::sandbox::Failure;

const TEXT_BYTES: usize = 16 * 1024;

pub(super) fn limit(engine: &mut Engine) {
    engine.set_max_string_size(TEXT_BYTES).set_max_array_size(4096).set_max_map_size(1024);
    // Rhai's `replace` would build up to 256 MB before it checked, and its `pad` would pad for ever with an empty text.
    engine.register_fn("replace", replace).register_fn("pad", pad);
    engine.register_fn("replace", |text: &mut ImmutableString, old: char, new: &str| {
        replace(text, &old.to_string(), new)
    });

    // After `whole[key] = part`, Rhai checks only the part. Its debugger is the one hook that can see the whole.
    let steps = AtomicU64::new(0);
    #[expect(deprecated, reason = "Rhai marks the hook so because it may change")]
    engine.register_debugger(
        |_, debugger| debugger,
        move |context, _, _, _, position| {
            // One step in 64, by the golden ratio, so that no loop can keep in step with the checks.
            let step = steps.load(Relaxed).wrapping_add(0x9e37_79b9_7f4a_7c15);
            steps.store(step, Relaxed);
            if step < u64::MAX / 64 {
                let mut values = context.scope().iter_raw().map(|(.., value)| value).chain(context.this_ptr());
                values.try_for_each(|value| check(context.engine(), value)).map_err(|mut failure| {
                    failure.set_position(position);
                    failure
                })?;
            }
            Ok(DebuggerCommand::StepInto)
        },
    );
}

pub(super) fn check(engine: &Engine, value: &Dynamic) -> Result<(), Failure> {
    engine.ensure_data_size_within_limits(value)?;
    fits("Length of keys", key_bytes(value))
}

fn key_bytes(value: &Dynamic) -> usize {
    match (value.read_lock::<Map>(), value.read_lock::<Array>()) {
        (Some(map), _) => map.iter().map(|(key, value)| key.len() + key_bytes(value)).sum(),
        (_, Some(array)) => array.iter().map(key_bytes).sum(),
        _ => 0,
    }
}

fn fits(what: &str, bytes: usize) -> Result<(), Failure> {
    if bytes <= TEXT_BYTES { Ok(()) } else { Err(EvalAltResult::ErrorDataTooLarge(what.into(), Position::NONE).into()) }
}

fn replace(text: &mut ImmutableString, old: &str, new: &str) -> Result<(), Failure> {
    fits("Length of string", text.len() + text.matches(old).count() * new.len().saturating_sub(old.len()))?;
    *text = text.replace(old, new).into();
    Ok(())
}

fn pad(text: &mut ImmutableString, length: i64, padding: &str) -> Result<(), Failure> {
    let length = usize::try_from(length).unwrap_or(0);
    fits("Length of string", length)?;
    let missing = length.saturating_sub(text.chars().count());
    text.make_mut().extend(padding.chars().cycle().take(missing));
    Ok(())
}
