//! The containers and the scratch folder of one build, and their removal.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerConfig, ContainerCreateBody, HostConfig};
use bollard::query_parameters::{
    CommitContainerOptions, CreateContainerOptions, CreateImageOptions,
    DownloadFromContainerOptions, ListContainersOptions, LogsOptions, PruneImagesOptions,
    RemoveContainerOptions, UploadToContainerOptions,
};
use futures::{Stream, TryStreamExt};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_util::bytes::Bytes;
use tokio_util::io::ReaderStream;

use crate::Error;
use crate::recipe::{Script, short_digest};

/// Its value stands for the cache folder, whose lock says that no other build is using them.
const BUILD_LABEL: &str = "kubewright.image-build";
/// Docker answers an import or a commit only when it is done.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(30);
const INTERRUPTED_CLEANUP: Duration = Duration::from_secs(3);
const UPLOAD_CHUNK: usize = 256 * 1024;
pub(crate) const LOG_LINES: usize = 20;

pub(crate) struct Builder {
    pub(crate) docker: Docker,
    owner: String,
    scratch: PathBuf,
    /// Unique, so that a thread or child of an interrupted build cannot write into the next.
    files: TempDir,
    closed: bool,
}

impl Builder {
    /// The caller holds the lock on `scratch`.
    pub(crate) async fn open(docker: &Docker, scratch: &Path) -> Result<Self, Error> {
        fs_err::create_dir_all(scratch)?;
        for leftover in fs_err::read_dir(scratch)? {
            fs_err::remove_dir_all(leftover?.path())?;
        }
        let builder = Self {
            docker: docker.clone().with_timeout(REQUEST_TIMEOUT),
            owner: short_digest([&*fs_err::canonicalize(scratch)?.to_string_lossy()]),
            scratch: scratch.to_owned(),
            files: TempDir::new_in(scratch)?,
            closed: false,
        };
        builder.remove_containers().await?;
        Ok(builder)
    }

    pub(crate) async fn close(mut self) -> Result<(), Error> {
        self.remove_containers().await?;
        self.closed = true;
        // Docker finishes the commit of a killed build, and the next build takes over its tag.
        // A failure here, as when another prune is running, costs only disk space.
        let filters = Some(filters([("dangling", "true"), ("label", BUILD_LABEL)]));
        let _ = self.docker.prune_images(Some(PruneImagesOptions { filters })).await;
        Ok(fs_err::remove_dir_all(&self.scratch)?)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.files.path()
    }

    async fn remove_containers(&self) -> Result<(), Error> {
        let label = format!("{BUILD_LABEL}={}", self.owner);
        let filters = Some(filters([("label", &label)]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let containers = self.docker.list_containers(Some(options)).await;
        let containers = containers.map_err(Error::docker("list build containers"))?;
        for id in containers.into_iter().filter_map(|container| container.id) {
            let options = RemoveContainerOptions { force: true, v: true, link: false };
            let removed = self.docker.remove_container(&id, Some(options)).await;
            unless_missing(removed).map_err(Error::docker("remove a build container"))?;
        }
        Ok(())
    }

    /// Creates a container that will run `script`.
    pub(crate) async fn container(
        &self,
        image: &str,
        script: Script,
        arguments: &[&str],
        host_config: HostConfig,
    ) -> Result<Container<'_>, Error> {
        let command = ["sh", "-c", script.text, "sh"].into_iter().chain(arguments.iter().copied());
        let body = ContainerCreateBody {
            image: Some(image.to_owned()),
            cmd: Some(command.map(str::to_owned).collect()),
            labels: Some(HashMap::from([(BUILD_LABEL.to_owned(), self.owner.clone())])),
            host_config: Some(host_config),
            ..Default::default()
        };
        let created = self.docker.create_container(None::<CreateContainerOptions>, body).await;
        let id = created.map_err(Error::docker("create a build container"))?.id;
        Ok(Container { docker: &self.docker, id, purpose: script.purpose })
    }

    /// Makes an image of a root file system.
    pub(crate) async fn import(&self, tar: &Path, tag: &str) -> Result<(), Error> {
        let options = CreateImageOptions {
            from_src: Some("-".to_owned()),
            repo: Some(tag.to_owned()),
            ..Default::default()
        };
        let body = bollard::body_try_stream(read_in_chunks(tar).await?);
        let events = self.docker.create_image(Some(options), Some(body), None);
        events.try_collect::<Vec<_>>().await.map_err(Error::docker("import the base system"))?;
        Ok(())
    }
}

impl Drop for Builder {
    /// Removes the containers of an interrupted build. The caller's runtime may be about to end,
    /// so this waits on one of its own. What it misses, the next build removes.
    fn drop(&mut self) {
        if self.closed {
            return;
        }
        let remove = async { timeout(INTERRUPTED_CLEANUP, self.remove_containers()).await };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                let _ = runtime.map(|runtime| runtime.block_on(remove));
            });
        });
    }
}

pub(crate) struct Container<'a> {
    docker: &'a Docker,
    id: String,
    purpose: &'static str,
}

impl Container<'_> {
    pub(crate) async fn extract(&self, tar: &Path, folder: &str) -> Result<(), Error> {
        let options = UploadToContainerOptions { path: folder.to_owned(), ..Default::default() };
        let body = bollard::body_try_stream(read_in_chunks(tar).await?);
        let uploaded = self.docker.upload_to_container(&self.id, Some(options), body).await;
        uploaded.map_err(Error::docker("copy files into a build container"))
    }

    /// Runs the script to its end, and returns the last lines that it printed.
    pub(crate) async fn run(&self) -> Result<String, Error> {
        let failed = Error::docker("run a build container");
        self.docker.start_container(&self.id, None).await.map_err(&failed)?;
        let status = match self.docker.wait_container(&self.id, None).try_next().await {
            Ok(_) => 0,
            Err(DockerError::DockerContainerWaitError { code, .. }) => code,
            Err(error) => return Err(failed(error)),
        };
        let tail = LOG_LINES.to_string();
        let options = LogsOptions { stdout: true, stderr: true, tail, ..Default::default() };
        let lines = self.docker.logs(&self.id, Some(options)).map_ok(|line| line.to_string());
        let log = lines.try_collect::<String>().await.map_err(failed)?.trim_end().to_owned();
        if status == 0 {
            Ok(log)
        } else {
            Err(Error::Script { purpose: self.purpose, status, log })
        }
    }

    /// Saves what is in `folder`, without the folder's own name.
    pub(crate) async fn archive(&self, folder: &str, tar: &Path) -> Result<(), Error> {
        let options = DownloadFromContainerOptions { path: format!("{folder}/.") };
        let mut chunks = self.docker.download_from_container(&self.id, Some(options));
        let mut file = fs_err::tokio::File::create(tar).await?;
        let failed = Error::docker("copy files out of a build container");
        while let Some(chunk) = chunks.try_next().await.map_err(&failed)? {
            file.write_all(&chunk).await?;
        }
        Ok(file.flush().await?)
    }

    pub(crate) async fn commit(&self, tag: &str, config: ContainerConfig) -> Result<(), Error> {
        // An image inherits the container's labels and passes them on. With this one's value,
        // the next build would take running nodes for leftovers.
        let labels = Some(HashMap::from([(BUILD_LABEL.to_owned(), String::new())]));
        let (repo, tag) = tag.rsplit_once(':').expect("our image names have a tag");
        let options = CommitContainerOptions {
            container: Some(self.id.clone()),
            repo: Some(repo.to_owned()),
            tag: Some(tag.to_owned()),
            ..Default::default()
        };
        let committed = self.docker.commit_container(options, ContainerConfig { labels, ..config });
        committed.await.map(drop).map_err(Error::docker("save the image"))
    }
}

pub(crate) async fn has_image(docker: &Docker, tag: &str) -> Result<bool, Error> {
    let image = unless_missing(docker.inspect_image(tag).await);
    Ok(image.map_err(Error::docker("look up an image"))?.is_some())
}

fn filters<const N: usize>(pairs: [(&str, &str); N]) -> HashMap<String, Vec<String>> {
    pairs.map(|(key, value)| (key.to_owned(), vec![value.to_owned()])).into()
}

fn unless_missing<T>(result: Result<T, DockerError>) -> Result<Option<T>, DockerError> {
    match result {
        Err(DockerError::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        result => result.map(Some),
    }
}

async fn read_in_chunks(
    path: &Path,
) -> std::io::Result<impl Stream<Item = std::io::Result<Bytes>> + use<>> {
    Ok(ReaderStream::with_capacity(fs_err::tokio::File::open(path).await?, UPLOAD_CHUNK))
}
