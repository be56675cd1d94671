"""What a file's name says about it."""

import re

from core.policy.filter.hits import Kind

_TEMPLATE = re.compile(r"(?:\A|[._-])(?:example|sample|template|tmpl|dist|defaults?|schema)\b")
_SENSITIVE = {
    Kind.ENVIRONMENT_FILE: re.compile(
        r"\.env(?:[._-][\w.-]*)?(?<!\.[jt]s)(?<!\.md)(?<!\.py)|[\w.-]+(?<!go)\.env"
    ),
    Kind.KEY_FILE: re.compile(
        r"id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|ssh_host_\w+_key|.+\.(?:key|ppk|p8)"
        r"|(?!.*pub).*(?:priv|key).*\.pem"  # any other is judged by what it holds
    ),
    Kind.CERTIFICATE_STORE: re.compile(r".+\.(?:p12|pfx|pkcs12|jks|jceks|bks)|.*\.keystore"),
}
_PROSE = re.compile(r".*\.(?:md|markdown|rst|txt|text|adoc|csv|tsv|log|eml|html?)|readme|notes")
_SETTINGS = re.compile(
    r".*\.(?:ini|cfg|conf|cnf|properties|ya?ml|toml|env|npmrc|pypirc)|\.env.*|credentials|config"
)


def _base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].strip().lower()[-255:]


def sensitive_kind(path: str) -> Kind | None:
    name = _base_name(path)
    if _TEMPLATE.search(name):
        return None
    return next((kind for kind, shape in _SENSITIVE.items() if shape.fullmatch(name)), None)


def is_prose(path: str) -> bool:
    return _PROSE.fullmatch(_base_name(path)) is not None


def is_settings(path: str) -> bool:
    """Whether a value may stand in this file without quotes."""
    return _SETTINGS.fullmatch(_base_name(path)) is not None
