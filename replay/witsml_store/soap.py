"""Calls the operations of a WITSML store: SOAP 1.1 in rpc/encoded style, over HTTP or HTTPS."""

import base64
import gzip
import io
import ssl
import time
import urllib.request
import zlib
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

from rigstate.core.errors import RigstateError
from rigstate.core.formatting import make_printable
from rigstate.replay.witsml_store.documents import get_text, parse_document
from rigstate.replay.witsml_store.options import PASSWORD_VARIABLE, USERNAME_VARIABLE, StoreOptions, load_credentials

_ENVELOPE_ATTRIBUTES = {
    "xmlns:soap": "http://schemas.xmlsoap.org/soap/envelope/",
    "xmlns:xsd": "http://www.w3.org/2001/XMLSchema",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xmlns:wmls": "http://www.witsml.org/message/120",
    "soap:encodingStyle": "http://schemas.xmlsoap.org/soap/encoding/",
}
_ACTION_PREFIX = "http://www.witsml.org/action/120/Store."
_MAX_QUOTED_CHARACTERS = 200


class TransientStoreError(RigstateError):
    """A call failed, and may succeed later."""


class OversizedReplyError(RigstateError):
    """A reply exceeds `StoreOptions.max_reply_bytes`."""


class SoapClient:
    """A client of the store at `url`, which is `witsml+https://...` or `witsml+http://...`."""

    def __init__(self, url: str, options: StoreOptions) -> None:
        self.url, self._options, self._has_succeeded = _parse_url(url), options, False
        self._headers = {"Content-Type": "text/xml; charset=utf-8", "Accept-Encoding": "gzip", "User-Agent": "rigstate"}
        self._secrets: list[str] = []
        if credentials := load_credentials(options):
            token = base64.b64encode(f"{credentials.username}:{credentials.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {token}"
            self._secrets = [secret for secret in (token, credentials.password) if secret]
        # There is no redirect handler, so the credentials go to no address but the one that the user gave.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler(context=_make_tls_context(options)))

    def call(self, operation: str, **parameters: str) -> dict[str, str]:
        """Call `operation` with `parameters`, and return the parts of its response by name.

        Raises `TransientStoreError` if a retry may help, and otherwise `RigstateError`.
        """
        headers = self._headers | {"SOAPAction": f'"{_ACTION_PREFIX}{operation}"'}
        request = urllib.request.Request(self.url, _build_envelope(operation, parameters), headers)
        try:
            with self._opener.open(request, timeout=self._options.timeout_s) as response:
                self._check_status(response)
                body = parse_document(self._read_body(response)).find("Body")
        except (OSError, HTTPException, EOFError, zlib.error) as error:
            reason = getattr(error, "reason", None) if isinstance(error, urllib.error.URLError) else error
            if isinstance(reason, ssl.SSLCertVerificationError):
                message = (
                    f"the store's certificate is not trusted ({reason.verify_message}); --ca-file names its issuer"
                )
                raise self._make_setup_error(message) from None
            raise TransientStoreError(self.format_message(str(getattr(reason, "strerror", None) or reason))) from None
        except ParseError:
            body = None
        if body is not None and (fault := body.find("Fault")) is not None:
            raise TransientStoreError(self.format_message(f"SOAP fault: {get_text(fault, 'faultstring')}"))
        if response.status != HTTPStatus.OK:
            raise TransientStoreError(self.format_message(f"HTTP {response.status}"))
        if body is None or not len(body):
            raise self._make_setup_error("the reply is not SOAP; is this the address of a WITSML store?")
        self._has_succeeded = True
        return {part.tag: (part.text or "").strip() for part in body[0]}

    def format_message(self, text: str) -> str:
        """Return a one-line message about this store from `text`, which may quote the server and so the password."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return f"{self.url}: {make_printable(text[:_MAX_QUOTED_CHARACTERS])}"

    def _make_setup_error(self, text: str) -> RigstateError:
        """A wrong address or certificate is the user's mistake at first. Later, it is an outage of the store."""
        return (TransientStoreError if self._has_succeeded else RigstateError)(self.format_message(text))

    def _check_status(self, response: HTTPResponse) -> None:
        status = response.status
        if status == HTTPStatus.UNAUTHORIZED:  # never retried, as that can lock the account
            hint = f"check ${USERNAME_VARIABLE} and ${PASSWORD_VARIABLE}, or --credentials"
            raise RigstateError(f"{self.url}: the store rejected the credentials (HTTP 401); {hint}")
        if 300 <= status < 400:
            location = response.headers.get("Location", "").partition("?")[0]
            raise self._make_setup_error(f"a redirect is not followed (HTTP {status}, to {location})")
        if 400 <= status < 500 and status not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            raise self._make_setup_error(f"HTTP {status} {response.reason}")

    def _read_body(self, response: HTTPResponse) -> bytes:
        max_bytes, deadline = self._options.max_reply_bytes, time.monotonic() + self._options.timeout_s
        buffer = io.BytesIO()
        while buffer.tell() <= max_bytes and (chunk := response.read1(1 << 16)):
            buffer.write(chunk)
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
        body = buffer.getvalue()
        if len(body) <= max_bytes and response.length:
            raise ConnectionError("the reply was cut off")
        if len(body) <= max_bytes and response.headers.get("Content-Encoding", "").lower() == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes + 1)
        if len(body) > max_bytes:
            raise OversizedReplyError(f"{self.url}: a reply exceeds the limit of {max_bytes:,} bytes")
        return body


def _parse_url(url: str) -> str:
    """Return the HTTP URL in `url`. No error message repeats `url`, which may hold a password."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("witsml+https", "witsml+http") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if "@" in url:
        raise RigstateError(f"give credentials in ${USERNAME_VARIABLE} and ${PASSWORD_VARIABLE}, not in the URL")
    if not (is_valid and url.isascii() and url.isprintable() and " " not in url):
        raise RigstateError("a WITSML source is witsml+https://HOST[:PORT]/PATH, or witsml+http://HOST[:PORT]/PATH")
    return url[len("witsml+") :]


def _make_tls_context(options: StoreOptions) -> ssl.SSLContext:
    path = options.ca_file
    try:
        context = ssl.create_default_context(cafile=path)
        if path := options.client_certificate:
            context.load_cert_chain(path, password="")
    except OSError as error:
        raise RigstateError(f"{path}: cannot be loaded as PEM ({error.strerror})") from None
    return context


def _build_envelope(operation: str, parameters: dict[str, str]) -> bytes:
    envelope = Element("soap:Envelope", _ENVELOPE_ATTRIBUTES)
    call = SubElement(SubElement(envelope, "soap:Body"), f"wmls:{operation}")
    for name, value in parameters.items():
        SubElement(call, name, {"xsi:type": "xsd:string"}).text = value
    return tostring(envelope, "utf-8", xml_declaration=True, short_empty_elements=False)
