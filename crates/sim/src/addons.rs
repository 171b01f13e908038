//! Charts and manifests in a simulated cluster. Every kind has a namespace but `Namespace`.

use std::path::{Path, PathBuf};

use kubewright_node::Request;
use kubewright_node::addons::{Finding, Installed, InstalledObject, InstalledRelease, ObjectId};

/// A manifest's path is `KIND/NAMESPACE/NAME`, and perhaps more that only changes its contents.
pub(crate) fn manifest(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let text = path.to_string_lossy();
    let [kind, namespace, name, ..] = text.split('/').collect::<Vec<_>>()[..] else {
        panic!("{text} names no object");
    };
    let metadata = format!("{{namespace: {namespace}, name: {name}}}");
    let object = format!("{{apiVersion: v1, kind: {kind}, metadata: {metadata}, data: {text}}}");
    vec![(PathBuf::new(), object.into_bytes())]
}

pub(crate) fn change(installed: &mut Installed, request: Request) {
    match request {
        Request::InstallChart(chart) => {
            assert!(!installed.foreign.contains(&chart.id), "{} is not ours", chart.id);
            installed.releases.retain(|release| release.id != chart.id);
            let (digest, objects) = (Some(chart.digest()), Vec::new());
            installed.releases.push(InstalledRelease {
                id: chart.id,
                key: chart.key,
                digest,
                objects,
            });
        }
        Request::UninstallChart(id) => installed.releases.retain(|release| release.id != id),
        Request::ApplyObjects(objects) => {
            for object in objects {
                let namespace = object.id.namespace.clone().filter(|_| !object.id.is_namespace());
                let id = ObjectId { namespace, ..object.id.clone() };
                installed.objects.retain(|found| found.finding.id != id);
                let holds_data = id.kind == "PersistentVolumeClaim";
                let finding = Finding { id, drift: None, holds_data };
                let digest = Some(object.digest());
                installed.objects.push(InstalledObject { finding, digest, is_borrowed: false });
            }
        }
        Request::PruneObjects { delete, forget } => {
            let gone = [delete, forget].concat();
            installed.objects.retain(|found| !gone.contains(&found.finding.id));
        }
        request => unreachable!("{request:?} is about the node itself"),
    }
}
