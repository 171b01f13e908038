//! How to log in: from `clouds.yaml` and its companions, or from an openrc's variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kubewright_cloud::Environment;
use kubewright_node::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Service;

const WAYS: &str = "name an entry of clouds.yaml in `provider.openstack.cloud` or OS_CLOUD, or source an openrc file";
/// What the environment may add to an entry. Any other variable may be left from another cloud.
const ADDITIONS: [&str; 5] =
    ["password", "application_credential_secret", "region_name", "cacert", "interface"];
const OLD_NAMES: [(&str, &str); 5] = [
    ("tenant_id", "project_id"),
    ("tenant_name", "project_name"),
    ("endpoint_type", "interface"),
    ("url", "auth_url"),
    ("volume_endpoint_override", "block_storage_endpoint_override"),
];

pub struct Surroundings {
    pub environment: Environment,
    /// Where the client's files are looked for, in order.
    pub folders: Vec<PathBuf>,
}

/// Every value is read as text, so that a password such as `0123` stays what it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: BTreeMap<String, Option<String>>,
    #[serde(alias = "cloud")]
    profile: Option<String>,
    #[serde(alias = "auth-type")]
    auth_type: Option<String>,
    #[serde(alias = "region-name")]
    region_name: Option<String>,
    regions: Vec<Value>,
    #[serde(alias = "endpoint_type")]
    interface: Option<String>,
    cacert: Option<String>,
    cert: Option<String>,
    key: Option<String>,
    verify: Option<String>,
    insecure: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    #[serde(alias = "public-clouds")]
    clouds: BTreeMap<String, Entry>,
}

/// The settings under the names that `clouds.yaml` has for them.
#[derive(Default)]
pub(crate) struct Login(BTreeMap<String, String>);

impl Surroundings {
    fn variable(&self, name: &str) -> Option<&str> {
        self.environment.variable(name)
    }

    fn read(&self, stem: &str, variable: Option<&str>) -> Result<File, Failure> {
        let names = ["yaml", "yml", "json"].map(|end| format!("{stem}.{end}"));
        let mut usual = self.folders.iter().flat_map(|at| names.iter().map(|name| at.join(name)));
        let given = variable.and_then(|variable| self.variable(variable)).map(PathBuf::from);
        let Some(path) = given.or_else(|| usual.find(|path| path.exists())) else {
            return Ok(File::default());
        };
        let text = fs_err::read_to_string(&path).map_err(|e| Failure::permanent(e.to_string()))?;
        let file: Option<File> = serde_saphyr::from_str(&text).map_err(|error| {
            // The parser's own message quotes the file, which holds passwords.
            let line = error.location().map_or(1, |location| location.line());
            Failure::permanent(format!("{}:{line} is not as in a clouds.yaml", path.display()))
                .with_hint("check the indentation there, and put the value in quotes")
        })?;
        Ok(file.unwrap_or_default())
    }
}

impl Login {
    pub(crate) fn find(cloud: Option<&str>, around: &Surroundings) -> Result<Self, Failure> {
        let (mut login, cloud) = (Self::default(), cloud.or(around.variable("OS_CLOUD")));
        if let Some(cloud) = cloud {
            login.add_files(cloud, around)?;
        }
        for name in around.environment.variables.keys() {
            let Some(key) = name.strip_prefix("OS_").map(str::to_lowercase) else { continue };
            if cloud.is_none() || ADDITIONS.contains(&key.as_str()) {
                login.add(&key, around.variable(name));
            }
        }
        for key in ["cacert", "cert", "key"] {
            if let Some(path) = login.0.get_mut(key)
                && let Ok(rest) = Path::new(path).strip_prefix("~")
            {
                *path = around.environment.home.join(rest).to_string_lossy().into_owned();
            }
        }
        match (login.get("auth_url"), cloud) {
            (Some(_), _) => Ok(login),
            (None, Some(_)) => Err(lacks("auth_url")),
            (None, None) => {
                Err(Failure::permanent("there are no credentials for OpenStack").with_hint(WAYS))
            }
        }
    }

