//! The Kubernetes version, and whether the chosen artifacts have it.

use super::Checker;
use crate::versions::{PACKAGED_RELEASES, PackagedRelease, SUPPORTED_MINORS};
use crate::{ArtifactSource, KeyPath, suggest};

pub(super) fn check(checker: &mut Checker) {
    let version = checker.spec.kubernetes.version;
    let artifacts = &checker.spec.artifacts;
    let path = KeyPath::from(["kubernetes", "version"]);
    let packaged = artifacts.source == ArtifactSource::Packages;
    let releases: Vec<_> = PACKAGED_RELEASES.iter().map(|release| release.kubernetes).collect();
    let releases = suggest::either(&releases);

    if version.major != 1 || !SUPPORTED_MINORS.contains(&version.minor) {
        let (oldest, newest) = (SUPPORTED_MINORS.start(), SUPPORTED_MINORS.end());
        let hint = if packaged {
            format!("with `artifacts.source: packages`, use {releases}")
        } else {
            format!("use a release of 1.{oldest} to 1.{newest}")
        };
        checker.report(&path, format!("Kubernetes {version} is not supported"), hint);
    } else if packaged && PackagedRelease::find(&version.to_string()).is_none() {
        checker.report(
            &path,
            format!("Kubernetes {version} is not supported with `artifacts.source: packages`"),
            format!("use {releases}, or set `artifacts.source: upstream`"),
        );
    }

    if artifacts.bundle.is_some() && checker.root.sets(&KeyPath::from(["artifacts", "source"])) {
        checker.report(
            &KeyPath::from(["artifacts", "bundle"]),
            "`bundle` and `source` cannot be used together",
            "a bundle holds every artifact, so remove one of the two",
        );
    }
}
