"""An imitation of Key Vault, and of the Entra ID that signs in to it, over TLS on loopback. The client is Azure's."""

import datetime as dt
import ipaddress
import ssl
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

TENANT, CLIENT_SECRET, TOKEN = "tenant", "throwaway-client-secret", "throwaway-access-token"


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A file with a self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), dt.datetime.now(dt.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "loopback")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - dt.timedelta(1), now + dt.timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, file = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "loopback.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(signed.public_bytes(pem) + private)
    return file


class Vault:
    def __init__(self, web):
        self.web, self.secrets, self.throttled = web, {}, 0
        web.answer = self._answer
        sign_in = {"tenant_id": TENANT, "client_id": "etl", "client_secret": CLIENT_SECRET, "authority": web.url}
        self.profile = {"type": "key_vault", "url": web.url, **sign_in}

    def _answer(self, request):
        url, path = self.web.url, urlsplit(request.path).path
        if path.endswith("openid-configuration"):
            home = f"{url}/{TENANT}"
            return 200, {"authorization_endpoint": f"{home}/a", "token_endpoint": f"{home}/token", "issuer": home}
        if path.endswith("/token"):
            if parse_qs(request.body.decode())["client_secret"] != [CLIENT_SECRET]:
                return 401, {"error": "invalid_client", "error_description": "Invalid client secret provided."}
            return 200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            # The SDK wants a resource that is the vault's host less its first label.
            challenge = f'Bearer authorization="{url}/{TENANT}", resource="{url.replace("127.", "")}"'
            return 401, _error("Unauthorized"), {"WWW-Authenticate": challenge}
        if self.throttled:
            self.throttled -= 1
            return 429, _error("Throttled"), {"Retry-After": "0"}
        name = path.removeprefix("/secrets/").strip("/")
        if name not in self.secrets:
            return 404, _error("SecretNotFound")
        return 200, {"value": self.secrets[name], "id": f"{url}/secrets/{name}", "attributes": {"enabled": True}}


def _error(code):
    return {"error": {"code": code, "message": code}}


@pytest.fixture
def vault(serve, certificate, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    return Vault(serve(tls))
