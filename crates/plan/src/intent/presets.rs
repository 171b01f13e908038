//! The presets as charts, and what they ask of the nodes.

use kubewright_node::addons::Chart;
use kubewright_node::{Argument, ClusterId, Digest};
use kubewright_presets::{Facts, Kind, for_controllers, recipe};
use kubewright_spec::Spec;

use super::{Intent, Topology};

const CLOUD_PROVIDER: &str = "cloud-provider";

/// Only with a controller, since nodes would wait for one in vain.
pub(super) fn defer_to_controller(spec: &Spec, arguments: &mut Vec<Argument>) {
    if Kind::CloudController.is_on(spec) && arguments.iter().all(|own| own.name != CLOUD_PROVIDER) {
        arguments.push(Argument { name: CLOUD_PROVIDER.to_owned(), value: "external".to_owned() });
    }
}

impl Intent {
    pub(crate) fn has_users_cloud_controller(&self) -> bool {
        !Kind::CloudController.is_on(&self.spec)
            && self
                .kubelet
                .arguments
                .iter()
                .any(|own| own.name == CLOUD_PROVIDER && !own.value.is_empty())
    }

    /// In the order in which they are installed. A first plan has no id and no topology.
    pub fn charts(&self, id: Option<&ClusterId>, topology: Option<&Topology>) -> Vec<Chart> {
        let (spec, login) = (&self.spec, self.controller_login.as_ref());
        let files = topology.map(|topology| &topology.controller_files);
        let login_digest = Digest::of(&(id, login, files));
        let facts = Facts {
            spec,
            cluster: &for_controllers(spec.name.as_str(), id.map_or("", ClusterId::as_str)),
            login: login.map(|login| (login.username.as_str(), login.password.expose())),
            login_digest: login_digest.as_str(),
        };
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.is_on(spec));
        let presets = kinds.flat_map(|kind| self.addons.preset(spec, kind, recipe(kind, &facts)));
        presets.chain(self.addons.charts.iter().cloned()).collect()
    }
}
