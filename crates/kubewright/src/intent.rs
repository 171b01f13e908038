//! Gathers all that the cluster file names, for the planner and the engine.

use std::path::Path;

use kubewright_artifacts::Bundle;
use kubewright_engine::Kit;
use kubewright_node::{Failure, Secret};
use kubewright_plan::{Inputs, Intent, Supply};
use kubewright_rancher::Server;

use crate::error::Result;
use crate::project::Project;
use crate::software::Source;
use crate::{agent_binary, providers, tree};

impl Project {
    /// What the nodes should have, and the programs that give it to them.
    pub(crate) async fn intent(&self) -> Result<(Intent, Kit)> {
        let (spec, bundle) = (self.spec(), self.bundle());
        let agents = agent_binary::find(self, bundle.as_ref().ok()).await?;
        let inputs = Inputs {
            agents: agents.iter().map(|(cpu, agent)| (*cpu, agent.build.clone())).collect(),
            bundle: bundle.as_ref().map(supply_of).map_err(Clone::clone),
            file: &|path| self.read_named(path),
            tree: &|path, is_wanted| tree::read(&self.resolve(path)?, is_wanted),
            secret: &|secret| self.secret(secret),
            playbook: &|path: &Path| {
                let path = self.resolve(path)?;
                kubewright_hooks::playbook_digest(&path).map(|digest| (path, digest))
            },
        };
        let intent = Intent::new(&self.file, providers::capabilities(spec), &inputs)
            .map_err(|problems| self.source.explain(&problems))?;
        // With a bundle that cannot be read, every plan that needs software is refused.
        let source =
            bundle.map(Source::Bundle).or_else(|_| Source::of(spec, spec.artifacts.source))?;
        let agents = agents.into_iter().map(|(cpu, agent)| (cpu, agent.binary)).collect();
        Ok((intent, Kit { agents, software: Box::new(source), snapshot: None }))
    }

    /// A token or file that is missing stops only the steps at Rancher.
    pub(crate) fn rancher(&self) -> Option<Result<Server, Failure>> {
        let rancher = self.spec().rancher.as_ref()?;
        let connect = || {
            let token = self.secret(&rancher.token).map_err(|error| {
                Failure::permanent(format!("cannot get Rancher's token: {error}"))
            })?;
            let authorities = rancher.trusted_certificates.iter().map(|path| {
                let unreadable = |error| format!("cannot read {}: {error}", path.display());
                self.read_named(path).map_err(|error| Failure::permanent(unreadable(error)))
            });
            Server::new(
                &rancher.url,
                Secret::new(token),
                &authorities.collect::<Result<Vec<_>, _>>()?,
            )
        };
        Some(connect())
    }

    fn bundle(&self) -> Result<Bundle, String> {
        let path = self.spec().artifacts.bundle.as_ref().ok_or("the file names no bundle")?;
        let path = self.resolve(path).map_err(|error| error.to_string())?;
        Bundle::open(&path).map_err(|error| {
            let Failure { cause, hint, .. } = error.into();
            hint.into_iter().fold(cause, |cause, hint| format!("{cause}; {hint}"))
        })
    }
}

fn supply_of(bundle: &Bundle) -> Supply {
    Supply {
        release: bundle.release().clone(),
        sandbox_image: bundle.sandbox_image().to_owned(),
        cpus: bundle.cpus(),
    }
}
