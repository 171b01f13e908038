"""The test's line to the lab: one JSON request and one reply a line, on standard input and output.

The lab ends with its input, so it does not outlive a test that is killed.
"""

import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

Commands = dict[str, Callable[..., Any]]


class CommandError(Exception):
    """A failure that the test may have expected."""


def locked(lock: threading.RLock, *functions: Callable[..., Any]) -> Commands:
    """Each function under its own name, run with the lock held."""

    def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
        def run(**arguments: Any) -> Any:
            with lock:
                return function(**arguments)

        return run

    return {function.__name__: guarded(function) for function in functions}


def obey(commands: Commands) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    kept = threading.Event()

    def keep() -> str:
        kept.set()
        return f"enter it with `nsenter --net -t {os.getpid()}`, end it with `kill {os.getpid()}`"

    commands["keep"] = keep
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"value": commands[request["command"]](**request["arguments"])}
        except CommandError as error:
            reply = {"error": str(error)}
        except Exception:
            reply = {"defect": traceback.format_exc()}
        print(json.dumps(reply, default=str), file=replies, flush=True)
    while kept.is_set():
        signal.pause()
