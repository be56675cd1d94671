"""Calls to the controller's API."""

import getpass
import os
import re
import ssl
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx

from cli.contexts import Context, current_context
from core.errors import Refusal
from core.unix_socket import short_address

TIMEOUT = httpx.Timeout(60, connect=10)

_for_life = ExitStack()


class Unreachable(Refusal):
    pass


def unreachable(context: Context, error: Exception) -> Unreachable:
    advice = "is `fleet serve` running? (`fleet context list` shows where commands go)"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        advice = "give the controller's ca.pem to `fleet context add --ca`"
    elif isinstance(error, httpx.ReadTimeout):
        advice = "it may still do what you asked; look at `fleet journal` before you ask again"
    reason = re.sub(r"\[Errno -?\d+\] ", "", str(error)) or type(error).__name__
    return Unreachable(f"cannot reach the controller at {context.url}: {reason}\n{advice}")


def trust(context: Context) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=context.authority)
    except (ssl.SSLError, TypeError):
        raise Refusal("the context's CA is not a PEM certificate; add the context again") from None


def credentials(context: Context) -> dict[str, str]:
    return {
        "Authorization": f"Bearer {context.token}",
        "Fleet-Person": quote(os.environ.get("FLEET_PERSON") or getpass.getuser()),
    }


@cache
def client() -> httpx.Client:
    context = current_context()
    headers = credentials(context)
    if context.socket is None:
        return httpx.Client(
            base_url=context.url, headers=headers, timeout=TIMEOUT, verify=trust(context)
        )
    try:
        address = _for_life.enter_context(short_address(context.socket))
    except OSError as error:
        raise unreachable(context, error) from None
    # There is no TLS on the socket, and loading the trusted authorities takes a while.
    transport = httpx.HTTPTransport(uds=address, verify=False)
    return httpx.Client(
        base_url="http://fleet", headers=headers, timeout=TIMEOUT, transport=transport
    )


def segment(name: str) -> str:
    """A name as one part of a path; `customer/name` travels as `customer:name`."""
    if not name.strip(". "):
        raise Refusal("give a name")
    return quote(name.strip().replace("/", ":"), safe=":", errors="replace")


def employee_path(name: str, *below: str) -> str:
    return "/".join(["/employees", segment(name), *below])


def customer_path(name: str, *below: str) -> str:
    return "/".join(["/customers", segment(name), *below])


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@contextmanager
def stream(method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
    """`path` is below /v1; the options are httpx's."""
    if method != "GET":
        options["headers"] = {"Idempotency-Key": str(uuid.uuid4()), **options.get("headers", {})}
    url = path if path == "/metrics" else f"/v1{path}"
    try:
        with client().stream(method, url, **options) as response:
            if not response.is_success:
                response.read()
                raise Refusal(_complaint(response))
            yield response
    except httpx.TransportError as error:
        raise unreachable(current_context(), error) from None
    except (httpx.InvalidURL, UnicodeEncodeError) as error:
        raise Refusal(f"that cannot be sent: {error}") from None


def _complaint(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return _strange(response)


def _strange(response: httpx.Response) -> str:
    return f"{current_context().url} gave a strange {response.status_code}; is it a controller?"


def request(method: str, path: str, **options: Any) -> Any:
    with stream(method, path, **options) as response:
        try:
            return response.json() if response.read() else None
        except ValueError:
            raise Refusal(_strange(response)) from None


def get(path: str, **query: Any) -> Any:
    return request("GET", path, params=given(**query))


def post(path: str, body: object = None) -> Any:
    return request("POST", path, json=body)
