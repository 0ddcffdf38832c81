"""The real Claude Code and Codex on made-up subscriptions. For `offline` tests only.

    server = model(**subscriptions.used("claude", 98), text="Done.")
    agent = subscriptions.claude(project, server, login="work")
    server.script = subscriptions.limit("claude", resets_at=time.time() + 60)

The providers' headers and bodies are imitations.
"""

import base64
import json
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from socketserver import StreamRequestHandler, ThreadingTCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests import real_clis
from tests.mock_model import Handler

HOUR, WEEK = 3600, 7 * 86400
_CLAUDE = "anthropic-ratelimit-unified-"


def login_folder(project, cli, login):
    return project.home / ".local/state/junction/logins" / cli / login


def token_of(account):
    """What the requests of this account carry."""
    return f"made-up-token-of-{account}"


def claude(project, server, name="claude", *, folder=None, email="user@example.com", account="a", **keys):
    """It is signed in at the agent's `login`, or in `folder`, or else in the home."""
    agent = real_clis.claude(project, server, name, **keys)
    del agent["env"]["ANTHROPIC_API_KEY"]
    folder = _own_folder(project, agent, "CLAUDE_CONFIG_DIR", folder)
    tokens = {
        "accessToken": token_of(account),
        "refreshToken": f"made-up-refresh-of-{account}",
        "expiresAt": 4_000_000_000_000,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "max",
    }
    about = {"emailAddress": email, "accountUuid": account, "organizationUuid": f"organization-of-{account}"}
    project.write((folder or project.home / ".claude") / ".credentials.json", json.dumps({"claudeAiOauth": tokens}))
    project.write((folder or project.home) / ".claude.json", json.dumps({"oauthAccount": about}))
    return agent


