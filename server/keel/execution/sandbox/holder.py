"""Keeps a network namespace alive, and hands Keel sockets that belong to it.

This is a program of its own. Standard input is a socket to Keel. The holder first sends its process
id. It then answers each byte, an address family, with a new TCP socket, until Keel is gone.
"""

import os
import socket
import sys

assert sys.platform == "linux"


def main() -> None:
    keel = socket.socket(fileno=0)
    keel.sendall(b"%d" % os.getpid())
    while request := keel.recv(1):
        try:
            made = socket.socket(request[0])
        except OSError:  # The system has no IPv6.
            keel.sendall(b"-")
            continue
        with made:
            socket.send_fds(keel, [b"+"], [made.fileno()])


if __name__ == "__main__":
    main()
