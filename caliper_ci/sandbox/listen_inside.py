"""A helper process, which opens listening sockets inside a box's network namespace and hands them back.

A relay inside each box would cost an interpreter's start, and a skill's `pkill python` would end it.

Standard input is a packet socket. A request is a list of `address:port`, with the namespace's descriptor.
Each address is answered by a packet with its listener. One without a listener is an error, and the last.
"""

import _socket  # `socket` and its imports would make each fork dearer
import ctypes
import fcntl
import os
import sys

NS_GET_USERNS = 0xB701
MAX_PACKET_BYTES = 128 * 1024
DESCRIPTOR_BYTES = 4
BACKLOG = 128
SETNS = ctypes.CDLL(None, use_errno=True).setns


def answer(channel: _socket.socket, request: bytes, *namespaces: int) -> None:
    try:
        for namespace in namespaces:
            if SETNS(namespace, 0):
                raise OSError(os.strerror(ctypes.get_errno()))
        for door in request.split():
            address, port = door.split(b":")
            listener = _socket.socket()
            listener.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            listener.bind((address, int(port)))
            listener.listen(BACKLOG)
            descriptor = listener.fileno().to_bytes(DESCRIPTOR_BYTES, sys.byteorder)
            channel.sendmsg([b"listening"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
            listener.close()
    except OSError as error:
        channel.send(str(error).encode())


def answer_from_a_child(channel: _socket.socket, request: bytes, *namespaces: int) -> None:
    if os.fork() == 0:
        try:
            answer(channel, request, *namespaces)
        finally:
            os._exit(0)
    os.wait()


def main() -> None:
    channel = _socket.socket(fileno=0)
    ours = os.stat("/proc/self/ns/user")
    while True:
        request, attached, _, _ = channel.recvmsg(MAX_PACKET_BYTES, _socket.CMSG_LEN(DESCRIPTOR_BYTES))
        if not request:
            return
        [(_, _, descriptor)] = attached
        network = int.from_bytes(descriptor, sys.byteorder)
        owner = fcntl.ioctl(network, NS_GET_USERNS)
        if os.path.samestat(os.fstat(owner), ours):
            answer(channel, request, network)
        else:  # without root a box has a user namespace too, which no process can leave again
            answer_from_a_child(channel, request, owner, network)
        os.close(owner)
        os.close(network)


if __name__ == "__main__":
    main()
