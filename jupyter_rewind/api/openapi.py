"""The OpenAPI description, derived from the requests and their result types."""

import json
from importlib.metadata import version
from typing import Any

import msgspec

from jupyter_rewind.api.endpoints import REQUEST_TYPES
from jupyter_rewind.api.errors import ErrorResponse


def build_openapi_schema() -> dict[str, Any]:
    """Return the OpenAPI 3.1 document of the REST API."""
    types = [
        ErrorResponse,
        *(
            part
            for request_type in REQUEST_TYPES.values()
            for part in (request_type, request_type.response_type)
        ),
    ]
    (error_schema, *schemas), components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    # Tools that inline references fail on a recursive schema.
    argument_types = components["Diagnostic"]["properties"]["arguments"]["additionalProperties"]
    argument_types["anyOf"][-1] = {"type": "object", "description": "A nested Diagnostic."}
    paths = {}
    for (name, request_type), request_schema, response_schema in zip(
        REQUEST_TYPES.items(), schemas[::2], schemas[1::2], strict=True
    ):
        responses = {
            "200": _describe_json_body(response_schema, "Done."),
            "default": _describe_json_body(error_schema, "Refused or failed."),
        }
        common = {"summary": request_type.__doc__, "responses": responses}
        methods: dict[str, Any] = {
            "post": common | {"requestBody": _describe_json_body(request_schema, "The request.")}
        }
        if request_type.is_read_only:
            fields = components[request_schema["$ref"].rpartition("/")[2]]
            parameters = [
                {
                    "name": key,
                    "in": "query",
                    "required": key in fields["required"],
                    "schema": schema,
                }
                for key, schema in fields["properties"].items()
            ]
            methods["get"] = common | {"parameters": parameters}
        paths[f"/api/rewind/{name}"] = methods
    token = {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "`token TOKEN`",
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "jupyter-rewind", "version": version("jupyter-rewind")},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": token}},
        "security": [{"token": []}],
    }


def _describe_json_body(schema: dict[str, Any], description: str) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


if __name__ == "__main__":
    print(json.dumps(build_openapi_schema(), indent=1))
