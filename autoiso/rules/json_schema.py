"""The JSON Schema of a marker, for editors. `make generated` writes it to docs/isolate.schema.json."""

import json
from typing import Any

from autoiso.rules import schema
from autoiso.rules.keys import Key
from autoiso.rules.schema import Item, Shape

type Json = dict[str, Any]


def _item(item: Item) -> Json:
    text = {"type": "string", "pattern": f"^(?:{item.pattern})$"}
    number = {"type": "integer", "minimum": item.numbers[0], "maximum": item.numbers[-1]}
    return text if not item.accepts(item.numbers[0]) else {"anyOf": [number, text]} if item.pattern else number


def _value(shape: Shape) -> Json:
    forms: list[Json] = []
    if shape.words:
        forms.append({"enum": list(shape.words)})
    if shape.item and shape.table:
        names = {"pattern": f"^{schema.VARIABLE_NAME}$"}
        forms.append({"type": "object", "propertyNames": names, "additionalProperties": _item(shape.item)})
    elif shape.item:
        forms.append(_item(shape.item) if shape.single else {"type": "array", "items": _item(shape.item)})
    return {"description": shape.meaning} | (forms[0] if len(forms) == 1 else {"anyOf": forms})


def _table() -> Json:
    return {"type": "object", "additionalProperties": False, "properties": {}}


def _api_keys(shape: Shape) -> Json:
    fields = _table() | {"properties": {name: _value(each) for name, each in schema.KEY_FIELDS.items()}}
    return {"description": shape.meaning, "type": "object", "additionalProperties": fields}


def render() -> str:
    top: Json = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An autoiso marker (.isolate)",
    } | _table()
    for key, shape in schema.MARKER.items():
        table = top["properties"].setdefault(key.section, _table()) if key.section else top
        table["properties"][key.word] = _api_keys(shape) if key is Key.API_KEY else _value(shape)
    return json.dumps(top, indent=2)


if __name__ == "__main__":
    print(render())
