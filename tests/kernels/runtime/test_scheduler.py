"""The scheduler's policy, on a pretended clock."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

from ringd_kernels.runtime.scheduler import TURN, FairScheduler

TICK = 0.001


@dataclass(eq=False)
class Tenant:
    has_steps: bool = True
    has_commands: bool = False


def share_out(tenants, ticks, each_tick=lambda tick: None):
    """Who held the device at each tick."""
    turns, resident, held, holders = FairScheduler(), None, 0, []
    for tenant in tenants:
        turns.add(tenant)
    for tick in range(ticks):
        each_tick(tick)
        if successor := turns.successor(resident, held):
            if resident:
                turns.charge(resident, held)
            resident, held = successor, 0
        resident.has_commands = False
        held += TICK
        holders.append(resident)
    return holders


@pytest.mark.parametrize("count", [2, 3, 8])
def test_running_tenants_share_evenly_in_long_turns(count):
    holders = share_out([Tenant() for _ in range(count)], 8000)
    assert list(Counter(holders).values()) == pytest.approx([8000 / count] * count, rel=0.1)
    switches = sum(before is not after for before, after in pairwise(holders))
    assert TURN / 2.1 < 8000 * TICK / switches < TURN * 1.1


def test_commands_buy_promptness_but_no_larger_share():
    pestered, quiet = Tenant(), Tenant()
    holders = share_out([pestered, quiet], 8000, lambda tick: setattr(pestered, "has_commands", True))
    assert holders.count(quiet) == pytest.approx(4000, rel=0.1)
    assert all(pestered in holders[tick : tick + 4] for tick in range(7990))


def test_time_spent_idle_earns_no_credit():
    late, steady = Tenant(has_steps=False), Tenant()
    holders = share_out([late, steady], 6000, lambda tick: setattr(late, "has_steps", tick >= 5000))
    assert holders[5000:].count(steady) == pytest.approx(500, rel=0.2)


def test_tenants_that_always_have_commands_do_not_starve_one_that_runs():
    tenants = [Tenant(has_steps=False), Tenant(has_steps=False), Tenant()]

    def pester(tick):
        tenants[0].has_commands = tenants[1].has_commands = True

    assert share_out(tenants, 9000, pester).count(tenants[2]) == pytest.approx(3000, rel=0.1)
