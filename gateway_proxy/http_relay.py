"""Port 80: every request is judged, and goes to the site that it names.

One exchange runs at a time. A pipelined request waits for the response before it, so a refusal or
a change of site always falls between two responses.
"""

from core.policy.refusals import EXPLANATIONS, Reason
from gateway_proxy.connection import Connection
from gateway_proxy.denial import Denied
from gateway_proxy.ends import READ_BYTES, End
from gateway_proxy.http_framing import Body, Request, head_size, parse_request, parse_response

SWITCHING_PROTOCOLS = 101


def refusal_page(denied: Denied) -> bytes:
    text = f"The gateway refused {denied.name or 'this request'}: {EXPLANATIONS[denied.reason]}.\n"
    if denied.reason in (Reason.UNRESOLVED, Reason.UNREACHABLE):
        status = "502 Bad Gateway"
    else:
        status = "403 Forbidden"
        site = denied.name if denied.reason is Reason.UNLISTED else "NAME"
        text += f'To ask for a site, run: employee request site {site} --reason "why you need it"\n'
    return (
        f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(text)}\r\n"
        f"Cache-Control: no-store\r\nConnection: close\r\n\r\n{text}"
    ).encode()


class HttpConnection(Connection):
    port = 80
    _request: Request | None = None
    _response: Body | None = None
    _upgraded = False

    def readable(self, end: End) -> None:
        if self._upgraded:
            self.relay(end)
            return
        if end is self.near:
            body, sink = self._request and self._request.body, self.far
        else:
            body, sink = self._response, self.near
        if body and sink and body.opaque >= READ_BYTES:
            body.opaque -= self.pass_on(end, sink, body.opaque)
        else:
            end.inbox += end.receive()
        self.resume()

    def resume(self) -> None:
        while not self._upgraded:
            if self._request is None:
                if not self._begin_exchange():
                    return
            elif not self._carry_on(self._request):
                return

    def refusal(self, denied: Denied) -> bytes | None:
        return None if self._response else refusal_page(denied)

    def _begin_exchange(self) -> bool:
        near, far = self.near, self.far
        if far and (far.ended or far.inbox):
            # The site has left, or speaks out of turn. The client must find out as it would have.
            if not near.inbox:
                self.finish()
                return False
            self.hang_up()
            far = None
        self.paused = bool(near.blocked or (far and far.blocked))
        if self.paused:
            return False
        received = near.inbox = near.inbox.lstrip(b"\r\n")
        size = head_size(received) if received else 0
        if not size:
            if near.ended:
                self.close()
            elif received or not far:
                self.expect_opening()
            return False
        request = parse_request(received[:size])
        self.judge(request.site)
        end = self._take_body(request, received, size)
        self._request, near.inbox, self.deadline = request, received[end:], 0.0
        if far and request.site == self.site:
            far.send(request.head + received[size:end])
            return True
        self.dial(request.site, request.head + received[size:end])
        return False

    def _carry_on(self, request: Request) -> bool:
        """Pass on what has come of the request and its response; True once both are whole."""
        near, far = self.near, self.far
        assert far
        if near.inbox and (end := self._take_body(request, near.inbox, 0)):
            far.send(near.inbox[:end])
            near.inbox = near.inbox[end:]
        if far.inbox:
            self._pass_response(request, far)
            if self._upgraded:
                return False
        asked = request.body.done
        if asked and self._response and self._response.done:
            self._request = self._response = None
            return True
        self.paused = asked and bool(near.inbox)
        if far.ended:
            self.finish()
        elif near.ended and not self.paused and not far.blocked:
            far.shut()
        elif not asked:
            near.acknowledge()
        return False

    def _take_body(self, request: Request, received: bytes, start: int) -> int:
        try:
            return request.body.take(received, start)
        except Denied as denied:
            raise Denied(denied.reason, request.site) from None

    def _pass_response(self, request: Request, far: End) -> None:
        received, end = far.inbox, 0
        try:
            while self._response is None and end < len(received):
                if not (size := head_size(received[end:])):
                    break
                status, body = parse_response(received[end : end + size], request.method)
                end += size
                if status == SWITCHING_PROTOCOLS:
                    self._upgrade(request, far)
                    return
                if status >= 200:
                    self._response = body
            if self._response:
                end = self._response.take(received, end)
        except Denied:
            raise ConnectionAbortedError("the site's response cannot be followed") from None
        far.inbox = received[end:]
        if end:
            self.near.send(received[:end])
        elif self._response and self._response.done:
            raise ConnectionAbortedError("the site sends more than its response")

    def _upgrade(self, request: Request, far: End) -> None:
        if not (request.wants_upgrade and request.body.done):
            raise ConnectionAbortedError("the site switched protocols unasked")
        near = self.near
        self._upgraded, self.paused = True, False
        near.send(far.inbox)
        if near.inbox:
            far.send(near.inbox)
        near.inbox = far.inbox = b""
