//! The base system: Debian with the packages of a node, as an image of its own.

use std::time::Duration;

use bollard::Docker;
use bollard::models::{ContainerConfig, HostConfig};
use bollard::query_parameters::CreateImageOptions;
use futures::TryStreamExt;
use tokio::time::timeout;

use crate::builder::{Builder, has_image};
use crate::recipe::{DEBIAN_IMAGE, DEBIAN_PACKAGES, INSTALL_PACKAGES, base_tag};
use crate::{Error, Progress, mmdebstrap};

/// How long the registry may say nothing. A pull that makes progress may take any time.
const REGISTRY_SILENCE: Duration = Duration::from_secs(15);

pub(crate) async fn ensure(builder: &Builder, progress: Progress<'_>) -> Result<(), Error> {
    let tag = base_tag();
    if has_image(&builder.docker, &tag).await? {
        return Ok(());
    }
    if !has_image(&builder.docker, DEBIAN_IMAGE).await? {
        progress(&format!("pulling {DEBIAN_IMAGE}"));
        if let Err(pull_failure) = pull_debian(&builder.docker).await {
            let tools = mmdebstrap::missing_tools();
            if !tools.is_empty() {
                return Err(Error::MissingTools { tools, pull_failure });
            }
            progress("making Debian with mmdebstrap instead, which takes a few minutes");
            let root = mmdebstrap::run(builder.folder()).await?;
            progress("importing the base system");
            builder.import(&root, &tag).await?;
            return Ok(fs_err::remove_file(root)?);
        }
    }
    progress("installing Debian's packages");
    let host = HostConfig::default();
    let container =
        builder.container(DEBIAN_IMAGE, INSTALL_PACKAGES, DEBIAN_PACKAGES, host).await?;
    container.run().await?;
    let config = ContainerConfig { cmd: Some(vec!["sh".to_owned()]), ..Default::default() };
    container.commit(&tag, config).await
}

pub(crate) async fn is_obtainable_from_docker(docker: &Docker) -> Result<bool, Error> {
    if has_image(docker, &base_tag()).await? || has_image(docker, DEBIAN_IMAGE).await? {
        return Ok(true);
    }
    let lookup = docker.inspect_registry_image(DEBIAN_IMAGE, None);
    Ok(matches!(timeout(REGISTRY_SILENCE, lookup).await, Ok(Ok(_))))
}

async fn pull_debian(docker: &Docker) -> Result<(), String> {
    let options =
        CreateImageOptions { from_image: Some(DEBIAN_IMAGE.to_owned()), ..Default::default() };
    let mut events = docker.create_image(Some(options), None, None);
    loop {
        match timeout(REGISTRY_SILENCE, events.try_next()).await {
            Ok(Ok(Some(_))) => {}
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(error)) => return Err(error.to_string()),
            Err(_) => return Err("the registry does not answer".to_owned()),
        }
    }
}
