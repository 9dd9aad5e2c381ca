from concurrent.futures import Future
from contextlib import closing
from copy import replace
from unittest.mock import Mock

from jupyter_rewind.api.requests import ForkRequest, SaveRequest
from jupyter_rewind.diagnostics.engine import EngineCode, RestoreCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import create_offline_backends
from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.merge.changes import Skipped


def test_fork_to_directory_seeds_kernels_and_reports_skipped_variables(root):
    stored = Variable("digest", "int", group="group")
    variables = {"x": stored, "broken": stored, "<working directory>": stored}
    variables["lock"] = Variable("digest", "Lock", reason="unpicklable")
    namespaces = {
        "a.ipynb": Namespace("process", variables),
        "dead.ipynb": Namespace(missing="dead"),
        "unstartable.ipynb": Namespace("process"),
    }
    futures = {path: Future() for path in namespaces}
    for path, future in futures.items():
        future.set_result(namespaces[path])
    backends = create_offline_backends(root)
    kernels = Mock(wraps=backends.kernels)
    kernels.capture_namespaces.return_value = futures
    kernels.start_kernel.side_effect = lambda path: path == "copy/a.ipynb"
    kernels.restore_variables.return_value = {"broken": EngineCode.TEXT(text="cannot load")}

    with closing(Engine.open(root, replace(backends, kernels=kernels))) as engine:
        result = engine.run(ForkRequest(engine.run(SaveRequest()).seq, folder="copy"))

    kernels.restore_variables.assert_called_once_with(
        "copy/a.ipynb", namespaces["a.ipynb"], ["x", "broken"]
    )
    assert result.skipped == (
        Skipped("copy/a.ipynb", EngineCode.TEXT(text="unpicklable"), "lock"),
        Skipped("copy/a.ipynb", EngineCode.TEXT(text="cannot load"), "broken"),
        Skipped("copy/dead.ipynb", EngineCode.TEXT(text="dead"), "variables"),
        Skipped("copy/unstartable.ipynb", RestoreCode.KERNEL_NOT_STARTED(), "variables"),
    )
