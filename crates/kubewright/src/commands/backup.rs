//! `backup create` and `backup list`.

use kubewright_backup::Reach;
use kubewright_engine::{Provider, observe};
use kubewright_node::{BackupEntry, Request};
use kubewright_plan::Record;
use serde::Serialize;

use crate::args::{Origin, Reporting};
use crate::backups::{self, Shelf};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{self, with_provider};
use crate::show;

pub(super) async fn create(project: &Project, reporting: Reporting) -> Result<()> {
    if project.spec().backup.is_none() {
        return Err(Error::new("the cluster file names no place for backups")
            .hint("add `backup` to it, and run `kubewright apply`"));
    }
    let record = &project.record().await?;
    let connection = providers::connect(project).await?;
    let taken = with_provider!(connection, |provider| take(provider, record))?;
    show::report(reporting, &taken, |taken| taken.name.clone())
}

/// It needs etcd, and not the API.
async fn take(provider: &impl Provider, record: &Record) -> Result<BackupEntry> {
    let inventory = observe(provider, Some(record)).await?;
    let is_healthy = |node: &&_| {
        inventory.report(node).and_then(|own| own.etcd()).is_some_and(|etcd| etcd.healthy)
    };
    let Some(node) = inventory.machines.keys().find(is_healthy) else {
        return Err(Error::new("no etcd member is healthy").hint("`kubewright status` says more"));
    };
    let mut taken = backups::entries(provider, &record.id, node, Request::Backup).await?;
    taken.pop().ok_or_else(|| Error::new(format!("{node} took no backup")))
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    entry: &'a BackupEntry,
    kind: &'static str,
    place: String,
}

pub(super) async fn list(project: &Project, origin: &Origin, reporting: Reporting) -> Result<()> {
    // A place that the user names needs neither the state nor the provider, unless that has its key.
    let named = project.backup_location(origin.from.as_deref())?.filter(|_| origin.from.is_some());
    let has_buckets = providers::capabilities(project.spec()).joins_by_itself;
    let shelves =
        if let Some(location) = named.filter(|own| !has_buckets || !backups::needs_provider(own)) {
            vec![Shelf::within_reach(location, &Reach::default()).await?]
        } else {
            let (store, connection) = (project.store().await?, providers::connect(project).await?);
            with_provider!(connection, |provider| backups::shelves(
                project,
                origin,
                provider,
                store.record()
            ))?
        };
    let mut rows = Vec::new();
    for shelf in &shelves {
        let kind = if shelf.holds_snapshots() { "snapshot" } else { "backup" };
        rows.extend(shelf.entries.iter().map(|entry| Row { entry, kind, place: shelf.place() }));
    }
    rows.sort_by_key(|row| row.entry.created);
    show::report(reporting, &serde_json::json!({"backups": rows}), |_| text(&rows))
}

fn text(rows: &[Row<'_>]) -> String {
    if rows.is_empty() {
        return "There are no backups.".to_owned();
    }
    let header = ["NAME", "KIND", "VERSION", "SIZE", "CLUSTER", "PLACE"].map(str::to_owned);
    let rows = rows.iter().map(|Row { entry, kind, place }| {
        let BackupEntry { name, cluster, kubernetes, size, .. } = (*entry).clone();
        let size = indicatif::HumanBytes(size).to_string();
        [name, (*kind).to_owned(), kubernetes, size, cluster.to_string(), place.clone()]
    });
    show::table(std::iter::once(header).chain(rows))
}
