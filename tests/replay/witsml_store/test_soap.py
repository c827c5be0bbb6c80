"""Credentials, TLS, redirects and the limits on replies."""

import ssl
import subprocess

import pytest

from rigstate.core.errors import RigstateError
from rigstate.replay.witsml_store import StoreOptions, list_store_contents
from rigstate.replay.witsml_store.options import PASSWORD_VARIABLE, USERNAME_VARIABLE
from tests.support.witsml_polling import assert_next_frames, make_stored_log, open_frames
from tests.support.witsml_store import NAMESPACES, PASSWORD, USERNAME, WitsmlStore, make_fault, make_response


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A PEM file with a self-signed certificate for 127.0.0.1, and its key."""
    path = tmp_path_factory.mktemp("tls") / "store.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store -keyout - -out -"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(subprocess.run([*command.split(), *extension], capture_output=True, check=True).stdout)
    return path


@pytest.fixture
def tls_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


@pytest.mark.parametrize("version", NAMESPACES)
def test_listing_shows_uids_and_ranges(version):
    with WitsmlStore([make_stored_log(), make_stored_log(uid="md", index_type="measured depth")], version) as store:
        lines = [" ".join(line.split()) for line in list_store_contents(store.url, StoreOptions()).splitlines()]
    assert lines[1:] == [
        "well-1 Well 1",
        "well-1 bore-1 Main bore",
        "well-1 bore-1 run-1 Log run-1 2023-11-14T22:13Z to 2023-11-14T22:21Z; 9 of 9 channels",
        "well-1 bore-1 md Log md unusable: it is indexed by measured depth, not by date and time",
    ]


def test_credentials_file_overrides_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(USERNAME_VARIABLE, "someone-else")
    (path := tmp_path / "credentials").write_text(f"{USERNAME}:{PASSWORD}\n", encoding="utf-8")
    log = make_stored_log()
    with WitsmlStore([log]) as store:
        assert_next_frames(open_frames(store, credentials_file=path), log)


def test_wrong_password_is_not_retried(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "wrong")
    with WitsmlStore([]) as store, pytest.raises(RigstateError, match="rejected the credentials"):
        next(open_frames(store))
    assert len(store.requests) == 1


def test_password_that_store_echoes_is_not_logged(caplog):
    with WitsmlStore([make_stored_log()]) as store:
        store.failures.append(make_fault(f"No session for {PASSWORD}\nsecond line"))
        next(open_frames(store))
    assert "No session for ***?second line" in caplog.text


def test_password_in_url_is_rejected_and_not_repeated():
    with WitsmlStore([]) as store, pytest.raises(RigstateError, match="not in the URL") as error:
        list_store_contents(store.url.replace("//", "//user:secret@"), StoreOptions())
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_redirect_is_not_followed(status):
    with WitsmlStore([]) as store, WitsmlStore([]) as other:
        store.failures.append((status, {"Location": other.http_url}, b""))
        with pytest.raises(RigstateError, match=f"redirect is not followed .*{other.http_url}"):
            next(open_frames(store))
    assert other.requests == []


def test_untrusted_certificate_gets_no_credentials(tls_context):
    with WitsmlStore([], tls_context=tls_context) as store, pytest.raises(RigstateError, match="not trusted"):
        next(open_frames(store))
    assert store.requests == []


def test_tls_works_with_ca_file_and_client_certificate(tls_context, certificate):
    tls_context.verify_mode = ssl.CERT_REQUIRED
    tls_context.load_verify_locations(certificate)
    log = make_stored_log()
    with WitsmlStore([log], tls_context=tls_context) as store:
        assert_next_frames(open_frames(store, ca_file=certificate, client_certificate=certificate), log)


@pytest.mark.parametrize("max_reply_bytes", [100, 100_000], ids=["compressed", "decompressed"])
def test_oversized_reply_is_rejected(max_reply_bytes):
    with WitsmlStore([]) as store:
        store.failures.append(make_response("WMLS_GetVersion", Result=" " * 200_000))
        with pytest.raises(RigstateError, match="exceeds the limit"):
            next(open_frames(store, max_reply_bytes=max_reply_bytes))


def test_reply_with_doctype_is_rejected():
    with WitsmlStore([]) as store:
        status, headers, body = make_response("WMLS_GetVersion", Result="1.4.1.1")
        store.failures.append((status, headers, b'<!DOCTYPE s [<!ENTITY a "b">]>' + body))
        with pytest.raises(RigstateError, match="not SOAP"):
            next(open_frames(store))


def test_unsupported_version_is_rejected():
    with WitsmlStore([], "2.0") as store, pytest.raises(RigstateError, match=r"offers \['2.0'\]"):
        next(open_frames(store))
