"""When a checkpoint is due, under the default of a minute's replay."""

from unittest import mock

import pytest

from ringd.simulations.checkpoints import Checkpoints


@pytest.mark.parametrize(("replay_seconds", "is_due"), [(0, False), (1, False), (30, True)])
def test_a_restart_does_not_put_off_a_checkpoint_that_was_due(replay_seconds, is_due):
    """Or servers that each lasted a few seconds would leave an ever longer replay."""
    restored, checkpoints = mock.Mock(step=1000 * replay_seconds), Checkpoints(mock.Mock(), mock.Mock())
    restored.actor.first_step = restored.actor.snapshot_bytes = restored.dispatcher.replay_seconds = 0
    restored.actor.plan.program.step_seconds = 0.001
    checkpoints.add(restored)
    assert checkpoints._is_due(restored) == is_due
