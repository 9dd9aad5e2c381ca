"""Access for the owner's hooks, shell and API to a server with a password or its own certificate.

Jupyter publishes a token in its runtime directory, but nothing for a password or for TLS. This
adds a login cookie and the public certificate, in a file that only the owner can read. The secret
that signs cookies is by default in the same directory, so the file grants nobody new access.
"""

import asyncio
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from jupyter_core.paths import secure_write
from jupyter_server.auth import PasswordIdentityProvider, User
from jupyter_server.serverapp import ServerApp
from tornado.web import RequestHandler, create_signed_value

from jupyter_rewind.client.discovery import get_credentials_path, get_host_header

# Tornado rejects a cookie that is older than 31 days.
_REFRESH_INTERVAL_SECONDS = 3600
# The first match is the server's own certificate. The file may also hold the private key.
_CERTIFICATE_PATTERN = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


async def publish_credentials(server: ServerApp) -> None:
    """Keep the file current until cancelled, if `server` needs one."""
    provider = server.identity_provider
    needs_cookie = isinstance(provider, PasswordIdentityProvider) and (
        provider.auth_enabled and not provider.token
    )
    path = Path(get_credentials_path(server.runtime_dir, os.getpid()))
    staged_path, credentials = path.with_suffix(".new"), {"url": server.connection_url}
    try:
        if certificate_path := (server.ssl_options or {}).get("certfile"):
            match = _CERTIFICATE_PATTERN.search(Path(certificate_path).read_bytes())
            credentials |= {"certificate": match[0].decode()} if match else {}
        while needs_cookie or certificate_path:
            if needs_cookie:
                credentials["cookie"] = _create_login_cookie(server)
            with secure_write(str(staged_path)) as stream:
                json.dump(credentials, stream)
            staged_path.replace(path)
            await asyncio.sleep(_REFRESH_INTERVAL_SECONDS)
    except OSError, RuntimeError:
        server.log.exception("Rewind cannot write %s, so its local clients cannot connect", path)
    finally:
        with suppress(OSError):
            path.unlink()


def _create_login_cookie(server: ServerApp) -> str:
    """Return `NAME=VALUE` as a login would set it. The authorizer still judges its user."""
    provider = server.identity_provider
    request = SimpleNamespace(host=get_host_header(server.connection_url, server.sock))
    name = provider.get_cookie_name(cast(RequestHandler, SimpleNamespace(request=request)))
    user = provider.user_to_cookie(User("jupyter-rewind"))
    return f"{name}={create_signed_value(server.cookie_secret, name, user).decode()}"
