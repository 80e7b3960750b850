"""The JSON Schema of a marker, for editors. `make generated` writes it to docs/isolate.schema.json."""

import json
from typing import Any

from autoiso.rules import schema
from autoiso.rules.schema import Item, Shape

Json = dict[str, Any]


def _item(item: Item) -> Json:
    if item.pattern:
        return {"type": "string", "pattern": f"^(?:{item.pattern})$"}
    return {"type": "integer", "minimum": 1, "maximum": schema.MAX_PORT}


def _value(shape: Shape) -> Json:
    forms: list[Json] = []
    if shape.words:
        forms.append({"enum": list(shape.words)})
    if shape.item and shape.table:
        names = {"pattern": f"^{schema.VARIABLE_NAME}$"}
        forms.append({"type": "object", "propertyNames": names, "additionalProperties": _item(shape.item)})
    elif shape.item:
        forms.append({"type": "array", "items": _item(shape.item)})
    return {"description": shape.meaning} | (forms[0] if len(forms) == 1 else {"anyOf": forms})


def _table() -> Json:
    return {"type": "object", "additionalProperties": False, "properties": {}}


def render() -> str:
    top: Json = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An autoiso marker (.isolate)",
    } | _table()
    for key, shape in schema.MARKER.items():
        table = top["properties"].setdefault(key.section, _table()) if key.section else top
        table["properties"][key.word] = _value(shape)
    return json.dumps(top, indent=2)


if __name__ == "__main__":
    print(render())
