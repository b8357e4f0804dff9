"""Every request that `/docs` fills in runs as it is."""

import pytest

from ringd.api import examples
from ringd.api.app import create_app
from ringd.settings import Settings
from tests.service.api.examples import BODIES, JSON, create_subject
from tests.wire import ok

OPERATIONS = {
    operation["operationId"]: (method, path, operation)
    for path, operations in create_app(None, Settings()).openapi()["paths"].items()
    for method, operation in operations.items()
}


def prefilled(operation, place):
    """The parameters that Swagger UI fills in: those with an example or a default."""
    values = {
        parameter["name"]: parameter.get("example", parameter["schema"].get("default"))
        for parameter in operation.get("parameters", ())
        if parameter["in"] == place
    }
    return {name: value for name, value in values.items() if value is not None}


def bodies(name, operation):
    """The bodies of the media type that Swagger UI selects. Where it asks for a file, one is supplied."""
    if "requestBody" not in operation:
        return [{}]
    media_type, content = next(iter(operation["requestBody"]["content"].items()))
    if media_type != JSON:
        return [{"content": BODIES[name][media_type], "headers": {"Content-Type": media_type}}]
    assert content.get("examples"), f"{name} needs an example in `ringd.api.examples`"
    return [{"json": example["value"]} for example in content["examples"].values()]


@pytest.fixture
def send(http):
    """Sends a request, and deletes what it created when the test ends."""
    yield http.request
    for kind in "jobs", "buffers", "meshes", "sofas":
        for item in ok(http.get(f"/v1/{kind}"))["items"]:
            http.delete(f"/v1/{kind}/{item['id']}")


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_prefilled_requests_succeed(http, send, name):
    method, path, operation = OPERATIONS[name]
    query, in_path = prefilled(operation, "query"), prefilled(operation, "path")
    if not (query or in_path or "requestBody" in operation):
        assert {each["name"] for each in operation.get("parameters", ()) if each["required"]} <= {"id"}
        return
    for body in bodies(name, operation):
        subject = {"id": create_subject(http, path)} if "{id}" in path else {}
        response = send(method, path.format(**subject, **in_path), params=query, **body)
        assert response.is_success, response.text


def test_the_example_commands_suit_each_example_simulation(http):
    for spec in examples.BODIES["create_simulation"].values():
        simulation = ok(http.post("/v1/simulations", json=spec), 201)
        for command in examples.BODIES["send_command"].values():
            ok(http.post(f"/v1/simulations/{simulation['id']}/commands", json=command, params={"wait": True}))


def test_every_example_belongs_to_an_operation():
    assert examples.BODIES.keys() | examples.PARAMETERS.keys() <= OPERATIONS.keys()
