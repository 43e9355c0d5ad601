"""Cameras with TLS. A server that is not trusted must get no request, since a request may hold the password."""

import os
import shutil
import traceback
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from kinestream import KinestreamError
from kinestream.files import cameras
from kinestream.files.cameras import Camera
from tests.support.cameras import Http, Rtsp, camera, certificate, playlist, redirecting
from tests.support.commands import run

FRAMES = [np.full((48, 64, 3), 100, np.uint8)] * 30
SCRIPT = [(FRAMES, "drop")]
each_kind = pytest.mark.parametrize("kind", [Http, Rtsp])


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    if not shutil.which("openssl"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("openssl is not installed")
    folder = tmp_path_factory.mktemp("certificates")
    authority = certificate(folder / "authority.pem", "Authority")
    return SimpleNamespace(
        authority=authority,
        right=certificate(folder / "right.pem", "right", "IP:127.0.0.1", authority),
        misnamed=certificate(folder / "misnamed.pem", "misnamed", "DNS:other.test", authority),
        own=certificate(folder / "own.pem", "IP Camera"),
        wildcard=certificate(folder / "wildcard.pem", "wildcard", "DNS:*.cameras.test"),
        other_address=certificate(folder / "other.pem", "other", "IP:192.0.2.7"),
        lookalike=certificate(folder / "lookalike.pem", "IP Camera"),
    )


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    """A camera that would try again raises IndexError."""
    monkeypatch.setattr(cameras, "RETRY_DELAYS_S", ())


def first_level(url, *ca):
    with closing(Camera(url, *ca).timed_frames()) as shots:
        return pytest.approx(next(shots)[1].mean(), abs=5)


def refusal(url, *ca):
    with pytest.raises(KinestreamError, match="--camera-ca") as caught:
        first_level(url, *ca)
    return "".join(traceback.format_exception(caught.value))


@each_kind
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("presented", ["own", "misnamed"])
def test_an_unknown_issuer_or_a_wrong_name_gets_no_request(pem, monkeypatch, kind, host, presented):
    monkeypatch.setenv("SSL_CERT_FILE", str(pem.authority))
    with camera(kind, SCRIPT, tls=getattr(pem, presented), requests=(requests := [])) as url:
        assert "s3cret" not in refusal(url.replace("127.0.0.1", host))
    assert requests == []


@each_kind
def test_the_systems_authorities_are_trusted(pem, monkeypatch, kind):
    with camera(kind, SCRIPT, tls=pem.right) as url:
        refusal(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem.authority))
        assert first_level(url) == 100


@each_kind
@pytest.mark.parametrize("presented", ["own", "wildcard", "other_address", "misnamed"])
def test_a_cameras_own_certificate_is_trusted_whatever_name_it_carries(pem, kind, presented):
    with camera(kind, SCRIPT, tls=getattr(pem, presented)) as url:
        assert first_level(url, getattr(pem, presented)) == 100


@each_kind
@pytest.mark.parametrize(("trusted", "presented"), [("own", "lookalike"), ("authority", "misnamed"), ("own", "right")])
def test_naming_a_certificate_trusts_no_other(pem, kind, trusted, presented):
    with camera(kind, SCRIPT, tls=getattr(pem, presented), requests=(requests := [])) as url:
        refusal(url, getattr(pem, trusted))
    assert requests == []


@each_kind
@pytest.mark.parametrize("starts_with_tls", [False, True])
def test_the_target_of_a_redirect_is_verified(pem, kind, starts_with_tls):
    tls = pem.right if starts_with_tls else None
    with (
        camera(kind, SCRIPT, tls=pem.misnamed, requests=(requests := [])) as target,
        camera(redirecting(kind, target), [], tls=tls) as url,
    ):
        refusal(url, pem.authority)
    assert requests == []
    with camera(kind, SCRIPT, tls=pem.right) as target, camera(redirecting(kind, target), [], tls=tls) as url:
        assert first_level(url, pem.authority) == 100


@pytest.mark.parametrize("starts_with_tls", [False, True])
def test_what_a_playlist_opens_is_verified(pem, starts_with_tls, capfd):
    tls, segments = pem.right if starts_with_tls else None, playlist(frames=FRAMES)
    with (
        camera(segments, [], tls=pem.misnamed, requests=(requests := [])) as target,
        camera(playlist(target.replace("live?token=s3cret", "1.ts")), [], tls=tls) as url,
    ):
        assert "s3cret" not in refusal(url, pem.authority) + capfd.readouterr().err
    assert requests == []
    with (
        camera(segments, [], tls=pem.right) as target,
        camera(playlist(target.replace("live?token=s3cret", "1.ts")), [], tls=tls) as url,
    ):
        assert first_level(url, pem.authority) == 100


def test_an_untrusted_segment_late_in_a_playlist_is_an_error_too(pem):
    with camera(playlist(frames=FRAMES), [], tls=pem.misnamed, requests=(requests := [])) as target:
        segments = *["1.ts"] * 8, target.replace("live?token=s3cret", "2.ts")
        with camera(playlist(*segments, frames=FRAMES), [], tls=pem.right) as url:
            next(shots := Camera(url, pem.authority).timed_frames())
            with pytest.raises(KinestreamError, match="--camera-ca"):
                list(shots)
    assert requests == []


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_playlist_of_relative_urls_is_read_to_its_end(pem, has_tls):
    with camera(playlist("1.ts", frames=FRAMES), [], tls=pem.own if has_tls else None) as url:
        assert len(list(Camera(url, pem.own).timed_frames())) == len(FRAMES)


@pytest.mark.parametrize(("content", "reason"), [(None, "No such file"), ("words", "PEM")])
def test_a_file_that_holds_no_certificate_is_named(tmp_path, content, reason):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with camera(Http, SCRIPT) as url:
        assert reason in refusal(url, tmp_path / "ca.pem")


def test_publish_takes_the_certificate_to_trust(pem, broker):
    with camera(Http, SCRIPT, login="admin:wrong", tls=pem.own) as url:
        command = "publish", url, "--broker", broker, "--prefix", "camera-tls"
        assert "--camera-ca" in run(*command).stderr
        assert "401" in run(*command, "--camera-ca", pem.own).stderr
