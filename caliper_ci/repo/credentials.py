"""Recognises a file that is plainly a credential, by its name or by its content."""

import re
from collections.abc import Callable

MOST_BYTES_SEARCHED = 64 * 1024
NAME = re.compile(
    r"""(^|/)(
        [^/]*\.env | \.env[._-][^/]* | \.envrc | \.dev\.vars
        | \.(npmrc|pypirc|netrc|pgpass|git-credentials|dockercfg|htpasswd|s3cfg|boto|vault-token|my\.cnf)
        | _netrc | kubeconfig | \.kube/config | \.docker/config\.json | \.(ssh|aws|azure|gnupg)/.*
        | ([^/]*[._-])?(credentials?|creds|secrets?|api[_-]?keys?)(\.(json|ya?ml|toml|ini|cfg|conf|csv|txt))?
        | (client_secret|service[_-]?account|gha-creds-)[^/]*\.json | \.?token(\.(json|pickle|txt))?
        | [^/]*accessKeys\.csv | \.?(secrets|credentials)/[^/]*\.(json|ya?ml|toml|ini|txt)
        | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | [^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate)
    )(\.(bak|backup|old|orig|local)|~)?$""",
    re.IGNORECASE | re.VERBOSE,
)
TEMPLATE = re.compile(r"(^|[/._-])(example|sample|template)([._-][^/]*)?$", re.IGNORECASE)
# In JSON, as a cloud's key file has it, the line break is spelled out.
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\[rn])+[A-Za-z0-9+/]{40}")
CLOUD_LOGIN = re.compile(
    rb'"type"\s*:\s*"authorized_user"|^aws_secret_access_key\s*=\s*[A-Za-z0-9/+]{40}\s*$', re.MULTILINE
)
SHOWS_EXAMPLES = (".md", ".py", ".js", ".ts", ".sh")


def is_credential(path: str, size: int, read: Callable[[str], bytes]) -> bool:
    """Ask this only about untracked files. A committed file is assumed to be meant for sharing."""
    if NAME.search(path) and not TEMPLATE.search(path):
        return True
    if size > MOST_BYTES_SEARCHED:
        return False
    try:
        content = read(path)
    except OSError:  # whoever needs the file reports that
        return False
    if PRIVATE_KEY.search(content):
        return True
    return not path.endswith(SHOWS_EXAMPLES) and CLOUD_LOGIN.search(content) is not None
