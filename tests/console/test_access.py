import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from fastapi import FastAPI
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

from guardrails_gt.console import oidc
from guardrails_gt.console.app import _SCREENS
from guardrails_gt.references.store import backend_of
from tests.support.console import serving, text_of
from tests.support.outcomes import blocked, write

ROLES = {
    "viewers": ["*@shop.example"],
    "editors": ["group:support"],
    "approvers": ["Lead@shop.example"],
}
PROXY = {"user_header": "X-Email", "groups_header": "X-Groups", **ROLES}
DRAFT = {"questions": "When are you open?", "answer": "At 9."}
FORMS = [
    route.path.replace("{check_id:path}", "any")
    for screen in _SCREENS
    for route in screen.router.routes
    if "POST" in route.methods
]
APPROVING = {"/answer/approve", "/answer/restore", "/answer/retire", "/answers/approve"}


def test_pages_are_for_this_machine_and_forms_for_its_pages(http, shop):
    assert "default-src 'none'" in http.get("/").headers["content-security-policy"]
    assert "owner" not in text_of(http.get("/", headers={"Host": "shop.example"}), 421)
    assert "no sign-in" in text_of(http.get("/", headers={"X-Forwarded-For": "192.0.2.1"}), 403)
    for origin in ("http://shop.example", "null", "http://127.0.0.1:1", ""):
        for path in FORMS:
            assert http.post(path, data=DRAFT, headers={"Origin": origin}).status_code == 403
    assert len(shop.store.list()) == 1


def test_each_form_needs_its_role(served, shop):
    http = served.use(shop.workspace, **PROXY)

    def refused(**headers):
        return {path for path in FORMS if http.post(path, headers=headers).status_code == 403}

    assert refused(**{"X-Email": "a@shop.example"}) == {*FORMS} - {"/try"}
    assert refused(**{"X-Email": "a@else.example", "X-Groups": "sales, support"}) == APPROVING
    assert refused(**{"X-Email": "lead@SHOP.example"}) == set()
    assert refused(**{"X-Email": "a@evilshop.example", "X-Groups": "Support"}) == {*FORMS}


def test_a_proxy_names_the_author_and_only_a_trusted_one_is_believed(served, shop):
    (call,) = write(shop.log, blocked())
    http = served.use(shop.workspace, **PROXY)
    editor = {"X-Email": "é@shop.example".encode(), "X-Groups": "support"}
    assert http.get("/").status_code == 401
    assert http.get("/", headers=[("X-Email", "lead@shop.example")] * 2).status_code == 401
    assert "Was the reply right" not in text_of(
        http.get("/review", headers={"X-Email": "a@shop.example"})
    )
    http.post(f"/review/{call.result.id}", data={"verdict": "drifted"}, headers=editor)
    http.post("/answer/edit", data=DRAFT, headers=editor)
    (draft,) = shop.store.list(status="draft")
    authors = {shop.log.labels()[0].by, backend_of(shop.store).events(draft.id)[0].by}
    assert authors == {"é@shop.example"}
    http = served.use(shop.workspace, trusted_proxies=["192.0.2.0/24"], **PROXY)
    assert "trusted_proxies" in text_of(http.get("/", headers=editor), 403)
    assert http.get("/healthz").status_code == 200


@pytest.fixture(scope="module")
def provider():
    """An OpenID Connect provider whose ID token has the claims and the key of its `state`."""

    def app_for(url):
        app = FastAPI(openapi_url=None)
        app.state.url, app.state.key = url, ECKey.generate_key("P-256", {"kid": "1"})
        endpoints = {"authorization_endpoint": f"{url}/login", "token_endpoint": f"{url}/token"}
        about = {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints}
        about["id_token_signing_alg_values_supported"] = ["ES256"]
        app.get("/.well-known/openid-configuration")(lambda: about)
        app.get("/keys")(lambda: KeySet([app.state.key]).as_dict(private=False))

        @app.post("/token")
        def token():
            signed = jwt.encode({"alg": "ES256", "kid": "1"}, app.state.claims, app.state.signer)
            return {"access_token": "unused", "token_type": "Bearer", "id_token": signed}

        return app

    with serving(app_for) as app:
        yield app.state


@pytest.fixture
def visitor(served, shop, provider):
    client = {"issuer": provider.url, "client_id": "console", "client_secret": "secret"}
    return served.use(shop.workspace, oidc=client, **ROLES)


def sign_in(http, provider, start="/sign-in", signer=None, state=None, **claims):
    asked = dict(parse_qsl(urlsplit(http.get(start).headers["location"]).query))
    assert asked["code_challenge_method"] == "S256"
    now = int(time.time())
    provider.signer = signer or provider.key
    provider.claims = {"iss": provider.url, "aud": "console", "sub": "1", "iat": now}
    provider.claims |= {
        "exp": now + 60,
        "nonce": asked["nonce"],
        "email": "a@shop.example",
        **claims,
    }
    return http.get(asked["redirect_uri"], params={"code": "1", "state": state or asked["state"]})


def test_openid_connect_leads_back_to_the_page_with_the_groups_role(visitor, provider, monkeypatch):
    start = visitor.get("/answers?show=drafts").headers["location"]
    groups = ["support", *(f"team-{number}" for number in range(900))]
    done = sign_in(visitor, provider, start, groups=groups)
    assert done.headers["location"] == "/answers?show=drafts"
    assert "httponly" in done.headers["set-cookie"] and len(done.headers["set-cookie"]) < 500
    assert "Editor" in text_of(visitor.get("/answers"))
    assert "signed out" in text_of(visitor.post("/sign-out"))
    assert "session has ended" in text_of(visitor.post("/answer/edit", data=DRAFT), 401)
    monkeypatch.setattr(oidc, "SESSION_SECONDS", -1)
    assert sign_in(visitor, provider, "/sign-in?then=//shop.example").headers["location"] == "/"
    assert visitor.get("/answers").status_code == 303


def test_a_token_that_is_not_right_signs_nobody_in(visitor, provider):
    for wrong in (
        {"signer": ECKey.generate_key("P-256", {"kid": "1"})},
        {"state": "another"},
        {"nonce": "another"},
        {"aud": "another"},
        {"iss": "https://another.example"},
        {"exp": 1},
        {"email_verified": False},
        {"email": None},
    ):
        assert sign_in(visitor, provider, **wrong).status_code in (401, 403), wrong
        assert visitor.get("/answers").status_code == 303
    sign_in(visitor, provider, email="a@else.example")
    assert "no access" in text_of(visitor.get("/answers"), 403)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('host = "0.0.0.0"', "needs sign-in"),
        ('approvers = ["lead"]', "needs sign-in"),
        ('user_header = "X-Email"', "`url`"),
        ('user_header = "X-Email"\nurl = "https://a.example"', "`approvers`"),
        ('url = "https://a.example/console"', "no path"),
        ('oidc.issuer = "http://a.example"', "https://"),
        ('trusted_proxies = ["proxy"]', "10.0.0.5"),
    ],
)
def test_settings_that_leave_it_open_are_refused(cli, tmp_path, table, message):
    (tmp_path / "guardrails.toml").write_text(f"[console]\n{table}")
    done = cli("console", "--config", "guardrails.toml")
    assert done.status == 2 and message in done.err
