"""The secrets here are made up, and assembled from parts so that no scanner takes them for real."""

import random
import re

import pytest

from lorebook.base.redaction import clean, clean_note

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
    *(("postgres://app:{}@db/app", value) for value in ("%40bc9Xk2zz", "%40bc%239Xk2zz", "ab/cd9Xk2")),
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
    # Values that look like code.
    *(
        ("password: {}", value)
        for value in ("blue_falcon_77", "red_kite", "autumn.Leaf!2031", "Pq71(zmw4TrB", "Blue42Owl")
    ),
    *(('{{"password": "{}"}}', value) for value in ("$wordF1sh7", "{Pq71!zmw4Tr", "<Pq71zmw4", "tin roof lamp post")),
    *(("password = {}", value) for value in ("blue_falcon_77", "SuperSecret1", "myPassword1")),
    *((form, "swordfish") for form in ("up --password {} -v", "up --token={} -v", "curl -H 'X-Api-Key: {}'")),
    ("postgres://app:{}@db/app", "$wordF1sh7"),
    ("MAIL_PASSWORD={}\nMAIL_PORT=587", "qwer tyui opas dfgh"),
    ("BACKUP_PASSPHRASE={}", "correct horse battery staple"),
    ("KEY_STORE_PASSWORD={}", "swordfish"),
    ("İİİ password={}", "hunter22"),
    # A name and its value apart.
    ("- name: AWS_SECRET_ACCESS_KEY\n  value: {}", NOISE),
    ('{{"name":"DB_PASSWORD","value":"{}"}}', "swordfish"),
    ('{{ name = "STRIPE_KEY", value = "{}" }}', NOISE),
    ("AWS Secret Access Key [****AB12]: {}", NOISE),
    ('os.getenv("DB_PASSWORD", "{}")', "swordfish"),
    ("config('API_TOKEN', default='{}')", NOISE),
    ('process.env.JWT_SECRET ?? "{}"', "swordfish"),
    ('os.environ.get("DB_PASS") or "{}"', "swordfish"),
    ("DB_PASSWORD=${{DB_PASSWORD:-{}}}", "swordfish"),
]

