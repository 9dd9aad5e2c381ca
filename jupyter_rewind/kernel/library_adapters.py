"""Settings adapters for third-party libraries. Each gets its module, and imports nothing."""

from __future__ import annotations

import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any, Callable

from .inline_backend import InlineBackendAdapter

Settings = dict[str, Any]

POLARS_VARIABLE_PREFIXES = (
    *("POLARS_FMT_", "POLARS_TABLE_WIDTH", "POLARS_VERBOSE", "POLARS_WARN_UNSTABLE"),
    *("POLARS_ENGINE_AFFINITY", "POLARS_IDEAL_MORSEL_SIZE", "POLARS_STREAMING_CHUNK_SIZE"),
    "POLARS_MAX_EXPR_DEPTH",
)
"""The environment variables in which `polars.Config` keeps its options."""

# The first plot sets these, and writing them does not switch the backend.
_BACKEND_PARAMETERS = ("backend", "backend_fallback", "interactive")
# `seaborn.set_theme` redefines these colors.
_COLOR_CODES = "bgrmyck"
_POLARS_FORMAT_OPTIONS = (
    *("float_fmt", "float_precision", "thousands_separator", "decimal_separator"),
    "trim_decimal_zeros",
)


class MatplotlibAdapter:
    """`rcParams` and the color codes, which is also all that styles and seaborn's theme set."""

    def read_settings(self, matplotlib: Any) -> Settings:
        # The methods of `RcParams` sort the keys, and resolve the backend.
        settings = dict(dict.items(matplotlib.rcParams))
        for key in _BACKEND_PARAMETERS:
            settings.pop(key, None)
        colors = matplotlib.colors.get_named_colors_mapping()
        return settings | {f"color {code}": colors[code] for code in _COLOR_CODES}

    def write_setting(self, matplotlib: Any, key: str, value: Any) -> None:
        if key.startswith("color "):
            matplotlib.colors.get_named_colors_mapping()[key[-1]] = value
        else:
            matplotlib.rcParams[key] = value


class ColormapAdapter:
    """matplotlib's registered colormaps. Those that an import registers become defaults."""

    def read_settings(self, module: Any) -> Settings:
        """Return each colormap by name. The registry's own lookup would copy it."""
        return dict(module.colormaps._cmaps)

    def write_setting(self, module: Any, key: str, value: Any) -> None:
        """Register the colormap `value` under the name `key`."""
        module.colormaps._cmaps[key] = value

    def delete_setting(self, module: Any, key: str) -> None:
        """Unregister the colormap `key`."""
        del module.colormaps._cmaps[key]


class SeabornAdapter:
    """`seaborn.objects.Plot.config`."""

    def read_settings(self, plot: Any) -> Settings:
        config = getattr(plot.Plot, "config", None)  # New in seaborn 0.13.
        if config is None:
            return {}
        display = {f"display {key}": value for key, value in config.display.items()}
        return dict(dict.items(config.theme)) | display

    def write_setting(self, plot: Any, key: str, value: Any) -> None:
        section, _, name = key.rpartition(" ")
        getattr(plot.Plot.config, section or "theme")[name] = value


class PandasAdapter:
    """`pandas.options`."""

    def read_settings(self, pandas: Any) -> Settings:
        # `get_option` takes microseconds for each key, and warns of deprecated ones.
        return dict(_iter_nested_items(pandas.options.d, ""))

    def write_setting(self, pandas: Any, key: str, value: Any) -> None:
        pandas.set_option(key, value)

    def delete_setting(self, pandas: Any, key: str) -> None:
        pandas.reset_option(key)  # A registered option cannot be removed.


