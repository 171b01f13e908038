//! Encryption to public age keys.

use age::{EncryptError, Encryptor, Recipient};

/// The cause, if this text is not a usable age recipient. It never quotes the text.
pub fn check_recipient(text: &str) -> Result<(), String> {
    parse(text).map(drop)
}

#[expect(deprecated, reason = "most users' keys are X25519 keys")]
fn parse(text: &str) -> Result<Box<dyn Recipient>, String> {
    // The data holds no `1`, so what comes before the last one is the kind of key.
    let parsed = match text.rsplit_once('1').map(|(kind, _)| kind) {
        Some("age") => text.parse::<age::x25519::Recipient>().map(|key| Box::new(key) as _),
        Some("age1pq") => text.parse::<age::pq::Recipient>().map(|key| Box::new(key) as _),
        _ => return Err("it is not a plain public age key; plugins are not supported".to_owned()),
    };
    parsed.map_err(|cause| format!("it is mistyped or cut short ({cause})"))
}

pub fn encryptor<'a>(
    recipients: impl IntoIterator<Item = &'a String>,
) -> Result<Encryptor, String> {
    let parsed = recipients
        .into_iter()
        .map(|text| parse(text).map_err(|cause| format!("{text}: {cause}")))
        .collect::<Result<Vec<_>, _>>()?;
    Encryptor::with_recipients(parsed.iter().map(|key| &**key)).map_err(|error| match error {
        EncryptError::IncompatibleRecipients { .. } => {
            "post-quantum keys (age1pq1...) cannot be mixed with others".to_owned()
        }
        other => other.to_string(),
    })
}
