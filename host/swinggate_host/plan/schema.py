"""The gateway file's JSON Schema, for editors, from the classes that check it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from swinggate_host.adapters import TYPES, settings_class
from swinggate_host.gateway_file import Header
from swinggate_host.model.boards import board_names
from swinggate_host.model.settings import Settings


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a default held as a Fraction is not how a user would write it."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        inner = self.generate_inner(schema["schema"])
        return inner | {"default": schema["default"]} if isinstance(schema.get("default"), str | int) else inner

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def gateway_schema() -> dict[str, Any]:
    classes = {role: [settings_class(role, name) for name in names] for role, names in TYPES.items()}
    models: list[type[Settings]] = [Header, *(model for each in classes.values() for model in each)]
    references, found = models_json_schema([(model, "validation") for model in models], schema_generator=_ForToml)
    definitions = found["$defs"]
    top = definitions.pop("Header")
    top["properties"]["board"]["enum"] = board_names()
    for role, own in classes.items():
        choices = [references[model, "validation"] for model in own]
        top["properties"][role] = {"type": "array", "items": {"anyOf": choices}}
        for choice in choices:
            # A collection's children may give what its own table leaves out.
            table = definitions[choice["$ref"].rpartition("/")[2]]
            table["anyOf"] = [{"required": table["required"]}, {"required": ["each"]}]
            table["required"] = ["type"]
    about = {"title": "Swinggate gateway file", "description": "One gateway.", "required": ["name", "input"]}
    return {"$schema": GenerateJsonSchema.schema_dialect, **top, **about, "$defs": definitions}
