//! The emulator itself, through clients that are not ours: the makers' SDK, and curl.

use std::time::Duration;

use kubewright_lab::cloud::{Faults, Throttle, When};
use kubewright_lab::outscale::Account;
use kubewright_lab::{Cluster, Running, eventually};
use serde_json::json;

const SCOPE: &str = "aws:amz:eu-west-2:oapi";

/// Starts a call that curl signs. It prints the reply.
fn curl(account: &Account, user: &Cluster, scope: &str, secret: &str, call: &str) -> Running {
    let mut command = user.command("curl");
    command.args(["--silent", "--aws-sigv4", scope, "--data", "{}"]);
    command.args(["--header", "content-type: application/json"]);
    command.args(["--user", &format!("{}:{secret}", Account::ACCESS_KEY)]);
    Running::start(command.arg(format!("{}/{call}", account.endpoint())), "")
}

fn statuses(account: &Account) -> Vec<Option<u64>> {
    account.take_calls().iter().map(|call| call.status).collect()
}

fn public_ips(account: &Account) -> usize {
    account.census().iter().filter(|line| line.starts_with("PublicIp ")).count()
}

#[track_caller]
fn assert_passes(account: &Account, script: &str) {
    let report = account.run_python(script).with_code(0).stderr;
    assert!(report.ends_with("\nOK\n") && !report.contains("Ran 0 "), "{report}");
}

#[test]
fn the_makers_sdk_builds_a_site_and_takes_it_down() {
    let account = Account::start();
    let before = account.census();
    assert_passes(&account, include_str!("emulator/sdk.py"));
    assert_eq!(account.census(), before);
}

#[test]
fn it_refuses_what_the_cloud_would() {
    assert_passes(&Account::start(), include_str!("emulator/strictness.py"));
}

#[test]
fn packets_follow_only_routes_and_rules_that_exist() {
    assert_passes(&Account::start(), include_str!("emulator/bridge.py"));
}

#[test]
fn an_image_holds_what_a_disk_would() {
    assert_passes(&Account::start(), include_str!("emulator/disks.py"));
}

#[test]
fn four_bad_signatures_in_a_row_lock_the_account() {
    let account = Account::start();
    let user = account.user("signing");
    let read = |scope, secret| curl(&account, &user, scope, secret, "ReadAccounts").wait().output();
    let fail_thrice = || {
        read(SCOPE, "wrong");
        read("aws:amz:us-east-2:oapi", Account::SECRET_KEY);
        read("aws:amz:eu-west-2:ec2", Account::SECRET_KEY);
        assert_eq!(statuses(&account), [Some(401); 3]);
        assert!(!account.is_locked_out());
    };
    fail_thrice();
    assert!(read(SCOPE, Account::SECRET_KEY).contains(Account::ID));
    assert_eq!(statuses(&account), [Some(200)]);
    fail_thrice();
    read(SCOPE, "wrong");
    assert!(account.is_locked_out());
    assert!(read(SCOPE, Account::SECRET_KEY).contains("AccessDenied"));
}

#[test]
fn only_a_call_that_loses_its_reply_has_its_effect() {
    let account = Account::start();
    let user = account.user("faults");
    let throttle = Some(Throttle { rate: 0.0, burst: 2 });
    let (fail, lose) = (Some(When::Nth(1)), Some(When::Nth(1)));
    account.set_faults(&Faults { throttle, fail, lose, ..Faults::default() });
    for _ in 0..4 {
        curl(&account, &user, SCOPE, Account::SECRET_KEY, "CreatePublicIp").wait();
    }
    assert_eq!(statuses(&account), [Some(500), None, Some(503), Some(429)]);
    assert_eq!(public_ips(&account), 1);
}

#[test]
fn a_write_stalls_before_or_after_its_effect() {
    let account = Account::start();
    let user = account.user("stall");
    let start = |call| curl(&account, &user, SCOPE, Account::SECRET_KEY, call);
    for (stall_before, stall, made) in [(Some(2), None, 1), (None, Some(2), 2)] {
        account.reset();
        account.set_faults(&Faults { stall, stall_before, ..Faults::default() });
        start("CreatePublicIp").wait().output();
        start("ReadPublicIps").wait().output();
        assert!(!account.has_stalled());
        let mut hanging = start("CreatePublicIp");
        eventually(|| account.has_stalled().then_some(()).ok_or("no stall".to_owned()));
        assert!(!hanging.has_ended());
        assert_eq!(public_ips(&account), made);
    }
}

#[test]
fn a_test_sets_quotas_and_how_long_states_last() {
    let account = Account::start();
    account.set_quota("vpc_limit", 1);
    account.set_faults(&Faults { lingering: Duration::from_hours(1), ..Faults::default() });
    let range = json!({"IpRange": "10.0.0.0/16"});
    let net = json!({"NetId": account.call("CreateNet", &range)["Net"]["NetId"]});
    let refusal = |name, parameters| account.try_call(name, parameters).expect_err("it is refused");
    assert!(refusal("CreateNet", &range).starts_with("10022: "));
    assert!(refusal("DeleteNet", &net).starts_with("6003: "));
    account.set_faults(&Faults::default());
    account.call("DeleteNet", &net);
}

#[test]
#[should_panic(expected = "the filter IsDefault of Nets")]
fn a_filter_that_it_lacks_fails_the_test() {
    Account::start().call("ReadNets", &json!({"Filters": {"IsDefault": true}}));
}
