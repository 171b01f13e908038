//! One profile of `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Looks up an environment variable.
pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Profile {
    pub(super) name: String,
    /// Whether the user named a profile that neither file has.
    pub(super) missing: bool,
    settings: BTreeMap<String, String>,
}

impl Profile {
    pub(super) fn load(variable: Variables) -> Result<Self, String> {
        let named = variable("AWS_PROFILE");
        let missing = named.as_ref().is_some_and(|name| name != "default");
        let name = named.unwrap_or_else(|| "default".to_owned());
        let mut profile = Self { name: name.clone(), missing, settings: BTreeMap::new() };
        let config = read(variable, "AWS_CONFIG_FILE", "config")?;
        profile.take(&config, |words| {
            words == ["profile", name.as_str()] || (name == "default" && words == ["default"])
        });
        let credentials = read(variable, "AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        profile.take(&credentials, |words| words == [name.as_str()]);
        Ok(profile)
    }

    pub(super) fn get(&self, key: &str) -> Option<String> {
        self.settings.get(key).filter(|value| !value.is_empty()).cloned()
    }

    /// Takes the settings of the sections whose heading has the wanted words.
    fn take(&mut self, text: &str, wanted: impl Fn(&[&str]) -> bool) {
        let (mut inside, mut margin) = (false, usize::MAX);
        for line in text.trim_start_matches('\u{feff}').lines() {
            let content = line.trim_start();
            let indent = line.len() - content.len();
            if let Some((heading, _)) = content.strip_prefix('[').and_then(|c| c.split_once(']')) {
                inside = wanted(&heading.split_whitespace().collect::<Vec<_>>());
                self.missing &= !inside;
                margin = usize::MAX;
            } else if let Some((key, value)) = content.split_once('=')
                && inside
                && !content.starts_with(['#', ';'])
                // A line that is indented further belongs to the setting above it.
                && indent <= margin
            {
                margin = indent;
                // None of the values that we use holds a space, so a comment may follow.
                let value = value.split_whitespace().next().unwrap_or_default();
                self.settings.insert(key.trim().to_lowercase(), value.to_owned());
            }
        }
    }
}

/// A file that does not exist is empty.
fn read(variable: Variables, path_variable: &str, name: &str) -> Result<String, String> {
    let path = PathBuf::from(variable(path_variable).unwrap_or_else(|| format!("~/.aws/{name}")));
    let path = match (path.strip_prefix("~"), variable("HOME")) {
        (Ok(rest), Some(home)) => Path::new(&home).join(rest),
        (Ok(_), None) => return Ok(String::new()),
        (Err(_), _) => path,
    };
    match fs_err::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|error| error.to_string()),
    }
}
