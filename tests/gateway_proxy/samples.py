"""Valid messages, for the property tests and the fuzzer to mutate."""

import dns.message

from tests.gateway_proxy.hellos import hello, server_name

_VERSIONS = (43, b"\2\3\4")
_CHUNKS = b"Transfer-Encoding: chunked\r\n\r\n3;a=b\r\nabc\r\n0\r\nSum: 1\r\n\r\n"
SAMPLES = {
    "hello": [
        hello(_VERSIONS, server_name(b"example.com")),
        hello(server_name(b"a.Example.com."), _VERSIONS, record_bytes=20),
    ],
    "request": [
        b"POST / HTTP/1.1\r\nHost: example.com\r\n" + _CHUNKS + b"GET /",
        b"PUT http://a.com/ HTTP/1.1\r\nContent-Length: 2\r\nHost: a.com:80\r\n\r\nhiGET /",
        b"GET / HTTP/1.0\r\nHost: a.com\r\nUpgrade: h2c\r\nAccept: */*\r\n\r\n",
    ],
    "response": [b"HTTP/1.1 200 OK\r\n" + _CHUNKS, b"HTTP/1.0 404 No\nContent-Length: 1\n\nx"],
    "query": [
        dns.message.make_query("www.Example.com", "A", id=1).to_wire(),
        dns.message.make_query("example.com", "HTTPS", use_edns=0, id=2).to_wire(),
    ],
}
