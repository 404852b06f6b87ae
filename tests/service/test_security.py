import pytest

from graphrec.service.config import AccessPolicy
from graphrec.service.middleware.security import MAX_BODY_BYTES
from tests.service.running import parse_error, run_service

BEARER_HEADERS = {"Authorization": "Bearer open sesame"}


@pytest.fixture(scope="module")
def token_client(recommender):
    with run_service(recommender, token="open sesame", allow_hosts=["Rec.example"]) as client:
        yield client


@pytest.mark.parametrize("url", ["/", "/health", "/users/ana/recommendations"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Host": "192.0.2.1"},
        {"Host": "[oops"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_unlisted_host_or_origin_is_rejected(read_only_client, url, headers):
    assert parse_error(read_only_client.get(url, headers=headers))[:2] == (403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:9", "[::1]:8000"])
def test_same_origin_requests_are_accepted(read_only_client, host):
    assert read_only_client.get(
        "/stats", headers={"Host": host, "Origin": f"http://{host}"}
    ).is_success


def test_public_server_accepts_ip_addresses_but_not_unlisted_names():
    policy = AccessPolicy("secret", allows_any_address=True)
    assert policy.is_allowed_host("192.0.2.1:8000")
    assert not policy.is_allowed_host("elsewhere.example:8000")


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer open", "Basic open sesame"])
def test_data_routes_require_the_token(token_client, authorization):
    schema, headers = token_client.get("/openapi.json").json(), {"Authorization": authorization}
    assert schema["security"] == [{"token": []}]
    for url, operations in schema["paths"].items():
        for method in operations:
            response = token_client.request(method, url, headers=headers)
            assert response.status_code == (200 if url == "/health" else 401), url


def test_token_is_accepted_only_with_allowed_hosts(token_client):
    assert token_client.get("/stats", headers=BEARER_HEADERS).is_success
    assert token_client.get(
        "/stats", headers={**BEARER_HEADERS, "Host": "rec.example:8000"}
    ).is_success
    assert token_client.get(
        "/stats", headers={**BEARER_HEADERS, "Origin": "https://rec.example"}
    ).is_success
    assert (
        token_client.get("/stats", headers={**BEARER_HEADERS, "Host": "other.example"}).status_code
        == 403
    )


def test_body_limit_applies_to_sized_and_chunked_bodies(read_only_client):
    max_size_body = b"{}".ljust(MAX_BODY_BYTES)
    assert read_only_client.post("/recommendations", content=max_size_body).is_success
    for content in (max_size_body + b" ", iter([max_size_body, b" "])):
        assert parse_error(read_only_client.post("/recommendations", content=content))[:2] == (
            413,
            "too_large",
        )


@pytest.mark.parametrize(
    "body",
    [b"[" * 100_000, b"\xff\xfe\xff", b'{"trusts": ["\\ud800"]}', b'{"\\ud800": 1}'],
    ids=len,
)
def test_malformed_body_gets_a_json_error(read_only_client, body):
    assert parse_error(read_only_client.post("/recommendations", content=body))[0] in (400, 422)


def test_curls_default_content_type_is_read_as_json(read_only_client):
    form_headers = {"Content-Type": "application/x-www-form_headers-urlencoded"}
    response = read_only_client.post("/recommendations", content=b'{"n": 2}', headers=form_headers)
    assert len(response.json()["items"]) == 2
