"""A model-labelled set of secrets and look-alikes. Each value is made from a seed, so that this file holds none.

The redactor has been improved on what it missed here, so the set is no longer held out.
"""

import base64
import json
import random
import re
import string
import uuid
from collections.abc import Iterator

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "u": string.ascii_letters + string.digits + "-_",
    "U": string.ascii_uppercase + "234567",
}
WORDS = "amber birch cobalt delta ember falcon garnet harbor indigo juniper kestrel lantern meadow nectar".split()

# `<<a36>>` stands for 36 characters of the alphabet `a`.
TOKENS = {
    "Anthropic": "sk-ant-api03-<<u93>>AA",
    "OpenAI project": "sk-proj-<<u74>>T3BlbkFJ<<u74>>",
    "OpenAI legacy": "sk-<<a20>>T3BlbkFJ<<a20>>",
    "OpenRouter": "sk-or-v1-<<h64>>",
    "Groq": "gsk_<<a52>>",
    "xAI": "xai-<<a80>>",
    "Perplexity": "pplx-<<a48>>",
    "Replicate": "r8_<<a37>>",
    "Hugging Face": "hf_<<a34>>",
    "LangSmith": "lsv2_pt_<<h32>>_<<h10>>",
    "GitHub classic": "ghp_<<a36>>",
    "GitHub app": "ghs_<<a36>>",
    "GitHub fine-grained": "github_pat_<<a22>>_<<a59>>",
    "GitLab": "glpat-<<u20>>",
    "AWS key id": "AKIA<<U16>>",
    "Google API": "AIza<<u35>>",
    "Google OAuth client": "GOCSPX-<<u28>>",
    "Google access": "ya29.<<u120>>",
    "Slack bot": "xoxb-<<d12>>-<<d13>>-<<a24>>",
    "Slack app": "xapp-1-A<<U10>>-<<d13>>-<<h64>>",
    "Slack webhook": "https://hooks.slack.com/services/T<<U10>>/B<<U10>>/<<a24>>",
    "Discord webhook": "https://discord.com/api/webhooks/<<d18>>/<<u68>>",
    "Discord bot": "MT<<a24>>.G<<a5>>.<<u38>>",
    "Telegram bot": "<<d10>>:AA<<u33>>",
    "Stripe": "sk_live_<<a99>>",
    "Stripe webhook": "whsec_<<a32>>",
    "SendGrid": "SG.<<u22>>.<<u43>>",
    "npm": "npm_<<a36>>",
    "PyPI": "pypi-AgEIcHlwaS5vcmc<<u150>>",
    "Docker Hub": "dckr_pat_<<u27>>",
    "DigitalOcean": "dop_v1_<<h64>>",
    "Shopify": "shpat_<<h32>>",
    "Vault": "hvs.<<u90>>",
    "Databricks": "dapi<<h32>>",
    "Linear": "lin_api_<<a40>>",
    "Notion": "ntn_<<d11>><<a35>>",
    "Supabase": "sbp_<<h40>>",
    "Tailscale": "tskey-auth-<<a12>>CNTRL-<<a32>>",
    "Grafana": "glsa_<<a32>>_<<h8>>",
    "Atlassian": "ATATT3xFfGF0<<u170>>=<<U8>>",
    "age": "AGE-SECRET-KEY-1<<U58>>",
    "JWT": "<<jwt>>",
}
AROUND_A_TOKEN = (
    "here it is: {}",
    "I tried `{}` and got a 401.",
    'client = Client("{}")',
    "用这个 {} 试试",
    '{{"args": ["run", "{}"]}}',
)

