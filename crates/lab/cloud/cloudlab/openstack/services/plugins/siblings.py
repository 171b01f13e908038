"""Runs services, given as `MODULE=SETTINGS`, and fails when one ends.

They share their imports, which are most of the time and the memory that a service takes.
"""

import gc
import os
import posix
import sys
from importlib import import_module

services = [argument.split("=") for argument in sys.argv[1:]]
gc.disable()
mains = [import_module(module).main for module, _ in services]
# A collection would touch every page, and so copy it.
gc.freeze()
gc.set_threshold(20_000)
gc.enable()

for main, (module, settings) in zip(mains, services, strict=True):
    if os.fork() == 0:
        # With their parent's event loop, each would wake for the sockets of all.
        if hubs := sys.modules.get("eventlet.hubs"):
            hubs.use_hub()
        sys.argv[:] = [module, f"--config-file={settings}"]
        sys.exit(main())
# Eventlet has replaced `os.wait` with one that overlooks some children.
posix.wait()
sys.exit("a service has ended")
