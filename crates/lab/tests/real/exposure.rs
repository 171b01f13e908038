//! Holds `exposure` against real connections, on any cloud's lab.

use std::collections::BTreeSet;

use kubewright_lab::cloud::Source;
use kubewright_lab::{Cluster, Ended};
use serde_json::Value;

use crate::text;

const PORTS: [u16; 8] = [22, 2379, 2380, 6443, 9100, 9200, 10250, 30090];
/// Each refusal takes its time, and the stranger's probes come one by one.
const FOR_STRANGER: [u16; 2] = [22, 30090];

/// Takes the ports that are free.
const LISTEN: &str = "import contextlib, socket, sys, time
kept = []
for port in sys.argv[1:]:
    with contextlib.suppress(OSError):
        kept.append(socket.create_server((\"\", int(port))))
open(\"/run/listening\", \"w\")
time.sleep(90)";

/// Prints each `ADDRESS:PORT` that takes a connection.
const CONNECT: &str = "import concurrent.futures, socket, sys
def is_open(target):
    host, port = target.split(\":\")
    with socket.socket() as own:
        own.settimeout(3)
        return own.connect_ex((host, int(port))) == 0
with concurrent.futures.ThreadPoolExecutor(64) as pool:
    print(*(t for t, o in zip(sys.argv[1:], pool.map(is_open, sys.argv[1:])) if o))";

fn addresses(holder: &Value) -> Vec<String> {
    ["address", "publicAddress"]
        .iter()
        .filter_map(|key| Some(holder[key].as_str()?.to_owned()))
        .collect()
}

fn has(ranges: &Value, port: u16) -> bool {
    let ranges: Vec<(u16, u16)> = serde_json::from_value(ranges.clone()).expect("they are ranges");
    ranges.iter().any(|&(first, last)| (first..=last).contains(&port))
}

/// `on` runs a script on the machine of that name. The first of a role receives, and the last sends.
pub(crate) fn assert_agrees(
    user: &Cluster,
    on: impl Fn(&str, &str) -> Ended,
    probe: impl Fn(Source<'_>, &str, u16) -> bool,
) {
    let report: Value =
        serde_json::from_str(&user.kubewright("exposure -o json").output()).expect("it is JSON");
    let list = |key: &str| report[key].as_array().expect("it is a list");
    let roles: BTreeSet<_> = list("machines").iter().map(|own| text(&own["role"])).collect();
    assert!(roles.contains("worker") && roles.contains("control-plane"), "{report}");
    let of_role = |role: &str| -> Vec<_> {
        list("machines").iter().filter(|own| own["role"] == role).collect()
    };
    let cell = |from: &str, to: &str| {
        list("reach").iter().find(|own| own["from"] == from && own["to"] == to).expect(from)
    };

    let (ports, mut targets) = (PORTS.map(|port| port.to_string()).join(" "), Vec::new());
    for role in &roles {
        let machine = of_role(role)[0];
        let start = format!(
            "systemd-run python3 -c '{LISTEN}' {ports}; until test -e /run/listening; do sleep 0.1; done"
        );
        on(&text(&machine["name"]), &start).output();
        targets.extend(
            addresses(machine).iter().flat_map(|own| PORTS.map(|port| format!("{own}:{port}"))),
        );
    }
    let script = format!("python3 -c '{CONNECT}' {}", targets.join(" "));
    for from in roles.iter().map(String::as_str).chain(["198.51.100.0/24"]) {
        let open = match of_role(from).last() {
            Some(machine) => on(&text(&machine["name"]), &script).output(),
            None => user.run("sh", &["-c", &script]).output(),
        };
        // A machine's connections to itself meet no rule.
        for to in roles.iter().filter(|to| *to != from || of_role(to).len() > 1) {
            let own = addresses(of_role(to)[0]);
            let is_open = |port| {
                own.iter().any(|own| {
                    open.split_whitespace().any(|found| found == format!("{own}:{port}"))
                })
            };
            assert_eq!(
                PORTS.map(|port| (port, is_open(port))),
                PORTS.map(|port| (port, has(&cell(from, to)["tcp"], port))),
                "from {from} to {to}"
            );
        }
    }
    for to in &roles {
        let (public, told) = (of_role(to)[0]["publicAddress"].as_str(), cell("internet", to));
        for port in FOR_STRANGER {
            let is_open = public.is_some_and(|address| probe(Source::Stranger, address, port));
            assert_eq!(is_open, has(&told["tcp"], port), "from a stranger to {to}:{port}");
        }
    }
}