# The secret is what stands in double square brackets.
IN_CONTEXT = {
    "dotenv": "DATABASE_PASSWORD=[[<<password>>]]\nDATABASE_PORT=5432",
    "dotenv, Base64": "NEXTAUTH_SECRET=[[<<b43>>=]]",
    "dotenv key": "MAILGUN_API_KEY=[[<<h32>>]]",
    "shell export": "export TWILIO_AUTH_TOKEN='[[<<h32>>]]'",
    "PowerShell": '$env:AZURE_CLIENT_SECRET = "[[<<a3>>8Q~<<u34>>]]"',
    "Dockerfile": "ENV ADMIN_PASSWORD [[<<password>>]]",
    "docker run": "docker run -e POSTGRES_PASSWORD=[[<<password>>]] postgres:17",
    "docker login": "docker login -u ci -p [[<<a20>>]] registry.example.com",
    "Docker config": '{"auths": {"registry.example.com": {"auth": "[[<<basic>>]]"}}}',
    "AWS credentials": "[default]\naws_secret_access_key = [[<<b40>>]]",
    "AWS session": '"SessionToken": "[[<<b300>>]]",',
    "Azure storage": "DefaultEndpointsProtocol=https;AccountName=acme;AccountKey=[[<<b86>>==]];Suffix=example.net",
    "Azure SAS": "https://acme.example.net/c/f.zip?sv=2024-11-04&sp=r&sig=[[<<a43>>%3D]]",
    "signed URL": "https://bucket.example.com/f?X-Amz-Expires=900&X-Amz-Signature=[[<<h64>>]]",
    "query parameter": "GET https://api.example.com/v1/weather?q=Oslo&apikey=[[<<h32>>]]",
    "YAML": "smtp:\n  user: mailer\n  password: [[<<password>>]]\n  port: 587",
    "kubeconfig": "users:\n- name: admin\n  user:\n    client-key-data: [[<<b400>>]]",
    "kubectl": "kubectl create secret generic db --from-literal=password=[[<<password>>]]",
    "JSON": '{"client_id": "web", "client_secret": "[[<<u40>>]]"}',
    "JSON refresh": '{"refresh_token":"[[<<u64>>]]","expires_in":3600}',
    "TOML": '[registry]\ntoken = "[[<<a35>>]]"',
    "properties": "spring.datasource.password=[[<<password>>]]",
    "Python": "SECRET_KEY = '[[<<u50>>]]'",
    "Python argument": 'connect(host="db", user="app", password="[[<<password>>]]")',
    "Python pair": 'requests.get(url, auth=("admin", "[[<<password>>]]"))',
    "JavaScript": 'const jwtSecret = "[[<<h64>>]]";',
    "Go": 'apiKey := "[[<<a32>>]]"',
    "PHP": "define('DB_PASSWORD', '[[<<password>>]]');",
    "Ruby": ":password => '[[<<password>>]]',",
    "Terraform": '  master_password = "[[<<password>>]]"',
    "XML attribute": '<add key="ApiKey" value="[[<<a32>>]]" />',
    "npmrc": "//registry.example.com/:_authToken=[[<<uuid>>]]",
    "netrc": "machine api.example.com login sam password [[<<a20>>]]",
    "WireGuard": "[Interface]\nPrivateKey = [[<<b43>>=]]",
    "database URL": "mongodb+srv://app:[[<<a16>>]]@cluster0.example.net/shop",
    "broker URL": "amqps://worker:[[<<password>>]]@mq.example.com:5671/",
    "JDBC": "jdbc:postgresql://db/shop?user=app&password=[[<<a14>>]]&ssl=true",
    "SQL": "ALTER USER 'app'@'%' IDENTIFIED BY '[[<<password>>]]';",
    "bearer": 'curl -H "Authorization: Bearer [[<<u48>>]]" https://api.example.com',
    "basic": "Authorization: Basic [[<<basic>>]]",
    "key header": "curl -H 'X-Api-Key: [[<<a40>>]]' https://api.example.com",
    "cookie": "Cookie: theme=dark; sessionid=[[<<l32>>]]",
    "sshpass": "sshpass -p '[[<<password>>]]' ssh deploy@example.com",
    "redis-cli": "redis-cli -h cache -a [[<<a24>>]] ping",
    "flag": "deploy --api-token=[[<<a32>>]] --region eu",
    "prose password": "The staging password is [[<<password>>]] if you need it.",
    "prose key": "my api key is [[<<a32>>]]",
    "prose login": "Log in as admin / [[<<password>>]] and open the dashboard.",
    "Chinese prose": "数据库密码是 [[<<password>>]]",
    "German label": "Passwort: [[<<password>>]]",
    "four words": 'passphrase: "[[<<word>> <<word>> <<word>> <<word>>]]"',
    "PEM": "-----BEGIN RSA <<private>>-----\n[[<<b64>>]]\n<<b64>>\n-----END RSA <<private>>-----",
    "PEM in JSON": '"key": "-----BEGIN <<private>>-----\\n[[<<b64>>]]\\n<<b64>>\\n-----END <<private>>-----\\n"',
    "PGP": "-----BEGIN PGP <<private>> BLOCK-----\n\n[[<<b64>>]]\n-----END PGP <<private>> BLOCK-----",
    "bare": "try this one instead: [[<<a40>>]]",
}

