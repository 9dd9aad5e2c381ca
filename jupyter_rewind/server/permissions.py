"""The permissions that REST requests and the tab socket need from Jupyter's authorizer."""

from collections.abc import Iterable

from jupyter_core.utils import ensure_async
from jupyter_server.base.handlers import JupyterHandler
from tornado.web import HTTPError

from jupyter_rewind.diagnostics.server import ServerCode

type Permission = tuple[str, str]
"""An action and a resource."""

READ_PERMISSIONS = [("read", "rewind"), ("read", "contents")]
# A snapshot runs code in kernels, and a restore writes files.
WRITE_PERMISSIONS = [
    *READ_PERMISSIONS,
    ("write", "rewind"),
    ("write", "contents"),
    ("execute", "kernels"),
]


async def find_missing_permission(
    handler: JupyterHandler, permissions: Iterable[Permission]
) -> Permission | None:
    """Return the first of `permissions` that the authorizer denies the current user."""
    for action, resource in permissions:
        allowed = handler.authorizer.is_authorized(handler, handler.current_user, action, resource)
        if not await ensure_async(allowed):
            return action, resource
    return None


async def require_permissions(handler: JupyterHandler, permissions: Iterable[Permission]) -> None:
    """Raise HTTP 403 unless the current user has all `permissions`."""
    if missing := await find_missing_permission(handler, permissions):
        action, resource = missing
        raise HTTPError(403, str(ServerCode.PERMISSION_DENIED(action=action, resource=resource)))
