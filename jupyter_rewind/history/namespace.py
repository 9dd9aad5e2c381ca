"""The digests and summaries of a kernel's variables at one time."""

from dataclasses import dataclass, field, replace

from xxhash import xxh3_64_hexdigest


def is_process_state(name: str) -> bool:
    """Return whether `name` is not a variable but process state, like `<working directory>`."""
    return name.startswith("<")


def compute_code_digest(code: str) -> str:
    """Return the digest by which `Variable.cells` identifies a cell's source."""
    return xxh3_64_hexdigest(code.strip().encode(errors="surrogatepass"))


@dataclass(frozen=True)
class Variable:
    """One captured variable."""

    value: str
    """A content digest that is stable across processes, and common to the whole group."""
    summary: str
    """For display, such as `DataFrame 10,000×13`."""
    group: str | None = None
    """Variables of one group share objects and are restored together. None if not stored."""
    reason: str | None = None
    """Why it is not stored."""
    live: bool = False
    """A handle to something outside the kernel, which a restore keeps as it is."""
    incidental: bool = False
    """Whether a change of it never conflicts, as for random state."""
    by_user: bool | None = None
    """Whether the user's cells made its last change. None if that is ambiguous."""
    cells: tuple[str, ...] = ()
    """If `by_user`, the code digest of each of those cells."""
    rerun: bool = False
    """Whether each of `cells` had been run before."""
    own_value: str | None = None
    """In a group of several variables, the `value` that it would have alone."""


@dataclass(frozen=True)
class DatabaseFile:
    """A database file that a kernel holds open."""

    version: str
    """The result of `read_file_version`."""
    modified: float
    """When the file or its log was last written."""
    transaction: str | None = None
    """If a transaction is open, a text that each write in it changes."""
    source: str | None = None
    """If a restore was its last write, its `DatabaseVersion.source`. The bytes differ anyway."""


@dataclass(frozen=True)
class OpenDatabases:
    """What a restore must know of a kernel's connections, apart from their stored content."""

    pid: int
    files: dict[str, DatabaseFile] = field(default_factory=dict)
    """By absolute path."""
    transactions: tuple[str, ...] = ()
    """The names of the in-memory databases that an open transaction keeps from being written."""


@dataclass(frozen=True)
class Namespace:
    """One capture of a kernel."""

    process: str = ""
    """Identifies the kernel process, so a restart changes it."""
    variables: dict[str, Variable] = field(default_factory=dict)
    """Includes process state, under names in angle brackets."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each group, the refs of all its chunks."""
    missing: str | None = None
    """Why no variable was captured: the kernel is dead, busy or not Python."""
    late: str | None = None
    """A note on the running cells that the capture had to wait for."""
    removed: dict[str, bool | None] = field(default_factory=dict)
    """The `by_user` of each variable that was deleted in this process."""
    has_background_code: bool = False
    """Whether a thread or task was inside a function that a cell defined."""
    databases: OpenDatabases | None = None
    packages: tuple[str, ...] = ()
    """The refs of the lists of distributions, as the process started and now. Each is a group."""

    def get_value(self, name: str) -> str | None:
        """Return the digest of the variable `name`, or None unless it is known to exist."""
        variable = self.variables.get(name)
        return (variable.value or None) if variable else None

    def strip_machine_state(self) -> Namespace:
        """Return a copy without the fields that describe the kernel's machine."""
        return replace(self, databases=None, packages=())
