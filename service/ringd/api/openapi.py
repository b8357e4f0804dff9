"""Completes the OpenAPI schema with what the routes do not declare: the token, errors, events and examples."""

from typing import Any

from pydantic import TypeAdapter

from ringd.middleware.scopes import HEALTH
from ringd_client.models import Cancelled, Completed, Error, Problem, Progress, State, Terminated

from . import examples
from .problems import MEDIA_TYPE

DESCRIPTION = """\
`/v1/simulations/{id}/ws` is a WebSocket, which this format cannot describe. It takes the bodies of `/commands` as text
frames, and sends the events of `/events`.

Arrays are `application/x-npy`, as `numpy.save` writes them. `GET /v1/info` gives the limits in force.
"""

_PROBLEMS = {
    "400": "The body cannot be read, or has stalled.",
    "401": "The token is missing or wrong.",
    "403": "The Host or the Origin is not allowed.",
    "404": "Something that the request names does not exist.",
    "409": "The resource is not in a state that allows this.",
    "413": "The request is over a limit, or needs more than the device could ever hold.",
    "415": "The route does not take this Content-Type.",
    "422": "A field or a query parameter is bad or unknown.",
    "429": "A queue is full, or there are too many resources of this kind.",
    "503": "The daemon is starting or stopping, or has no memory for it now.",
    "507": "There is no disk space to store it.",
    "4XX": "Any other problem of the request, such as headers that are too long.",
    "5XX": "Any other problem of the daemon.",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds.", "required": True, "schema": {"type": "integer"}}}
_LOCATION = {
    "Location": {"description": "The path of the new resource.", "required": True, "schema": {"type": "string"}}
}


def complete(schema: dict[str, Any], *, has_token: bool) -> None:
    token = {"type": "http", "scheme": "bearer", "description": "Needed if the daemon was started with one."}
    components = schema["components"]
    components["securitySchemes"] = {"token": token}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    components["responses"] = {status: _problem(status) for status in _PROBLEMS}
    schema["security"] = [{"token": []}] if has_token else [{}, {"token": []}]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            responses = operation["responses"]
            responses |= {one: {"$ref": f"#/components/responses/{one}"} for one in _statuses(path, method, operation)}
            for status in responses.keys() & {"201", "202"}:
                responses[status]["headers"] = responses[status].get("headers", {}) | _LOCATION
            operation["responses"] = dict(sorted(responses.items()))
            if path in HEALTH:
                operation["security"] = []
            _add_examples(operation)
    _describe_events(schema)
    _simplify_tuples(schema)


def _add_examples(operation: dict[str, Any]) -> None:
    """Add requests that run. Without them, Swagger UI would invent one that sets every field at once."""
    if bodies := examples.BODIES.get(operation["operationId"]):
        named = {name: {"value": body} for name, body in bodies.items()}
        operation["requestBody"]["content"]["application/json"]["examples"] = named
    values = examples.PARAMETERS.get(operation["operationId"], {})
    for parameter in operation.get("parameters", ()):
        if parameter["name"] in values:
            parameter["example"] = values[parameter["name"]]


def _describe_events(schema: dict[str, Any]) -> None:
    """Add the schema of the event stream, which by convention is that of a single event."""
    events: TypeAdapter[Any] = TypeAdapter(State | Progress | Completed | Cancelled | Terminated | Error)
    event = events.json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
    schema["components"]["schemas"] = event.pop("$defs") | schema["components"]["schemas"]
    data = {"type": "string", "contentMediaType": "application/json", "contentSchema": event}
    response = schema["paths"]["/v1/simulations/{id}/events"]["get"]["responses"]["200"]
    response["content"]["text/event-stream"]["schema"] = {"type": "object", "properties": {"data": data}}


def _simplify_tuples(node: Any) -> None:
    """Replace `prefixItems`, which many tools cannot read, with `items` wherever all the items have one type."""
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _simplify_tuples(child)
    if isinstance(node, dict) and (items := node.get("prefixItems")) and items.count(items[0]) == len(items):
        node["items"] = node.pop("prefixItems")[0]


def _problem(status: str) -> dict[str, Any]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    headers = {"headers": _RETRY_AFTER} if status in ("429", "503") else {}
    return {"description": _PROBLEMS[status], "content": content, **headers}


def _statuses(path: str, method: str, operation: dict[str, Any]) -> list[str]:
    """Return the error statuses that an operation can have, judging by its path, method and body."""
    takes, is_batch = "requestBody" in operation, "202" in operation["responses"]
    is_part = "{id}/" in path  # of a resource, such as its field
    applies = {
        "400": takes,
        "401": path not in HEALTH,
        "403": path not in HEALTH,
        "404": takes or "{id}" in path or any(each["name"] == "after" for each in operation.get("parameters", ())),
        "409": is_part or is_batch,
        "413": is_part or takes,
        "415": takes,
        "429": method == "post" or path.endswith("/events"),
        "507": method != "get" and not is_batch,
    }
    return [status for status in _PROBLEMS if applies.get(status, True)]
