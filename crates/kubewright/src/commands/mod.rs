//! One function for each command.

mod backup;
mod bundle;
mod certs;
mod change;
mod exposure;
mod file;
mod key;
mod kubeconfig;
mod output;
mod plan;
mod reach;
mod recover;
mod replace;
mod report;
mod restore;
mod session;
mod status;

use clap::CommandFactory as _;

use crate::args::{Arguments, Backup, Certs, Command, Key, State};
use crate::error::Result;
use crate::project::Project;
use crate::{Exit, show, state};

pub(crate) async fn run(Arguments { file, command }: Arguments) -> Result<Exit> {
    let project = || Project::load(&file);
    match command {
        Command::Validate(reporting) => return file::validate(&file, reporting),
        Command::Plan(options) => return plan::plan(&project()?, &options).await,
        Command::Status(reporting) => return status::status(&project()?, reporting).await,
        Command::Init(options) => file::init(&file, &options),
        Command::Import(options) => file::import(&options),
        Command::Apply(options) => Box::pin(change::apply(&project()?, &options)).await,
        Command::Destroy(options) => Box::pin(change::destroy(&project()?, &options)).await,
        Command::Replace(options) => Box::pin(replace::replace(&project()?, &options)).await,
        Command::Restore(options) => Box::pin(restore::restore(&project()?, &options)).await,
        Command::Backup(Backup::Create(reporting)) => backup::create(&project()?, reporting).await,
        Command::Backup(Backup::List { origin, reporting }) => {
            backup::list(&project()?, &origin, reporting).await
        }
        Command::Certs(Certs::List(reporting)) => certs::list(&project()?, reporting).await,
        Command::Certs(Certs::Renew(consent)) => {
            Box::pin(certs::renew(&project()?, &consent)).await
        }
        Command::State(State::Recover(options)) => {
            Box::pin(recover::recover(&project()?, &options)).await
        }
        Command::Exposure(options) => exposure::exposure(&project()?, &options).await,
        Command::Report(options) => Box::pin(report::write(&project()?, &options)).await,
        Command::Kubeconfig(options) => kubeconfig::print(&project()?, &options).await,
        Command::Ssh(options) => reach::ssh(&project()?, &options).await,
        Command::SshConfig => reach::ssh_config(&project()?).await,
        Command::Inventory(reporting) => reach::inventory(&project()?, reporting).await,
        Command::Output(reporting) => output::output(&project()?, reporting).await,
        Command::Bundle(options) => bundle::write(&project()?, &options).await,
        Command::Key(Key::Generate(reporting)) => key::generate(reporting),
        Command::Key(Key::Show(reporting)) => key::show(reporting),
        Command::State(State::Unlock) => unlock(&project()?).await,
        Command::Schema => show::data(&show::to_json(&kubewright_spec::json_schema())),
        Command::Completions { shell } => completions(shell),
    }?;
    Ok(Exit::Done)
}

async fn unlock(project: &Project) -> Result<()> {
    let lock = state::lock(&project.place()?, "state unlock").await?;
    let abandoned_by = lock.abandoned_by().cloned();
    lock.release().await?;
    match abandoned_by {
        Some(holder) => show::note(format_args!("Cleared the lock of {holder}, which had ended.")),
        None => show::note("The state is not locked."),
    }
    Ok(())
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "kubewright", &mut script);
    show::data(&String::from_utf8_lossy(&script))
}
