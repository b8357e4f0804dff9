"""What a program written against one surface would miss in another: every removal and narrowing, and no addition."""

import math
from functools import reduce

_FLOORS = "minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"
_CEILINGS = "maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"


def losses(old, new):
    yield from names_lost(old["python"], new["python"])
    yield from names_lost(old["cli"], new["cli"])
    yield from Schemas(old["models"], new["models"]).lost("models", old["models"], new["models"], sent=True)
    yield from routes_lost(old["openapi"], new["openapi"])


def names_lost(old, new):
    for name, was, now in _pairs(old, new):
        if now is None:
            yield f"{name} is gone"
            continue
        yield from (f"{name} no longer offers {what}" for what in was["offers"] if what not in now["offers"])
        yield from (f"{name} now requires {what}" for what in now.get("requires", ()) if what not in was["requires"])


def routes_lost(old, new):
    schemas = Schemas(old, new)
    for route, was, now in _pairs(_operations(old), _operations(new)):
        if now is None:
            yield f"{route} is gone"
            continue
        if was.get("operationId") != now.get("operationId"):
            yield f"{route} is no longer named {was['operationId']}"
        yield from schemas.lost(f"{route} parameters", _parameters(was), _parameters(now), sent=True)
        taken, takes = was.get("requestBody", {}), now.get("requestBody", {})
        if takes.get("required") and not taken.get("required"):
            yield f"{route} now requires a body"
        yield from schemas.content_lost(f"{route} body", taken, takes, sent=True)
        for status, gave, gives in _pairs(was["responses"], now["responses"]):
            if gives is None:
                yield f"{route} no longer answers {status}"
                continue
            gave, gives = _resolved(old, gave), _resolved(new, gives)
            yield from schemas.content_lost(f"{route} {status}", gave, gives, sent=False)
            for header in gave.get("headers", {}).keys() - gives.get("headers", {}).keys():
                yield f"{route} {status} no longer has the header {header}"


class Schemas:
    """Compares parts of two documents. What a program has `sent` may only widen, and what it reads only gain fields."""

    def __init__(self, old, new):
        self._old, self._new = old, new
        self._whole = set()  # the pairs of schemas in which nothing was lost, most of which occur many times

    def content_lost(self, where, old, new, *, sent):
        for media_type, was, now in _pairs(old.get("content", {}), new.get("content", {})):
            if now is None:
                yield f"{where} is no longer {media_type}"
            else:
                yield from self.lost(where, was.get("schema", {}), now.get("schema", {}), sent=sent)

    def lost(self, where, old, new, *, sent):
        pair = repr(old), repr(new), sent
        found = [] if pair in self._whole else list(self._union_lost(where, old, new, sent))
        if not found:
            self._whole.add(pair)
        return found

    def _union_lost(self, where, old, new, sent):
        olds, news = _forms(self._old, old), _forms(self._new, new)
        for was in olds:
            rivals = [list(self._form_lost(where, was, now, sent)) for now in news if _may_stand_for(was, now, sent)]
            yield from min(rivals, key=len, default=[f"{where} can no longer be {_kind(was)}"])
        if not sent and all("type" in was for was in olds):
            for now in news:
                if now.get("type") not in [was["type"] for was in olds]:
                    yield f"{where} can now be {_kind(now)}"

    def _form_lost(self, where, old, new, sent):
        for name, was, now in _pairs(old.get("properties", {}), new.get("properties", {})):
            yield from [f"{where}.{name} is gone"] if now is None else self.lost(f"{where}.{name}", was, now, sent=sent)
        for key in "items", "additionalProperties", "propertyNames", "contentSchema":
            was, now = old.get(key, {}), new.get(key, {})
            if isinstance(was, dict) and isinstance(now, dict) and (was or now):
                yield from self.lost(f"{where}[]", was, now, sent=sent)
        for place, (was, now) in enumerate(zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=False)):
            yield from self.lost(f"{where}[{place}]", was, now, sent=sent)
        required, requires = set(old.get("required", ())), set(new.get("required", ()))
        if sent:
            yield from (f"{where}.{name} is now required" for name in requires - required)
            yield from _constraints_added(where, old, new)
        else:
            yield from (f"{where}.{name} may now be absent" for name in required - requires)


def _constraints_added(where, old, new):
    tighter = [key for key in _FLOORS if new.get(key, -math.inf) > old.get(key, -math.inf)]
    tighter += [key for key in _CEILINGS if new.get(key, math.inf) < old.get(key, math.inf)]
    tighter += [key for key in ("pattern", "format", "multipleOf") if key in new and new[key] != old.get(key)]
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        tighter.append("additionalProperties")
    if "default" in old and old["default"] != new.get("default"):
        tighter.append("default")
    return (f"{where} now has {key} {new.get(key)}, where it had {old.get(key)}" for key in tighter)


def _forms(document, schema):
    """The members of a union, with each value of an enumeration as one of them."""
    schema = _resolved(document, schema)
    rest = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf", "enum")}
    members = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), *({"const": one} for one in schema.get("enum", ()))]
    return [rest | form for member in members for form in _forms(document, member)] or [schema]


def _may_stand_for(old, new, sent):
    types = (old.get("type"), None, "number") if old.get("type") == "integer" else (old.get("type"), None)
    if not sent and "type" not in old:
        return True  # it promised nothing
    return new.get("type") in types and _tag(new) in (_tag(old), None)


def _tag(form):
    return form.get("const", form.get("properties", {}).get("type", {}).get("const"))


def _kind(form):
    return _tag(form) or form.get("type", "anything")


def _resolved(document, node):
    if "$ref" not in node:
        return node
    target = reduce(lambda part, key: part[key], node["$ref"].split("/")[1:], document)
    return target | {key: value for key, value in node.items() if key != "$ref"}


def _operations(document):
    return {f"{verb.upper()} {path}": one for path, verbs in document["paths"].items() for verb, one in verbs.items()}


def _parameters(operation):
    named = {f"{one['in']}.{one['name']}": one for one in operation.get("parameters", ())}
    required = [name for name, one in named.items() if one.get("required")]
    return {"type": "object", "properties": {name: one["schema"] for name, one in named.items()}, "required": required}


def _pairs(old, new):
    return ((key, value, new.get(key)) for key, value in old.items())
