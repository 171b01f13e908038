//! What can be told to be wrong before anything is made.

use std::collections::BTreeSet;

use kubewright_cloud::checks::{
    NEW_CLUSTER, missing_settings, range_flaws, tag_flaws, unreachable_hops,
};
use kubewright_cloud::crews::{API, NODES, crews};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::{OWNER_KEY, refusal};
use kubewright_plan::Refusal;
use serde_json::Value;

use crate::Listing;
use crate::api::Service;
use crate::layout::Site;
use crate::part::{Kind, Resource, title};
use crate::resources::server::Server;
use crate::resources::tags;

impl Listing {
    /// Why what was listed may not be all that the cluster has.
    pub(crate) fn blind_spots(&self) -> Vec<Refusal> {
        let elsewhere = self.moved().map(|pinned| {
            let here = self.session.place();
            let message =
                format!("the cluster is in {pinned}, and these credentials lead to {here}");
            refusal(message, "mend `provider.openstack.cloud`, OS_CLOUD or the openrc in use")
        });
        let is_ours = |port: &Value| {
            port["device_owner"] == "Octavia"
                && port.text("network_id") == self.id_of(&Kind::Network.named(NODES))
        };
        let has_balancer =
            self.public_address(API).is_some() || self.others(Kind::Port).any(is_ours);
        let unlisted = (has_balancer && !self.session.has(Service::Balancer)).then(|| {
            let message = "the cluster has load balancers, and the catalog no longer lists Octavia";
            refusal(message, "try again later, or ask the cloud's operator")
        });
        elsewhere.into_iter().chain(unlisted).collect()
    }

    pub(crate) fn flaws(&self) -> Vec<Refusal> {
        let (settings, crews) = (self.settings(), crews(&self.spec));
        let mut flaws = Vec::new();
        if settings.network.is_none() && settings.subnet.is_some() {
            let message = "`provider.openstack.subnet` is given without its `network`";
            flaws.push(refusal(message, "name the network too"));
        }
        if settings.network.is_some() && !settings.nameservers.is_empty() {
            let message = "`provider.openstack.nameservers` would change a borrowed subnet";
            flaws.push(refusal(message, "remove it, and set them with `openstack subnet set`"));
        }
        match self.site() {
            Ok(site) => self.check_site(&site, &mut flaws),
            Err(flaw) => flaws.push(flaw),
        }
        let examples = ["from `openstack flavor list`", "from `openstack image list`"];
        flaws.extend(missing_settings(&crews, examples));
        if settings.network.is_none() {
            flaws.extend(unreachable_hops(&crews, &self.ways));
        }
        // A twin of our own making has never been greeted.
        let is_copy = |own: &&Resource| {
            own.part.kind == Kind::Server
                && self.id_of(&own.part) != own.id
                && !Server(own).is_blank()
        };
        flaws.extend(self.everything().filter(is_copy).map(|copy| {
            let message = format!(
                "the server {} is marked as the cluster's {}, and so is an older one",
                title(&copy.fields),
                copy.part.name
            );
            refusal(
                message,
                format!("remove the description and the metadata `{OWNER_KEY}` from the copy"),
            )
        }));
        let counts = crews
            .values()
            .map(|own| own.tags.keys().chain(self.spec.tags.keys()).collect::<BTreeSet<_>>().len());
        flaws.extend(counts.max().filter(|count| *count > tags::MOST).map(|count| {
            refusal(format!("a machine would have {count} tags"), format!("keep to {}", tags::MOST))
        }));
        flaws.extend(tag_flaws(&self.spec, &crews, tags::flaw));
        flaws
    }

    fn check_site(&self, site: &Site<'_>, flaws: &mut Vec<Refusal>) {
        let range = site.range;
        flaws.extend(range_flaws(&self.spec, range));
        let own = self.find(&Kind::Subnet.named(NODES)).map(|own| own.fields.text("cidr"));
        let is_elsewhere = |port: &Resource| {
            port.fields.list("fixed_ips").first().is_some_and(|own| own["subnet_id"] != site.subnet)
        };
        if self.all(Kind::Port).any(is_elsewhere) {
            flaws.push(refusal("the nodes cannot move to another network or subnet", NEW_CLUSTER));
        } else if let Some(own) = own.filter(|own| *own != range.to_string()) {
            let message = format!("the subnet has {own}, and `network.cidr` cannot change");
            flaws.push(refusal(message, NEW_CLUSTER));
        }
        if let Ok(external) = self.external()
            && self.all(Kind::Address).any(|own| own.fields["floating_network_id"] != external)
        {
            flaws.push(refusal("the floating IPs cannot move to another network", NEW_CLUSTER));
        }
    }
}
