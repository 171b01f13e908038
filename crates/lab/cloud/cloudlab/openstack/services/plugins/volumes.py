"""Cinder's driver, for volumes that take no room and hold no data."""

from typing import Any

from cinder.tests.fake_driver import FakeLoggingVolumeDriver

GIGABYTES = 10**6


class Driver(FakeLoggingVolumeDriver):
    def _update_volume_stats(self) -> None:
        super()._update_volume_stats()
        for pool in self._stats["pools"]:
            pool["total_capacity_gb"] = pool["free_capacity_gb"] = GIGABYTES
            pool["reserved_percentage"] = 0

    def clone_image(self, *_arguments: Any, **_named: Any) -> tuple[None, bool]:
        """Claims success, so that Cinder does not copy the image itself."""
        return None, True