# Each is stored with only its secret replaced.
COMMANDS = [
    "psql --password={} app",
    "deploy --password {} --region eu",
    "deploy --api-token={} --region eu",
    "PGPASSWORD={} psql -h db app",
    "cd api && DB_PASS='{}' npm run migrate",
    "export api_token={}; make",
    'ssh db "export DB_PASSWORD=\\"{}\\"; make"',
    "docker run -e MYSQL_ROOT_PASSWORD={} -p3306:3306 mysql:8",
    "docker run --env 'db_password={}' app",
    "helm install db --set auth.rootPassword={} charts/db",
    "kubectl create secret generic db --from-literal=dsn={0} \\\n  --from-literal='salt={0}' -n prod",
    "kubectl create secret generic db --from-literal=a='{}' && kubectl create configmap c --from-literal=mode=fast",
    "curl -H 'X-Auth-Token: {}' https://example.com",
    'curl -H "Authorization: ApiKey {}" https://example.com',
    "curl -H 'Authorization: {}' https://example.com",
    "curl -su 'sam:{}' https://example.com",
    "curl -d 'user=sam&password={}&next=1' https://example.com",
    "curl -b 'theme=dark; session={}' https://example.com",
    "git clone https://sam:{}@example.com/api.git",
    "mysqldump -e 'select 1; ' -p'{}' app | gzip",
    "sshpass -p {} ssh -p 2222 example.com",
    "az login -u ci -p {} --tenant acme",
    "mongosh -u app -p {} shop",
    "sqlcmd -U sa -P '{}' -Q 'select 1'",
    "openssl pkcs12 -passin pass:{} -in a.p12",
    "keytool -list -storepass {} -v",
    "gh secret set DEPLOY --body '{}'",
    "docker login -u ci --password-stdin example.com <<< '{}'",
    "gh auth login --with-token <<<{}",
    'echo "{}" | sudo -S make install',
    "printf '%s' {} | docker login -u ci --password-stdin",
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
    # Types and variables.
    "function publish(signingPrivateKey: Uint8Array, token: OAuth2Grant, password: Utf8String) {",
    "def sign(private_key: ed25519.Ed25519PrivateKey, data: bytes):",
    "let token: Erc721Token = x",
    "password: config.s3Password,",
    "password: hashed_password",
    "Auth{User: name, Password: pass}https://example.com/a.go#L12",
    'password = getpass("Password: ") or fail("none")',
    "It asks for `Username:`/`Password:` and then runs `git`.",
    'fields = ("password", "email2fa")',
    # Settings and labels.
    "password_encryption = scram-sha-256",
    '"resetPassword": "Reset password"',
    "ASSET_KEY=user-avatar-thumbnails-v2",
    '"@acme/password-input": "1.33.1"',
    '{"source-token": "ACME_SOURCE_TOKEN"}',
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
    "- name: TOKEN_TTL\n  value: 36000000",
    "arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-Ab3dE9",
    "export GH_TOKEN=ghp_xxxxxxxxxxxx",
    "https://user:REDACTED@example.com/repo",
    # Commands.
    "docker run --name mysql -p3306:3306 mysql:8",
    "docker run --name mongo -p 127.0.0.1:27017:27017 mongo",
    "find /var/lib/mysql -name x -print",
    "mysql -u root -p app && cp -pr a b",
    "docker://node:20@sha256:abcdef0123456789",
    'mysql -p"$DB_PASS" app; curl -u "$user:$pass2" example.com',
    'echo "$TOKEN" | docker login -u ci --password-stdin',
    "docker login --password-stdin example.com < token.txt",
    'echo hello | grep -c l; wc -w <<< "two words"',
    "ssh-keygen -N '' -f id && kubectl create secret generic tls --from-file=a.pem",
    ': "${API_TOKEN:?is needed}" "${DB_PASSWORD:-}"',
    "Pass --password before the host, or use the --password option",
    "--- PASS: TestRefresh2 (0.00s)",
    # Not tags.
    "let key: PKey<Private> = Rsa::<Private>::generate()?;\nWhy does it fail?",
    '<Private path="/admin" />\nWhy does it loop?',
    "<Private render={() => page} />\nWhy does it loop?",
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_a_secret_goes_and_cleaning_again_changes_nothing(form, secret):
    cleaned = clean(f"Before. {form.format(secret)}")
    assert secret[-6:] not in cleaned
    assert cleaned.startswith("Before. ")
    assert "[redacted" in cleaned
    assert clean(cleaned) == cleaned


@pytest.mark.parametrize("form", COMMANDS)
def test_a_command_loses_its_secret_and_nothing_else(form):
    assert re.sub(r"\[redacted \w+\]", "…", clean(form.format("swordfish4stew7kettle"))) == form.format("…")


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_and_code_stay(text):
    assert clean(text) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b\nc</private> d", "a  d"),
        ("a <PRIVATE>b <private>c</private> d</PRIVATE> e", "a  e"),
        ("PKey<Private> a <private>b PKey<Private></private> c", "PKey<Private> a  c"),
        ("a <pri<private>b</private>vate>c</private> d", "a  d"),
        ("a [lorebook:recall]\n- old\n[/lorebook:recall] b", "a  b"),
        ("half a pair \ud83d", "half a pair ?"),
    ],
)
def test_private_and_injected_text_is_dropped(text, kept):
    assert clean(text) == kept


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>never closed", "a {}"),
        ("PIN<private>4711", "PIN{}"),
        ("a <Private>never closed", "a {}"),
        ('a <private why="x">b</private> c', "a {} c"),
        ("<Private><Admin /></Private> loops", "{} loops"),
        ("Doctor<Private>b</Private> c", "Doctor{} c"),
        ("a <Private user={me}>b</Private> c", "a {} c"),
    ],
)
def test_a_doubtful_tag_hides_its_text_and_leaves_a_mark(text, kept):
    assert clean(text) == kept.format("[redacted private text]")


@pytest.mark.parametrize("tag", ["<private>", "<Private>", '<Private why="x" />'])
def test_in_a_note_anything_like_a_tag_hides_the_rest_without_a_mark(tag):
    assert clean_note(f"- Tea\n- Doctor{tag}\n- lupus\n") == "- Tea\n- Doctor"


def test_tags_nested_to_need_many_passes_reveal_nothing():
    assert clean("<pri" * 50 + "<private>" + "lupus</private>vate>" * 50) == "[redacted text]"


def test_cleaning_again_changes_nothing():
    parts = [
        *("DB_PASS", "token", "KEY", "password", "echo ", "name: ", "value: ", "curl -u ", " -p", "mysql", "| sudo -S"),
        *("<private>", "</private>", "<Private>", "<pri", "vate>", "[lorebook:recall]", "[/lorebook:recall]"),
        *("://", "sk-", "x9", "hunter22", NOISE, PEM, " is ", "${", ":-", *"=\"'` :@\n\\\0$(),}"),
    ]
    chance = random.Random(1)
    for _ in range(10_000):
        text = "".join(chance.choices(parts, k=chance.randrange(16)))
        cleaned, note = clean(text), clean_note(text)
        assert clean(cleaned) == cleaned != "[redacted text]", text
        assert clean(note) == clean_note(note) == note, text
        assert "<private>" not in cleaned.replace("`<private>`", ""), text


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
    assert len(book.search("redacted", all=True).hits) == 5  # A prompt and its reply are one hit.
    for hidden in (secret, secret.lower(), "diagnos"):
        assert not files_holding(home, hidden)