def _iter_nested_items(options: Settings, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        if type(value) is dict:
            yield from _iter_nested_items(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class NumpyAdapter:
    """The print options, and the handling of floating-point errors."""

    def read_settings(self, numpy: Any) -> Settings:
        errors = {f"seterr {kind}": action for kind, action in numpy.geterr().items()}
        return {**numpy.get_printoptions(), **errors}

    def write_setting(self, numpy: Any, key: str, value: Any) -> None:
        if key.startswith("seterr "):
            numpy.seterr(**{key.partition(" ")[2]: value})
        else:  # Each call resets `formatter`, unless it is passed.
            numpy.set_printoptions(**{**numpy.get_printoptions(), key: value})


class ScikitLearnAdapter:
    """`sklearn.set_config`."""

    def read_settings(self, sklearn: Any) -> Settings:
        return dict(sklearn.get_config())

    def write_setting(self, sklearn: Any, key: str, value: Any) -> None:
        sklearn.set_config(**{key: value})


class PolarsAdapter:
    """The number formats of `polars.Config`, which its extension module holds."""

    def read_settings(self, config: Any) -> Settings:
        return {key: getattr(config.plr, f"get_{key}")() for key in _POLARS_FORMAT_OPTIONS}

    def write_setting(self, config: Any, key: str, value: Any) -> None:
        # `Config.set_thousands_separator` can also change the decimal separator.
        getattr(config.plr, f"set_{key}")(None if value == "" else value)


class PolarsEnvironmentAdapter:
    """The other options of `polars.Config`. They can be set before polars is imported."""

    def read_settings(self, _: Any) -> Settings:
        names = (name for name in os.environ if name.startswith(POLARS_VARIABLE_PREFIXES))
        return {name: os.environ[name] for name in names}

    def write_setting(self, _: Any, key: str, value: Any) -> None:
        os.environ[key] = value
        self._reload_variables()

    def delete_setting(self, _: Any, key: str) -> None:
        del os.environ[key]
        self._reload_variables()

    def _reload_variables(self) -> None:
        extension = getattr(sys.modules.get("polars.config"), "plr", None)
        # Older releases read the environment at each use.
        if reload_variables := getattr(extension, "config_reload_env_vars", None):
            reload_variables()


class PlotlyTemplatesAdapter:
    """The default template, and the templates that were added or edited."""

    def read_settings(self, module: Any) -> Settings:
        settings = {"default": module.templates.default}
        for name, template in module.templates.items():
            if template is not module.Lazy and template._props != _read_plotly_template(name):
                settings[f"template {name}"] = template._props
        return settings

    def write_setting(self, module: Any, key: str, value: Any) -> None:
        if key == "default":
            module.templates._default = value  # The template that it names may be written later.
        else:
            module.templates[key.partition(" ")[2]] = value

    def delete_setting(self, module: Any, key: str) -> None:
        name, templates = key.partition(" ")[2], module.templates._templates
        if _read_plotly_template(name) is None:
            del templates[name]
        else:
            templates[name] = module.Lazy


@cache
def _read_plotly_template(name: str) -> object:
    """Return the properties of the built-in template `name`, or None if there is none."""
    if name == "none":
        return {"data": {"scatter": [{"type": "scatter"}]}}
    try:
        return json.loads(pkgutil.get_data("plotly", f"package_data/templates/{name}.json") or "")
    except (OSError, ValueError):
        return None


class AttributeAdapter:
    """Attributes of one member of a module: `keys`, or by default the member's slots."""

    def __init__(self, member: str, *keys: str) -> None:
        self._member, self._keys = member, keys

    def read_settings(self, module: Any) -> Settings:
        owner = getattr(module, self._member)
        return {key: getattr(owner, key) for key in self._keys or owner.__slots__}

    def write_setting(self, module: Any, key: str, value: Any) -> None:
        setattr(getattr(module, self._member), key, value)


def _get_torch_device(torch: Any) -> object:
    """`torch.get_default_device` imports a module, and can create a tensor on the device."""
    state = getattr(torch, "_GLOBAL_DEVICE_CONTEXT", None)
    return getattr(getattr(state, "device_context", state), "device", None)


def _get_matmul_precision(torch: Any) -> object:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # The backends have different precisions.
        return None


class TorchAdapter:
    """Print options, default type and device, gradient mode, determinism and precision."""

    def read_settings(self, torch: Any) -> Settings:
        is_deterministic = torch.are_deterministic_algorithms_enabled()
        only_warns = torch.is_deterministic_algorithms_warn_only_enabled()
        return {
            **vars(torch._tensor_str.PRINT_OPTS),
            "default_dtype": torch.get_default_dtype(),
            "default_device": _get_torch_device(torch),
            "grad_enabled": torch.is_grad_enabled(),
            "num_threads": torch.get_num_threads(),
            "float32_matmul_precision": _get_matmul_precision(torch),
            "deterministic_algorithms": "warn"
            if is_deterministic and only_warns
            else is_deterministic,
            "detect_anomaly": torch.is_anomaly_enabled(),
            "cudnn.benchmark": torch.backends.cudnn.benchmark,
            "cudnn.deterministic": torch.backends.cudnn.deterministic,
        }

    def write_setting(self, torch: Any, key: str, value: Any) -> None:
        if key in vars(torch._tensor_str.PRINT_OPTS):
            setattr(torch._tensor_str.PRINT_OPTS, key, value)
        elif key.startswith("cudnn."):
            setattr(torch.backends.cudnn, key.partition(".")[2], value)
        elif key == "deterministic_algorithms":
            torch.use_deterministic_algorithms(bool(value), warn_only=value == "warn")
        else:
            setter: Callable[[Any], object] = getattr(
                torch.autograd if key == "detect_anomaly" else torch, f"set_{key}"
            )
            setter(value)


LIBRARY_ADAPTERS: dict[str, tuple[str, Any]] = {
    "matplotlib": ("matplotlib", MatplotlibAdapter()),
    "colormaps": ("matplotlib", ColormapAdapter()),
    "InlineBackend": ("IPython.core.interactiveshell", InlineBackendAdapter()),
    "seaborn": ("seaborn._core.plot", SeabornAdapter()),
    "pandas": ("pandas", PandasAdapter()),
    "numpy": ("numpy", NumpyAdapter()),
    "sklearn": ("sklearn", ScikitLearnAdapter()),
    "polars": ("os", PolarsEnvironmentAdapter()),
    "polars.numbers": ("polars.config", PolarsAdapter()),
    "plotly.templates": ("plotly.io._templates", PlotlyTemplatesAdapter()),
    "plotly.renderers": ("plotly.io._renderers", AttributeAdapter("renderers", "default")),
    "plotly.express": ("plotly.express._core", AttributeAdapter("defaults")),
    "torch": ("torch", TorchAdapter()),
}
"""By name, the module that each adapter gets, and the adapter. Stored names contain these names."""
