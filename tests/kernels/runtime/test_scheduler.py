"""The scheduler's policy, on a simulated clock."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

from ringd_kernels.runtime.scheduler import TIME_SLICE, FairScheduler

TICK = 0.001


@dataclass(eq=False)
class Kernel:
    has_steps: bool = True
    has_commands: bool = False


def schedule(kernels, ticks, each_tick=lambda tick: None):
    """Run the scheduler, and return the kernel that held the device at each tick."""
    scheduler, resident, held, holders = FairScheduler(), None, 0, []
    for kernel in kernels:
        scheduler.add(kernel)
    for tick in range(ticks):
        each_tick(tick)
        if successor := scheduler.successor(resident, held):
            if resident:
                scheduler.charge(resident, held)
            resident, held = successor, 0
        resident.has_commands = False
        held += TICK
        holders.append(resident)
    return holders


@pytest.mark.parametrize("count", [2, 3, 8])
def test_running_kernels_share_evenly_in_long_time_slices(count):
    holders = schedule([Kernel() for _ in range(count)], 8000)
    assert list(Counter(holders).values()) == pytest.approx([8000 / count] * count, rel=0.1)
    switches = sum(before is not after for before, after in pairwise(holders))
    assert TIME_SLICE / 2.1 < 8000 * TICK / switches < TIME_SLICE * 1.1


def test_commands_buy_promptness_but_no_larger_share():
    pestered, quiet = Kernel(), Kernel()
    holders = schedule([pestered, quiet], 8000, lambda tick: setattr(pestered, "has_commands", True))
    assert holders.count(quiet) == pytest.approx(4000, rel=0.1)
    assert all(pestered in holders[tick : tick + 4] for tick in range(7990))


def test_time_spent_idle_earns_no_credit():
    late, steady = Kernel(has_steps=False), Kernel()
    holders = schedule([late, steady], 6000, lambda tick: setattr(late, "has_steps", tick >= 5000))
    assert holders[5000:].count(steady) == pytest.approx(500, rel=0.2)


def test_kernels_that_always_have_commands_do_not_starve_one_that_runs():
    kernels = [Kernel(has_steps=False), Kernel(has_steps=False), Kernel()]

    def pester(tick):
        kernels[0].has_commands = kernels[1].has_commands = True

    assert schedule(kernels, 9000, pester).count(kernels[2]) == pytest.approx(3000, rel=0.1)
