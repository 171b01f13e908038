//! The names of backups. A file's name says all that a listing needs, so listing takes no key.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use kubewright_node::{BackupEntry, ClusterId, Failure, Heritage};

/// Stands for the newest backup.
pub const LATEST: &str = "latest";

const TIME: &str = "%Y%m%d-%H%M%S";
const TIME_LENGTH: usize = "20260101-000000".len();
const EXTENSION: &str = ".tar.gz.age";

pub fn new_entry(heritage: &Heritage, created: Timestamp, size: u64) -> BackupEntry {
    BackupEntry {
        name: format!("{}-{}", heritage.cluster_name, created.strftime(TIME)),
        cluster: heritage.cluster.clone(),
        created: Timestamp::from_second(created.as_second()).unwrap_or(created),
        kubernetes: heritage.release.kubernetes.clone(),
        size,
    }
}

pub fn file_name(entry: &BackupEntry) -> String {
    format!("{}_{}_{}{EXTENSION}", entry.name, entry.kubernetes, entry.cluster)
}

/// Absent for a file that is not a backup.
pub fn entry_of(file_name: &str, size: u64) -> Option<BackupEntry> {
    let fields: Vec<_> = file_name.strip_suffix(EXTENSION)?.split('_').collect();
    let [name, kubernetes, cluster] = fields.try_into().ok()?;
    let time = name.get(name.len().checked_sub(TIME_LENGTH)?..)?;
    Some(BackupEntry {
        name: name.to_owned(),
        cluster: ClusterId::new(cluster),
        created: TimeZone::UTC.to_timestamp(DateTime::strptime(TIME, time).ok()?).ok()?,
        kubernetes: kubernetes.to_owned(),
        size,
    })
}

/// Finds the backup that the user means, among those of `place`.
pub fn choose<'a>(
    entries: impl IntoIterator<Item = &'a BackupEntry>,
    wanted: &str,
    place: &str,
) -> Result<&'a BackupEntry, Failure> {
    let is_meant =
        |entry: &&BackupEntry| [LATEST, &entry.name, &file_name(entry)].contains(&wanted);
    let meant: Vec<_> = entries.into_iter().filter(is_meant).collect();
    let Some(newest) = meant.iter().max_by_key(|entry| entry.created) else {
        let which = if wanted == LATEST { String::new() } else { format!(" called {wanted}") };
        return Err(Failure::permanent(format!("there is no backup{which} in {place}")).with_hint(
            "`kubewright backup list` shows the backups; `--from` names another place",
        ));
    };
    if let Some(other) = meant.iter().find(|entry| entry.cluster != newest.cluster) {
        return Err(Failure::permanent(format!(
            "`{wanted}` is ambiguous: {place} holds backups of the clusters {} and {}",
            newest.cluster, other.cluster
        ))
        .with_hint(format!("name one, such as {}", file_name(newest))));
    }
    Ok(newest)
}
