"""The `jupyter_server_config.py` of test servers. It sets no option.

jupyter_client picks a kernel's ports by binding and closing a socket. Until the kernel has started,
the OS can assign such a port to another test process, and the kernel then dies. This keeps each
port reserved as `Server.reserve_port` does.
"""

import socket

from jupyter_client.connect import LocalPortCache

reservations = {}


def reserve_port(cache, ip):
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((ip, 0))
    port = reservation.getsockname()[1]
    reservations[port] = reservation
    return port


def release_port(cache, port):
    if reservation := reservations.pop(port, None):
        reservation.close()


LocalPortCache.find_available_port = reserve_port
LocalPortCache.return_port = release_port
