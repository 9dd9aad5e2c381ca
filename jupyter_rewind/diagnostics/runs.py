"""Messages about the user's cell runs, and about kernels that no server manages."""

from jupyter_rewind.diagnostics.core import Code


class RunCode(Code):
    """The results and refusals of `undo-run` and `resume`."""

    UNDONE = "Took back {runs} in {notebook}: {changes}."
    UNDO_PREVIEW = "Taking back {runs} in {notebook} would restore: {changes}."
    ONE_RUN = 'the run of "{title}"'
    SEVERAL_RUNS = '{count} runs, from "{title}" on,'
    RESUMED = "Loaded the capture of {notebook} from {time}: {changes}."
    RESUME_PREVIEW = "Loading the capture of {notebook} from {time} would restore: {changes}."
    DEFINED_SINCE = "Defined since the restart, and kept: {names}."
    RUNS_GROUPED = (
        "{count} runs go back together, since they ran with no capture between them: {titles}; "
        "pass --confirm to take them all back"
    )
    COUNT_INVALID = "count must be at least 1, not {count}"
    NO_RUNS = "no cell run is recorded in {location} (nothing was changed)"
    RECORDING_OFF = "cell runs are not recorded; set RewindSettings.record_runs to true"
    TOO_FEW_RUNS = "{notebook} has {available} to take back, not {count} (nothing was changed)"
    CELL_HAS_NO_RUN = "cell {cell} of {notebook} has no run to take back (nothing was changed)"
    RUN_NOT_FOUND = "run {number} has expired, or is already taken back (nothing was changed)"
    KERNEL_BUSY = (
        "a cell is running in {notebook} (nothing was changed); wait for it or interrupt it"
    )
    VARIABLES_UNREADABLE = (
        "cannot read the current variables of {notebook}: {reason} (nothing was changed)"
    )
    NOTHING_TO_RESUME = "{location} has no variables from before a restart that are missing now"
    VARIABLES_EXPIRED = "the capture before the run has expired"
    VARIABLE_SHARED = "an agent's cell may have changed it too, with no capture between the two"
    FILE_NOT_READ = "the run wrote it before its earlier content was stored"
    FILE_AMBIGUOUS = "an agent, an editor or git may have written it while the cell ran"
    FILE_CHANGED_BETWEEN = "something else changed it between the runs"
    RECORDING_FAILED = "cannot record the cell runs of {path}: {error}"


class EndpointCode(Code):
    """Why a registered kernel served no request."""

    UNRESPONSIVE = "the kernel does not answer"
    CAPTURE_SUPERSEDED = "a cell ran before they could be stored"