def codex(project, server, name="codex", *, folder=None, email="user@example.com", account="a", **keys):
    """It is signed in at the agent's `login`, or in `folder`, or else in the home."""
    real_clis.enable(project)
    agent = {"name": name, "cli": "codex", "model": "mock-model", "env": {}, **keys}
    folder = _own_folder(project, agent, "CODEX_HOME", folder) or project.home / ".codex"
    project.write(
        folder / "config.toml",
        f'chatgpt_base_url = "{server.url}/backend-api"\nmodel_provider = "mock"\n[model_providers.mock]\n'
        f'name = "mock"\nbase_url = "{server.url}/v1"\nrequires_openai_auth = true\nwire_api = "responses"\n'
        "[analytics]\nenabled = false\n",
    )
    claims = {"email": email, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    identity = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".x"
    tokens = {"id_token": identity, "access_token": token_of(account), "refresh_token": "x", "account_id": account}
    project.write(folder / "auth.json", json.dumps({"tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}))
    return agent


def _own_folder(project, agent, variable, folder):
    if folder:
        agent["env"][variable] = str(folder)
    elif "login" in agent:
        folder = login_folder(project, agent["cli"], agent["login"])
    return folder


def used(cli, percent, resets_at=None, *, weekly=10, may_bill=False):
    """Script keys: so much of the five hours' window is used. With `may_bill`, what goes beyond it would be billed."""
    resets_at = int(resets_at or time.time() + HOUR)
    windows = [(percent, resets_at), (weekly, int(time.time()) + WEEK)]
    return {"claude": _claude_keys, "codex": _codex_keys}[cli](windows, may_bill)


def limit(cli, resets_at=None, *, model=None):
    """Script keys: requests are refused. With a `model`, such as `opus`, the limit is the weekly one of that alone."""
    resets_at = int(resets_at or time.time() + HOUR)
    keys = used(cli, 40) if model else used(cli, 100, resets_at)
    if cli == "claude":
        keys["headers"] |= _claude_headers({"status": "rejected", "reset": resets_at})
    if model and cli == "claude":
        keys["headers"] |= _claude_headers({"representative-claim": f"seven_day_{model}"})
        keys["usage"][f"seven_day_{model}"] = _claude_window(100, resets_at)
    elif model:
        own = _codex_keys([(40, resets_at), (100, resets_at)], may_bill=False)
        keys["headers"] |= {name.replace("codex", "codex-own"): value for name, value in own["headers"].items()}
        keys["headers"] |= {"x-codex-own-limit-name": model, "x-codex-active-limit": "codex_own"}
        limits = {"limit_name": model, "metered_feature": "codex_own", "rate_limit": own["usage"]["rate_limit"]}
        keys["usage"]["additional_rate_limits"] = [limits]
    return keys | {"fail": "usage_limit", "resets_at": resets_at}


def overage(cli, resets_at=None):
    """Script keys: the five hours' window is full, and requests go on at a price."""
    keys = used(cli, 100, resets_at, may_bill=True)
    if cli == "claude":
        keys["headers"] |= _claude_headers({"status": "rejected"})
    return keys


def _claude_keys(windows, may_bill):
    headers = {"status": "allowed", "reset": windows[0][1], "representative-claim": "five_hour"}
    headers["overage-status"] = "allowed" if may_bill else "rejected"
    usage = {"extra_usage": {"is_enabled": may_bill, "monthly_limit": None, "used_credits": None, "utilization": None}}
    for short, name, (percent, resets_at) in zip(("5h", "7d"), ("five_hour", "seven_day"), windows, strict=True):
        headers |= {f"{short}-utilization": percent / 100, f"{short}-reset": resets_at}
        usage[name] = _claude_window(percent, resets_at)
    return {"headers": _claude_headers(headers), "usage": usage}


def _claude_headers(headers):
    return {_CLAUDE + name: value for name, value in headers.items()}


def _claude_window(percent, resets_at):
    return {"utilization": percent, "resets_at": datetime.fromtimestamp(resets_at, UTC).isoformat()}


def _codex_keys(windows, may_bill):
    headers = {"credits-has-credits": str(may_bill).lower(), "credits-unlimited": "false"}
    is_full = any(percent >= 100 for percent, _ in windows)
    limits = {"allowed": not is_full, "limit_reached": is_full}
    for name, seconds, (percent, resets_at) in zip(("primary", "secondary"), (5 * HOUR, WEEK), windows, strict=True):
        headers |= {
            f"{name}-used-percent": percent,
            f"{name}-window-minutes": seconds // 60,
            f"{name}-reset-at": resets_at,
        }
        limits[f"{name}_window"] = {
            "used_percent": int(percent),
            "limit_window_seconds": seconds,
            "reset_after_seconds": resets_at - int(time.time()),
            "reset_at": resets_at,
        }
    usage = {"plan_type": "plus", "rate_limit": limits, "credits": {"has_credits": may_bill, "unlimited": False}}
    return {"headers": {f"x-codex-{name}": value for name, value in headers.items()}, "usage": usage}


def with_its_usage_endpoint(project, agent, server):
    """Claude Code asks for its usage at a fixed address. A proxy on loopback gives the stand-in what it sends there."""
    certificate, key = project.home / "stand-in.pem", project.home / "stand-in.key"
    if not certificate.exists():
        _write_certificate(certificate, key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Tunnel(StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with suppress(OSError), context.wrap_socket(self.connection, server_side=True) as connection:
                Handler(connection, self.client_address, server)

    proxy = ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    proxy.daemon_threads = True
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    del agent["env"]["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    agent["env"] |= {
        "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_address[1]}",
        "NO_PROXY": "127.0.0.1,localhost",
        "NODE_EXTRA_CA_CERTS": str(certificate),
        "DISABLE_TELEMETRY": "1",
    }
    return agent


def _write_certificate(certificate_path, key_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stand-in")])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    hosts = x509.SubjectAlternativeName([x509.DNSName("api.anthropic.com"), x509.DNSName("platform.claude.com")])
    builder = builder.add_extension(hosts, False).add_extension(x509.BasicConstraints(True, None), True)
    certificate_path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM))
    key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
