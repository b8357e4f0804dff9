"""Schemathesis, seeded, over every route: no 500, and no reply that the schema does not describe.

The `plausible` tests send the requests of `rooms`, which get past the checks and reach the solvers.
`FUZZ_EXAMPLES=1000 pytest tests/service/api/test_conformance.py` searches for longer.
"""

import io
import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from ringd.api.app import create_app
from ringd.settings import Settings
from tests.daemons import DEVICES, own_daemon
from tests.service.api import rooms
from tests.service.api.examples import BODIES, JSON, NPY, RAW, create_subject, query
from tests.service.store import kinds
from tests.wire import npy, ok

schemathesis = pytest.importorskip("schemathesis")
requests = pytest.importorskip("requests")

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]  # a first start compiles, and a long search is long

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 10))
DOCUMENT = create_app(None, Settings()).openapi()
ROUTES = {
    operation["operationId"]: (path, method)
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
}
NAMES = {"move_source": "tape", "feed": "tape", "move_receiver": "ear", "set_wall": "x0"}  # that the subject has
ARRAYS = st.lists(arrays(scalar_dtypes() | st.just(np.uint8), array_shapes(min_dims=0, min_side=0)), max_size=3)


@pytest.fixture(scope="module")
def http():
    """Its devices and its budget are small, so that a huge request is rejected and not attempted."""
    with own_daemon("--backend", "cpu", "--devices", ",".join(DEVICES), "--max-batch-bytes", "32MiB") as (_, http):
        yield http


@pytest.fixture(scope="module")
def schema(http):
    assert ok(http.get("/openapi.json")) == DOCUMENT
    schemathesis.serializer(NPY, "audio/wav")(lambda context, body: body)
    schemathesis.checks.load_all_checks()
    return schemathesis.openapi.from_dict(DOCUMENT)


@pytest.fixture(scope="module")
def send(http):
    """Sends a case, and holds its reply to the schema."""
    names = "status_code_conformance", "content_type_conformance", "response_headers_conformance"

    def send(case, **headers):
        reply = case.call(str(http.base_url), session, headers, timeout=120, allow_redirects=False)
        checks = schemathesis.checks.CHECKS.get_by_names([*names, "response_schema_conformance"])
        case.validate_response(reply, checks)
        assert str(reply.status_code) in case.operation.definition.raw["responses"], reply.text  # never 500
        return reply

    with requests.Session() as session:
        session.trust_env = False
        yield send


def clear(http):
    """Delete everything but the files of `ids`."""
    for listing in "jobs", "buffers", "simulations", "responses?method=geometric", "meshes", "sofas":
        for item in ok(http.get(f"/v1/{listing}"))["items"]:
            if item.get("name") != kinds.NAME:
                assert http.delete(f"/v1/{listing.partition('?')[0]}/{item['id']}").status_code == 204


def example(http, operation, media_type):
    name = operation.definition.raw["operationId"]
    subject = {"id": create_subject(http, operation.path)} if "{id}" in operation.path else {}
    body = {"body": BODIES[name][media_type], "media_type": media_type} if media_type else {}
    parameters = subject | ({"n": 0} if "{n}" in operation.path else {})
    return operation.Case(path_parameters=parameters, query=query(name, media_type), **body)


def test_the_schema_is_valid_and_has_none_of_pydantics_own_keywords(schema):
    def keywords(node):
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        return set(node if isinstance(node, dict) else ()).union(*map(keywords, children))

    schema.validate()
    assert not keywords(DOCUMENT) & {"ge", "gt", "le", "lt", "$defs"}


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_takes_and_gives_each_media_type_that_it_declares(http, schema, send, name):
    path, method = ROUTES[name]
    described = DOCUMENT["paths"][path][method]
    status, success = min(described["responses"].items())
    if name == "retry_simulation":  # no request can make a simulation fail
        assert send(example(http, schema[path][method], None)).status_code == 409
        clear(http)
        return
    gives = [JSON] if name == "get_job_result" else success.get("content", [None])  # a job's is its batch's
    for taken in described.get("requestBody", {}).get("content", [None]):
        for wanted in gives:
            reply = send(example(http, schema[path][method], taken), Accept=wanted or "*/*")
            assert reply.status_code == int(status), reply.text
            assert not wanted or reply.headers["content-type"][0].startswith(wanted)
        if "202" in described["responses"]:
            assert send(example(http, schema[path][method], taken), Prefer="respond-async").status_code == 202
    clear(http)


