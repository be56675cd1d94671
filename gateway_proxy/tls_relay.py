"""Port 443: judged once, by the name in the hello, and never decrypted."""

from gateway_proxy.connection import Connection
from gateway_proxy.denial import Denied
from gateway_proxy.ends import End
from gateway_proxy.hello import HelloReader, alert


class TlsConnection(Connection):
    port = 443
    _reader: HelloReader | None = None

    def readable(self, end: End) -> None:
        if self.far:
            self.relay(end)
            return
        reader = self._reader or HelloReader()
        received = end.inbox + end.receive()
        if site := reader.read(received):
            self._reader, end.inbox = None, b""
            self.judge(site)
            self.dial(site, received)
        elif end.ended:
            self.close()
        else:
            self._reader, end.inbox = reader, received
            self.expect_opening()

    def refusal(self, denied: Denied) -> bytes:
        return alert(denied.reason)
