//! The `backup` section, as the control planes will get it.

use std::io;
use std::path::{Component, Path};

use kubewright_node::{Backups, Location, Login, Schedule, Secret, check_recipient};
use kubewright_spec::{KeyPath, SecretRef, Store};

use super::Reader;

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

pub(super) fn read(reader: &mut Reader<'_>) -> Backups {
    let Some(backup) = &reader.file.spec.backup else { return Backups::default() };
    let key = |name| KeyPath::from(["backup", name]);
    for (index, recipient) in backup.store.recipients.iter().enumerate() {
        if let Err(cause) = check_recipient(recipient) {
            reader.refuse(
                &key("recipients").index(index),
                format!("this recipient cannot be used: {cause}"),
                "copy the whole line that `kubewright key show` prints",
            );
        }
    }
    let every_seconds = backup.every.to_std().as_secs();
    if every_seconds < SHORTEST_INTERVAL {
        let message = format!("backups are at least {SHORTEST_INTERVAL} s apart");
        reader.refuse(&key("every"), message, "write a longer time, such as `6h`");
    }
    let schedule = location(reader, &backup.store).map(|location| Schedule {
        location,
        every_seconds,
        keep: backup.keep,
    });
    Backups { recipients: backup.store.recipients.iter().cloned().collect(), schedule }
}

fn location(reader: &mut Reader<'_>, store: &Store) -> Option<Location> {
    let key = |name| KeyPath::from(["backup", name]);
    let Some(url) = &store.url else {
        let hint = "write `url: s3://bucket/prefix` or `url: file:///path`";
        reader.refuse(&KeyPath::from(["backup"]), "`backup` needs a `url` on this provider", hint);
        return None;
    };
    match backup_location(url, store, reader.inputs.secret) {
        Err(error) => {
            let message = format!("cannot get the key for {url}: {error}");
            reader.refuse(&key("credentials"), message, "the control planes need it");
        }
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
        Ok(Location::Folder(_))
            if store.endpoint.is_some()
                || store.region.is_some()
                || store.credentials.is_some() =>
        {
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
