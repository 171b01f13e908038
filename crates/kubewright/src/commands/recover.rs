//! `state recover`. It changes nothing but the state.

use kubewright_backup::LATEST;
use kubewright_engine::{Provider, ask, observe};
use kubewright_node::{Answer, Heritage, Phase, Request};
use kubewright_plan::{Formation, Record};
use kubewright_spec::Version;
use kubewright_store::{Backend as _, State};

use super::key;
use super::session::Session;
use crate::args::{Format, Recover, Reporting};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{Wishes, with_provider};
use crate::{backups, home, show};

pub(super) async fn recover(project: &Project, options: &Recover) -> Result<()> {
    Session::hold(project, "state recover", Reporting { output: Format::Text }, async |session| {
        let (mut store, connection) = session.open(Wishes::Waive(&options.waive)).await?;
        let place = store.backend().place();
        if store.record().is_some() {
            return Err(Error::new(format!(
                "there is state in {place}, and it is never overwritten"
            ))
            .hint("if it is the wrong one, move it away first"));
        }
        let state = with_provider!(connection, |provider| session
            .unless_stopped(find(project, options, provider)))?;
        let id = state.record.id.clone();
        store.create(state, &key::load_or_make(&home::key_source()?)?).await?;
        show::note(format_args!("The state of the cluster with id {id} is in {place} again."));
        Ok(())
    })
    .await
}

async fn find(project: &Project, options: &Recover, provider: &impl Provider) -> Result<State> {
    let named = options.backup.as_deref().or(options.origin.from.as_ref().map(|_| LATEST));
    let heritage = match named {
        Some(name) => {
            let shelves = backups::shelves(project, &options.origin, provider, None).await?;
            backups::open(project, provider, &shelves, name).await?.heritage
        }
        None => from_control_planes(project, provider).await?,
    };
    let mut record = Record::recovered(&heritage, project.spec());
    if named.is_some() {
        catch_up(&mut record, provider).await?;
    }
    Ok(State { record, keys: heritage.keys })
}

/// Since the backup, the cluster may have been upgraded or restored.
async fn catch_up(record: &mut Record, provider: &impl Provider) -> Result<()> {
    if let Ok(Heritage { release, sandbox_image, etcd, .. }) = newest(provider, record).await? {
        (record.release, record.sandbox_image) = (release, sandbox_image);
        record.formation = Formation::Formed { etcd, members: [].into() };
    }
    Ok(())
}

async fn from_control_planes(project: &Project, provider: &impl Provider) -> Result<Heritage> {
    let hint = "`kubewright state recover latest` takes it from a backup, and `kubewright restore` needs none";
    let Some(record) = backups::identify(project, provider, None).await? else {
        return Err(Error::new(format!(
            "no machine of a cluster {} was found",
            project.spec().name
        ))
        .hint(hint));
    };
    if let Some(heritage) = provider.heritage(&record.id).await? {
        return Ok(heritage);
    }
    let failed =
        |cause| Error::new("no control plane can give the state").because(cause).hint(hint);
    newest(provider, &record).await?.map_err(failed)
}

/// A healthy member knows the etcd cluster that counts, and in an upgrade the newest version does.
async fn newest(provider: &impl Provider, record: &Record) -> Result<Result<Heritage, String>> {
    let inventory = observe(provider, Some(record)).await?;
    let (mut found, mut cause) = (Vec::new(), "none is part of a formed cluster".to_owned());
    for (node, report) in
        inventory.machines.keys().filter_map(|node| Some((node, inventory.report(node)?)))
    {
        if matches!(report.phase(), Phase::Formed { .. }) {
            match ask(provider, &record.id, node, Request::Heritage).await {
                Ok(Answer::Heritage(heritage)) => {
                    found.push((report.etcd().is_some_and(|etcd| etcd.healthy), *heritage));
                }
                Ok(_) => {}
                Err(failure) => cause = format!("on {node}: {failure}"),
            }
        }
    }
    let version = |heritage: &Heritage| heritage.release.kubernetes.parse::<Version>().ok();
    let best = found.into_iter().max_by_key(|(healthy, heritage)| (*healthy, version(heritage)));
    Ok(best.map(|(_, heritage)| heritage).ok_or(cause))
}
