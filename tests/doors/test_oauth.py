import json
import os
import re
import subprocess
import threading
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from mcp.client.oauth import BrowserAuth

from support.environment import COMMAND
from support.mcp_client import RemoteMcp

CALLBACK, VERIFIER = "https://client.example.com/callback", "v" * 50


class Flow:
    """A client's sign-in, step by step."""

    def __init__(self, site, **metadata):
        self.site, self.http = site, httpx2.Client(base_url=site.url)
        usual = {"redirect_uris": [CALLBACK], "grant_types": ["authorization_code", "refresh_token"]}
        self.client = self.http.post(
            "/oauth/register", json=usual | {"token_endpoint_auth_method": "none"} | metadata
        ).json()

    def ask(self, form=None, **changes):
        asked = {"response_type": "code", "client_id": self.client["client_id"], "redirect_uri": CALLBACK, "state": "s"}
        asked |= {"code_challenge": create_s256_code_challenge(VERIFIER), "code_challenge_method": "S256"} | changes
        params = {name: value for name, value in asked.items() if value}
        return self.http.request("POST" if form else "GET", "/oauth/authorize", params=params, data=form)

    def approved(self, token, **form):
        return dict(parse_qsl(urlsplit(self.ask(form | {"token": token}).headers["location"]).query))

    def redeem(self, code, **changes):
        return self.token(
            **{"grant_type": "authorization_code", "code": code, "redirect_uri": CALLBACK, "code_verifier": VERIFIER}
            | changes
        )

    def token(self, **form):
        known = {name: self.client[name] for name in ("client_id", "client_secret") if name in self.client}
        return self.http.post("/oauth/token", data=known | form).json()


def test_the_official_client_signs_in_and_calls_tools(request, site):
    approver = site.caller("project:atlas")

    def approve(url):
        page = httpx2.get(url, follow_redirects=True)
        assert "Let Example use your memory?" in page.text
        httpx2.post(page.url, data={"token": approver.token}, follow_redirects=True)

    async def open_url(url):
        threading.Thread(target=approve, args=[url]).start()

    mcp = RemoteMcp(request, f"{site.url}/mcp", auth=BrowserAuth("Example", open_url=open_url))
    assert "project:atlas" in mcp("remember", "Releases ship on Tuesdays")
    assert "Tuesdays" in mcp("search", "releases")
    assert approver.found("releases") == ["Releases ship on Tuesdays"]


@pytest.mark.parametrize("method", ["none", "client_secret_post"])
def test_a_sign_in_gives_less_than_its_approver_has_and_ends_with_it(site, clock, method):
    owner, flow = site.caller(access="owner"), Flow(site, token_endpoint_auth_method=method)
    code = flow.approved(owner.token)["code"]
    first = flow.redeem(code)
    assert flow.redeem(code)["error"] == "invalid_grant"
    assert site.again(first["access_token"]).read("status")["access"] == "write"
    assert flow.ask({"token": first["access_token"]}).status_code == 403
    reader = flow.redeem(flow.approved(owner.token, read_only="on")["code"])
    assert site.again(reader["access_token"]).read("status")["access"] == "read"

    clock(0.1)
    site.again(first["access_token"]).read("status", 401)
    assert (
        Flow(site).token(grant_type="refresh_token", refresh_token=first["refresh_token"])["error"] == "invalid_grant"
    )
    second = flow.token(grant_type="refresh_token", refresh_token=first["refresh_token"])
    assert flow.token(grant_type="refresh_token", refresh_token=first["refresh_token"])["error"] == "invalid_grant"
    site.again(second["access_token"]).read("status")
    late = flow.approved(owner.token)["code"]
    assert len(site.service.tokens.revoke(site.service.tokens.verify(owner.token).id)) == 3
    site.again(second["access_token"]).read("status", 401)
    assert flow.redeem(late)["error"] == "invalid_grant"


def test_a_sign_in_needs_pkce_its_own_address_and_a_token(site):
    token, flow = site.caller().token, Flow(site, client_name="<script>alert(1)</script>")
    assert "&lt;script&gt;" in flow.ask().text
    for changes in (
        {"code_challenge": None, "code_challenge_method": None},
        {"code_challenge_method": "plain"},
        {"code_challenge_method": None},
        {"redirect_uri": "https://elsewhere.example.com/callback"},
        {"redirect_uri": None},
        {"response_type": "token"},
        {"client_id": "nobody"},
    ):
        assert flow.ask({"token": token}, **changes).status_code == 400
    assert flow.ask({"token": "wrong"}).status_code == 403
    assert flow.approved(token, refuse="1")["error"] == "access_denied"
    assert flow.redeem(flow.approved(token)["code"], code_verifier="w" * 50)["error"] == "invalid_grant"
    assert Flow(site).redeem(flow.approved(token)["code"])["error"] == "invalid_grant"
    for uri in ("http://client.example.com/callback", "javascript://a/%0Aalert(1)"):
        assert "error" in Flow(site, redirect_uris=[uri]).client


@pytest.mark.parametrize("way", ["page", "command", "refused"])
def test_login_by_the_device_flow(request, cli, site, way):
    login = subprocess.Popen([COMMAND, "login", "far", site.url], stderr=subprocess.PIPE, text=True)
    request.addfinalizer(login.kill)
    code, page = re.search(r"code is (\S+)\. Open (\S+)", login.stderr.readline()).groups()
    if way == "command":
        there = site.operator
        assert "No sign-in" in cli("token", "create", "laptop", "--approve", "WRONG", status=1, **there).stderr
        cli("token", "create", "laptop", "--tenant", "ada", "--domain", "project:atlas", "--approve", code, **there)
    else:
        form = {"code": code.lower(), "token": site.caller("project:atlas").token}
        assert httpx2.post(page, data=form | {"code": "AAAA-AAAA"}).status_code == 403
        assert httpx2.post(page, data=form | ({"refuse": "1"} if way == "refused" else {})).status_code == 200
    assert login.wait(30) == (way == "refused")
    if way == "refused":
        assert ("refused" in login.stderr.read(), cli.json("remote", "list")) == (True, {"remotes": []})
    else:
        assert cli.json("status", "--remote", "far")["domains"] == {"project:atlas": 0}
        assert "lbk_" not in json.dumps(cli.json("remote", "list"))
        assert os.stat(os.path.expanduser("~/.lorebook/remotes/far/remote.json")).st_mode & 0o077 == 0
