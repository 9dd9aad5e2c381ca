"""Export and import through a server, which reads and writes only inside its workspace."""

import shutil
from copy import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from jupyter_rewind.api.bundles import BundleResult, ExportRequest, ImportRequest
from jupyter_rewind.client.remote import RemoteServer
from jupyter_rewind.diagnostics.bundles import ExportCode, ImportCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.engine.bundles.output_file import check_export_target, create_file
from jupyter_rewind.errors import RewindError


def run_bundle_request(
    server: RemoteServer, request: ExportRequest | ImportRequest
) -> BundleResult:
    """Run `request`. A bundle outside the workspace passes through a temporary copy inside it."""
    if "\0" in request.path or (path := (server.root / request.path).resolve()).is_relative_to(
        server.root
    ):
        return server.run(request)
    try:
        # Snapshots ignore a name that starts with `.~`.
        with TemporaryDirectory(prefix=".~", dir=server.root) as directory:
            copy = Path(directory, path.name or "bundle")
            if isinstance(request, ImportRequest):
                shutil.copyfile(path, copy)
                return _replace_path(server.run(replace(request, path=str(copy))), path)
            check_export_target(path, overwrite=request.overwrite)
            result = server.run(replace(request, path=str(copy)))
            with copy.open("rb") as source, create_file(path, overwrite=request.overwrite) as file:
                shutil.copyfileobj(source, file)
            return _replace_path(result, path)
    except OSError as error:
        code = (
            ImportCode.CANNOT_READ
            if isinstance(request, ImportRequest)
            else ExportCode.CANNOT_WRITE
        )
        raise RewindError(code(path=path, error=error.strerror or error)) from error


def _replace_path(result: BundleResult, path: Path) -> BundleResult:
    arguments = {
        name: str(path) if name == "path" else v for name, v in result.headline.arguments.items()
    }
    return replace(result, headline=Diagnostic(result.headline.code, arguments), path=str(path))
