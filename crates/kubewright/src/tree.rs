//! Reads a file, or the files below a folder.

use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use kubewright_spec::MAX_EXPANDED_BYTES;
use walkdir::{DirEntry, WalkDir};

const MAX_ENTRIES: usize = 10_000;

/// Gives paths below `root`, in order. If that is a file, it is read whatever its name.
/// `is_wanted` takes a name, and whether it is a folder's.
pub(crate) fn read(
    root: &Path,
    is_wanted: &dyn Fn(&str, bool) -> bool,
) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    root.metadata()?;
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let is_taken = |entry: &DirEntry| {
        entry.depth() == 0
            || is_wanted(&entry.file_name().to_string_lossy(), entry.file_type().is_dir())
    };
    let (mut files, mut allowance) = (Vec::new(), MAX_EXPANDED_BYTES);
    for (count, entry) in walk.filter_entry(is_taken).enumerate() {
        let entry = entry?;
        if count > MAX_ENTRIES {
            return Err(io::Error::other(format!("it holds more than {MAX_ENTRIES} files")));
        }
        if !entry.file_type().is_file() {
            continue;
        }
        let mut bytes = Vec::new();
        fs_err::File::open(entry.path())?.take(allowance as u64 + 1).read_to_end(&mut bytes)?;
        allowance = allowance.checked_sub(bytes.len()).ok_or_else(|| {
            io::Error::other(format!("it is larger than {} MiB", MAX_EXPANDED_BYTES >> 20))
        })?;
        files.push((entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned(), bytes));
    }
    Ok(files)
}
