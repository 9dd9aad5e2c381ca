"""The findings of `doctor`. The fix of a problem follows its first semicolon."""

from jupyter_rewind.diagnostics.core import Code


class DoctorCode(Code):
    """The report, and the checks of the store."""

    ALL_PASSED = "No check failed."
    SOME_FAILED = "{count} failed."
    CHECK_CRASHED = "the check could not run: {error}"
    REINSTALL = (
        "correct the file that it names, or run `pip install --force-reinstall jupyter-rewind`"
    )
    NO_STORE = "{root} has no history yet, and one can be created in {directory}"
    STORE_INTACT = "the history of {root} opens, with {count} in {size}, at {directory}"
    STORE_NOT_WRITABLE = (
        "'{path}' is not a writable part of a store; correct its owner and permissions, or set "
        "RewindSettings.store_dir"
    )
    INDEX_DAMAGED = (
        "the index in {directory} is damaged ({finding}); `rewind verify` shows what it affects"
    )
    PACKS_DAMAGED = (
        "the store in {directory} has lost data from {count}; `rewind verify` shows what it affects"
    )
    STORE_FULL = (
        "the store has {size} and no room for more, so changed files are not covered; free disk "
        "space, run `rewind gc --older-than 7d`, or raise RewindSettings.quota_bytes"
    )
    OPERATION_PENDING = (
        "a restore is in progress or was interrupted; run `rewind list`, which finishes it"
    )
    FAILURES_LOGGED = (
        'the log has {count}, and the newest is "{failure}"; `rewind status` lists them'
    )


class ServerCheckCode(Code):
    """The checks of servers, and of the extension's two parts."""

    NO_SERVER = "no Jupyter server serves this directory, so Rewind works on the store directly"
    SERVER_WORKS = "the server at {url} runs Rewind {version} for {root}"
    STALE_SERVER_FILE = "the server at {url} has exited, and hooks still find it; delete {file}"
    SERVER_OUTDATED = (
        "the server at {url} runs another release of Rewind than this one, {version}; install the "
        "same release in both environments, and restart the server"
    )
    SEE_SERVER_LOG = "see the server's log, and restart it"
    STORES_DIFFER = (
        "the server at {url} stores the history in {store}, where no command looks once it has "
        "stopped; set RewindSettings.store_dir in jupyter_rewind_config.py"
    )
    SERVER_EXTENSION_ENABLED = "the server extension is enabled"
    SERVER_EXTENSION_DISABLED = (
        "the server extension is disabled; set `jupyter_rewind` to true in {file}"
    )
    SERVER_EXTENSION_MISSING = (
        "no configuration file enables the server extension; run `pip install --force-reinstall "
        "jupyter-rewind`"
    )
    NO_LAB = "JupyterLab is not installed, so there is no panel; run `pip install jupyterlab`"
    LAB_NOT_SERVED = (
        "the server serves no JupyterLab (HTTP {status}), so there is no panel; run `pip install "
        "jupyterlab` in its environment, and restart it"
    )
    LAB_UNSUPPORTED = (
        "JupyterLab is {actual}, and the extension is built for {minimum}; run `pip install "
        '"jupyterlab~={minimum}"`'
    )
    LAB_EXTENSION_WORKS = "the JupyterLab extension {version} is enabled in JupyterLab {lab}"
    LAB_EXTENSION_MISSING = (
        "the JupyterLab extension is missing or incomplete; run `pip install --force-reinstall "
        "jupyter-rewind` in JupyterLab's environment"
    )
    LAB_EXTENSION_DISABLED = (
        "{name} is disabled in JupyterLab; run `jupyter labextension enable {name}`"
    )
    LAB_EXTENSION_DISABLED_IN_FILE = (
        "{name} is disabled in JupyterLab; remove it from `disabledExtensions` in {file}"
    )
    LAB_EXTENSION_OUTDATED = (
        "the JupyterLab extension is {actual}, and the Python package {version}; delete the old "
        "copy that `jupyter labextension list` shows, and reinstall jupyter-rewind"
    )


class KernelCheckCode(Code):
    """The checks of installed and running kernels."""

    NO_KERNELSPEC = "no kernel is installed in this environment; run `pip install ipykernel`"
    KERNELSPEC_WORKS = "kernel {name} has Python {python} and ipykernel {ipykernel}"
    KERNELSPEC_NEEDS_SERVER = "{kernel}, and is covered only while a Jupyter server runs it"
    KERNELSPEC_NOT_CHECKED = "kernel {name} is not a local ipykernel, and was not checked"
    KERNELSPEC_BROKEN = (
        "kernel {name} cannot start: {error}; install it again, or run `jupyter kernelspec remove "
        "{name}`"
    )
    PYTHON_TOO_OLD = (
        "kernel {name} has Python {python}, so its variables are not covered; use 3.9 or later"
    )
    IPYKERNEL_UNSUPPORTED = (
        "kernel {name} lacks ipykernel 6 or later; run `{program} -m pip install --upgrade "
        "ipykernel`"
    )
    KERNEL_ANSWERS = "the kernel of {path} answers"
    KERNEL_BUSY = (
        "the kernel of {path} is busy or suspended; run `rewind doctor` again when it is idle"
    )
    KERNEL_NOT_PYTHON = (
        "the kernel of {path} is not Python, so only its cells and files are covered"
    )
    KERNEL_FAILED = (
        "the variables of {path} are not covered: {error}; correct that, and restart the kernel"
    )


class HookCheckCode(Code):
    """The checks of terminal agents' hooks."""

    NO_HOOKS = "no terminal agent has hooks, and this project is configured for none"
    HOOKS_WORK = "the hooks in {file} reach Rewind"
    HOOKS_MISSING = (
        "this project is configured for {agent}, whose prompts are not recorded; run "
        "`rewind install {name}`"
    )
    HOOKS_FAILED = "the hooks in {file} record nothing: {error}"
    REPAIR_HOOKS = "correct {file}, and {reinstall}"
    REINSTALL_FOR_PROJECT = "run `rewind install {name}` in {directory}"
    REINSTALL_FOR_USER = "run `rewind install {name} --user`"
