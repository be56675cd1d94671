import dns.message
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.policy.refusals import Reason
from gateway_proxy.dns_wire import Code, parse_query, reply
from gateway_proxy.http_framing import Body
from tests.gateway_proxy import properties
from tests.gateway_proxy.hellos import ENCRYPTED_HELLO, hello, server_name
from tests.gateway_proxy.properties import read_hello
from tests.gateway_proxy.samples import SAMPLES

labels = st.text("abcXYZ019-", max_size=40).map(lambda rest: "a" + rest)
names = st.lists(labels, min_size=1, max_size=5).map(".".join)
extensions = st.lists(st.tuples(st.integers(1, 0xFE00), st.binary(max_size=300)), max_size=5)
splinters = st.binary(max_size=3) | st.sampled_from(
    [b"\r\n", b"\n", b" ", b".", b"\0", b"\xc0\x0c", b"Host: b.com\r\n", b"Content-Length: 1\r\n"]
)


@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=300)
@given(data=st.data())
def test_mutated_messages(kind, data):
    message = data.draw(st.sampled_from(SAMPLES[kind]))
    edits = st.tuples(st.integers(0, len(message)), st.integers(0, 3), splinters)
    for at, removed, added in data.draw(st.lists(edits, max_size=3)):
        message = message[:at] + added + message[at + removed :]
    getattr(properties, f"check_{kind}")(message)


@given(names, extensions, extensions, st.integers(1, 3000), st.integers(1, 1500))
def test_the_name_is_found_wherever_it_is_however_cut(name, before, after, record_bytes, step):
    parts = [*before, server_name(name.encode()), *after]
    whole = hello(*parts, record_bytes=record_bytes)
    assert read_hello(whole, step) == name.lower()
    assert read_hello(whole[:-1], step) is None
    hidden = read_hello(hello(*parts, ENCRYPTED_HELLO, record_bytes=record_bytes), step)
    assert (hidden.reason, hidden.name) == (Reason.ENCRYPTED_HELLO, name.lower())


@given(st.lists(st.binary(min_size=1, max_size=40)), st.binary(max_size=9), st.integers(1, 60))
def test_a_chunked_body_ends_in_the_same_place_however_cut(chunks, following, step):
    wire = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"
    stream, body, unread = wire + following, Body(None), b""
    for start in range(0, len(stream), step):
        unread += stream[start : start + step]
        unread = unread[body.take(unread) :]
    assert body.done
    assert unread == following


@given(names, st.booleans(), st.lists(st.ip_addresses(v=4).map(str), unique=True, max_size=14))
def test_a_reply_is_what_dnspython_expects(name, edns, addresses):
    query = dns.message.make_query(name, "A", use_edns=0 if edns else False)
    parsed = parse_query(query.to_wire())
    response = dns.message.from_wire(reply(parsed, Code.NOERROR, addresses, 60))
    assert parsed.name == name.lower()
    assert query.is_response(response)
    assert response.edns == query.edns
    assert [record.address for rrset in response.answer for record in rrset] == addresses
