"""Lists a project with the `openstack` client, which is loaded once. It reads who asks as JSON."""

import io
import json
import sys

from openstackclient.shell import OpenStackShell

from cloudlab.openstack.services.api import url_of
from cloudlab.openstack.services.kinds import KINDS, line

asker = json.load(sys.stdin)
options = [f"--os-auth-url={url_of('identity')}/v3", "--os-identity-api-version=3"]
options += [f"--os-username={asker['name']}", f"--os-password={asker['password']}"]
options += [f"--os-project-id={asker['project']}", "--os-user-domain-id=default"]

shell = OpenStackShell()
for kind in KINDS:
    own = kind.client_options.format(project=asker["project"]).split()
    words = [*kind.noun.split(), "list", "--format=json", *own]
    shell.stdout = table = io.StringIO()
    if shell.run([*options, *words]) if kind is KINDS[0] else shell.run_subcommand(words):
        sys.exit(f"`openstack {' '.join(words)}` failed")
    for item in json.loads(table.getvalue()):
        print(line(kind, item))
