"""Makes the services give small pages, as a cloud with a low `max_limit` does."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from cloudlab.openstack.calls import Call

# Those whose pages link to the next. Keystone's listings and Nova's server groups have no link.
LISTINGS = {
    "compute": "/(servers|flavors)(/detail)?",
    "volumev3": "/(volumes|snapshots)(/detail)?",
    "image": "/images",
    "network": "/(networks|subnets|ports|routers|floatingips|security-group(s|-rules))",
    "load-balancer": "/(loadbalancers|listeners|pools|members|healthmonitors)",
}


def limited(call: Call, size: int | None) -> Call:
    listing = LISTINGS.get(call.service)
    if not (size and listing and call.method == "GET" and re.search(f"{listing}$", call.path)):
        return call
    pairs = parse_qsl(call.query, keep_blank_values=True)
    asked = dict(pairs).get("limit", "0")
    if not asked.isdigit() or 0 < int(asked) <= size:
        return call
    others = [pair for pair in pairs if pair[0] != "limit"]
    return replace(call, query=urlencode([*others, ("limit", str(size))]))
