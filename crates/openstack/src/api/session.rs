//! What a token says: who we are, and where each service is.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_cloud::fields::Fields as _;
use kubewright_node::Failure;
use serde_json::Value;

use super::login::Login;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Service {
    Identity,
    Compute,
    Network,
    Image,
    Volume,
    Balancer,
}

impl Service {
    const ALL: [Self; 6] =
        [Self::Identity, Self::Compute, Self::Network, Self::Image, Self::Volume, Self::Balancer];

    /// What a catalog may call it, the official name first.
    pub(crate) fn types(self) -> &'static [&'static str] {
        match self {
            Self::Identity => &["identity"],
            Self::Compute => &["compute"],
            Self::Network => &["network"],
            Self::Image => &["image"],
            Self::Volume => &["block-storage", "volumev3", "volume"],
            Self::Balancer => &["load-balancer"],
        }
    }

    /// Catalogs list an address with a version, with the project too, or with neither.
    pub(crate) fn root(self, listed: &str, project: &str) -> String {
        let is_version =
            |word: &str| word.strip_prefix('v').is_some_and(|number| number.parse::<f32>().is_ok());
        let listed = listed.trim_end_matches('/');
        let inner = listed.strip_suffix(project).map_or(listed, |rest| rest.trim_end_matches('/'));
        let bare = inner.rsplit_once('/').filter(|(_, last)| is_version(last));
        let bare = bare.map_or(inner, |(rest, _)| rest);
        match self {
            Self::Identity => format!("{bare}/v3"),
            Self::Compute if inner == listed => format!("{bare}/v2.1"),
            Self::Compute => format!("{bare}/v2.1/{project}"),
            Self::Network => format!("{bare}/v2.0"),
            Self::Image | Self::Balancer => format!("{bare}/v2"),
            Self::Volume => format!("{bare}/v3/{project}"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Session {
    pub(crate) project: String,
    pub(crate) user: String,
    pub(crate) region: String,
    pub(crate) roles: Vec<String>,
    /// Such an application credential can neither make nor delete another.
    pub(crate) is_restricted: bool,
    pub(crate) roots: BTreeMap<Service, String>,
    /// Keystone's, for whoever else logs in.
    pub(crate) public_identity: String,
}

fn endpoints(token: &Value, service: Service) -> impl Iterator<Item = &Value> {
    let listed = |kind: &'static &str| {
        token.list("catalog").iter().filter(move |entry| entry.text("type") == *kind)
    };
    service.types().iter().flat_map(listed).flat_map(|entry| entry.list("endpoints"))
}

fn region(token: &Value, login: &Login) -> Result<String, Failure> {
    let all: BTreeSet<_> = endpoints(token, Service::Compute).map(|e| e.text("region")).collect();
    let cause = match (login.get("region_name"), all.first()) {
        (_, None) => return Ok(String::new()),
        (Some(named), _) if all.contains(named) => return Ok(named.to_owned()),
        (None, Some(only)) if all.len() == 1 => return Ok((*only).to_owned()),
        (Some(named), _) => format!("this cloud has no region `{named}`"),
        (None, _) => "this cloud has several regions".to_owned(),
    };
    let all = Vec::from_iter(all).join(", ");
    Err(Failure::permanent(cause)
        .with_hint(format!("set `region_name` or OS_REGION_NAME to one of {all}")))
}

impl Session {
    pub(super) fn of(token: &Value, login: &Login) -> Result<Self, Failure> {
        let (project, region) = (token["project"].text("id"), region(token, login)?);
        let listed = |service, interface: &str| {
            let is_ours = |own: &&Value| own["interface"] == interface && own["region"] == *region;
            Some(endpoints(token, service).find(is_ours)?.text("url"))
        };
        let mut roots = BTreeMap::new();
        for service in Service::ALL {
            let given = match service {
                Service::Identity => login.get("auth_url"),
                _ => login.endpoint(service),
            };
            let (kind, interface) = (service.types()[0], login.interface());
            // To take it for absent would be to overlook what the cluster has there.
            let is_needed = !matches!(service, Service::Volume | Service::Balancer)
                || listed(service, "public").is_some();
            match given.or_else(|| listed(service, interface)) {
                Some(url) => drop(roots.insert(service, service.root(url, project))),
                None if is_needed => {
                    let cause = format!("the catalog has no {interface} endpoint for {kind}");
                    return Err(Failure::permanent(cause).with_hint(
                        "check `interface` or OS_INTERFACE with `openstack catalog list`",
                    ));
                }
                None => {}
            }
        }
        let public = listed(Service::Identity, "public").or(login.get("auth_url"));
        Ok(Self {
            project: project.to_owned(),
            user: token["user"].text("id").to_owned(),
            roles: token.list("roles").iter().map(|role| role.text("name").to_owned()).collect(),
            is_restricted: token["application_credential"]["restricted"] == true,
            public_identity: Service::Identity.root(public.unwrap_or_default(), project),
            region,
            roots,
        })
    }

    /// Of a cloud that has every service.
    pub(crate) fn offline() -> Self {
        Self { roots: Service::ALL.map(|own| (own, String::new())).into(), ..Self::default() }
    }

    pub(crate) fn has(&self, service: Service) -> bool {
        self.roots.contains_key(&service)
    }

    /// As the state pins it.
    pub(crate) fn place(&self) -> String {
        format!("project {} in {}", self.project, self.region)
    }
}

#[cfg(test)]
mod tests {
    use super::Service::{Balancer, Compute, Identity, Network, Volume};

    #[test]
    fn an_address_is_taken_as_catalogs_list_it() {
        let cases = [
            (Identity, "https://c:5000", "https://c:5000/v3"),
            (Identity, "https://c/identity/v2.0/", "https://c/identity/v3"),
            (Compute, "https://c/compute/v2.1", "https://c/compute/v2.1"),
            (Compute, "https://c:8774/v2/9f3", "https://c:8774/v2.1/9f3"),
            (Network, "https://c:9696/", "https://c:9696/v2.0"),
            (Network, "https://vpc/v2.0", "https://vpc/v2.0"),
            (Balancer, "https://c/load-balancer/v2.0", "https://c/load-balancer/v2"),
            (Volume, "https://c/volume/v3", "https://c/volume/v3/9f3"),
            (Volume, "https://c:8776/v3/9f3", "https://c:8776/v3/9f3"),
        ];
        for (service, listed, root) in cases {
            assert_eq!(service.root(listed, "9f3"), root);
        }
    }
}
