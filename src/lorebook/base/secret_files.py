"""Files whose names say that they hold secrets. Nothing of their contents is indexed or hashed."""

import re

SECRET_PATH = (
    r"(^|/)(\.env(\.(?!example|sample|template|dist)[\w.-]+)?|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)|(credentials|secrets?)(\.(json|ya?ml|toml|ini))?)$"
    r"|\.(pem|key|p12|pfx|jks|keystore|tfstate|env|envrc)$|(^|/)\.(docker|aws|kube|ssh|gnupg)/"
    r"|(^|/)\.?secrets?/([^.]*|.*\.(txt|json|ya?ml|toml|ini))$"
)


def is_secret_file(path: str) -> bool:
    return re.search(SECRET_PATH, path.replace("\\", "/"), re.IGNORECASE) is not None
