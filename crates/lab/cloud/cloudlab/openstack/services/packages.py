"""The chroot with OpenStack Zed, from Debian 12's packages."""

from pathlib import Path

from cloudlab.isolation import run

SUITE = "bookworm"
SERVICES = ["keystone", "glance", "placement", "nova", "neutron", "octavia", "cinder"]
# The python3-* packages hold all the code, without the service packages' debconf scripts.
PACKAGES = [f"python3-{name}" for name in [*SERVICES, "openstackclient", "octaviaclient"]]
PACKAGES += ["python3-pymysql", "mariadb-server", "rabbitmq-server", "netbase", "procps"]
PACKAGES += ["uwsgi-core", "uwsgi-plugin-python3", "python3-sqlalchemy-ext"]
# These are unpacked, not installed: only their paste pipelines are needed.
PASTE_PACKAGES = "nova-common neutron-common glance-common cinder-common"
UNUSED = ["/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*"]

OPTIONS = [
    "--mode=root",
    "--variant=apt",
    f"--include={','.join(PACKAGES)}",
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude={pattern}" for pattern in UNUSED),
    '--aptopt=Acquire::Check-Valid-Until "false"',
    '--aptopt=Acquire::Retries "3"',
    # Most modules are never imported. Python compiles the others when the seed is made.
    '--essential-hook=chroot "$1" dpkg-divert --local --no-rename --add /usr/bin/py3compile',
    '--essential-hook=ln -s true "$1/usr/bin/py3compile"',
    '--customize-hook=cd "$1/tmp" && '
    f"APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download {PASTE_PACKAGES} && "
    'for deb in *.deb; do dpkg -x "$deb" "$1/opt/common" || exit; done',
]


def sources() -> list[str]:
    """Those that apt uses here, which may be a cache. None leaves mmdebstrap to choose."""
    form = "$(ORIGIN) $(CODENAME) $(REPO_URI)"
    targets = run("apt-get", "indextargets", "--format", form, "Created-By: Packages")
    suites = [SUITE, f"{SUITE}-updates", f"{SUITE}-security"]
    rows = [line.split() for line in sorted(set(targets.splitlines()))]
    return [
        f"deb {row[2]} {row[1]} main" for row in rows if row[0] == "Debian" and row[1] in suites
    ]


def build(root: Path) -> None:
    run("rm", "-rf", "--one-file-system", str(root))
    run("unshare", "--mount", "mmdebstrap", *OPTIONS, SUITE, str(root), *sources())
