"""What must hold for any bytes, checked against other parsers. Shared with the fuzzer."""

import ssl
from contextlib import suppress

import dns.exception
import dns.message
import h11

from core.policy.sites import wire_name
from gateway_proxy.denial import Denied
from gateway_proxy.dns_wire import Code, parse_query, reply
from gateway_proxy.hello import HelloReader
from gateway_proxy.http_framing import head_size, parse_request, parse_response

_openssl = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)


def read_hello(data, step):
    reader = HelloReader()
    try:
        for end in range(step, len(data) + step, step):
            if name := reader.read(data[:end]):
                return name
    except Denied as denied:
        return denied
    return None


def check_hello(data):
    """The verdict does not depend on segments, and OpenSSL sees the name that was judged."""
    verdict = read_hello(data, len(data) or 1)
    assert repr(verdict) == repr(read_hello(data, 7))
    if isinstance(verdict, str):
        seen = []
        _openssl.sni_callback = lambda _, name, __: seen.append(name)
        incoming = ssl.MemoryBIO()
        incoming.write(data)
        if "xn--" not in verdict:  # The ssl module would decode it.
            with suppress(ssl.SSLError):
                _openssl.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
        assert all(wire_name(name.encode()) == verdict for name in seen)


def check_request(data):
    """Unless h11 refuses it, an admitted request has the same host and end there as here."""
    try:
        if not (size := head_size(data)):
            return
        request = parse_request(data[:size])
        end = request.body.take(data, size)
    except Denied:
        return
    site = h11.Connection(h11.SERVER)
    site.receive_data(data)
    with suppress(h11.RemoteProtocolError):
        [host] = [value for name, value in site.next_event().headers if name == b"host"]
        assert wire_name(host.partition(b":")[0]) == request.site
        while isinstance(event := site.next_event(), h11.Data):
            pass
        assert isinstance(event, h11.EndOfMessage) == request.body.done
        assert not request.body.done or site.trailing_data[0] == data[end:]


def check_response(data):
    with suppress(Denied):
        if size := head_size(data):
            assert size <= parse_response(data[:size], b"GET")[1].take(data, size) <= len(data)


def check_query(data):
    """dnspython reads the same name, and the reply is a small, valid answer to the question."""
    if not (query := parse_query(data)):
        return
    packet = reply(query, query.fault or Code.NOERROR, [] if query.fault else ["192.0.2.1"] * 99)
    assert len(packet) <= 512
    assert packet[:2] == data[:2]
    if not query.fault:
        answered = dns.message.from_wire(packet).question
        assert query.name in (None, answered[0].name.to_text(omit_final_dot=True).lower())
        with suppress(dns.exception.DNSException):
            assert dns.message.from_wire(data, question_only=True).question == answered
