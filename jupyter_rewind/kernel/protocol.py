"""The messages between the server and a kernel. Both ends always come from one release.

They are Jupyter messages with custom types, so a failing cell does not abort them and they do not
appear in the kernel's history.
"""

PACKAGE = "_jupyter_rewind"
"""The name of this package inside a kernel. Stored pickles refer to it."""

REQUEST = "rewind_request"
"""To the kernel, on the shell channel, queued with cells: an `id`, an `op` and its `args`."""
INLINE_REQUEST = "rewind_lent_request"
"""The same on the control channel. A cell that waits for the server serves it in its thread."""
ANSWER = "rewind_answer"
"""To the kernel, on the control channel: the response to the `NOTICE` with this `id`."""

REPLY = "rewind_reply"
"""To the server: the request's `id`, with a `result` or an `error`."""
PART = "rewind_part"
"""To the server, before a reply: `data` for the pack, in base64, where no disk is shared."""
NOTICE = "rewind_notice"
"""To the server, on IOPub: an `id` and an `event`, which is `lent`, `returned` or `line`."""

REPLACE_CELL = "rewind_replace_cell"
"""To tabs, on IOPub: a cell's `old` and new `source`, since some servers drop reply payloads."""
