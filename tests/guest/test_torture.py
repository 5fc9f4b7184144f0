"""The short form of scripts/torture: each way to end a collection, once, under load."""

import random

from harness.torture import DISK_IO, HOTSPOTS, Order, cycles_of, torture


def test_the_kernel_survives_every_kind_of_end(guest):
    plan = [Order("recording", "stop", 1, DISK_IO[0]), Order("recording", "stop", 1, HOTSPOTS[0]),
            Order("recording", "kill", random.random(), DISK_IO[1]),
            Order("loading", "kill", random.random() / 2, DISK_IO[0]),
            Order("attaching", "kill", random.random() / 2, HOTSPOTS[1]),
            Order("finishing", "kill", random.random() / 2, HOTSPOTS[0])]
    torture(guest, plan, ["ext4"], seconds=600)
    cycles = cycles_of(guest)
    assert [cycle.phase for cycle in cycles] == [order.phase for order in plan]
    assert [cycle.end for cycle in cycles[:5]] == [order.end for order in plan[:5]]
    assert all(cycle.links for cycle in cycles if cycle.phase in ("attaching", "recording"))
