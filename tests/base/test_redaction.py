"""The secrets here are made up, and assembled from parts so that no scanner takes them for real."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.base.redaction import clean

from support.helpers import claude_turn, files_holding, load, said, write_lines

NOISE = "Zq7Rt2Lm9Xw4Kp8Vn3Bc6Hd1Fg5Js0Ya" + "Ue2Oi7Ml"
PEM = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"

SECRETS = [
    ("use {} now", "sk-" + f"ant-api03-{NOISE}"),
    ("キーは {}", "sk-" + f"proj-{NOISE}"),
    ("stripe {}", "sk_" + f"live_{NOISE}"),
    ("({})", "AKIA" + "QW3ERT5YUI7OPA9S"),
    ("{}", "AIza" + NOISE[:35]),
    ("git clone with {}.", "ghp_" + NOISE[:36]),
    ("{}", "github_" + f"pat_11{NOISE}_{NOISE}"),
    ("{}", "xoxb-" + f"123456789012-{NOISE}"),
    ("{}", "hf_" + NOISE[:34]),
    ("cookie: {};", "eyJhbGciOiJIUzI1NiJ9" + f".eyJzdWIiOiIxMjM0NSJ9.{NOISE}"),
    ("Authorization: Bearer {}", NOISE),
    ("-H 'Authorization: Basic {}'", "c2FtOmh1bnRlcg=="),
    (f"{PEM}\n{{}}\n-----END OPENSSH PRIVATE KEY-----\nafter", NOISE),
    (f"{PEM}\n{{}}\n{NOISE}", NOISE[::-1]),
    ("postgres://app:{}@db.example.com:5432/app", "tr0ub4dor"),
    ("redis://:{}@localhost", "p@ss!word"),
    ("curl -u sam:{} https://example.com", "tr0ub4dor"),
    ("DB_PASSWORD={}", "correcthorse"),
    ("export AWS_SECRET_ACCESS_KEY={}", "wJal/" + NOISE[:35]),
    ("password={}", "hunter2"),
    ("password = {}", "tr0ub4dor&3"),
    ("password: {}\nuser: sam", "swordfish"),
    ("**Password:** {}", "hunter22"),
    ('{{"password": "{}"}}', "open sesame"),
    ('{{\\"api_key\\": \\"{}\\"}}', NOISE),
    ("apiKey: '{}',", NOISE),
    ('os.environ["SERVICE_TOKEN"] = "{}"', NOISE),
    ("https://example.com/?access_token={}&page=2", NOISE),
    ("Server=db;Uid=sam;Pwd={};", "tr0ub4dor"),
    ("mysql --password {} app", "tr0ub4dor"),
    ("my password is {}.", "hunter22"),
    ("the secret password={}", "hunter22"),
    *(("DB_PASSWORD={}", value) for value in ("MySuperSecretPass", "Xk9(mQ2$vLp7", "ab3;Kq9zLm2Pw", "Summer.Rain2024")),
    ('DB_PASSWORD="{}"', "$9fKq2LmZx7!"),
    *((f"{name}={{}}", NOISE) for name in ("STRIPE_KEY", "PASS", "DBPASS", "API_KEY_PROD", "GITHUB_TOKEN_2")),
    ("password            = {}", "hunter2"),
    ("db_password: {}  # prod", "swordfish"),
    *(("postgres://app:{}@db/app", value) for value in ("%40bc9Xk2zz", "ab/cd9Xk2")),
    ("smtp://me@example.com:{}@smtp.example.com", "Hunter2pw"),
    ("https://{}@git.example.com/api.git", NOISE),
    ("line one\\n{}", "ghp_" + NOISE[:36]),
    (f"{PEM}\nProc-Type: 4,ENCRYPTED\n\n   3\t{{}}", NOISE),
    ("curl https://example.com \\\n  -u sam:{}", "tr0ub4dor"),
    ("mysql -u root -p{} app", "tr0ub4dor"),
    ("CREATE USER app WITH PASSWORD '{}';", "swordfish"),
    ("<password>{}</password>", "swordfish"),
    ("- name: DB_PASSWORD\n  value: {}", "swordfish"),
    ("aws configure set aws_secret_access_key {}", NOISE),
    *(("{}", f"{prefix}{NOISE}") for prefix in ("lsv2_pt_", "dckr_pat_", "hvs.", "lin_api_", "tskey-auth-", "glsa_")),
    ("{}", "dapi" + "9f86d081" * 4),
    ("ghp_\0{}", NOISE[:36]),
    ("https://example.net/f.zip?sp=r&sig={}", NOISE),
    ('{{"auth": "{}"}}', NOISE),
    ("Cookie: theme=dark; sessionid={}", NOISE),
    ("docker login -u ci -p {} example.com", "tr0ub4dor"),
    ("machine example.com login sam password {}", "swordfish"),
    ('get(url, auth=("sam", "{}"))', "swordfish"),
    ("define('DB_PASSWORD', '{}');", "swordfish"),
    ('<add key="ApiKey" value="{}" />', NOISE),
    ("数据库密码是 {}", "hunter22"),
    ("Passwort: {}", "hunter22"),
    ('passphrase: "{}"', "correct horse battery staple"),
]

ORDINARY = [
    "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8, see 550e8400-e29b-41d4-a716-446655440000.",
    "password = get_password()",
    "password = request.form['password']",
    "self.password = password",
    "def login(user: str, password: str, token: Optional[str] = None):",
    "connect(user=user, password=pw, timeout=30)",
    "token = tokens[0]",
    "token = self.lexer.next_token",
    "const apiKey = process.env.API_KEY;",
    'API_KEY = os.environ["API_KEY"]',
    "DB_PASSWORD=${DB_PASSWORD}",
    "API_KEY=<your key here>",
    "password: required",
    "max_tokens=4096, token_count = 1234567890",
    "if password == other and token != '':",
    'token = "identifier"',
    "The password is stored in the vault, and the token is refreshed hourly.",
    "git@github.com:acme/api.git and ssh://git@example.com:22/api and http://localhost:8080/@scope/pkg",
    "postgres://app:${PASSWORD}@db/app",
    "pip install sk-learn-style-estimators-for-everyone task-management-framework-2024",
    "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "PWD=/home/sam/project",
    "A bearer token goes in the Authorization header.",
    "Wrap it in `<private>` to keep it out.",
    "secret: true",
    'type={isPassword ? "password" : "text"}',
    "first_pass = 0.25, tests_pass=1234",
    "token = utf8_decode",
    "password = sha256_hash",
    "postgresql://user:password@localhost/app",
    "curl example.com && docker run -u 1000:1000 app",
    f"STRIPE_PUBLISHABLE_KEY=pk_test_{NOISE}",
    "密码是必须的, see hvs.configuration_of_the_whole_cluster",
    'password: "Must be at least 8 characters"',
    "http://localhost:3000?email=a@example.com",
    "PASSWORD_MIN_LENGTH=12345678 TOKEN_URL=https://example.com/t SECRET_KEY=os.getenv('SECRET_KEY')",
    'cache_key = "9fceb02d0ae598e95dc970b74767f19372d61af8", key: 550e8400-e29b-41d4-a716-446655440000',
    "I passed the test: 100% of it. The key: practice.",
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_a_secret_goes_and_cleaning_again_changes_nothing(form, secret):
    cleaned = clean(f"Before. {form.format(secret)}")
    assert secret[-6:] not in cleaned
    assert cleaned.startswith("Before. ")
    assert "[redacted" in cleaned
    assert clean(cleaned) == cleaned


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_and_code_stay(text):
    assert clean(text) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b\nc</private> d", "a  d"),
        ("a <PRIVATE>b <private>c</private> d</PRIVATE> e", "a  e"),
        ("a <private>never closed", "a"),
        ('a <private why="x">b</private>', "a"),
        ("a [lorebook:recall]\n- old\n[/lorebook:recall] b", "a  b"),
        ("half a pair \ud83d", "half a pair ?"),
    ],
)
def test_private_and_injected_text_is_dropped(text, kept):
    assert clean(text) == kept


@given(st.lists(st.sampled_from(["password", "=", '"', " ", ":", "@", "://", "<private>", "x9", "\n", "\\", "sk-"])))
def test_any_text_can_be_cleaned_and_stored(parts):
    assert "<private>" not in clean("".join(parts))


def test_no_path_into_the_home_writes_a_secret(cli, book, home, tmp_path):
    secret = "ghp_" + NOISE[:36]
    text = f"use {secret} <private>my diagnosis</private>"
    cli.turn(text, text)
    assert files_holding(home / "inbox", "[redacted token]")
    assert not files_holding(home, secret)

    book.remember(text, subject=secret)
    load(book, said(text))
    book.import_paths([write_lines(tmp_path / "t.jsonl", claude_turn("t2", text, text, cwd=tmp_path))])
    (tmp_path / "personas").mkdir()
    book.configure("personas-folder", tmp_path / "personas")
    (book.personas.path("default") / "USER.md").write_text(text)
    assert "[redacted token]" in book.brief().text
    book.index()
    assert len(book.search("redacted", all=True).hits) == 7
    for hidden in (secret, secret.lower(), "diagnos"):
        assert not files_holding(home, hidden)