LOOK_ALIKES = (
    "Reverted in <<h40>>, and again in <<h7>>.",
    "request_id=<<uuid>> status=200",
    "image: registry.example.com/api@sha256:<<h64>>",
    '"integrity": "sha512-<<b86>>==",',
    "golang.org/x/text v0.21.0 h1:<<b43>>=",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI<<b43>> sam@laptop",
    "The key fingerprint is SHA256:<<b43>>",
    "-----BEGIN PUBLIC KEY-----\n<<b64>>\n-----END PUBLIC KEY-----",
    "-----BEGIN CERTIFICATE-----\n<<b64>>\n-----END CERTIFICATE-----",
    "PublicKey = <<b43>>=",
    "STRIPE_PUBLISHABLE_KEY=pk_test_<<a24>>",
    "Refund ch_<<a24>> for customer cus_<<a14>>.",
    '<img src="data:image/png;base64,<<b200>>">',
    "https://docs.example.com/document/d/<<u44>>/edit",
    "traceparent: 00-<<h32>>-<<h16>>-01",
    'ETag: "<<h32>>"',
    "Idempotency-Key: <<uuid>>",
    'cache_key = "<<word>>:<<d6>>:profile"',
    "key: <<word>>-<<word>>-<<d2>>",
    '{"Key": "uploads/<<uuid>>.png", "Size": <<d5>>}',
    "partition_key=<<word>>_<<d4>>",
    "client_id=<<h20>>&response_type=code",
    "kms_key_id = <<uuid>>",
    "arn:aws:secretsmanager:eu-west-1:<<d12>>:secret:<<word>>-<<a6>>",
    "secretName: <<word>>-tls",
    "secretKeyRef:\n  name: <<word>>-db\n  key: password",
    "password_file: /run/secrets/<<word>>",
    "private_key_path = ~/.ssh/<<word>>_ed25519",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    'password: "{{ vault_<<word>>_password }}"',
    "password = var.<<word>>_password",
    "export OPENAI_API_KEY=your-api-key-here",
    "ANTHROPIC_API_KEY=sk-ant-...",
    "password: ********",
    "TOKEN=$(cat /run/<<word>>/token)",
    'curl -H "Authorization: Bearer $ACCESS_TOKEN" https://api.example.com',
    'headers = {"Authorization": f"Bearer {<<word>>_token}"}',
    "postgresql://user:password@localhost:5432/<<word>>",
    "const token = await getAccessToken(<<word>>);",
    "password: z.string().min(<<d1>>),",
    "password = models.CharField(max_length=<<d3>>)",
    "pub api_key: Option<String>,",
    "secret = secrets.token_urlsafe(<<d2>>)",
    'eos_token = "<|endoftext|>"',
    'tokenizer = "<<word>>-base-uncased"',
    '"usage": {"input_tokens": <<d5>>, "output_tokens": <<d4>>}',
    "SyntaxError: Unexpected token: <<word>>",
    "ACCESS_TOKEN_EXPIRE_MINUTES=<<d2>>",
    'FATAL: password authentication failed for user "<<word>>"',
    "The password is incorrect, and the API key is missing.",
    "The secret is to keep functions small.",
    "Forgot your password? Reset it at https://example.com/reset.",
    "tests/test_<<word>>.py::test_password_reset PASSED",
    "pass: <<d3>>, fail: <<d1>>",
    "mkdir -p <<word>>/<<word>><<d2>> && ssh -p <<d4>> <<word>>@example.com",
    "docker run -u 1000:1000 -p 8080:80 <<word>>",
    "git checkout task-<<d4>>-<<word>>-<<word>>-<<word>>-<<word>>",
    "npm_config_cache=/tmp/<<word>> hf_hub_download(repo)",
    "Author: <<word>> <<<word>>@example.com>",
    "密码必须至少包含八个字符。",
)


def fill(template: str, chance: random.Random) -> str:
    def encoded(value: object) -> str:
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    def made(found: re.Match[str]) -> str:
        match found[1]:
            case "word":
                return chance.choice(WORDS)
            case "private":
                return "PRIVATE KEY"
            case "uuid":
                return str(uuid.UUID(int=chance.getrandbits(128), version=4))
            case "password":
                shapes = ("<<word>><<d2>>", "<<word>><<d4>>!", "<<a14>>", "<<word>>-<<word>>-<<d1>>", "<<a5>>*<<a6>>")
                return fill(chance.choice(shapes), chance)
            case "basic":
                return base64.b64encode(fill("<<word>>:<<a12>>", chance).encode()).decode()
            case "jwt":
                return fill(f"{encoded({'alg': 'HS256'})}.{encoded({'sub': chance.random()})}.<<u43>>", chance)
        return "".join(chance.choices(ALPHABETS[found[1][0]], k=int(found[1][1:])))

    return re.sub(r"<<(\w+)>>", made, template)


def secrets(chance: random.Random) -> Iterator[tuple[str, str, str]]:
    """Five of each kind: its name, a text, and the part of the text that has to go."""
    for kind, template in TOKENS.items():
        for around in AROUND_A_TOKEN:
            token = fill(template, chance)
            yield kind, around.format(token), token[-16:]
    for kind, template in IN_CONTEXT.items():
        for _ in range(5):
            before, secret, after = re.split(r"\[\[|\]\]", fill(template, chance))
            yield kind, before + secret + after, secret


def look_alikes(chance: random.Random) -> Iterator[tuple[str, str]]:
    return ((template, fill(template, chance)) for template in LOOK_ALIKES for _ in range(5))
