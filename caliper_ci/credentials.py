"""Tells a file that is plainly a credential, by its name or by a private key in it."""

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
        | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | [^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate)
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
TEMPLATE = re.compile(r"(^|[/._-])(example|sample|template)([._-][^/]*)?$", re.IGNORECASE)
# In JSON, as a cloud's key file has it, the line break is spelled out.
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\[rn])+[A-Za-z0-9+/]{40}")


def is_credential(path: str, size: int, read: Callable[[str], bytes]) -> bool:
    """Meant for files that git does not track. One that was committed is taken to be meant for sharing."""
    if NAME.search(path) and not TEMPLATE.search(path):
        return True
    return size <= MOST_BYTES_SEARCHED and PRIVATE_KEY.search(read(path)) is not None
