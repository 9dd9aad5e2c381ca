"""The methods of `Rewind` that move a thread between machines."""

from collections.abc import Iterable
from pathlib import Path

from jupyter_rewind.api.bundles import BundleResult, ExportRequest, ImportRequest
from jupyter_rewind.client.base import ClientBase, StrPath


class BundleMethods(ClientBase):
    """`export_history` and `import_history`. A relative path starts from the client's directory."""

    def export_history(
        self,
        path: StrPath,
        *,
        overwrite: bool = False,
        variables: bool = True,
        exclude: StrPath | Iterable[StrPath] = (),
        allow_credentials: bool = False,
    ) -> BundleResult:
        """Write the thread's checkpoints to the bundle `path`.

        Raises `RewindError`, and writes nothing, if they hold a credential or `path` exists.
        """
        excluded = (
            exclude if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude]
        )
        request = ExportRequest(
            self._resolve_bundle_path(path),
            self.thread,
            overwrite=overwrite,
            variables=variables,
            exclude=tuple(map(self._resolve_bundle_path, excluded)),
            allow_credentials=allow_credentials,
        )
        return self._run(request)

    def import_history(self, path: StrPath, trust: bool = False) -> BundleResult:
        """Add the thread in the bundle `path` to the history, and change no file.

        Without `trust`, its variables and the trust of its outputs are dropped.
        """
        directory = self._connection.relative_directory
        return self._run(ImportRequest(self._resolve_bundle_path(path), trust, directory))

    def _resolve_bundle_path(self, path: StrPath) -> str:
        return str(self._connection.directory / Path(path).expanduser())
