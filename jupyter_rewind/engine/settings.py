"""Settings. The server, the CLI and the Python API read the same files."""

import os
from pathlib import Path

from jupyter_core.paths import jupyter_config_path
from traitlets.config import Config

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.engine.configuration import merge_configs, read_config_files, read_settings
from jupyter_rewind.engine.setting_fields import SettingFields
from jupyter_rewind.errors import RewindError

CONFIG_FILE_STEM = "jupyter_rewind_config"
_RETENTION_LIMITS = (
    "max_checkpoints",
    "max_runs",
    "max_days",
    "quota_bytes",
    "quota_share",
    "min_free_bytes",
)


class RewindSettings(SettingFields):
    """The settings in effect. Without a configuration file, loading them does not use traitlets."""

    config: Config | None = None
    """The configuration that they are from, which has the sections of other classes too."""

    @property
    def stores_directory(self) -> Path:
        """`store_dir` as an absolute path."""
        return Path(self.store_dir).expanduser().resolve()

    def apply_server_config(self, config: Config) -> dict[str, int | float]:
        """Apply a server's configuration, and return the retention limits that it changed."""
        before = {name: getattr(self, name) for name in _RETENTION_LIMITS}
        self._apply_config(config)
        return {
            name: new for name in _RETENTION_LIMITS if (new := getattr(self, name)) != before[name]
        }

    @classmethod
    def load(cls) -> RewindSettings:
        """Return the settings in Jupyter's configuration files."""
        settings = cls()
        try:
            if locations := _find_config_files():
                settings._apply_config(read_config_files(locations))
        except Exception as error:
            raise RewindError(EngineCode.CONFIG_UNREADABLE(error=error)) from error
        return settings

    def _apply_config(self, config: Config) -> None:
        vars(self).update(read_settings(config))
        self.config = merge_configs(self.config, config)


def _find_config_files() -> list[tuple[str, str]]:
    """Return the directory and name of each configuration file, from the lowest priority up."""
    directories = jupyter_config_path()[::-1]
    return [
        (directory, name)
        for stem in ("jupyter_config", CONFIG_FILE_STEM)
        for directory in directories
        for name in (f"{stem}.py", f"{stem}.json")
        if os.path.isfile(os.path.expandvars(os.path.expanduser(os.path.join(directory, name))))
    ]
