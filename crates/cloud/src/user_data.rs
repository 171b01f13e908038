//! The envelope in which cloud-init takes several parts.

use std::io::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::GzEncoder;

const BOUNDARY: &str = "kubewright-boundary";

/// The MIME subtype, and the text.
pub type Part<'a> = (&'static str, &'a str);

/// From the contents of `cloudInit`.
pub fn users_part(text: &str) -> Part<'_> {
    (if text.starts_with("#!") { "x-shellscript" } else { "cloud-config" }, text)
}

pub fn pack<'a>(parts: impl IntoIterator<Item = Part<'a>>) -> Vec<u8> {
    gzip(&mime(parts))
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(text.as_bytes()).and_then(|()| packed.finish()).expect("memory takes it")
}

pub(crate) fn mime<'a>(parts: impl IntoIterator<Item = Part<'a>>) -> String {
    let mut whole = String::new();
    let mut write = |text: &str| whole.push_str(text);
    write(&format!(
        "Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\nMIME-Version: 1.0\n\n"
    ));
    for (kind, text) in parts {
        write(&format!("--{BOUNDARY}\nContent-Type: text/{kind}; charset=\"utf-8\"\n"));
        // Base64 packs badly, so it is kept for text that MIME would not carry as it is.
        if text.is_ascii() && !text.contains(BOUNDARY) {
            write(&format!("\n{text}\n"));
        } else {
            let encoded = BASE64_STANDARD.encode(text);
            write(&format!("Content-Transfer-Encoding: base64\n\n{encoded}\n"));
        }
    }
    write(&format!("--{BOUNDARY}--\n"));
    whole
}
