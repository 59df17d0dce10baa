"""This machine's own addresses and ports."""

import socket

import psutil

from caliper_ci.network.hosts import Address, as_address


def own_addresses() -> frozenset[Address]:
    """One of them may be public, and would lead past the firewall to every service here."""
    entries = (entry for interface in psutil.net_if_addrs().values() for entry in interface)
    spelled = (entry.address for entry in entries if entry.family in (socket.AF_INET, socket.AF_INET6))
    return frozenset(filter(None, (as_address(text.partition("%")[0]) for text in spelled)))


def listening_ports() -> set[int]:
    try:
        connections = psutil.net_connections("tcp")
    except psutil.AccessDenied:  # on macOS, where no box has a loopback of its own
        return set()
    return {each.laddr.port for each in connections if each.laddr and each.status == psutil.CONN_LISTEN}
