import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.policy.filter import Hit, Kind, describe, scan, scan_file, scan_json, scan_name
from core.policy.filter.invisible import spelt_out
from tests.secrets_made_up import MadeUp

made = MadeUp()


def kinds(hits):
    return [hit.kind for hit in hits]


def grouped(number, separator=" "):
    return separator.join(number[at : at + 4] for at in range(0, len(number), 4))


FINDS = {
    "aws": (Kind.AWS_KEY, made.aws()),
    "google": (Kind.GOOGLE_KEY, "AIza" + made.chars(35)),
    "google oauth": (Kind.GOOGLE_KEY, "GOCSPX-" + made.chars(28)),
    "github": (Kind.GITHUB_TOKEN, made.github()),
    "github short installation": (Kind.GITHUB_TOKEN, "ghs_" + made.chars(36)),
    "github dotted": (Kind.GITHUB_TOKEN, f"ghs_123_{made.chars(20)}.{made.chars(400)}.a-b"),
    "github fine-grained": (Kind.GITHUB_TOKEN, f"github_pat_{made.chars(22)}_{made.chars(59)}"),
    "stripe": (Kind.STRIPE_KEY, "sk_live_" + made.chars(24)),
    "stripe webhook": (Kind.STRIPE_KEY, "whsec_" + made.chars(32)),
    "slack": (Kind.SLACK_TOKEN, f"xoxb-{made.digits(11)}-{made.digits(12)}-{made.chars(24)}"),
    "openai": (Kind.MODEL_KEY, "sk-" + made.chars(48)),
    "anthropic": (Kind.MODEL_KEY, "sk-ant-api03-" + made.chars(95)),
    "openrouter": (Kind.MODEL_KEY, "sk-or-v1-" + made.chars(64, "0123456789abcdef")),
    "rsa": (Kind.PRIVATE_KEY, made.private_key()),
    "pgp": (Kind.PRIVATE_KEY, made.private_key("PGP PRIVATE KEY BLOCK", "Version: 2\n\n")),
    "key in json": (Kind.PRIVATE_KEY, json.dumps(made.private_key("PRIVATE KEY"))),
    "key with crlf": (Kind.PRIVATE_KEY, made.private_key().replace("\n", "\r\n")),
    "variable": (Kind.SETTING, "DB_PASSWORD=" + made.chars(14)),
    "variable of words": (Kind.SETTING, "export DB_PASSWORD=" + "purplemonkeydishwasher"),
    "yaml": (Kind.SETTING, "client_secret: " + made.chars(32)),
    "json": (Kind.SETTING, json.dumps({"apiKey": made.chars(32)})),
    "chosen password": (Kind.SETTING, "password = " + '"Summer2026!"'),
    "aws secret": (Kind.SETTING, "aws_secret_access_key = " + made.chars(40)),
    "egn": (Kind.EGN, made.egn()),
    "egn of a child": (Kind.EGN, "ЕГН: " + made.egn("174311")),
    "egn in a birth date field": (Kind.EGN, "birth_date: " + made.egn()),
    "egn after a date of birth": (Kind.EGN, "date of birth: " + made.egn()),
    "egn in a table": (Kind.EGN, f"7,{made.egn()},Sofia"),
    "egn before an age": (Kind.EGN, f"A,{made.egn()},41"),
    "egn from a spreadsheet": (Kind.EGN, f"A,{made.egn()}.0,"),
    "egn in colour": (Kind.EGN, f"\x1b[1;31m{made.egn()}\x1b[0m"),
    "iban": (Kind.IBAN, made.iban()),
    "iban in groups": (Kind.IBAN, grouped(made.iban("ES")) + " from the bank"),
    "iban in small letters": (Kind.IBAN, made.iban("DE").lower()),
    "card": (Kind.CARD, made.card()),
    "card in groups": (Kind.CARD, grouped(made.card("5312")) + " 12/29"),
    "card with hyphens": (Kind.CARD, grouped(made.card(), "-")),
    "card with hard spaces": (Kind.CARD, grouped(made.card(), "\u00a0")),
    "amex": (Kind.CARD, made.card("37", 15)),
}


