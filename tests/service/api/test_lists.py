"""Names, times, requests and the paging of lists."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from ringd.store import records
from ringd_client import AsyncClient
from tests.service.api.examples import BUFFER, RESPONSE, ROOM, TETRAHEDRON
from tests.wire import assert_problem, ok

NAME = 'Saal "Ö" <b>\n=1+1 ' + "音" * 182
CREATE = {
    "simulations": lambda http: http.post("/v1/simulations", json=ROOM),
    "responses": lambda http: http.post("/v1/responses", json=RESPONSE),
    "meshes": lambda http: http.post("/v1/meshes?format=obj&unit=m", content=TETRAHEDRON),
    "buffers": lambda http: http.post("/v1/buffers", json=BUFFER),
    "jobs": lambda http: http.post("/v1/transform", json={"real": [1]}, headers={"Prefer": "respond-async"}),
}


def ids(http, route, **params):
    return [item["id"] for item in ok(http.get(f"/v1/{route}", params=params))["items"]]


def assert_recent(text):
    assert text.endswith("Z") and abs(datetime.now(UTC) - datetime.fromisoformat(text)) < timedelta(minutes=2)


@pytest.mark.parametrize("route", CREATE)
def test_a_list_is_oldest_first_and_can_be_paged(http, route):
    earlier = ids(http, route)
    made = [CREATE[route](http).raise_for_status().json()["id"] for _ in range(4)]
    everything = [*earlier, *made]
    assert ids(http, route) == ids(http, route, limit=10**6) == everything
    assert ids(http, route, limit=2) == everything[:2]
    assert ids(http, route, after=made[0]) == made[1:]
    assert ids(http, route, after=made[0], limit=2) == made[1:3]
    assert ids(http, route, after=made[-1]) == []
    assert_problem(http.get(f"/v1/{route}?limit=0"), 422, "limit")
    for id in made:
        http.delete(f"/v1/{route}/{id}").raise_for_status()
    assert_problem(http.get(f"/v1/{route}", params={"after": made[0]}), 404, "after", made[0])


def test_simulations_and_responses_share_one_order(client):
    made = [
        client.create_response(**RESPONSE) if kind else client.create_simulation(**ROOM) for kind in (1, 0, 1, 0, 1)
    ]
    made[2].response()
    order = [each.id for each in made]
    assert [info.id for info in client.simulations()] == order
    assert [info.id for info in client.simulations(after=order[1], limit=2)] == order[2:4]
    assert [info.id for info in client.responses(after=order[0])] == order[2::2]


@pytest.mark.slow
def test_a_list_longer_than_one_query(client):
    order = []
    for _ in range(records._PAGE + 3):
        response = client.create_response(**RESPONSE | {"duration": 0.01})
        assert np.isfinite(response.map()).all()
        order.append(response.id)
    assert [info.id for info in client.responses()] == order
    assert [info.id for info in client.responses(limit=records._PAGE + 1, after=order[0])] == order[1:-1]


@pytest.mark.parametrize(("route", "body"), [("simulations", ROOM), ("responses", RESPONSE)])
def test_a_simulation_reads_back_its_name_time_and_request(http, route, body):
    body = body | {"name": NAME, "walls": {"absorption": {"62.5": 0.1, "125.0": 1}}}
    created = ok(http.post(f"/v1/{route}", json=body), 201)
    assert_recent(created["created_at"])
    http.get(f"/v1/simulations/{created['id']}/response?wait=true")
    [listed] = ok(http.get(f"/v1/{route}"))["items"]
    for info in (ok(http.get(f"/v1/{each}/{created['id']}")) for each in (route, "simulations")):
        assert (info["name"], info["created_at"], info["request"]) == (NAME, created["created_at"], body)
    assert (listed["name"], listed["created_at"]) == (NAME, created["created_at"]) and "request" not in listed
    assert ok(http.post(f"/v1/{route}", json=body | {"name": None}), 201)["name"] is None
    assert_problem(http.post(f"/v1/{route}", json=body | {"name": f"{NAME}!"}), 422, "name", "200")


async def test_a_mesh_reads_back_its_name_and_time(daemon, http):
    async with AsyncClient(daemon.url) as client:
        mesh = await client.upload_mesh(TETRAHEDRON, format="obj", unit="m", name=NAME)
        assert mesh.name == NAME and await client.mesh(mesh.id) == (await client.meshes())[-1] == mesh
        assert_recent(mesh.created_at)
        room = await client.create_simulation(mesh=mesh.id, cell_size=0.2, materials={"*": "rigid"}, name="A")
        assert await room.request() == {"mesh": mesh.id, "cell_size": 0.2, "materials": {"*": "rigid"}, "name": "A"}
        await client.delete_mesh(mesh.id)
    params = {"format": "obj", "unit": "m", "name": f"{NAME}!"}
    assert_problem(http.post("/v1/meshes", params=params, content=TETRAHEDRON), 422, "name", "200")
