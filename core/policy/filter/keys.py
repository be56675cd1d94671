"""Vendors' keys and private key blocks, known by their prefix and shape."""

import re

import re2  # type: ignore[import-untyped]

from core.policy.filter.hits import Kind

TRIGGER = (
    rb"A[KS]IA[A-Z0-9]{4}|AIza|GOCSPX-|ya29\.|gh[pousr]_|github_pat_|[sr]k_(?:live|test)_|whsec_"
    rb"|xox[abeprs]-|xapp-|hooks\.slack\.com/|(?:\b|\\[nrt])sk-[\w-]{20}"
    rb"|-----BEGIN |PuTTY-User-Key-File-"
)

_SHAPES = {
    Kind.AWS_KEY: rb"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+])",
    Kind.GOOGLE_KEY: rb"(?:AIza[\w-]{35}|GOCSPX-[\w-]{28})(?![\w+-])|ya29\.[\w.-]{50,300}",
    Kind.GITHUB_TOKEN: rb"gh[pour]_[A-Za-z0-9]{36,255}|ghs_[\w.-]{36,255}|github_pat_\w{82}",
    Kind.STRIPE_KEY: rb"[sr]k_(?:live|test)_[A-Za-z0-9]{20,255}|whsec_[A-Za-z0-9+/]{32,255}",
    Kind.SLACK_TOKEN: (
        rb"(?:xox[abeprs]|xapp)-(?:\d{1,15}-){1,3}[A-Za-z0-9-]{20,255}"
        rb"|hooks\.slack\.com/services/T[A-Z0-9]{6,14}/B[A-Z0-9]{6,14}/[A-Za-z0-9]{24}"
    ),
    # Words joined by hyphens, as in a style sheet's class names, are not a key.
    Kind.MODEL_KEY: (
        rb"(?:\\[nrt])?sk-(?=[\w-]{0,120}[A-Za-z0-9]{16})(?=[\w-]{0,120}[0-9A-Z])[\w-]{32,255}"
    ),
    # The armour line alone is in every program that reads keys; the material must follow.
    Kind.PRIVATE_KEY: (
        rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        rb"(?:[\s\"'+,>#]|\\[nr]){0,80}"
        rb"(?:[A-Z][\w-]{2,12}: [^\n\\]{1,120}(?>(?:[\s\"'+,>#]|\\[nr]){1,80})){0,4}"
        rb"[A-Za-z0-9+/]{40}"
        rb"|PuTTY-User-Key-File-\d: [\w-]{3,30}\s{1,2}Encryption: "
    ),
}
_KEY = re.compile(
    b"|".join(b"(?P<%s>%s)" % (kind.name.encode(), shape) for kind, shape in _SHAPES.items())
)

# In the middle of a longer word or of base64, a short prefix is chance. `\n` and `%3D` end a word.
_WORD_START = re.compile(rb"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?=[\\-])")

EXAMPLE = b"|".join(
    [
        rb"EXAMPLE|[Ee]xample|[xX]{8}|0{8}|A{12}|(?i:your[_-])",
        rb"SyDaGmWKa4JsXZ-HjGw7ISLn_3namBGewQe",  # Google Cloud's page on API keys
        rb"16C7e42F292c6912E7710c838347Ae178B4a",  # GitHub's REST and OAuth pages
        rb"1B4a2e77838347a7E420ce178F2E7c6912E1692",
        rb"ABTLWHOULUVAXGTRYU7OC2876QJ2O|BF3JGZDX3P5PMEXLND6TS6FCWO6",
        rb"4eC39HqLyjWDarjtT1zdp7dc|BQokikJOvBiI2HlWgH4olfQ2",  # Stripe's API reference
    ]
)
_EXAMPLE = re2.compile(EXAMPLE)


def key_at(text: bytes, start: int) -> Kind | None:
    found = _WORD_START.match(text, start) and _KEY.match(text, start)
    if not found:
        return None
    kind = Kind[str(found.lastgroup)]
    # Real key material holds runs of A, so only a vendor's key can be an example.
    return kind if kind is Kind.PRIVATE_KEY or not _EXAMPLE.search(found[0]) else None
