"""What sets Bedrock, Vertex and Foundry apart on the wire, and variables that keep a sign-in at home."""

import base64
import hashlib
import hmac
import json
import os
import re
import struct
import zlib
from urllib.parse import quote

ACCESS_KEY = "AKIAMADEUPFORTESTS00"
SECRET_KEY = "made/up+secret0123456789abcdefghijklmnop"
EVENT_STREAM = "application/vnd.amazon.eventstream"

VERSIONS = {"bedrock": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}
_REFUSED_FIELDS = {"bedrock": {"model", "stream"}, "vertex": {"model"}}


def offline():
    """With no credentials at hand, each cloud's library would otherwise ask an instance metadata service."""
    return {
        "HOME": os.environ["HOME"],
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    }


def environ(cloud, url, key):
    """Enough to reach `url` as that cloud, with credentials that need no sign-in."""
    own = {
        "bedrock": {
            "AWS_REGION": "us-west-2",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "ANTHROPIC_BEDROCK_BASE_URL": url,
        },
        "vertex": {
            "CLOUD_ML_REGION": "global",
            "ANTHROPIC_VERTEX_PROJECT_ID": "made-up",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
            "ANTHROPIC_AUTH_TOKEN": key,
            "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
        },
        "foundry": {"ANTHROPIC_FOUNDRY_API_KEY": key, "ANTHROPIC_FOUNDRY_BASE_URL": f"{url}/anthropic"},
    }
    return offline() | own[cloud] | {f"CLAUDE_CODE_USE_{cloud.upper()}": "1"}


def objections(cloud, body):
    if body.get("anthropic_version") != VERSIONS.get(cloud):
        yield "anthropic_version: Field required, or not permitted"
    for name in body.keys() & _REFUSED_FIELDS.get(cloud, ()):
        yield f"{name}: Extra inputs are not permitted"


def signature_holds(path, headers, data):
    """AWS's Signature Version 4, worked out without botocore. `path` is as it came, still encoded."""
    credential = rf"Credential={ACCESS_KEY}/(\S+/bedrock/aws4_request)"
    pattern = rf"AWS4-HMAC-SHA256 {credential}, SignedHeaders=(\S+), Signature=(\w+)"
    if not (parts := re.fullmatch(pattern, headers["authorization"])):
        return False
    scope, names, signature = parts.groups()
    signed = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names.split(";"))
    request = "\n".join(["POST", quote(path), "", signed, names, hashlib.sha256(data).hexdigest()])
    text = "\n".join(
        ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hashlib.sha256(request.encode()).hexdigest()]
    )
    key = f"AWS4{SECRET_KEY}".encode()
    for step in (*scope.split("/"), text):
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex() == signature


def frame(event):
    """An event of the Messages protocol in AWS's framing. An error becomes an exception."""
    if event["type"] != "error":
        return wrapped(json.dumps(event).encode())
    headers = {":message-type": "exception", ":exception-type": "throttlingException"}
    return _framed(headers, {"message": event["error"]["message"]})


def wrapped(data):
    payload = {"bytes": base64.b64encode(data).decode(), "p": "padding"}
    return _framed({":message-type": "event", ":event-type": "chunk"}, payload)


def _framed(headers, payload):
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    return _summed(_summed(struct.pack(">II", 16 + len(head) + len(body), len(head))) + head + body)


def _summed(data):
    return data + struct.pack(">I", zlib.crc32(data))
