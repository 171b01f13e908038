//! Gets, checks and installs the files of a node's software.

use std::io::{self, BufReader, Write as _};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;
use futures::{Stream, TryStreamExt as _};
use kubewright_node::depot::file_key;
use kubewright_node::{Failure, Form, NodeConfig, Part, UPLOADS};
use reqwest::{NoProxy, Proxy};
use sha2::{Digest as _, Sha256};

use super::ledger::Ledger;
use crate::depot::Depot;
use crate::process::{self, ctr};
use crate::{disk, render, scratch};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const STALL_TIMEOUT: Duration = Duration::from_mins(1);
const EXECUTABLE: u32 = 0o755;

pub(super) fn arrival(part: &Part) -> PathBuf {
    Path::new(UPLOADS).join(part.sha256.as_str())
}

/// A file gets its name among the uploads only when its checksum is right.
pub(crate) fn lacking(mut parts: Vec<Part>) -> Result<Vec<Part>> {
    let installed = Ledger::read()?.parts;
    parts.retain(|part| {
        part.url.is_none() && !installed.contains(&part.sha256) && !arrival(part).exists()
    });
    Ok(parts)
}

pub(crate) async fn install(part: &Part, config: &NodeConfig, ledger: &mut Ledger) -> Result<()> {
    fetch(part, config).await?;
    let file = arrival(part);
    let installed = match &part.form {
        Form::Images => import(&file).await,
        form => {
            // Off this thread, which may have a lock in etcd to renew.
            let (form, file, mut own) = (form.clone(), file.clone(), std::mem::take(ledger));
            let work = move || (place_programs(&form, &file, &mut own), own);
            let placed;
            (placed, *ledger) = tokio::task::spawn_blocking(work).await?;
            placed
        }
    };
    installed.with_context(|| format!("cannot install {}", part.name))?;
    ledger.parts.insert(part.sha256.clone());
    ledger.save()?;
    disk::remove(file)
}

/// Brings a part among the uploads. One with no URL is there already, or in the depot.
pub(super) async fn fetch(part: &Part, config: &NodeConfig) -> Result<()> {
    if arrival(part).exists() {
        return Ok(());
    }
    if let Some(url) = &part.url {
        return download(url, part, config).await;
    }
    let absent = || Failure::outcome_unknown(format!("{} has not arrived", part.name));
    let chunks =
        Depot::of_this_machine()?.ok_or_else(absent)?.file(&file_key(&part.sha256)).await?;
    let broken = |error| Failure::transient(format!("cannot read {}: {error}", part.name));
    receive(&part.name, part, chunks.map_err(broken)).await
}

async fn download(url: &str, part: &Part, config: &NodeConfig) -> Result<()> {
    let mut client =
        reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(STALL_TIMEOUT);
    if let Some(proxy) = config.proxy() {
        // The parser's own message could quote a password.
        let through = Proxy::all(proxy.url.expose()).ok().context("the proxy's URL is unusable")?;
        let except = NoProxy::from_string(&render::system::no_proxy(config, proxy));
        client = client.proxy(through.no_proxy(except));
    }
    let failed = |error: reqwest::Error| {
        let is_lasting = error.status().is_some_and(|status| status.is_client_error());
        let cause = format!("cannot download {url}: {:#}", anyhow::anyhow!(error.without_url()));
        let failure =
            if is_lasting { Failure::permanent(cause) } else { Failure::transient(cause) };
        failure.with_hint("give the node a `proxy`, `artifacts.mirrors` or `artifacts.bundle`")
    };
    let response = client.build()?.get(url).send().await;
    let response = response.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    receive(url, part, response.bytes_stream().map_err(failed)).await
}

async fn receive(
    source: &str,
    part: &Part,
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
) -> Result<()> {
    let mut chunks = std::pin::pin!(chunks);
    fs_err::create_dir_all(UPLOADS)?;
    let (mut file, mut hasher) = (scratch::file_in(UPLOADS.as_ref())?, Sha256::new());
    while let Some(chunk) = chunks.try_next().await? {
        hasher.update(&chunk);
        file.write_all(&chunk).with_context(|| format!("cannot save {source}"))?;
    }
    let (expected, actual) = (&part.sha256, hex::encode(hasher.finalize()));
    ensure!(
        actual == expected.as_str(),
        Failure::permanent(format!(
            "{source} has the wrong SHA-256: expected {expected}, got {actual}"
        ))
        .with_hint("the file was discarded; find out why the server or a proxy changed it")
    );
    file.as_file().sync_all()?;
    Ok(file.persist(arrival(part)).map(drop)?)
}

fn place_programs(form: &Form, file: &Path, ledger: &mut Ledger) -> Result<()> {
    match form {
        Form::Program { path } => place(fs_err::File::open(file)?, path.as_ref(), ledger),
        Form::Archive { folder } => unpack(file, folder.as_ref(), ledger),
        Form::Images => Ok(()),
    }
}

fn place(program: impl io::Read, path: &Path, ledger: &mut Ledger) -> Result<()> {
    ledger.take(path)?;
    disk::replace(path, program, EXECUTABLE)
}

/// Takes the programs, and leaves licences and the like.
fn unpack(archive: &Path, folder: &Path, ledger: &mut Ledger) -> Result<()> {
    let packed = BufReader::new(fs_err::File::open(archive)?);
    for entry in tar::Archive::new(flate2::bufread::MultiGzDecoder::new(packed)).entries()? {
        let entry = entry?;
        let name = entry.path()?.into_owned();
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(name.components().all(stays_inside), "it holds the path {}", name.display());
        if entry.header().entry_type().is_file() && entry.header().mode()? & 0o100 != 0 {
            place(entry, &folder.join(name), ledger)?;
        }
    }
    Ok(())
}

async fn import(archive: &Path) -> Result<()> {
    let path = archive.to_string_lossy();
    ctr(&["images", "import", &path]).await?;
    // The kubelet must never collect an image that no registry can give back.
    for image in ctr(&["images", "list", "--quiet"]).await?.stdout.lines() {
        ctr(&["images", "label", image, "io.cri-containerd.pinned=pinned"]).await?;
    }
    // The layers must outlast a power cut, since the ledger will say that they are here.
    process::run("sync", &["--file-system", crate::paths::CONTAINERD_DATA]).await.map(drop)
}
