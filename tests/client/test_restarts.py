"""A program goes on as if nothing had happened while its daemon is killed, stopped and started again."""

import asyncio
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from numpy.testing import assert_array_equal

from ringd.daemon.launcher import local_daemon
from ringd_client import AsyncClient, Client
from ringd_client.models import Completed, State
from tests.wire import wait_for

ROOM = {"shape": (8, 7, 6), "receivers": [{"name": "ear", "cell": (1, 2, 3)}]}
PATIENCE = 170  # seconds; a start on a busy machine is slow

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


class Restartable:
    """A daemon that comes back on the same port, with the same files."""

    def __init__(self, stack, directory):
        self._stack, self._flags = stack, ("--data-dir", str(directory))
        self.daemon = stack.enter_context(local_daemon(*self._flags))
        self.url = self.daemon.url

    def restart(self, by):
        self.daemon.process.send_signal(by)
        self.daemon.process.wait()
        self.daemon = self._stack.enter_context(local_daemon(*self._flags, "--port", str(self.daemon.port)))


@pytest.fixture(scope="module")
def restartable(tmp_path_factory):
    with ExitStack() as stack:
        yield Restartable(stack, tmp_path_factory.mktemp("data"))


def play(room, turn):
    room.inject(1 + turn % 3, cell=(turn % 8, 1, 1))
    return room.run(3).command_id


def test_each_command_takes_effect_once_and_each_run_is_heard_to_end_once(restartable):
    with Client(restartable.url, retry_for=PATIENCE) as client, ThreadPoolExecutor() as threads:
        room, enough, runs = client.create_simulation(**ROOM), threading.Event(), []
        listening = threads.submit(list, room.events())

        def work():
            while not enough.is_set():
                runs.append(play(room, len(runs)))

        def let_it_work(pick=random.Random(0).randrange):  # noqa: B008
            goal = len(runs) + pick(5, 30)
            wait_for(lambda: len(runs) >= goal or working.done(), PATIENCE)

        working = threads.submit(work)
        try:
            let_it_work()
            restartable.daemon.kill_server()
            let_it_work()
            restartable.restart(signal.SIGKILL)
            let_it_work()
            enough.set()
            working.result()
            subscribed = room.run(1).command_id
        finally:
            enough.set()
            room.terminate()

        with client.create_simulation(**ROOM) as undisturbed:
            for turn in range(len(runs)):
                play(undisturbed, turn)
            undisturbed.run(1)
            assert_array_equal(room.receivers(), undisturbed.receivers())
        heard = [event.command_id for event in listening.result() if isinstance(event, Completed)]
        assert heard == [*runs, subscribed]


async def test_a_wait_and_a_stream_outlast_an_orderly_restart(restartable):
    async with AsyncClient(restartable.url, retry_for=PATIENCE) as client:
        room = await client.create_simulation(**ROOM)
        await room.pause()
        async with await room.events() as events:
            waiting = asyncio.create_task(room.run(1000))
            while not (await room.info()).steps_remaining:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            await asyncio.to_thread(restartable.restart, signal.SIGTERM)
            await room.resume()
            completed = await waiting
            await room.terminate()
            heard = [event async for event in events]  # it is only now that the stream finds itself cut
        assert (completed.step, completed.steps_remaining) == (1000, 0)
        assert [event for event in heard if not isinstance(event, State) and event.type != "terminated"] == [completed]
