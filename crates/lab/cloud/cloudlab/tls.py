"""A private CA, and its certificate for the lab's address."""

import ssl
from pathlib import Path

from cloudlab import LAB_ADDRESS
from cloudlab.isolation import run

NEW_CERTIFICATE = ["openssl", "req", "-x509", "-config", "/dev/null", "-days", "30", "-nodes"]
NEW_CERTIFICATE += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]


def issue(file: Path, name: str, extensions: list[str], *signer: str) -> None:
    files = ["-out", str(file), "-keyout", str(file.with_suffix(".key"))]
    added = [word for extension in extensions for word in ("-addext", extension)]
    run(*NEW_CERTIFICATE, *files, "-subj", f"/CN={name}", *added, *signer)


def server_context(ca_file: Path) -> ssl.SSLContext:
    """Writes the CA's certificate to that file, and the others beside it."""
    issue(ca_file, "lab CA", ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"])
    own = ca_file.with_name("server.pem")
    signer = ["-CA", str(ca_file), "-CAkey", str(ca_file.with_suffix(".key"))]
    extensions = [f"subjectAltName=IP:{LAB_ADDRESS}", "extendedKeyUsage=serverAuth"]
    issue(own, "lab", extensions, *signer)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, own.with_suffix(".key"))
    return context
