//! The checksum files that upstream publishes.
//!
//! Kubernetes has a bare sum. The others have the lines of `sha256sum`: one for containerd and
//! the CNI plugins, and for runc one for each CPU, inside a PGP signature.

use kubewright_node::Digest;

use crate::digest::parse;
use crate::{Error, http};

/// No checksum file is this long, but what a server sends in its place may be.
const READ_LIMIT: usize = 64 * 1024;

/// The checksum that `url` gives for the file at `address`.
pub(crate) async fn fetch(url: &str, address: &str) -> Result<Digest, Error> {
    let bytes = http::with_retries(|| read_start(url)).await?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim();
    let file = last_segment(address);
    find(text, file).ok_or_else(|| {
        let url = url.to_owned();
        if text.starts_with('<') {
            Error::WebPage { url }
        } else {
            Error::MissingChecksum { url, file: file.to_owned() }
        }
    })
}

async fn read_start(url: &str) -> Result<Vec<u8>, Error> {
    let (mut response, mut bytes) = (http::get(url).await?, Vec::new());
    while bytes.len() < READ_LIMIT
        && let Some(chunk) = response.chunk().await.map_err(Error::download(url))?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn find(text: &str, file: &str) -> Option<Digest> {
    let listed = |line: &str| {
        let (sum, name) = line.trim().split_once(char::is_whitespace)?;
        // A star marks a file that was read as binary.
        parse(sum).filter(|_| last_segment(name.trim_start().trim_start_matches('*')) == file)
    };
    parse(text).or_else(|| text.lines().find_map(listed))
}

fn last_segment(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_found_however_the_file_was_saved() {
        let (sum, other) = ("ab".repeat(32), "cd".repeat(32));
        for text in [
            sum.to_uppercase(),
            format!("{sum} *runc.arm64"),
            format!("{sum}  ./release/runc.arm64"),
            format!("{other}  runc.arm64.asc\r\n{sum}  runc.arm64\r\n{other}  runc.amd64"),
        ] {
            assert_eq!(find(&text, "runc.arm64"), Some(Digest::new(&sum)), "{text}");
        }
    }

    #[test]
    fn the_sum_of_another_file_or_kind_is_not_taken() {
        let sum = "ab".repeat(32);
        for text in [String::new(), format!("{sum}  runc.amd64"), sum.repeat(2), "ab".repeat(16)] {
            assert_eq!(find(&text, "runc.arm64"), None, "{text}");
        }
    }
}
