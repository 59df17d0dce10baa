"""This machine's own addresses and ports."""

import ipaddress
import socket

import psutil

from caliper_ci.network.hosts import Address


def own_addresses() -> frozenset[Address]:
    """Returns the addresses of every interface. A public one would lead a box past the firewall."""
    found = set()
    for entries in psutil.net_if_addrs().values():
        for entry in entries:
            if entry.family in (socket.AF_INET, socket.AF_INET6):
                found.add(ipaddress.ip_address(entry.address.partition("%")[0]))
    return frozenset(found)


def listening_ports() -> set[int]:
    try:
        connections = psutil.net_connections("tcp")
    except psutil.AccessDenied:  # on macOS, where no box has a loopback of its own
        return set()
    return {each.laddr.port for each in connections if each.laddr and each.status == psutil.CONN_LISTEN}
