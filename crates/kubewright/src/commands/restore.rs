//! `restore`. The whole backup is read and checked before anything changes.

use jiff::Timestamp;
use kubewright_engine::{Approval, Engine, Goal, Provider, Snapshot};
use kubewright_node::NodeName;
use kubewright_plan::{Extent, Formation, Impact, Mission, Record, Refusal};
use kubewright_store::{Place, Store};

use super::change::require_ansible_for;
use super::replace::check_names;
use super::session::Session;
use crate::args::Restore;
use crate::backups::{self, Opened};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{Wishes, with_provider};
use crate::{home, show};

pub(super) async fn restore(project: &Project, options: &Restore) -> Result<()> {
    Session::hold(project, "restore", options.consent.reporting, async |session| {
        let (store, connection) = session.open(Wishes::Waive(&options.consent.waive)).await?;
        with_provider!(connection, |provider| carry_out(session, options, provider, store))
    })
    .await
}

/// The record that the restore starts from.
fn fitting_record(project: &Project, stored: Option<&Record>, backup: &Opened) -> Result<Record> {
    let (Opened { entry, heritage, .. }, spec) = (backup, project.spec());
    let (held, wanted) = (&heritage.release.kubernetes, spec.kubernetes.version.to_string());
    if *held != wanted {
        return Err(Error::new(format!(
            "{} is of Kubernetes {held}, and the file says {wanted}",
            entry.name
        ))
        .hint(format!("restore with `version: {held}`, and upgrade afterwards")));
    }
    if heritage.sandbox_image.is_some() != crate::providers::capabilities(spec).blank_machines {
        return Err(Error::new(format!(
            "{} was not taken on the {} provider",
            entry.name,
            spec.provider.kind()
        )));
    }
    match stored {
        None => Ok(Record::recovered(heritage, spec)),
        Some(record) if record.id != heritage.cluster => Err(Error::new(format!(
            "{} is of the cluster with id {}, and this one has the id {}",
            entry.name, heritage.cluster, record.id
        ))
        .hint("to bring that cluster back in this one's place, first run `kubewright destroy`")),
        Some(record) if record.formation == Formation::Destroying => {
            Err(kubewright_engine::Error::Refused(vec![Refusal::HalfDestroyed]).into())
        }
        Some(record) => Ok(record.clone()),
    }
}

async fn carry_out(
    session: &Session<'_>,
    options: &Restore,
    provider: &impl Provider,
    store: Store<Place>,
) -> Result<()> {
    let project = session.project;
    let (mut intent, mut kit) = project.intent().await?;
    let find = async {
        let shelves = backups::shelves(project, &options.origin, provider, store.record()).await?;
        backups::open(project, provider, &shelves, &options.name).await
    };
    let backup = session.unless_stopped(find).await?;
    let mut record = fitting_record(project, store.record(), &backup)?;
    let Opened { entry, heritage, snapshot } = backup;
    let gone: Vec<_> = options.gone.iter().map(NodeName::new).collect();
    session.unless_stopped(check_names(&gone, &intent, provider, &record)).await?;
    record.begin_restore(
        &heritage,
        &gone,
        Timestamp::now().as_second().try_into().unwrap_or_default(),
    );
    (intent.mission, kit.snapshot) =
        (Mission::Restore(entry.name.clone()), Some(Snapshot::new(snapshot)?));

    let (engine, goal) =
        (Engine::new(provider, store), Goal::apply(&intent, &kit, Extent::Cluster));
    engine.encrypt_to(home::key_source()?.load()?);
    let plan = session.unless_stopped(engine.plan_from(goal, Some(&record))).await?;
    require_ansible_for(&intent, &plan)?;
    let destroys = session.show(&plan).count_of(Impact::Destructive) > 0;
    let question = format!("Undo all that was written to the cluster since {}?", entry.created);
    session.approve(&question, options.consent.yes, destroys && !options.allow_destroy).await?;
    engine.adopt(record, Some(heritage.keys)).await?;
    let time = session.run(&engine, goal, &Approval::of(&plan)).await?.as_secs();
    show::note(format_args!(
        "The cluster {} is back at {} after {time} s.",
        intent.spec.name, entry.name
    ));
    Ok(())
}
