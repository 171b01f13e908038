"""Freezes the cloud at one write, so that a test can kill its client there."""

import threading
from collections.abc import Callable

from cloudlab.web import Reply


class Stall:
    def __init__(self, last_write: int | None, has_effect: bool = True) -> None:
        self.writes_left = last_write
        # Whether the last write is performed.
        self.has_effect = has_effect
        self.under_way = 0
        self.lock = threading.Lock()
        self.released = threading.Event()

    @property
    def is_complete(self) -> bool:
        with self.lock:
            return self.writes_left == 0 and not self.under_way

    def admit(self, is_write: bool, perform: Callable[[], Reply | None]) -> Reply | None:
        with self.lock:
            is_late = self.writes_left == 0
            if is_write and self.writes_left:
                self.writes_left -= 1
            hangs = self.writes_left == 0
            is_late = is_late or (hangs and not self.has_effect)
            if not is_late:
                self.under_way += 1
        reply = None
        if not is_late:
            try:
                reply = perform()
            finally:
                with self.lock:
                    self.under_way -= 1
        if not hangs:
            return reply
        self.released.wait()
        return None
