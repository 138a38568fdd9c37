import logging
import re

import pytest
from fastapi.routing import iter_route_contexts

from birdbin.jobs.keys import KeyStore
from tests.services import build_upload, create_client, run_queued_jobs

PUBLIC_PATHS = re.compile(r"/(healthz|readyz|openapi\.json|docs|sign-in|sign-out|favicon\.ico|static/.*)")
CALCULATOR_PATHS = re.compile(r"/api/v1/(power|solve|overview|presets)|/design(/.*)?")
PATH_PARAMETERS = {"format": "tsv", "table": "replicates", "row": "0", "name": "effects"}


def list_routes(client, job_id):
    """Return the method and path of every route, so that a new route is covered automatically."""
    routes = [route for route in iter_route_contexts(client.app.routes) if route.methods]
    assert len(routes) > 30
    return [
        (method, route.path.format(job_id=job_id, **PATH_PARAMETERS))
        for route in routes
        for method in route.methods
    ]


def build_auth_headers(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed_service(tmp_path_factory, counts):
    """Yield a client that requires keys, two labs' keys, and the ID of the first lab's finished job."""
    with create_client(tmp_path_factory.mktemp("data"), host="0.0.0.0") as client:
        keys = KeyStore(client.app.state.store.engine)
        owner_key, other_key = keys.add("owner"), keys.add("other")
        files = [build_upload(counts["reporter"], name="patient-7.tsv")]
        job_id = client.post(
            "/api/v1/jobs/effects", files=files, headers=build_auth_headers(owner_key)
        ).json()["id"]
        run_queued_jobs(client.app.state.store)
        client.follow_redirects = False
        yield client, owner_key, other_key, job_id


@pytest.mark.parametrize("headers", [{}, build_auth_headers("wrong"), {"Cookie": "birdbin_session=wrong"}])
def test_every_route_requires_authentication(keyed_service, headers):
    client, _, _, job_id = keyed_service
    for method, path in list_routes(client, job_id):
        status = client.request(method, path, headers=headers).status_code
        assert (status != 401) == bool(PUBLIC_PATHS.fullmatch(path)), (method, path)


def test_jobs_are_isolated_between_labs(keyed_service):
    client, owner_key, other_key, job_id = keyed_service
    before = client.get(f"/api/v1/jobs/{job_id}", headers=build_auth_headers(owner_key)).json()
    for method, path in list_routes(client, job_id):
        response = client.request(
            method, path, headers=build_auth_headers(other_key), json={"name": "renamed"}
        )
        assert response.status_code == 404 or job_id not in path, (method, path)
        assert "patient-7" not in response.text, (method, path)
    assert client.get(f"/api/v1/jobs/{job_id}", headers=build_auth_headers(owner_key)).json() == before
    assert (
        client.post(
            "/api/v1/power", json={"pilot": job_id}, headers=build_auth_headers(owner_key)
        ).status_code
        == 200
    )
    assert (
        client.post(
            "/api/v1/power", json={"pilot": job_id}, headers=build_auth_headers(other_key)
        ).status_code
        == 422
    )


def test_public_calculator_exposes_only_calculator_routes(keyed_service):
    private_client, _, _, job_id = keyed_service
    client = create_client(
        private_client.app.state.store.directory.root, host="0.0.0.0", public_calculator=True
    )
    for method, path in list_routes(client, job_id):
        status = client.request(method, path, follow_redirects=False).status_code
        assert (status != 401) == bool(PUBLIC_PATHS.fullmatch(path) or CALCULATOR_PATHS.fullmatch(path)), (
            method,
            path,
        )
    assert client.post("/api/v1/power", json={"pilot": job_id}).status_code == 401
    assert client.post("/sign-in", files={"key": bytes(2_000_000)}).status_code == 401


def test_session_sign_in_and_sign_out(keyed_service):
    client, owner_key, _, job_id = keyed_service
    page, html_headers = f"/jobs/{job_id}", {"Accept": "text/html"}
    assert client.get(page, headers=html_headers).headers["Location"] == f"/sign-in?next=%2Fjobs%2F{job_id}"
    assert "failed=1" in client.post("/sign-in", data={"key": "wrong", "next": page}).headers["Location"]
    response = client.post("/sign-in", data={"key": f" {owner_key}\n", "next": page})
    assert response.headers["Location"] == page
    cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert owner_key not in cookie
    assert client.get(page, headers=html_headers).status_code == 200
    client.post("/sign-out")
    assert client.get(page, headers={"Cookie": cookie.partition(";")[0]}).status_code == 401


@pytest.mark.parametrize(
    "external_url", ["https://other.example", "//other.example", "/\\other.example", "/\t/x"]
)
def test_sign_in_rejects_external_redirects(keyed_service, external_url):
    client, owner_key, _, _ = keyed_service
    assert client.post("/sign-in", data={"key": owner_key, "next": external_url}).headers["Location"] == "/"
    client.cookies.clear()


@pytest.mark.parametrize(
    ("headers", "is_allowed"),
    [
        ({}, True),
        ({"Host": "127.0.0.1:8080", "Origin": "http://127.0.0.1:8080"}, True),
        ({"Host": "[::1]:8080"}, True),
        ({"Host": "other.example"}, False),
        ({"Host": "localhost.other.example", "Sec-Fetch-Site": "same-origin"}, False),
        ({"Origin": "http://other.example"}, False),
        ({"Origin": "http://localhost:3000"}, False),
        ({"Origin": "null"}, False),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, False),
        ({"X-Forwarded-For": "192.0.2.1"}, False),
    ],
)
def test_loopback_rejects_cross_origin_requests(client, headers, is_allowed):
    assert client.get("/api/v1/jobs", headers=headers).status_code == (200 if is_allowed else 403)
    assert client.post("/api/v1/jobs/simulate", headers=headers).status_code == (202 if is_allowed else 403)


def test_cross_site_navigation_is_allowed_but_post_is_rejected(client):
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=navigation).status_code == 200
    assert client.post("/api/v1/jobs/simulate", headers=navigation).status_code == 403


def test_logs_and_metrics_contain_no_user_data(keyed_service, caplog):
    client, owner_key, _, job_id = keyed_service
    caplog.set_level(logging.INFO, "birdbin")
    client.get(
        f"/api/v1/jobs/{job_id}/tables/patient-7.tsv?search=patient-7", headers=build_auth_headers(owner_key)
    )
    metrics = client.get("/metrics", headers=build_auth_headers(owner_key)).text
    assert "/jobs/{job_id}/tables/{table}.{format} 404" in caplog.text
    assert 'birdbin_jobs{kind="effects",state="succeeded"} 1.0' in metrics
    assert "patient-7" not in caplog.text + metrics
    assert owner_key not in caplog.text
