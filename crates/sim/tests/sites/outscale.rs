//! What the histories do not look at on Outscale.

use kubewright_cloud::fields::Fields as _;
use kubewright_sim::sites::Site as _;
use kubewright_sim::sites::outscale::OutscaleSite;
use kubewright_sim::{Account, Sim};
use serde_json::{Value, json};

use crate::{KUBERNETES, shape};

type Cluster = Sim<Account<OutscaleSite>>;

fn cluster(workers: u32) -> Cluster {
    Sim::at_site(&shape("web", workers), KUBERNETES)
}

fn call(sim: &mut Cluster, action: &str, body: &Value) -> Value {
    let request = http::Request::post(format!("/api/v1/{action}")).body(body.to_string().into());
    let response = sim.site(|site| site.answer(&request.expect("it is a request")));
    assert!(response.status().is_success(), "{action} fails");
    serde_json::from_slice(response.body()).expect("it is JSON")
}

#[test]
fn a_rule_by_hand_is_named_by_its_id_and_removed() {
    let mut sim = cluster(0);
    sim.apply().unwrap();
    let nodes = |sim: &mut Cluster| {
        let listed = call(sim, "ReadSecurityGroups", &json!({}));
        let mut groups = listed.list("SecurityGroups").iter();
        groups.find(|own| own.text("SecurityGroupName").ends_with("-nodes")).unwrap().clone()
    };
    let before = nodes(&mut sim);
    let rule = json!({"IpProtocol": "tcp", "FromPortRange": 81, "ToPortRange": 81, "IpRanges": ["0.0.0.0/0"]});
    let body =
        json!({"SecurityGroupId": before["SecurityGroupId"], "Flow": "Inbound", "Rules": [rule]});
    call(&mut sim, "CreateSecurityGroupRule", &body);
    let after = nodes(&mut sim);
    let id = after.list("InboundRules").last().unwrap().text("SecurityGroupRuleId");
    let details: Vec<_> = sim.plan().unwrap().into_iter().map(|step| step.detail).collect();
    assert_eq!(details, [format!("drop tcp 81 from 0.0.0.0/0 ({id})")]);
    sim.apply().unwrap();
    assert_eq!(nodes(&mut sim), before);
}

#[test]
fn root_disks_have_the_files_tags_for_as_long_as_it_does() {
    let mut sim = cluster(1);
    let plain = sim.file.clone();
    let tagged = |sim: &mut Cluster| {
        sim.apply().unwrap();
        let listed = call(sim, "ReadVolumes", &json!({}));
        let tags = listed.list("Volumes").iter().flat_map(|own| own.list("Tags"));
        tags.filter(|own| **own == json!({"Key": "team", "Value": "shop"})).count()
    };
    sim.file.push_str("tags: {team: shop}\n");
    assert_eq!(tagged(&mut sim), 3, "the bastion's and the nodes', and not the stranger's");
    sim.file = plain;
    assert_eq!(tagged(&mut sim), 0);
}

#[test]
fn more_machines_than_a_subnet_holds_are_refused_before_they_are_made() {
    let narrow = |workers| {
        let mut sim = cluster(workers);
        sim.edit(r#""pods":"#, r#""cidr":"10.0.0.0/24","pods":"#);
        sim.edit(r#""region":"#, r#""zones":["eu-west-2a"],"region":"#);
        sim
    };
    let said = format!("{:?}", narrow(11).plan().unwrap_err());
    assert!(said.contains("has 11 free addresses, and this plan needs 12"), "{said}");
    let mut full = narrow(10);
    full.apply().unwrap();
    full.file = narrow(11).file;
    let said = format!("{:?}", full.plan().unwrap_err());
    assert!(said.contains("has 0 free addresses, and this plan needs 1"), "{said}");
}

#[test]
fn a_further_node_costs_few_calls() {
    let [small, large] = [20, 40].map(|workers| {
        let mut sim = cluster(workers);
        sim.apply().unwrap();
        sim.tally.calls.values().sum::<u64>()
    });
    assert!(large <= small + 20 * 7, "{small} calls with 20 workers, and {large} with 40");
}

#[test]
fn a_net_whose_reply_was_lost_is_adopted_by_the_hint_and_then_destroyed() {
    let mut sim = cluster(0);
    let before = sim.site(|site| site.census());
    sim.kill_at("after CreateNet", Sim::apply_with);
    let refusal = sim.destroy().unwrap_err();
    assert!(sim.follow_hint(&refusal), "{refusal:?}");
    sim.destroy().unwrap();
    assert_eq!(sim.site(|site| site.census()), before);
}