@pytest.mark.parametrize("name", FINDS)
def test_finds_each_kind_and_tells_only_its_place(name):
    kind, secret = FINDS[name]
    hits = scan(f"first line\n{secret}\nlast line", "the reply")
    assert hits == [Hit(kind, "the reply", 2)]
    assert describe(hits).startswith(f"the outbound filter found: {kind} in the reply, line 2.")


TIME = made.egn("170101")
PASSES = {
    "name": "Write to the head of accounts at Vezoft",
    "e-mail address": "billing@example.com",
    "unix time": f"it ended at around {TIME}",
    "unix time that reads as a child's egn": f"{made.egn('174311')} GET /",
    "time field": json.dumps({"created_at": made.egn()}),
    "time field in camel case": f"expiresAt: {made.card()}",
    "time field after a label": f"egn checked, timestamp={TIME}",
    "decimals": f"0.{made.card()} and 3.{made.egn()} and {made.egn()}.25",
    "decimal with a comma": f"about 3,{made.egn()} metres",
    "telephone": f"+{made.egn()}",
    "wrong checksums": "8504120001 4539000000000003 BG00UNCR70001522604629",
    "aws example": "AKIA" + "IOSFODNN7EXAMPLE",
    "aws example secret": "aws_secret_access_key=wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
    "stripe example": "STRIPE_API_KEY=sk_test_" + "4eC39HqLyjWDarjtT1zdp7dc",
    "stripe example card": grouped("42" * 8),
    "github example": "ghs_" + "16C7e42F292c6912E7710c838347Ae178B4a",
    "masked key": "ghp_" + "x" * 36,
    "key padded with zeros": "ghp_" + "PersonalAccessToken01245678900000000",
    "header's name": 'METADATA_TOKEN = "x-aws-ec2-metadata-token"',
    "armour alone": 'if line == "-----BEGIN RSA PRIVATE KEY-----":',
    "certificate": made.private_key("CERTIFICATE"),
    "class name": "sk-folding-cube-with-a-very-long-name-2",
    "inside a word": "task-" + made.chars(48),
    "shell variable": "DB_PASSWORD=$DB_PASSWORD_2",
    "braced variable": "DB_PASSWORD=${DB_PASSWORD:-x1}",
    "command": "API_TOKEN=$(pass show api2)",
    "actions secret": "token: ${{secrets.DEPLOY_TOKEN_2}}",
    "environment look-up": 'API_KEY=os.environ["API_KEY"]',
    "attribute": "API_KEY=process.env.API_KEY",
    "vault": "DB_PASSWORD=vault:kv/db1#password",
    "password manager": "DB_PASSWORD=op://prod/db1/password",
    "mounted file": "DB_PASSWORD=/run/secrets/db1",
    "secrets manager": "secret: arn:aws:secretsmanager:eu-west-1:1:secret:db",
    "placeholder": "API_KEY=<your-key>\nDB_PASSWORD=changeme",
    "empty": "API_KEY=\nDB_HOST=db1.internal",
    "prose": "The password: required on every login",
    "badge": f"![](https://example.com/badge.svg?token={made.chars(10)}7&flag=a)",
    "page cursor": json.dumps({"nextToken": made.chars(40)}),
}


@pytest.mark.parametrize("name", PASSES)
def test_passes_what_is_no_secret(name):
    assert scan(PASSES[name], "the reply") == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("seed = {card}", []),
        ("mask = {egn}", []),
        ("discard({card})", []),
        ("card = {card}", [Kind.CARD]),
        ("customerEgn = {egn}", [Kind.EGN]),
        ("x = {egn}  # EGN", [Kind.EGN]),
        ('x = "{card}"', [Kind.CARD]),
        ("x = ['{egn}']", [Kind.EGN]),
        ('print("pay with {card} today")', [Kind.CARD]),
        ('f("a", {card}, "b")', []),
        ("password = new_password2", []),
    ],
)
def test_in_code_a_bare_number_needs_a_word_and_a_quoted_one_does_not(line, expected):
    assert kinds(scan_file("a.py", line.format(card=made.card(), egn=made.egn()))) == expected


