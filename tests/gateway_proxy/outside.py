"""A resolver and sites that note everything which reaches them."""

import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass

import dns.flags
import dns.message
import dns.query
import dns.rcode
import dns.rrset
import h11

from tests.gateway_proxy.namespaces import OTHER_SITE, PRIVATE_SITE, RESOLVER, SITE

ZONE = {
    "other.example.com.": [OTHER_SITE],
    "private.example.com.": [PRIVATE_SITE],
    "flaky.example.com.": ["203.0.113.53", SITE],
    "closed.example.com.": ["203.0.113.53"],
    "big.example.com.": [SITE] + [f"203.0.113.{last}" for last in range(100, 220)],
}
ALIASES = {"alias.example.com.": "edge.cdn.example.net."}


@dataclass
class Arrival:
    source: str
    address: str
    port: int
    received: bytes = b""
    ended: str | None = None


def spawn(target, *arguments):
    def run():
        with suppress(OSError, EOFError, h11.ProtocolError):
            target(*arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


class Outside:
    """Port 443 echoes, and port 80 is an h11 server, unless a test sets `script`."""

    def __init__(self, namespace):
        self.arrivals, self.queries, self.script = [], [], None
        self._sockets = []
        with namespace.entered():
            for address in (SITE, OTHER_SITE, PRIVATE_SITE):
                for port in (22, 80, 443, 8080):
                    self._listen(address, port, self._serve_site)
            self._listen(RESOLVER, 53, self._serve_dns_stream)
            datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind((RESOLVER, 53))
        self._sockets.append(datagrams)
        spawn(self._serve_dns_datagrams, datagrams)

    def forget(self):
        self.arrivals, self.queries, self.script = [], [], None

    def asked_names(self):
        return [str(query.question[0].name).rstrip(".") for query, _ in self.queries]

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _listen(self, address, port, serve):
        listener = socket.create_server((address, port), backlog=1024)
        self._sockets.append(listener)

        def accept():
            while True:
                spawn(serve, listener.accept()[0])

        spawn(accept)

    def _serve_site(self, peer):
        with peer:
            arrival = Arrival(peer.getpeername()[0], *peer.getsockname())
            self.arrivals.append(arrival)
            try:
                if self.script:
                    self.script(peer)
                elif arrival.port == 80:
                    _serve_http(peer, arrival)
                else:
                    while data := peer.recv(1 << 20):
                        arrival.received += data[: max(0, 100_000 - len(arrival.received))]
                        peer.sendall(data)
                arrival.ended = "closed"
            except (ConnectionError, ssl.SSLError):
                arrival.ended = "reset"

    def _serve_dns_stream(self, peer):
        with peer:
            query, _ = dns.query.receive_tcp(peer)
            dns.query.send_tcp(
                peer, self._answer(query, peer.getpeername()[0]).to_wire(max_size=9999)
            )

    def _serve_dns_datagrams(self, datagrams):
        while (received := datagrams.recvfrom(4096))[0]:
            query = dns.message.from_wire(received[0])
            response = self._answer(query, received[1][0])
            if not str(query.question[0].name).endswith("silent.example.com."):
                wire = response.to_wire(max_size=1232, prefer_truncation=True, want_shuffle=False)
                datagrams.sendto(wire, received[1])

    def _answer(self, query, source):
        self.queries.append((query, source))
        name = str(query.question[0].name)
        response = dns.message.make_response(query, recursion_available=True)
        if name in ALIASES:
            response.answer.append(dns.rrset.from_text(name, 60, "IN", "CNAME", ALIASES[name]))
        elif name.startswith("missing."):
            response.set_rcode(dns.rcode.NXDOMAIN)
        else:
            response.answer.append(
                dns.rrset.from_text(name, 60, "IN", "A", *ZONE.get(name, [SITE]))
            )
        return response


def _serve_http(peer, arrival):
    """Answers with the site's address and the request's body; /chunked leaves out the length."""
    http = h11.Connection(h11.SERVER)
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                peer.sendall(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            data = peer.recv(1 << 20)
            arrival.received += data[: max(0, 100_000 - len(arrival.received))]
            http.receive_data(data)
        elif isinstance(event, h11.Request):
            request, body = event, bytearray(arrival.address.encode())
        elif isinstance(event, h11.Data):
            body += event.data
        elif isinstance(event, h11.EndOfMessage):
            headers = [] if request.target == b"/chunked" else [("Content-Length", str(len(body)))]
            peer.sendall(http.send(h11.Response(status_code=200, headers=headers)))
            if request.method != b"HEAD":
                peer.sendall(http.send(h11.Data(data=body)))
            peer.sendall(http.send(h11.EndOfMessage()))
            if http.our_state is not h11.DONE:
                return
            http.start_next_cycle()
        else:
            return
