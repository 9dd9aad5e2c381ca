"""Configuring Rewind as a user would, in the test's own Jupyter directory."""

import json
import os
from pathlib import Path


def get_config_path(extension):
    directory = Path(os.environ["JUPYTER_CONFIG_DIR"])
    directory.mkdir(parents=True, exist_ok=True)
    return directory / f"jupyter_rewind_config.{extension}"


def write_settings(**settings):
    get_config_path("json").write_text(json.dumps({"RewindSettings": settings}))
