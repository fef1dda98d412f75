"""`oplt` in a page's shell: hands its arguments and streams to a process with the kernels loaded.

It uses only the standard library, so it starts in milliseconds where the command takes seconds.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(json.dumps([sys.argv[2:], os.getcwd(), dict(os.environ)]).encode())
        connection.shutdown(socket.SHUT_WR)
        sys.exit(int(connection.recv(16) or 1))