    fn add_files(&mut self, cloud: &str, around: &Surroundings) -> Result<(), Failure> {
        let mut secure = around.read("secure", Some("OS_CLIENT_SECURE_FILE"))?.clouds;
        let mut clouds = around.read("clouds", Some("OS_CLIENT_CONFIG_FILE"))?.clouds;
        let entries: Vec<_> =
            [secure.remove(cloud), clouds.remove(cloud)].into_iter().flatten().collect();
        if entries.is_empty() {
            let hint = match clouds.into_keys().collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => "put the file in ~/.config/openstack".to_owned(),
                names => format!("it has {names}"),
            };
            let cause = format!("no clouds.yaml has the cloud `{cloud}`");
            return Err(Failure::permanent(cause).with_hint(hint));
        }
        let profile = match entries.iter().find_map(|entry| entry.profile.as_ref()) {
            Some(name) => around.read("clouds-public", None)?.clouds.remove(name),
            None => None,
        };
        entries.into_iter().chain(profile).for_each(|entry| self.add_entry(&entry));
        Ok(())
    }

    fn add_entry(&mut self, entry: &Entry) {
        let own = [
            ("auth_type", &entry.auth_type),
            ("region_name", &entry.region_name),
            ("interface", &entry.interface),
            ("cacert", &entry.cacert),
            ("cert", &entry.cert),
            ("key", &entry.key),
            ("verify", &entry.verify),
            ("insecure", &entry.insecure),
        ];
        for (key, value) in entry.auth.iter().map(|(key, value)| (key.as_str(), value)).chain(own) {
            self.add(key, value.as_deref());
        }
        for (key, value) in &entry.rest {
            self.add(key, value.as_str());
        }
        if let [only] = &entry.regions[..] {
            self.add("region_name", only.as_str().or(only["name"].as_str()));
        }
    }

    /// The first value for a key holds.
    fn add(&mut self, key: &str, value: Option<&str>) {
        let key = key.replace('-', "_");
        let key = OLD_NAMES.iter().find(|(old, _)| *old == key).map_or(&*key, |(_, new)| new);
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.0.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn need(&self, key: &str) -> Result<&str, Failure> {
        self.get(key).ok_or_else(|| lacks(key))
    }

    pub(crate) fn interface(&self) -> &str {
        self.get("interface").unwrap_or("public").trim_end_matches("URL")
    }

    pub(crate) fn endpoint(&self, service: Service) -> Option<&str> {
        self.get(&format!("{}_endpoint_override", service.types()[0].replace('-', "_")))
    }

    pub(crate) fn is_insecure(&self) -> bool {
        let is = |key, words: [&str; 3]| {
            self.get(key).is_some_and(|text| words.contains(&text.to_lowercase().as_str()))
        };
        is("verify", ["false", "no", "0"]) || is("insecure", ["true", "yes", "1"])
    }

    /// A user or a project, by its id or by its name in a domain.
    fn named(&self, kind: &str, name_key: &str) -> Result<Value, Failure> {
        if let Some(id) = self.get(&format!("{kind}_id")) {
            return Ok(json!({"id": id}));
        }
        let domain = [&format!("{kind}_domain"), "domain"].into_iter().find_map(|key| {
            let by = |field: &str| Some(json!({field: self.get(&format!("{key}_{field}"))?}));
            by("id").or_else(|| by("name"))
        });
        let usual = || json!({"id": self.get("default_domain").unwrap_or("default")});
        Ok(json!({"name": self.need(name_key)?, "domain": domain.unwrap_or_else(usual)}))
    }

    /// What Keystone gives a token for.
    pub(crate) fn request(&self) -> Result<Value, Failure> {
        let implied = match () {
            () if self.get("application_credential_secret").is_some() => "applicationcredential",
            () if self.get("token").is_some() && self.get("password").is_none() => "token",
            () => "password",
        };
        let (method, proof) = match self
            .get("auth_type")
            .unwrap_or(implied)
            .trim_start_matches("v3")
        {
            "applicationcredential" => {
                let mut proof = match self.get("application_credential_id") {
                    Some(id) => json!({"id": id}),
                    None => json!({
                        "name": self.get("application_credential_name").ok_or_else(|| lacks("application_credential_id"))?,
                        "user": self.named("user", "username")?,
                    }),
                };
                proof["secret"] = self.need("application_credential_secret")?.into();
                ("application_credential", proof)
            }
            "token" => ("token", json!({"id": self.need("token")?})),
            "password" => {
                let mut user = self.named("user", "username")?;
                user["password"] = self.need("password")?.into();
                ("password", json!({"user": user}))
            }
            other => {
                return Err(Failure::permanent(format!("kubewright cannot log in by `{other}`"))
                    .with_hint("use one from `openstack application credential create`"));
            }
        };
        let mut auth = json!({"identity": {"methods": [method], method: proof}});
        // An application credential has its project, and Keystone refuses to be told another.
        if method != "application_credential" {
            auth["scope"] = json!({"project": self.named("project", "project_name")?});
        }
        Ok(json!({"auth": auth}))
    }
}

fn lacks(key: &str) -> Failure {
    let hint = format!("set it under `auth` in clouds.yaml, or as OS_{}", key.to_uppercase());
    Failure::permanent(format!("the credentials for OpenStack have no `{key}`")).with_hint(hint)
}

#[cfg(test)]
mod tests;
