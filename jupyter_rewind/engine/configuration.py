"""Reading and validating Jupyter's configuration with traitlets."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import MISSING, fields
from typing import Any

import traitlets
from traitlets.config import Config, Configurable
from traitlets.config.loader import ConfigFileNotFound, JSONFileConfigLoader, PyFileConfigLoader

from jupyter_rewind.engine.setting_fields import SettingFields

_TRAIT_BY_TYPE: dict[object, Callable[..., Any]] = {
    str: traitlets.Unicode,
    int: traitlets.Int,
    float: traitlets.Float,
    bool: traitlets.Bool,
    bool | None: traitlets.Bool,
    Callable[[str], str | None] | None: traitlets.Callable,
}


def _create_configurable() -> type[Configurable]:
    namespace: dict[str, Any] = {"__module__": __name__}
    for setting in fields(SettingFields):
        default = traitlets.Undefined if setting.default is MISSING else setting.default
        namespace[setting.name] = _TRAIT_BY_TYPE[setting.type](
            default, allow_none=default is None, **setting.metadata
        ).tag(config=True)
        if (factory := setting.default_factory) is not MISSING:
            namespace[f"_{setting.name}_default"] = lambda _, factory=factory: factory()
    # The name of the class is that of its section in a configuration file.
    return type("RewindSettings", (Configurable,), namespace)


SettingTraits = _create_configurable()
"""A `Configurable` with one trait for each of the `SettingFields`."""


def read_config_files(locations: Iterable[tuple[str, str]]) -> Config:
    """Return the merged content of the files at each (directory, name). A later one overrides."""
    config = Config()
    for directory, name in locations:
        loader = JSONFileConfigLoader if name.endswith(".json") else PyFileConfigLoader
        with suppress(ConfigFileNotFound):
            config.merge(loader(name, directory).load_config())
    return config


def merge_configs(*configs: Config | None) -> Config:
    """Return the union of `configs`, in which a later one overrides."""
    merged = Config()
    for config in filter(None, configs):
        merged.merge(config)
    return merged


def read_settings(config: Config) -> dict[str, Any]:
    """Return the settings that `config` names. Raise `TraitError` if a value is invalid."""
    traits, section = SettingTraits(config=config), config[SettingTraits.__name__]
    return {
        name: getattr(traits, name) for name in traits.trait_names(config=True) if name in section
    }
