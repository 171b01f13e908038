//! What an account holds before the cluster comes.

use std::sync::LazyLock;
use std::time::Duration;

use kubewright_cloud::OWNER_KEY;
use kubewright_cloud::fields::Fields as _;
use serde_json::{Value, json};

use super::account::{OutscaleSite, ZONES};
use super::vms::ROOT_DEVICE;

pub(super) const IMAGE: &str = "Debian-13";
const LONG_ENOUGH: Duration = Duration::from_mins(5);

pub(super) static FURNITURE: LazyLock<Furniture> = LazyLock::new(Furniture::new);

pub(super) struct Furniture {
    pub(super) account: OutscaleSite,
    /// The keys of `provider.outscale` that borrow its Net.
    pub(super) borrowing: Value,
}

impl OutscaleSite {
    fn furnish(&mut self, action: &str, body: &Value) -> Value {
        let reply = self.write(action, body).unwrap_or_else(|code| panic!("{action}: {code}"));
        self.pass_time(self.now + LONG_ENOUGH);
        reply
    }

    fn make(&mut self, noun: &str, body: &Value) -> String {
        self.furnish(&format!("Create{noun}"), body)[noun].text(&format!("{noun}Id")).to_owned()
    }

    /// A subnet in each subregion, with this way out.
    fn tier(&mut self, net: &str, first: usize, (key, target): (&str, &str)) -> Vec<String> {
        let table = self.make("RouteTable", &json!({"NetId": net}));
        self.furnish(
            "CreateRoute",
            &json!({"RouteTableId": table, "DestinationIpRange": "0.0.0.0/0", key: target}),
        );
        let subnet = |(zone, number): (&&str, usize)| {
            let range = format!("10.0.{}.0/19", number * 32);
            let id = self
                .make("Subnet", &json!({"NetId": net, "IpRange": range, "SubregionName": zone}));
            self.furnish("LinkRouteTable", &json!({"RouteTableId": table, "SubnetId": id}));
            id
        };
        ZONES.iter().zip(first..).map(subnet).collect()
    }
}

impl Furniture {
    fn new() -> Self {
        let (mut account, none) = (OutscaleSite::empty(), json!({}));
        let disk = json!([{"DeviceName": ROOT_DEVICE, "Bsu": {"VolumeSize": 10}}]);
        let image = json!({"ImageName": IMAGE, "AccountAlias": "Outscale", "State": "available", "Architecture": "x86_64", "RootDeviceName": ROOT_DEVICE, "BlockDeviceMappings": disk});
        let image = account.add("Image", image);

        let range = json!({"IpRange": "10.0.0.0/16"});
        let (net, gateway) = (account.make("Net", &range), account.make("InternetService", &none));
        let filtered = json!([{"Key": "osc.fcu.enable_lan_security_groups", "Value": "1"}]);
        account.furnish("CreateTags", &json!({"ResourceIds": [net], "Tags": filtered}));
        account
            .furnish("LinkInternetService", &json!({"InternetServiceId": gateway, "NetId": net}));
        let public = account.tier(&net, 0, ("GatewayId", &gateway));
        let address = account.make("PublicIp", &none);
        let nat =
            account.make("NatService", &json!({"SubnetId": public[0], "PublicIpId": address}));
        let private = account.tier(&net, ZONES.len(), ("NatServiceId", &nat));

        // Untagged, just like those that a cluster makes first.
        for (noun, body) in [("Net", &range), ("InternetService", &none), ("PublicIp", &none)] {
            account.make(noun, body);
        }
        // Another cluster's node, in the borrowed Net and with a route there.
        let made = account.furnish("CreateVms", &json!({"ImageId": image, "SubnetId": private[0]}));
        let (vm, mark) =
            (&made["Vms"][0]["VmId"], "kubewright other 0123456789abcdef control-plane-1");
        account.furnish(
            "CreateTags",
            &json!({"ResourceIds": [vm], "Tags": [{"Key": OWNER_KEY, "Value": mark}]}),
        );
        let table =
            account.table_of(&json!(private[0])).expect("it is linked")["RouteTableId"].clone();
        account.furnish(
            "CreateRoute",
            &json!({"RouteTableId": table, "DestinationIpRange": "10.42.0.0/24", "VmId": vm}),
        );

        account.now = Duration::ZERO;
        Self {
            account,
            borrowing: json!({"net": net, "publicSubnets": public, "privateSubnets": private}),
        }
    }
}
