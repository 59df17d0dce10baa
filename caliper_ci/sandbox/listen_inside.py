"""A helper process, which opens listening sockets inside a box's network namespace and hands them back.

A relay inside each box would cost an interpreter's start, and a skill's `pkill python` would end it. Only a
process with one thread can enter a user namespace, and it cannot leave again, so the helper forks each time.

Standard input is a packet socket. A request is a JSON list of addresses, with the namespace's descriptor.
Each address is answered by a packet that holds its listener; a packet with none holds an error, and ends it.
"""

import ctypes
import fcntl
import json
import os
import socket

NS_GET_USERNS = 0xB701
MAX_PACKET_BYTES = 128 * 1024
BACKLOG = 128
SETNS = ctypes.CDLL(None, use_errno=True).setns


def enter(namespace: int) -> None:
    if SETNS(namespace, 0):
        raise OSError(os.strerror(ctypes.get_errno()))


def answer(channel: socket.socket, request: bytes, network: int) -> None:
    try:
        owner = fcntl.ioctl(network, NS_GET_USERNS)
        if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
            enter(owner)
        enter(network)
        for address, port in json.loads(request):
            listener = socket.create_server((address, port), backlog=BACKLOG)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            socket.send_fds(channel, [b"listening"], [listener.fileno()])
    except OSError as error:
        channel.send(str(error).encode())


def main() -> None:
    channel = socket.socket(fileno=0)
    while True:
        request, descriptors, _, _ = socket.recv_fds(channel, MAX_PACKET_BYTES, 1)
        if not request:
            return
        if os.fork() == 0:
            try:
                answer(channel, request, descriptors[0])
            finally:
                os._exit(0)
        os.close(descriptors[0])
        os.wait()


if __name__ == "__main__":
    main()
