"""The distributions of a kernel's environment, their differences, and the commands between them."""

import shlex
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import NamedTuple


@dataclass(frozen=True)
class Distribution:
    """One installed package."""

    version: str
    installed: int = field(default=0, compare=False)
    """In milliseconds since the epoch."""
    url: str | None = None
    """Where it came from, if not from an index."""
    editable: bool = False

    def __str__(self) -> str:
        return self.version


class PackageKey(NamedTuple):
    """A package's normalized name, and the directory on `sys.path` that has it."""

    name: str
    directory: str


@dataclass(frozen=True)
class Environment:
    """The distributions of one kernel at one time."""

    python: str
    sites: tuple[str, ...]
    """The directories that an installer uses without `--target`."""
    directories: dict[str, dict[str, Distribution]]

    def get_distribution(self, key: PackageKey) -> Distribution | None:
        """Return the package `key`, or None if it is not installed."""
        return self.directories.get(key.directory, {}).get(key.name)


def iter_changed_packages(old: Environment, new: Environment, since: float) -> Iterator[PackageKey]:
    """Yield each package that differs. `since` is the time of `old`, in seconds.

    Adding a directory to `sys.path` installs nothing, and removing one uninstalls nothing.
    """
    for directory, distributions in new.directories.items():
        known = old.directories.get(directory)
        for name in distributions | (known or {}):
            if known is None:
                is_changed = distributions[name].installed >= since * 1000
            else:
                is_changed = known.get(name) != distributions.get(name)
            if is_changed:
                yield PackageKey(name, directory)


def iter_install_commands(
    environment: Environment, expected: Iterable[tuple[PackageKey, Distribution | None]]
) -> Iterator[str]:
    """Yield the shell commands that give `environment` the `expected` packages, and no others."""
    operands: dict[tuple[bool, str | None], list[str]] = {}
    for key, distribution in expected:
        target = None if key.directory in environment.sites else key.directory
        requirement = _format_requirement(key.name, distribution) if distribution else [key.name]
        operands.setdefault((bool(distribution), target), []).extend(requirement)
    has_pip = any("pip" in names for names in environment.directories.values())
    python = environment.python
    join = subprocess.list2cmdline if PureWindowsPath(python).drive else shlex.join
    for (is_install, target), words in sorted(operands.items(), key=lambda item: item[0][0]):
        action = "install" if is_install else "uninstall"
        options = ["--no-deps"] * is_install + (["--target", target] if target else [])
        # pip cannot uninstall from a target directory.
        if not has_pip or (target and not is_install):
            yield join(["uv", "pip", action, "--python", python, *options, *words])
        else:
            options += (
                ["--force-reinstall", *["--upgrade"] * bool(target)] if is_install else ["-y"]
            )
            yield join([python, "-m", "pip", action, *options, *words])


def _format_requirement(name: str, distribution: Distribution) -> list[str]:
    if distribution.url and distribution.editable:
        return [f"--editable={distribution.url}"]
    return [f"{name} @ {distribution.url}" if distribution.url else f"{name}=={distribution}"]
