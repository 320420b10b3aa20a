"""As much of an OpenID Connect provider as one client needs. It signs in whoever `claims` describes."""

import hashlib
import json
import secrets
import threading
import time
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import jwt

CLIENT_ID, CLIENT_SECRET = "coverslip", "a-secret-that-only-this-mock-accepts"


class MockProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims = {"sub": "1001", "preferred_username": "visitor", "name": "A Visitor"}
        self.token_claims, self.grants = {}, {}
        self.refusal = "invalid_grant"
        self.environment = {
            "COVERSLIP_OIDC_ISSUER": self.url,
            "COVERSLIP_OIDC_CLIENT_ID": CLIENT_ID,
            "COVERSLIP_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "COVERSLIP_OIDC_NAME": "hospital sign-in",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        url, asked = self.server.url, dict(parse_qsl(query))
        if path == "/.well-known/openid-configuration":
            endpoints = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "userinfo")}
            self.answer(200, {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints})
        elif path == "/authorization":
            self.server.grants[code := secrets.token_hex()] = asked
            self.answer(302, {}, f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")
        elif path == "/userinfo" and self.headers["Authorization"] == "Bearer granted":
            self.answer(200, self.server.claims)
        else:
            self.answer(404, {})

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if sent["grant_type"] == "refresh_token":
            return self.answer(400, {"error": self.server.refusal})
        grant = self.server.grants.pop(sent["code"], {})
        challenge = urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
        expected = (CLIENT_SECRET, grant.get("code_challenge"), grant.get("redirect_uri"))
        if (sent["client_secret"], challenge, sent["redirect_uri"]) != expected:
            return self.answer(400, {"error": "invalid_grant"})
        claims = {"iss": self.server.url, "aud": CLIENT_ID, "exp": time.time() + 60, "sub": self.server.claims["sub"]}
        token = jwt.encode(claims | self.server.token_claims, CLIENT_SECRET)
        return self.answer(
            200, {"access_token": "granted", "token_type": "Bearer", "id_token": token, "refresh_token": "renewable"}
        )

    def answer(self, status, document, location=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass
