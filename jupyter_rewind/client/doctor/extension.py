"""The checks of the server extension and of the JupyterLab extension."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path, jupyter_path
lazy from jupyter_server.extension.config import ExtensionConfigManager
lazy from jupyterlab.commands import get_app_dir
lazy from jupyterlab_server.config import get_federated_extensions, get_page_config

from jupyter_rewind.api.health import VERSION, Check
from jupyter_rewind.client.doctor.checks import report_failure, report_success, report_warning
from jupyter_rewind.client.doctor.server import WorkingServer
from jupyter_rewind.client.remote import RemoteServer
from jupyter_rewind.diagnostics.doctor import ServerCheckCode

type FileReader = Callable[[str], bytes | None]
"""Returns a file of the JupyterLab extension, or None if it is missing."""

_LAB_EXTENSION_NAME = "jupyter-rewind"
_PAGE_CONFIG_PATTERN = re.compile(rb'<script id="jupyter-config-data"[^>]*>(.*?)</script>', re.S)


def check_extension(server: WorkingServer | None) -> Iterator[Check]:
    """Check what `server` sends to a browser or, without one, what this environment would."""
    if server or ExtensionConfigManager(read_config_path=jupyter_config_path()).enabled(
        "jupyter_rewind"
    ):
        yield report_success(ServerCheckCode.SERVER_EXTENSION_ENABLED())
    elif file := _find_deciding_file("jupyter_server_config", "jupyter_rewind"):
        yield report_failure(ServerCheckCode.SERVER_EXTENSION_DISABLED(file=file))
    else:
        yield report_failure(ServerCheckCode.SERVER_EXTENSION_MISSING())
    yield from _check_served_lab(server.remote) if server else _check_installed_lab()


def _find_deciding_file(section: str, key: str) -> Path | None:
    """Return the JSON file of the configuration `section` that sets `key` with highest priority.

    Jupyter's `enable` commands write to one level, which that file may override.
    """
    for directory in jupyter_config_path():
        drop_ins = sorted(Path(directory, f"{section}.d").glob("*.json"), reverse=True)
        for file in (Path(directory, f"{section}.json"), *drop_ins):
            with suppress(OSError):
                if json.dumps(key).encode() in file.read_bytes():
                    return file
    return None


def _report_disabled_plugin(name: str) -> Check:
    if file := _find_deciding_file("labconfig/page_config", name):
        return report_failure(ServerCheckCode.LAB_EXTENSION_DISABLED_IN_FILE(name=name, file=file))
    return report_failure(ServerCheckCode.LAB_EXTENSION_DISABLED(name=name))


def _check_served_lab(remote: RemoteServer) -> Iterator[Check]:
    def read_file(name: str) -> bytes | None:
        status, body = remote.send_http_request(f"lab/extensions/{_LAB_EXTENSION_NAME}/{name}")
        return body if status == 200 else None

    status, page = remote.send_http_request("lab")
    if status == 200 and (match := _PAGE_CONFIG_PATTERN.search(page)):
        page_config = json.loads(match[1])
        yield from _check_lab_extension(page_config, page_config["appVersion"], read_file)
    else:
        yield report_warning(ServerCheckCode.LAB_NOT_SERVED(status=status))


def _check_installed_lab() -> Iterator[Check]:
    def read_file(name: str) -> bytes | None:
        with suppress(OSError, KeyError):
            extension = get_federated_extensions(directories)[_LAB_EXTENSION_NAME]
            return Path(extension["ext_path"], name).read_bytes()
        return None

    if not find_spec("jupyterlab"):
        yield report_warning(ServerCheckCode.NO_LAB())
        return
    directories = jupyter_path("labextensions")
    page_config = get_page_config(directories, str(Path(get_app_dir(), "settings")))
    yield from _check_lab_extension(page_config, metadata.version("jupyterlab"), read_file)


def _check_lab_extension(
    page_config: Mapping[str, Any], lab_version: str, read_file: FileReader
) -> Iterator[Check]:
    scripts = {item["name"]: item["load"] for item in page_config.get("federated_extensions", ())}
    script, manifest = scripts.get(_LAB_EXTENSION_NAME), read_file("package.json")
    if not (script and manifest and read_file(script)):
        yield report_failure(ServerCheckCode.LAB_EXTENSION_MISSING())
        return
    package = json.loads(manifest)
    problems = [
        _report_disabled_plugin(name)
        for name in page_config.get("disabledExtensions", ())
        if name.partition(":")[0] == _LAB_EXTENSION_NAME
    ]
    if _parse_release(version := package["version"]) != _parse_release(VERSION):
        outdated = ServerCheckCode.LAB_EXTENSION_OUTDATED(actual=version, version=VERSION)
        problems.append(report_failure(outdated))
    minimum = _parse_release(package["peerDependencies"]["@jupyterlab/application"])[:2]
    if not minimum <= _parse_release(lab_version) < (minimum[0] + 1,):
        expected = ".".join(map(str, minimum))
        problems.append(
            report_failure(ServerCheckCode.LAB_UNSUPPORTED(actual=lab_version, minimum=expected))
        )
    works = ServerCheckCode.LAB_EXTENSION_WORKS(version=version, lab=lab_version)
    yield from problems or [report_success(works)]


def _parse_release(version: str) -> tuple[int, ...]:
    """Return the first three numbers. Python and npm spell a prerelease differently."""
    return tuple(map(int, re.findall(r"[0-9]+", version)[:3]))
