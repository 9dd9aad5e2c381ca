"""Messages of export and import."""

from jupyter_rewind.diagnostics.core import Code


class ExportCode(Code):
    """Export."""

    EXPORTED = "Exported {count} of {thread} to {path}."
    LINKS_OMITTED = "Links that lead out of the exported directory were left out: {paths}."
    NO_CHECKPOINTS = "thread {thread} has no checkpoints to export; `rewind list` shows the threads"
    FILE_EXISTS = "'{path}' exists (nothing was written); name another file, or pass --force"
    NOT_A_FILE = "'{path}' is not a file; name the bundle, such as analysis.rewind"
    CANNOT_WRITE = "cannot write '{path}': {error}"
    UNKNOWN_EXCLUSION = (
        "no exported checkpoint has '{path}' (nothing was written); check its spelling"
    )
    CREDENTIALS_FOUND = (
        "the history holds a credential: {locations} (nothing was written); leave a file out with "
        "--exclude, or variables with --no-variables, remove a turn with `jupyter rewind forget`, "
        "or pass --allow-credentials if it is no secret"
    )
    OVER_EXPORT_LIMIT = (
        "the history is over the limit of {limit} for a bundle (nothing was written); leave data "
        "out with --exclude or --no-variables"
    )


class ImportCode(Code):
    """Import."""

    IMPORTED = "Imported {count} as thread {thread}. No file was changed."
    IMPORTED_INTO = "Its paths are under {directory}/."
    LATEST_STATE = "`rewind {seq}` restores its files as they were at the export."
    VARIABLES_DROPPED = (
        "Its variables were left out, since loading them runs code. If you trust the sender, "
        "import it with --trust."
    )
    CANNOT_READ = "cannot read '{path}': {error}"
    INVALID_BUNDLE = "'{path}' is not a valid bundle: {reason} (nothing was imported)"
    BUNDLE_TOO_NEW = (
        "the bundle has format {version}, which is newer than this release reads (nothing was "
        "imported); upgrade jupyter-rewind"
    )
    OVER_IMPORT_LIMIT = "the bundle is over the limit of {limit} (nothing was imported)"
    OVER_QUOTA = (
        "the store has no room for the bundle (nothing was imported); run `rewind gc`, or raise "
        "the quota"
    )


class DefectCode(Code):
    """Why a bundle is invalid."""

    ARCHIVE_DAMAGED = "it is cut short, damaged or no zip file ({error})"
    NOT_A_REGULAR_FILE = "it is not a regular file"
    UNEXPECTED_MEMBER = "it has the unexpected member {name}"
    MANIFEST_MALFORMED = "its manifest is malformed ({error})"
    HASH_MISMATCH = "chunk {index} does not match its hash"
    HASH_COLLISION = "chunk {index} has the hash of other stored data"
    UNSAFE_PATH = "the path {path} is malformed, leads outside the workspace, or is protected"
    UNSAFE_LINK = "the link {path} leads outside the workspace, or to a protected path"
    BROKEN_REFERENCE = "it refers to a {kind} that it does not have"
    TREE_INCONSISTENT = "{path} has entries, and is not a directory"
    RECORD_MALFORMED = "a {kind} in it is malformed"
