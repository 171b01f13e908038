//! The `backup` section, as the control planes will get it.

use std::io;
use std::path::{Component, Path};

use kubewright_node::{Backups, Location, Login, Schedule, Secret};
use kubewright_spec::{Backup, KeyPath, SecretRef, Store};

use super::{Capabilities, Reader};

const SHORTEST_INTERVAL: u64 = 30;

/// A restore or `destroy` empties these.
const EMPTIED: [&str; 5] = [
    "/etc/kubernetes",
    "/etc/kubewright",
    "/var/lib/etcd",
    "/var/lib/kubelet",
    "/var/lib/kubewright",
];

/// The place at `url`, with the endpoint and the key of the `backup` section.
pub fn backup_location(
    url: &str,
    store: &Store,
    secret: &dyn Fn(&SecretRef) -> io::Result<String>,
) -> io::Result<Location> {
    if !url.starts_with("s3://") {
        return Ok(Location::Folder(url.strip_prefix("file://").unwrap_or(url).into()));
    }
    let login = store.credentials.as_ref().map(|key| {
        let password = Secret::new(secret(&key.secret_key)?);
        io::Result::Ok(Login { username: secret(&key.access_key)?, password })
    });
    Ok(Location::Bucket {
        url: url.trim_end_matches('/').to_owned(),
        endpoint: store.endpoint.clone(),
        region: store.region.clone(),
        login: login.transpose()?,
    })
}

pub(super) fn schedule(backup: &Backup, location: Location) -> Schedule {
    Schedule { location, every_seconds: backup.every.to_std().as_secs(), keep: backup.keep }
}

pub(super) fn read(reader: &mut Reader<'_>, provider: &Capabilities) -> Backups {
    let Some(backup) = &reader.file.spec.backup else { return Backups::default() };
    let key = |name| KeyPath::from(["backup", name]);
    reader.check_recipients("backup", &backup.store.recipients);
    if backup.every.to_std().as_secs() < SHORTEST_INTERVAL {
        let message = format!("backups are at least {SHORTEST_INTERVAL} s apart");
        reader.refuse(&key("every"), message, "write a longer time, such as `6h`");
    }
    let location = location(reader, &backup.store, provider.joins_by_itself);
    let schedule = location.map(|location| schedule(backup, location));
    Backups { recipients: backup.store.recipients.iter().cloned().collect(), schedule }
}

fn location(reader: &mut Reader<'_>, store: &Store, has_depot: bool) -> Option<Location> {
    let key = |name| KeyPath::from(["backup", name]);
    let names_a_service =
        store.endpoint.is_some() || store.region.is_some() || store.credentials.is_some();
    let Some(url) = &store.url else {
        if has_depot && !names_a_service {
            return None;
        }
        let hint = "write `url: s3://bucket/prefix` or `url: file:///path`";
        reader.refuse(&KeyPath::from(["backup"]), "`backup` needs a `url` here", hint);
        return None;
    };
    match backup_location(url, store, reader.inputs.secret) {
        Err(error) => {
            let message = format!("cannot get the key for {url}: {error}");
            reader.refuse(&key("credentials"), message, "the control planes need it");
        }
        Ok(location @ Location::Bucket { endpoint: None, .. }) if has_depot => {
            return Some(location);
        }
        Ok(Location::Folder(_)) if has_depot => reader.refuse(
            &key("url"),
            "a folder would go with its machine, which its group may replace at any time",
            "name a bucket, or remove `url` to use the cluster's own",
        ),
        Ok(Location::Bucket { login: None, .. }) => reader.refuse(
            &key("url"),
            "the control planes need a key for this bucket",
            "set `backup.credentials`; your own AWS key is not given to them",
        ),
        Ok(Location::Folder(path)) if !is_lasting(&path) => reader.refuse(
            &key("url"),
            "backups need a full path, outside the folders that kubewright empties",
            "write, for example, `file:///var/backups/kubewright`",
        ),
        Ok(Location::Folder(_)) if names_a_service => {
            let message = "a folder takes no `endpoint`, `region` or `credentials`";
            reader.refuse(&key("url"), message, "remove them, or name a bucket");
        }
        Ok(location) => return Some(location),
    }
    None
}

fn is_lasting(folder: &Path) -> bool {
    folder.is_absolute()
        && folder.components().all(|part| part != Component::ParentDir)
        && EMPTIED.iter().all(|emptied| !folder.starts_with(emptied))
}
