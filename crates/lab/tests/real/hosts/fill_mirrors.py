"""Spreads a bundle of packages over ./files and a registry, under upstream's names."""

import hashlib
import io
import json
import pathlib
import tarfile
import urllib.request

bundle = tarfile.open("kubewright-bundle.tar")
manifest = json.load(bundle.extractfile("kubewright-bundle.json"))
version = "v" + manifest["release"]["kubernetes"]


def part(name):
    found = next(part for part in manifest["parts"]["amd64"] if part["name"] == name)
    return bundle.extractfile("files/" + found["sha256"])


def publish(address, contents, sums, bare=False):
    path = pathlib.Path("files", address)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    digest = hashlib.sha256(contents).hexdigest()
    (path.parent / sums.format(path.name)).write_text(digest if bare else f"{digest}  {path.name}\n")


def programs(name):
    archive = tarfile.open(fileobj=part(name))
    for member in archive:
        if member.isfile():
            member.name = pathlib.Path(member.name).name
            yield member, archive.extractfile(member)


for member, contents in programs("kubernetes.tar.gz"):
    address = f"dl.k8s.io/release/{version}/bin/linux/amd64/{member.name}"
    publish(address, contents.read(), "{}.sha256", bare=True)

LIBRARY = "lib/kubewright/libseccomp.so.2"
runc = tarfile.open(fileobj=part("runc.tar.gz"))
containerd = io.BytesIO()
with tarfile.open(fileobj=containerd, mode="w:gz", compresslevel=1) as archive:
    for member, contents in programs("containerd.tar.gz"):
        member.name = "bin/" + member.name
        archive.addfile(member, contents)
    # Upstream's runc is static. The packaged one needs this library.
    archive.addfile(runc.getmember(LIBRARY), runc.extractfile(LIBRARY))
for project, release, name, contents, sums in [
    ("containerd/containerd", "2.3.4", "containerd-static-{}-linux-amd64.tar.gz", containerd.getvalue(), "{}.sha256sum"),
    ("opencontainers/runc", "1.4.3", "runc.amd64", runc.extractfile("sbin/runc").read(), "runc.sha256sum"),
    ("containernetworking/plugins", "1.9.1", "cni-plugins-linux-amd64-v{}.tgz", part("cni-plugins.tar.gz").read(), "{}.sha256"),
]:
    publish(f"github.com/{project}/releases/download/v{release}/{name.format(release)}", contents, sums)


def send(method, url, body=b"", kind="application/octet-stream"):
    return urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": kind}, method=method))


UPSTREAM = {"etcd": "etcd:3.5.26-0", "coredns": "coredns/coredns:v1.12.0", "pause": "pause:3.10"}
images = tarfile.open(fileobj=part("images.tar"))
made = {}


def blob(descriptor):
    digest = descriptor["digest"]
    return made.get(digest) or images.extractfile("blobs/" + digest.replace(":", "/")).read()


def describe(contents, descriptor):
    digest = "sha256:" + hashlib.sha256(contents).hexdigest()
    made[digest] = contents
    return {**descriptor, "digest": digest, "size": len(contents)}


def forgiving(coredns):
    """The packaged CoreDNS is older than its new tag, and gets its Corefile without one option."""
    config, shell = (json.loads(blob(image["config"])) for image in (coredns, named["busybox:1"]))
    config["rootfs"]["diff_ids"] += shell["rootfs"]["diff_ids"]
    script = "grep -v 'disable ' $1 >/dev/shm/Corefile; exec coredns -conf /dev/shm/Corefile"
    config["config"]["Entrypoint"] = ["/bin/sh", "-c", script]
    layers = coredns["layers"] + named["busybox:1"]["layers"]
    return {**coredns, "config": describe(json.dumps(config).encode(), coredns["config"]), "layers": layers}


named = {
    entry["annotations"]["io.containerd.image.name"].rsplit("/", 1)[1]: json.loads(blob(entry))
    for entry in json.load(images.extractfile("index.json"))["manifests"]
}
for own, image in named.items():
    name, tag = UPSTREAM.get(own.split(":")[0], own).split(":")
    repository = f"http://127.0.0.1:5000/v2/k8s/{name}"
    if own.startswith("coredns"):
        image = forgiving(image)
    for piece in [image["config"], *image["layers"]]:
        upload = send("POST", f"{repository}/blobs/uploads/").headers["Location"]
        send("PUT", f"{upload}&digest={piece['digest']}", blob(piece))
    send("PUT", f"{repository}/manifests/{tag}", json.dumps(image).encode(), "application/vnd.oci.image.manifest.v1+json")
