//! Reads a single value as the type that its key has, whatever YAML took it for.

use serde_json::Value;

use crate::schema::words;
use crate::values::formats;
use crate::{Invalid, suggest};

pub(super) fn read(text: &str, meaning: &Value, schema: &Value) -> Result<Value, Invalid> {
    match schema["type"].as_str() {
        Some("boolean") => boolean(text, meaning).map(Value::from),
        Some("integer") => integer(text, schema).map(Value::from),
        _ => check_text(text, schema).map(|()| text.into()),
    }
}

fn boolean(text: &str, meaning: &Value) -> Result<bool, Invalid> {
    match (meaning.as_bool(), text.to_ascii_lowercase().as_str()) {
        (Some(true), _) | (_, "true" | "yes" | "on") => Ok(true),
        (Some(false), _) | (_, "false" | "no" | "off") => Ok(false),
        _ => Err(suggest::unknown_choice(text, &["true", "false"])),
    }
}

fn integer(text: &str, schema: &Value) -> Result<u64, Invalid> {
    let minimum = schema["minimum"].as_u64().unwrap_or(0);
    // The schema states no maximum for a `u32`, the widest integer of the types.
    let maximum = schema["maximum"].as_u64();
    let range = minimum..=maximum.unwrap_or(u32::MAX.into());
    let hint = match maximum {
        Some(only) if only == minimum => format!("write `{only}`"),
        Some(maximum) => format!("write a whole number from {minimum} to {maximum}"),
        None => format!("write a whole number, {minimum} or more"),
    };
    match text.parse::<i128>().map(u64::try_from) {
        Ok(Ok(number)) if range.contains(&number) => Ok(number),
        Ok(_) => Err(Invalid::new(format!("{text} is out of range"), hint)),
        Err(_) => Err(Invalid::new(format!("`{text}` is not a whole number"), hint)),
    }
}

fn check_text(text: &str, schema: &Value) -> Result<(), Invalid> {
    let choices = words(&schema["enum"]);
    if !choices.is_empty() {
        return choices
            .contains(&text)
            .then_some(())
            .ok_or_else(|| suggest::unknown_choice(text, &choices));
    }
    schema["title"].as_str().map_or(Ok(()), |format| formats::check(format, text))
}
