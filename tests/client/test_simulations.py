import io

import numpy as np
import pytest
from PIL import Image

from ringd_client import Conflict, NotFound
from ringd_client._arguments import EstimateFields
from ringd_client.models import Absorption, EstimateSpec, Faces, GetProgress, Progress, Receiver, Ricker


def test_the_daemon_describes_itself(client, http):
    assert client.health().status == http.get("/health/ready").json()["status"]
    assert client.info().limits == http.get("/v1/info").json()["limits"]
    assert [it.id for it in client.devices()] == [it["id"] for it in http.get("/v1/devices").json()["items"]]


def test_a_simulation_is_listed_and_found_by_its_id(client, room):
    assert [info.id for info in client.simulations()] == [room.id]
    assert client.simulation(room.id).shape == (8, 6, 4)


def test_leaving_a_with_block_deletes_the_simulation(client, room):
    with room:
        room.ping()
    with pytest.raises(NotFound):
        client.simulation(room.id)


def test_a_with_block_may_delete_its_simulation_early(client, room):
    with room:
        room.delete()
    assert client.simulations() == []


def test_an_estimate_creates_nothing(client):
    assert client.estimate(size=(1, 2, 3), cell_size=0.1, duration=1).shape == (10, 20, 30)
    assert client.simulations() == []


def test_every_field_of_the_api_is_a_typed_keyword():
    assert EstimateFields.__annotations__.keys() == EstimateSpec.model_fields.keys()


def test_models_serve_as_arguments(client):
    room = client.create_simulation(
        shape=(8, 8, 8),
        walls=Faces(x0=Absorption(absorption=0.5), z1="anechoic"),
        receivers=[Receiver(name="ear", position=(0.2, 0.2, 0.2))],
    )
    room.set_source("pulse", Ricker(frequency=500), cell=(1, 1, 1))
    room.run(50)
    assert room.receivers().any()


def test_numpy_values_serve_as_arguments(client):
    room = client.create_simulation(
        shape=np.array([4, 5, 6]),
        cell_size=np.float32(0.25),
        receivers=({"name": np.str_("ear"), "cell": (np.int8(1), np.uint64(1), 1)},),
    )
    room.inject(np.float32(2), cell=np.ones(3, np.int32))
    assert room.slice("x", np.int64(1))[1, 1] == 2
    room.set_source("noise", {"type": "samples", "values": np.ones(4, np.float32)}, position=np.full(3, 0.5))
    assert room.run(np.int64(7)).step == 7
    assert room.receivers(np.int64(2), np.int64(5)).shape == (1, 3)


def test_submitted_steps_wait_out_a_pause(room):
    room.pause()
    assert room.submit(5).steps_remaining == 5
    assert room.progress().step == 0
    room.resume()
    assert room.run(1).step == 6


def test_cancel_empties_the_queue(room):
    room.submit(10**12)
    assert room.cancel().steps_remaining == 0


def test_a_kick_differs_from_pressure_at_rest(room):
    fields = []
    for mode in ("rest", "kick"):
        room.set_field(np.zeros(room.shape))
        room.inject(1, cell=(3, 3, 2), mode=mode)
        room.run(1)
        fields.append(room.field())
    assert (fields[1] - fields[0])[3, 3, 2] == pytest.approx(1)


def test_a_removed_source_is_silent(room):
    room.set_source("tone", {"type": "sine", "frequency": 200}, cell=(1, 1, 1))
    room.remove_source("tone")
    room.run(20)
    assert not room.field().any()


def test_send_takes_a_model_or_json(room):
    assert room.send({"type": "run", "steps": 3}, wait=True).type == "completed"
    reply = room.send(GetProgress(request_id="mine"))
    assert isinstance(reply, Progress)
    assert (reply.step, reply.request_id) == (3, "mine")


def test_a_terminated_simulation_has_results_but_takes_no_commands(room):
    room.run(4)
    assert room.terminate().step == 4
    assert room.receivers().shape == (1, 4)
    with pytest.raises(Conflict):
        room.ping()


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: a.astype(">f8"),
        lambda a: a.repeat(2, 2)[..., ::2],
    ],
    ids=["c_order", "fortran_order", "lists", "big_endian", "strided"],
)
def test_a_field_comes_back_as_it_was_set(room, form):
    field = np.random.default_rng(0).random(room.shape, np.float32)
    room.set_field(form(field))
    np.testing.assert_array_equal(room.field(), field, strict=True)


def test_a_field_of_several_pieces_comes_back_as_it_was_set(client):
    room = client.create_simulation(shape=(97, 90, 80))
    field = np.random.default_rng(0).random(room.shape, np.float32)
    room.set_field(field)
    np.testing.assert_array_equal(room.field(), field)


def test_results_are_writable(room):
    assert room.field().flags.writeable


def test_a_snapshot_names_its_step(room):
    room.run(9)
    step, field = room.snapshot()
    assert (step, field.shape) == (9, room.shape)


def test_a_recording_names_its_first_step(room):
    room.inject(1, cell=(1, 2, 3))
    room.run(9)
    step, samples = room.recording(start=4)
    assert step == 4
    np.testing.assert_array_equal(samples, room.receivers()[:, 4:])


def test_a_slice_comes_as_a_png_file(room):
    assert Image.open(io.BytesIO(room.slice_png("z", 0))).format == "PNG"
