//! Paths and permissions on a node. Nodes run Linux, whatever system reads the cluster file.

use std::fmt;
use std::str::FromStr;

use super::Invalid;

checked_string!(
    /// An absolute path on a node or in a container.
    AbsolutePath,
    check_absolute
);

checked_string!(
    /// The path of a file on a node, in its one normal form, so that equal files have equal paths.
    FilePath,
    check_normal
);

fn check_absolute(text: &str) -> Result<(), Invalid> {
    (text.starts_with('/') && !text.contains(char::is_control)).then_some(()).ok_or_else(|| {
        Invalid::new(
            format!("`{}` is not an absolute path", text.escape_debug()),
            "write the whole path on the node, starting with `/`",
        )
    })
}

fn check_normal(text: &str) -> Result<(), Invalid> {
    check_absolute(text)?;
    if text.split('/').skip(1).any(|part| matches!(part, "" | "." | "..")) {
        return Err(Invalid::new(
            format!("`{text}` is not the normalised path of a file"),
            "end the path with the file's name, and leave out `.`, `..` and `//`",
        ));
    }
    Ok(())
}

/// Permission bits. They are always read as octal, as `chmod` reads them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileMode(u32);

impl FileMode {
    pub fn bits(self) -> u32 {
        self.0
    }
}

impl Default for FileMode {
    fn default() -> Self {
        Self(0o644)
    }
}

impl FromStr for FileMode {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = text.strip_prefix("0o").unwrap_or(text);
        match u32::from_str_radix(digits, 8) {
            Ok(bits) if bits <= 0o7777 && digits.len() >= 3 => Ok(Self(bits)),
            _ => Err(Invalid::new(
                format!("`{text}` is not a file mode"),
                "write three or four octal digits, such as `0644`",
            )),
        }
    }
}

impl fmt::Display for FileMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

serde_as_text!(FileMode);
