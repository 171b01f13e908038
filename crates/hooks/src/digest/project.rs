//! The files around a playbook. Paths stay relative to its folder, so checkouts agree on them.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::contents::{entries, name_of};
use super::names::{ANY, matches};

/// A larger file counts, but is not searched for names.
const MAX_TEXT_BYTES: u64 = 4 << 20;

pub(super) struct Project {
    folder: PathBuf,
    pub(super) roles_path: Vec<PathBuf>,
}

pub(super) struct Text(pub(super) String);

impl Project {
    pub(super) fn around(playbook: &Path) -> io::Result<Self> {
        let folder = std::path::absolute(playbook)?.parent().unwrap_or(playbook).to_owned();
        let mut project = Self { folder, roles_path: Vec::new() };
        if let Some(Text(config)) = project.text(Path::new("ansible.cfg"))? {
            let settings = config.lines().filter_map(|line| line.split_once(['=', ':']));
            let lists = settings.filter(|(key, _)| key.trim() == "roles_path");
            let folders = lists.flat_map(|(_, list)| list.split([':', ';']));
            project.roles_path = folders.map(|folder| folder.trim().into()).collect();
        }
        Ok(project)
    }

    pub(super) fn locate(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
    }

    pub(super) fn entries(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let found = entries(&self.locate(folder))?;
        Ok(found.iter().filter_map(|path| path.file_name()).map(|name| folder.join(name)).collect())
    }

    pub(super) fn text(&self, path: &Path) -> io::Result<Option<Text>> {
        let path = self.locate(path);
        if !path.metadata().is_ok_and(|about| about.is_file() && about.len() <= MAX_TEXT_BYTES) {
            return Ok(None);
        }
        let bytes = fs_err::read(path)?;
        Ok(Some(Text(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())))
    }

    /// What exists under these names, in any of these folders.
    pub(super) fn find(
        &self,
        names: &BTreeSet<String>,
        folders: &BTreeSet<PathBuf>,
    ) -> io::Result<Vec<PathBuf>> {
        let mut found = BTreeSet::new();
        // A name that begins with an unknown folder could be anything anywhere.
        let is_bounded = |name: &&String| !name.split('/').next().is_some_and(is_unknown);
        for name in names.iter().filter(|name| !name.is_empty()).filter(is_bounded) {
            for folder in folders {
                let path = if name.starts_with("~/") { name.into() } else { folder.join(name) };
                found.extend(self.glob(&path)?);
            }
        }
        Ok(found.into_iter().collect())
    }

    fn glob(&self, pattern: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = vec![PathBuf::new()];
        for part in pattern.components().filter(|part| *part != Component::CurDir) {
            let text = part.as_os_str().to_string_lossy();
            let mut longer = Vec::new();
            for path in &paths {
                if !text.contains(ANY) {
                    longer.push(path.join(part));
                } else if pattern.is_relative() && !(is_unknown(&text) && *path == Path::new("")) {
                    let fits = |entry: &PathBuf| matches(&text, &name_of(entry));
                    let entries = self.entries(path)?.into_iter().filter(fits);
                    longer.extend(entries.filter(|entry| !self.stands_alone(entry)));
                }
            }
            paths = longer;
        }
        paths.retain(|path| self.locate(path).exists());
        Ok(paths)
    }

    /// Whether it is another playbook or a cluster file, which `{{ name }}.yml` does not mean.
    fn stands_alone(&self, path: &Path) -> bool {
        let yaml = self.text(path).ok().flatten().and_then(|text| text.yaml()).unwrap_or_default();
        ["hosts", "import_playbook"].iter().any(|key| yaml[0].get(key).is_some())
            || ["provider", "kubernetes"].iter().all(|key| yaml.get(key).is_some())
    }
}

fn is_unknown(part: &str) -> bool {
    !part.is_empty() && part.chars().all(|c| c == ANY)
}

impl Text {
    pub(super) fn yaml(&self) -> Option<Value> {
        let options = serde_saphyr::options! {
            duplicate_keys: DuplicateKeyPolicy::LastWins,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            strict_booleans: true,
        };
        serde_saphyr::from_str_with_options(&self.0, options).ok()
    }
}
