//! Which presets there are, and which of them a cluster gets.

use kubewright_spec::{NetworkPlugin, Preset, ProviderKind, Spec};

/// In the order of their installation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    PodNetwork,
    CloudController,
    Storage,
    Autoscaler,
    MetricsServer,
    Traefik,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::PodNetwork,
        Self::CloudController,
        Self::Storage,
        Self::Autoscaler,
        Self::MetricsServer,
        Self::Traefik,
    ];

    /// Its key under `addons`.
    pub fn key(self) -> &'static str {
        match self {
            Self::PodNetwork => "podNetwork",
            Self::CloudController => "cloudController",
            Self::Storage => "storage",
            Self::Autoscaler => "autoscaler",
            Self::MetricsServer => "metricsServer",
            Self::Traefik => "traefik",
        }
    }

    /// Never where the provider has no such preset, whatever the file says.
    pub fn is_on(self, spec: &Spec) -> bool {
        let provider = spec.provider.kind();
        // Outscale has no roles for machines, and the operator's key must not reach one.
        let is_usual = matches!(self, Self::CloudController | Self::Storage)
            && (provider != ProviderKind::Outscale || has_login(spec));
        self.exists_on(provider) && self.switch(spec).unwrap_or(is_usual)
    }

    /// What the file says, if anything.
    pub(crate) fn switch(self, spec: &Spec) -> Option<bool> {
        let addons = &spec.addons;
        match self {
            Self::PodNetwork => {
                Some(matches!(spec.network.plugin, NetworkPlugin::Cilium | NetworkPlugin::Calico))
            }
            Self::CloudController => addons.cloud_controller.as_ref().map(Preset::is_enabled),
            Self::Storage => addons.storage.as_ref().map(Preset::is_enabled),
            Self::Autoscaler => addons.autoscaler.as_ref().map(Preset::is_enabled),
            Self::MetricsServer => addons.metrics_server.as_ref().map(Preset::is_enabled),
            Self::Traefik => addons.traefik.as_ref().map(Preset::is_enabled),
        }
    }

    pub(crate) fn exists_on(self, provider: ProviderKind) -> bool {
        match self {
            Self::CloudController | Self::Storage => is_cloud(provider),
            Self::Autoscaler => provider == ProviderKind::Aws,
            Self::PodNetwork | Self::MetricsServer | Self::Traefik => true,
        }
    }
}

pub(crate) fn is_cloud(provider: ProviderKind) -> bool {
    matches!(provider, ProviderKind::Aws | ProviderKind::Openstack | ProviderKind::Outscale)
}

pub(crate) fn has_login(spec: &Spec) -> bool {
    let controller = &spec.addons.cloud_controller;
    matches!(controller, Some(Preset::Settings(own)) if own.credentials.is_some())
}
