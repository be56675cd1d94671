"""The workloads. Each returns its figures by name."""

import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from benchmarks.gateway.contenders import NAME, OURS, nginx_command, write_policy
from benchmarks.gateway.track import Track
from tests.gateway_proxy.namespaces import BOB, SITE

IDLE_CONNECTIONS = 5000
Figures = dict[str, float]


def _hello_load(track: Track, size: int, at_once: int, seconds: int) -> tuple[list[float], float]:
    program = str(track.folder.parent / "hello_load")
    with track.running(track.network.outside, [program, "origin", "443", str(size)], 443):
        target, hello = track.target, track.folder / "hello"
        output, cpu_s = track.load(program, "client", target, 443, hello, size, at_once, seconds)
    return [float(word) for word in output.split()], cpu_s


def connections(track: Track, seconds: int) -> Figures:
    (complete, failed, _, took_s), cpu_s = _hello_load(track, 1000, 64, seconds)
    return {
        "New TLS connections/s": complete / took_s,
        "CPU µs/connection": cpu_s / complete * 1e6,
        "Failed connections": failed,
    }


def bulk(track: Track, seconds: int) -> Figures:
    (_, _, received, took_s), cpu_s = _hello_load(track, 10**12, 4, seconds)
    return {"Bulk Gbit/s": received * 8 / took_s / 1e9, "Bulk CPU s/GB": cpu_s / received * 1e9}


def http(track: Track, seconds: int) -> Figures:
    site = f"""http {{ access_log off; keepalive_requests 100000000;
        server {{ listen 80; return 200 "{"x" * 1000}"; }} }}"""
    with track.running(track.network.outside, nginx_command(track.folder, "site", site), 80):
        url = f"http://{track.target}/"
        output, _ = track.load("wrk", "-t1", "-c32", f"-d{seconds}s", "-H", f"Host: {NAME}", url)
    assert "Non-2xx" not in output, output
    return {"HTTP requests/s": _number(r"Requests/sec:", output)}


def dns(track: Track, seconds: int) -> Figures:
    queries = track.folder / "queries"
    queries.write_text(f"{NAME} A\n")
    output, cpu_s = track.load(
        "dnsperf", "-s", track.target, "-d", queries, "-l", seconds, "-q", 64
    )
    assert re.search(r"NOERROR \d+ \(100.00%\)", output), output
    return {
        "Cached DNS answers/s": _number("Queries per second:", output),
        "CPU µs/answer": cpu_s / _number("Queries completed:", output) * 1e6,
    }


def idle(track: Track, seconds: int) -> Figures:
    with ExitStack() as sockets:
        with track.network.outside.entered():
            site = sockets.enter_context(socket.create_server((SITE, 443)))
        site.settimeout(10)
        peers = []
        for _ in range(IDLE_CONNECTIONS):
            peers.append(sockets.enter_context(track.connect()))
            far = sockets.enter_context(site.accept()[0])
            far.sendall(far.recv(9999))
            assert peers[-1].recv(9999)
        figures = {"MB with 5,000 idle connections": track.process.memory_info().rss / 1e6}
        if track.contender is OURS:
            figures["ms to cut those 5,000"] = _time_removal(track, peers)
    return figures


def flood(track: Track, seconds: int) -> Figures:
    """How long a neighbour waits for a reply while one computer opens 2,000 connections at once."""
    waits_ms = []
    program, hello = str(track.folder.parent / "hello_load"), track.folder / "hello"
    origin = [program, "origin", "443", "1000"]
    with track.running(track.network.outside, origin, 443), ThreadPoolExecutor() as pool:
        load = pool.submit(
            track.load, program, "client", track.target, 443, hello, 1000, 2000, seconds
        )
        while not load.done():
            started = time.monotonic()
            with track.connect(BOB) as peer:
                assert peer.recv(1)
            waits_ms.append((time.monotonic() - started) * 1000)
            time.sleep(0.02)
        load.result()
    return {"Neighbour's worst wait in a flood, ms": max(waits_ms)}


def _time_removal(track: Track, peers: list[socket.socket]) -> float:
    write_policy(track.folder, [])
    started = time.monotonic()
    track.process.send_signal(signal.SIGHUP)
    for peer in peers:
        with suppress(ConnectionResetError):
            assert not peer.recv(1)
    took_s = time.monotonic() - started
    write_policy(track.folder, [NAME])
    track.process.send_signal(signal.SIGHUP)
    time.sleep(0.2)
    return took_s * 1000


def _number(label: str, output: str) -> float:
    return float(output.partition(label)[2].split()[0])


# Memory comes first, before other work has grown anyone's heap.
MEASURES = {
    "idle": (443, idle),
    "connections": (443, connections),
    "bulk": (443, bulk),
    "flood": (443, flood),
    "http": (80, http),
    "dns": (53, dns),
}
