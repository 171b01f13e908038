//! Whether the pools that other keys name exist.

use super::{Checker, items};
use crate::{KeyPath, PoolName, Source, suggest};

pub(super) fn check(checker: &mut Checker) {
    let access = &checker.spec.access;
    let mut lists = vec![
        (KeyPath::from(["access", "api", "from"]), &access.api.from),
        (KeyPath::from(["access", "ssh", "from"]), &access.ssh.from),
        (KeyPath::from(["access", "ingress", "from"]), &access.ingress.from),
        (KeyPath::from(["access", "nodePorts", "from"]), &access.node_ports.from),
    ];
    for (path, rule) in items(KeyPath::from(["access", "rules"]), &access.rules) {
        lists.extend([(path.key("from"), &rule.from), (path.key("to"), &rule.to)]);
    }
    for (path, source) in lists.into_iter().flat_map(|(path, sources)| items(path, sources)) {
        if let Source::Pool(pool) = source {
            exists(checker, &path, pool);
        }
    }

    for (path, hook) in items(KeyPath::from(["hooks"]), &checker.spec.hooks) {
        for (path, pool) in items(path.key("pools"), &hook.pools) {
            exists(checker, &path, pool);
        }
    }
}

fn exists(checker: &mut Checker, path: &KeyPath, pool: &PoolName) {
    if checker.spec.pools.contains_key(pool) || !checker.is_sound(&KeyPath::from(["pools"])) {
        return;
    }
    let pools: Vec<_> = checker.spec.pools.keys().map(PoolName::as_str).collect();
    let hint = match suggest::closest(pool.as_str(), &pools) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "add that pool under `pools`, or name one that is there".into(),
    };
    checker.report(path, format!("there is no pool `{pool}`"), hint);
}
