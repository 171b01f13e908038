"""One page of a filtered listing."""

import hashlib
import json
from base64 import b64encode
from dataclasses import dataclass, field

from cloudlab import Json
from cloudlab.outscale.errors import BAD_VALUE, require, require_between
from cloudlab.outscale.filters import select
from cloudlab.outscale.user_data import decoded

LARGEST_PAGE = 1000


@dataclass
class Query:
    filters: Json = field(default_factory=dict)
    next_page_token: str | None = None
    results_per_page: int | None = None
    # The cloud's own limit.
    page_size: int | None = None

    def page(self, listing: str, items: list[Json]) -> Json:
        """In the order of ids, so that a change between two pages makes it skip nothing."""
        if self.results_per_page is not None:
            require_between("ResultsPerPage", self.results_per_page, 1, LARGEST_PAGE)
        size = min(self.results_per_page or LARGEST_PAGE, self.page_size or LARGEST_PAGE)
        subject = json.dumps([listing, self.filters], sort_keys=True)
        seal, last = hashlib.sha256(subject.encode()).hexdigest()[:8], ""
        if self.next_page_token is not None:
            token = decoded("NextPageToken", self.next_page_token).decode(errors="replace")
            require(token.startswith(seal), BAD_VALUE, "The NextPageToken is another request's.")
            last = token.removeprefix(seal)
        rest = [item for item in select(listing, items, self.filters) if item["id"] > last]
        rest.sort(key=lambda item: item["id"])
        reply: Json = {listing: rest[:size]}
        if len(rest) > size:
            reply["NextPageToken"] = b64encode((seal + rest[size - 1]["id"]).encode()).decode()
        return reply
