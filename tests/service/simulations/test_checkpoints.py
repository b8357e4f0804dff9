"""When a checkpoint is due, under the default of a minute's replay."""

from unittest import mock

import pytest

from ringd.limits import Limits
from ringd.simulations.checkpoints import Checkpoints


@pytest.mark.parametrize(("replay_seconds", "is_due"), [(0, False), (1, False), (30, True)])
def test_a_restart_does_not_put_off_a_checkpoint_that_was_due(replay_seconds, is_due):
    """Or servers that each lasted a few seconds would leave an ever longer replay."""
    restored, checkpoints = (
        mock.Mock(unsaved_seconds=replay_seconds, checkpoint_bytes=0),
        Checkpoints(None, None, Limits()),
    )
    checkpoints.add(restored)
    assert checkpoints._is_due(restored) == is_due
