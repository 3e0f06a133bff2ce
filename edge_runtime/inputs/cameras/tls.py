"""Verifies a camera's certificate, in the same way for Python's connections and for FFmpeg's."""

import socket
import ssl
from typing import Any

import certifi

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.source import OPEN_TIMEOUT, SourceLost

# OpenSSL's codes for a certificate that is not yet valid, and for one that has expired.
_OUT_OF_DATE = 9, 10


class Trust:
    """The certificates that a camera may show: a pinned one under any name, or else one from a public authority."""

    def __init__(self, pinned: str | None) -> None:
        self._is_pinned = bool(pinned)
        self._file = pinned or ssl.get_default_verify_paths().cafile or certifi.where()
        # Not the default context, whose rules change with the version of Python.
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.check_hostname = not pinned
        self.context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            self.context.load_verify_locations(self._file)
        except ssl.SSLError:
            raise BadInput(f"{self._file} holds no certificate. Save the camera's in PEM format.") from None
        except OSError as error:
            raise BadInput(f"The certificate {self._file} cannot be read: {error.strerror}.") from None

    def ffmpeg_options(self, host: str, port: int) -> dict[str, str]:
        """The options that make FFmpeg verify this camera. Raises SourceLost if the camera would fail that.

        FFmpeg gives no reason for a refusal, and always wants a name that is in the certificate. So Python connects
        first, and sends nothing.
        """
        try:
            with (
                socket.create_connection((host, port), OPEN_TIMEOUT) as plain,
                self.context.wrap_socket(plain, server_hostname=host) as secure,
            ):
                names = _names(secure.getpeercert() or {})
        except ssl.SSLError as error:
            raise SourceLost(self.explain(error, host, port)) from None
        except OSError as error:
            raise SourceLost(error.strerror or "it does not answer") from None
        name = names[0] if self._is_pinned and names and host not in names else host
        return {"tls_verify": "1", "ca_file": self._file, "verifyhost": name}

    def explain(self, error: ssl.SSLError, host: str, port: int) -> str:
        """Why a handshake failed, and the way out."""
        if not isinstance(error, ssl.SSLCertVerificationError):
            return f"TLS failed ({error.reason}). Check that the port is the camera's encrypted one"
        cause = error.verify_message.rstrip(".")
        if error.verify_code in _OUT_OF_DATE:
            return f"its certificate is out of date ({cause}). Check both clocks, or renew it on the camera"
        problem = f"is not the one in {self._file}" if self._is_pinned else f"is not trusted ({cause})"
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return (
            f"its certificate {problem}. If this is your camera, save the certificate with `openssl s_client -connect "
            f"{address} </dev/null | openssl x509 >camera.pem`, and give that file as the camera's `certificate`"
        )


def _names(certificate: dict[str, Any]) -> list[str]:
    """The host names that a certificate is valid for. A wildcard stands as one name that it matches."""
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in certificate.get("subject", ()) for key, name in part if key == "commonName"]
    return [name.replace("*", "camera") for name in names]