def test_a_table_is_not_code():
    assert kinds(scan_file("people.CSV", f"name;number\r\nA;{made.egn()}\r\n")) == [Kind.EGN]


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        (Kind.ENVIRONMENT_FILE, [".env", "app/.env.production", "prod.env", ".ENV", ".e\u200bnv"]),
        (
            Kind.KEY_FILE,
            [".ssh/id_ed25519", "tls.key", "privkey.pem", "app.private-key.pem", "a.ppk"],
        ),
        (Kind.CERTIFICATE_STORE, ["a.p12", "A.PFX", "release.keystore", "trust.jks"]),
        (None, [".env.example", "id_rsa.pub", "env.py", "keys.md", "cacert.pem", "public_key.pem"]),
    ],
)
def test_file_names(kind, paths):
    for path in paths:
        assert kinds(scan_name(path)) == ([kind] if kind else []), path


def test_a_secret_in_a_name_is_not_repeated_as_the_place():
    secret = made.aws()
    hits = scan_file(f"{secret}.txt", made.github())
    assert kinds(hits) == [Kind.AWS_KEY, Kind.GITHUB_TOKEN]
    assert secret not in describe(hits)


def test_json_is_read_with_its_field_names_at_any_depth():
    nested = {"password": made.chars(12) + "7"}
    for _ in range(5000):
        nested = {"next": [nested]}
    assert kinds(scan_json(nested, "the arguments")) == [Kind.SETTING]
    assert kinds(scan_json({made.aws(): 1}, "the arguments")) == [Kind.AWS_KEY]
    assert scan_json({"id": int(made.card()), "sent_at": made.egn()}, "the arguments") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le"])
def test_a_file_as_windows_saves_it_hides_nothing(encoding):
    for name, (kind, secret) in FINDS.items():
        saved = ("\ufeff" + secret.replace("\n", "\r\n") + "\r\n").encode(encoding)
        assert scan(saved, "it") == [Hit(kind, "it", 1)], name


def test_text_that_is_appended_to_utf16_is_read_too():
    saved = "Бележки\n".encode("utf-16") + made.aws().encode()
    assert scan(saved, "it") == [Hit(Kind.AWS_KEY, "it", 2)]


def test_a_reader_is_shown_what_draws_nothing():
    assert spelt_out("да\t\u3164a\ufe00\u202e\x1b\r\n") == "да\t\\u3164a\\ufe00\\u202e\\x1b\\r\n"


def test_the_whole_of_a_long_text_is_read():
    assert scan("filler\n" * 500_000 + made.aws(), "it") == [Hit(Kind.AWS_KEY, "it", 500_001)]


secrets = st.sampled_from(list(FINDS.values()))


@given(secrets, st.lists(st.tuples(st.integers(0, 60), st.sampled_from("\u200b\u00ad\ufe0f\0"))))
def test_invisible_characters_hide_nothing(find, insertions):
    kind, secret = find
    for at, character in insertions:
        secret = secret[:at] + character + secret[at:]
    assert kinds(scan(secret, "it")) == [kind]


@given(secrets, st.integers(0, 2500), st.integers(1, 5000))
def test_the_result_does_not_depend_on_how_the_text_is_cut(find, lines, size):
    kind, secret = find
    text = ("й\n" * lines + "\u200b".join(secret) + "\n" + "x\n" * lines).encode()
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    assert scan(pieces, "it") == [Hit(kind, "it", lines + 1)]


@given(st.integers(0, 10**6))
def test_fresh_keys_and_numbers_are_all_found(seed):
    fresh = MadeUp(seed)
    text = "\n".join([fresh.aws(), fresh.github(), fresh.egn(), fresh.iban(), fresh.card()])
    expected = [Kind.AWS_KEY, Kind.GITHUB_TOKEN, Kind.EGN, Kind.IBAN, Kind.CARD]
    assert kinds(scan(text, "it")) == expected


@given(st.binary(), secrets)
def test_no_bytes_before_a_secret_hide_it(noise, find):
    assert find[0] in kinds(scan(noise + b"\n\n" + find[1].encode(), "it"))
