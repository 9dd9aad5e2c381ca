"""`Diagnostic`, the base class of catalogs, and the formatter."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from importlib import import_module


@dataclass(frozen=True)
class Diagnostic:
    """An error, note or reason as data. `str()` formats it in English."""

    code: str
    """`AREA.NAME`, where AREA is a catalog module of this package."""
    arguments: dict[str, str | int | Diagnostic] = field(default_factory=dict)

    @property
    def template(self) -> str:
        """The English text with its placeholders."""
        template = get_templates(self.code.partition(".")[0]).get(self.code)
        # A server of a later release can send a code that this client lacks.
        return template or " ".join([self.code, *(f"{name}={{{name}}}" for name in self.arguments)])

    def __str__(self) -> str:
        return self.template.format_map(self.arguments)

    def __hash__(self) -> int:
        return hash((self.code, *self.arguments.values()))


class Code(Enum):
    """A catalog. Each value is an English template with plain `{name}` placeholders."""

    @property
    def id(self) -> str:
        """The `code` of this member's diagnostics."""
        return f"{type(self).__module__.rpartition('.')[2]}.{self.name.lower()}"

    def __call__(self, **arguments: object) -> Diagnostic:
        """Return a diagnostic. An argument that is not an int or a diagnostic becomes text."""
        return Diagnostic(
            self.id, {name: _convert_argument(value) for name, value in arguments.items()}
        )


@cache
def get_templates(area: str) -> dict[str, str]:
    """Return the template of each code in the catalog module `area`."""
    with suppress(ModuleNotFoundError):
        import_module(f"{__package__}.{area}")
    return {
        member.id: member.value
        for catalog in Code.__subclasses__()
        if catalog.__module__ == f"{__package__}.{area}"
        for member in catalog
    }


def _convert_argument(value: object) -> str | int | Diagnostic:
    if isinstance(value, Exception):
        value = getattr(value, "diagnostic", value)
    return value if isinstance(value, Diagnostic) or type(value) is int else str(value)
