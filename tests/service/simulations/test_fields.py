"""Fields, slices and receivers."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.reference import noise
from tests.wire import FOR_EVER, NPY, assert_problem, npy, wait_for

SHAPE = 8, 9, 10


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 6, 7), (9, 12, 1), (16, 3, 2), (3, 2, 8), (70, 65, 75)])
def test_a_field_and_its_slices_read_as_they_were_set(create, shape):
    sim, field = create(shape=shape), noise(shape)
    sim.set_field(field)
    read = sim.field()
    assert read.dtype == np.float32 and read.flags.c_contiguous and np.array_equal(read, field)
    for axis, name in enumerate("xyz"):
        for index in {0, shape[axis] // 2, shape[axis] - 1}:
            assert np.array_equal(sim.get("slice", axis=name, index=index)[0], field.take(index, axis))


@pytest.mark.parametrize("dtype", [">f4", "<f8", ">f8", "f2", "i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_any_real_type_and_order_is_read(sim, dtype, order):
    fields = np.asarray(abs(noise((2, *SHAPE))) * 10, dtype, order)
    sim.set_field(fields)
    assert np.array_equal(sim.field(), fields[0].astype(np.float32))


def with_cell(value):
    field = np.zeros(SHAPE)
    field[1, 2, 3] = value
    return npy(field)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (npy(np.zeros((8, 9))), 422, ["(8, 9)", "(8, 9, 10)"]),
        (npy(np.zeros(SHAPE, complex)), 422, ["complex"]),
        (npy(np.full(SHAPE, None)), 422, ["object"]),
        (npy(np.full(SHAPE, "a")), 422, ["dtype"]),
        (with_cell(np.nan), 422, ["[1, 2, 3]", "nan"]),
        (with_cell(-1e39), 422, ["[1, 2, 3]", "float32"]),
        (with_cell(0)[:-5], 400, ["5 bytes"]),
        (with_cell(0) + b"x", 400, ["goes on"]),
        (with_cell(0).replace(b"{", b"("), 400, ["header"]),
        (with_cell(0).replace(b"(8, 9, 10), }" + b" " * 10, b"(8, 9, 100000000000), }"), 422, ["shape"]),
        (b"0,1,2\n3,4,5\n", 400, [".npy"]),
        (b"", 400, [".npy"]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_field_is_refused_and_changes_nothing(sim, body, status, words):
    sim.set_field(noise(SHAPE))
    assert_problem(sim.http.put(f"{sim.path}/field", content=body, headers=NPY), status, *words)
    assert np.array_equal(sim.field(), noise(SHAPE))


def test_a_field_must_be_npy(sim):
    assert_problem(sim.http.put(f"{sim.path}/field", json=[1]), 415, "application/x-npy")


def test_the_field_can_be_set_while_paused_but_not_while_running(sim):
    sim.do("run", steps=FOR_EVER)
    assert_problem(sim.put(noise(SHAPE)), 409, "running")
    sim.do("pause")
    sim.set_field(noise(SHAPE))
    assert np.array_equal(sim.field(), noise(SHAPE))


def test_a_snapshot_while_running_is_all_of_the_step_that_it_names(create):
    running, replay = (create(shape=[50, 40, 60]) for _ in range(2))
    for sim in (running, replay):
        sim.set_field(noise((50, 40, 60)))
    running.do("run", steps=FOR_EVER)
    wait_for(lambda: running.info()["step"])
    field, step = running.get("field")
    wait_for(lambda: running.info()["step"] > step)
    running.delete()
    replay.run(step)
    assert np.array_equal(field, replay.field())


def test_a_slice_is_a_picture_on_request(sim):
    sim.do("inject", cell=[6, 1, 4], amplitude=1)
    sim.do("inject", cell=[0, 8, 4], amplitude=-1)
    response = sim.http.get(f"{sim.path}/slice?axis=z&index=4", headers={"Accept": "image/png, */*;q=0.8"})
    picture = Image.open(io.BytesIO(response.content))
    assert (response.headers["content-type"], picture.size) == ("image/png", (8, 9))
    (red, _, blue), (cold_red, _, cold_blue) = picture.getpixel((6, 7)), picture.getpixel((0, 0))
    assert red > blue and cold_blue > cold_red and min(picture.getpixel((3, 3))) > 240


@pytest.mark.parametrize(
    "query",
    [
        "slice?axis=w",
        "slice?axis=x&index=8",
        "slice?index=-1",
        "receivers?start=3&stop=2",
        "receivers?strat=1",
        "slice?index=1&index=2",
    ],
)
def test_a_bad_query_is_refused(sim, query):
    assert_problem(sim.http.get(f"{sim.path}/{query}"), 422)


def test_receivers_keep_their_order_and_can_be_cut(create):
    cells = [[5, 5, 5], [0, 0, 1], [0, 0, 0], [5, 5, 5]]
    sim = create(shape=[6, 6, 6], receivers=[{"name": f"{n}", "cell": cell} for n, cell in enumerate(cells)])
    assert sim.receivers().shape == (4, 0)
    sim.set_field(noise((6, 6, 6)))
    sim.run(20)
    field = sim.field()
    sim.run(30)
    heard = sim.receivers()
    assert heard[:, 20].tolist() == [field[tuple(cell)] for cell in cells]
    cut, first = sim.get("receivers", start=7, stop=19)
    assert first == 7 and np.array_equal(cut, heard[:, 7:19])
    assert sim.get("receivers", start=40, stop=900)[0].shape == (4, 10)
    assert sim.get("receivers", start=900)[0].shape == (4, 0)


def test_a_room_without_receivers_has_an_empty_table(create):
    sim = create(shape=[2, 2, 2])
    sim.run(5)
    assert sim.receivers().shape == (0, 5)


@pytest.mark.parametrize("kept", [None, 10, 700])
def test_many_receivers_lose_no_sample_through_the_rings_and_the_disk(create, kept):
    shape, steps = (10, 10, 30), 2000
    receivers = [{"name": f"{cell}", "cell": cell} for cell in np.ndindex(shape)]
    history = {"history": (kept - 0.5) * 0.577 * 0.05 / 343} if kept else {}
    sim, alone = (
        create(shape=shape, receivers=receivers, **history),
        create(shape=shape, receivers=receivers[-1:]),
    )
    for each in (sim, alone):
        each.set_field(noise(shape))
        each.run(steps - 1)
    field = sim.field()
    for each in (sim, alone):
        each.run(1)
    heard, first = sim.get("receivers")
    assert first == steps - (kept or steps)
    assert np.array_equal(heard[:, -1], field.ravel()) and np.array_equal(heard[-1], alone.receivers()[0, first:])