@pytest.mark.parametrize("name", ROUTES)
def test_generated_requests(http, schema, send, name):
    path, method = ROUTES[name]
    operation, described = schema[path][method], DOCUMENT["paths"][path][method]
    modes = schemathesis.GenerationMode if described.keys() & {"parameters", "requestBody"} else []
    cases = st.one_of(operation.as_strategy(), *map(operation.as_strategy, modes))
    lasting = example(http, operation, None) if method == "get" else None

    @settings(max_examples=EXAMPLES * (4 if JSON in BODIES.get(name, ()) else 1), phases=[Phase.generate])
    @given(cases, st.data())
    def check(case, data):
        if case.media_type in (NPY, RAW, "audio/wav"):
            case.body = data.draw(st.binary() | ARRAYS.map(lambda each: b"".join(map(npy, each))))
        if case.media_type in BODIES.get(name, [None]) and data.draw(st.integers(0, 3)):
            graft(case, lasting or example(http, operation, case.media_type), data)
        if isinstance(case.query, dict) and name == "send_command":
            case.query.pop("wait", None)  # a run may be of any length
        send(case)
        if not lasting:
            clear(http)

    check()
    clear(http)


def graft(case, good, data):
    """Keep only a few of the case's generated values, in a request that is otherwise `good`."""

    def few(values):
        keys = data.draw(st.sets(st.sampled_from(sorted(values)), max_size=2)) if values else ()
        return {key: values[key] for key in keys}

    case.path_parameters = {**case.path_parameters, **{k: v for k, v in good.path_parameters.items() if k == "id"}}
    case.query = good.query | few(case.query)
    if isinstance(good.body, bytes):
        case.body = data.draw(st.sampled_from([good.body, case.body]))
    elif isinstance(case.body, dict) and "type" not in good.body:
        case.body = good.body | few(case.body)
    elif isinstance(case.body, dict):  # a command
        if name := NAMES.get(str(case.body.get("type"))):
            case.body = case.body | {"name": name}
        if "cell" in case.body or "position" in case.body:
            case.body = case.body | {"cell": [1, 2, 3], "position": None}


@pytest.fixture(scope="module")
def ids(http):
    return kinds.upload_files(http)


@pytest.fixture
def call(http, schema, send):
    """Sends a request through `send`, and counts in `accepted` those that succeed. All arrays must be free of NaN."""

    def call(method, path, body=None, query=None, accept="*/*", **parameters):
        content = {} if body is None else {"body": body, "media_type": "audio/wav" if path.endswith("ize") else JSON}
        reply = send(schema[path][method].Case(path_parameters=parameters, query=query, **content), Accept=accept)
        assert reply.status_code < 500, reply.text  # not even a 503 that the schema describes
        call.accepted[path] += reply.status_code < 300
        if reply.headers.get("content-type") == [NPY] and "maps" not in path:
            assert np.isfinite(np.load(io.BytesIO(reply.content))).all()
        return reply

    call.accepted = Counter()
    yield call
    clear(http)


plausibly = settings(max_examples=max(EXAMPLES // 2, 1), phases=[Phase.generate])


@pytest.mark.parametrize("method", ["wave", "geometric", "hybrid"])
def test_plausible_responses_complete_and_give_every_result(ids, call, method):
    @plausibly
    @given(rooms.responses(ids, method), st.data())
    def check(body, data):
        call("post", "/v1/simulations/estimate", body)
        if (created := call("post", "/v1/responses", body)).status_code != 201:
            return
        id = created.json()["id"]
        assert call("get", "/v1/responses/{id}/response", query={"wait": True}, id=id).status_code == 200
        for name, queries in rooms.QUERIES.items():
            [(verb, described)] = DOCUMENT["paths"][path := f"/v1/responses/{{id}}/{name}"].items()
            accept = data.draw(st.sampled_from(list(described["responses"]["200"]["content"])))
            sound = BODIES["auralize"]["audio/wav"] if verb == "post" else None
            call(verb, path, sound, data.draw(queries), accept, id=id, **({"n": 0} if "{n}" in path else {}))
        call("delete", "/v1/responses/{id}", id=id)

    check()
    assert all(call.accepted[f"/v1/responses/{{id}}/{name}"] for name in ("acoustics", "decay", "maps/{n}", "auralize"))


@pytest.mark.parametrize("method", ["wave", "geometric", "hybrid"])
def test_plausible_batches_of_rooms(ids, call, method):
    @plausibly
    @given(rooms.batches(ids, method))
    def check(body):
        call("post", "/v1/responses/batch", body)

    check()
    assert call.accepted["/v1/responses/batch"]


@pytest.mark.parametrize("method", ["wave", "hybrid"])
def test_plausible_simulations_run_on_after_any_command(ids, call, method):
    path = "/v1/simulations/{id}"

    @plausibly
    @given(rooms.rooms(ids, method), st.lists(rooms.commands(ids), min_size=3, max_size=6))
    def check(body, commands):
        if (created := call("post", "/v1/simulations", body)).status_code != 201:
            return
        id = created.json()["id"]
        for command in rooms.FIRST_COMMAND, *commands:
            call("post", f"{path}/commands", command, id=id)
            ran = call("post", f"{path}/commands", {"type": "run", "steps": 60}, {"wait": True}, id=id)
            assert ran.json()["type"] == "completed"
        for name in "receivers", "slice", "places":
            assert call("get", f"{path}/{name}", id=id).status_code == 200
        assert call("get", path, id=id).json()["state"] == "idle"
        call("delete", path, id=id)

    check()
    assert call.accepted[f"{path}/places"]
