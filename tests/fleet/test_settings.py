import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from core.errors import Refusal
from fleet.controller import Controller
from fleet.initialise import initialise
from fleet.names import Name
from fleet.settings import TOOL_GROUPS, parse_settings
from fleet.subject import load_subjects
from fleet.toml_file import TomlFile
from fleet.work.tool_groups import ON_THE_COMPUTER
from updater.minisign import generate_key

TEXT = """\
url = "https://fleet.example.com"
base_sites = ["example.org"]

[cloud]
locations = ["nbg1", "hel1"]

[tiers.standard]
steps = 7
"""


def parse(content):
    return parse_settings(TomlFile.parse("fleet.toml", content), [])


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_line_ends_and_encodings_make_no_difference(line_end, encoding):
    assert parse(TEXT.replace("\n", line_end).encode(encoding)) == parse(TEXT.encode())


def test_pasted_and_capitalised_values_mean_the_clean_ones():
    untidy = (
        TEXT.replace("https://fleet.example.com", "HTTPS://Fleet.Example.com:443/")
        .replace('"example.org"', '"https://Example.org/page"')
        .replace("nbg1", "NBG1")
        .replace("standard", "Standard")
    )
    assert parse(untidy.encode()) == parse(TEXT.encode())


def test_a_pasted_key_file_model_page_and_endpoint_are_read():
    key = generate_key().public
    settings = parse(
        f'release_keys = ["""{key.encode()}"""]\n{TEXT}'
        'model = "https://openrouter.ai/Anthropic/claude-opus-4.5"\n'.replace(
            "[cloud]", '[cloud]\nendpoint = " HTTPS://api.example.com/v1/"'
        ).encode()
    )
    assert settings.release_keys == [str(key)]
    assert settings.tiers["standard"].model == "anthropic/claude-opus-4.5"
    assert settings.cloud.endpoint == "https://api.example.com/v1"


def test_a_role_may_name_every_tool_group():
    served = {tool.group for subject in load_subjects() for tool in subject.employee_tools}
    assert {*served, *ON_THE_COMPUTER} <= set(TOOL_GROUPS)


def test_a_built_in_tier_keeps_what_is_not_overridden():
    tier = parse(TEXT.encode()).tiers["standard"]
    assert (tier.steps, tier.server_types) == (7, ["cx23", "cpx22"])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("hel1", "ash", r"line 5: cloud.locations: Input should be 'fsn1'"),
        ("steps", "stepz", r"line 8: tiers.standard.stepz: not a known name"),
        ("example.org", "10.0.0.1", r"line 2: .*IP addresses"),
        ("https://fleet.example.com", "http://fleet.example.com", r"line 1: url: .*https://NAME"),
        ("https://fleet.example.com", "https://203.0.113.5", r"line 1: url: give a DNS name"),
        ('"nbg1"', "\u201cnbg1\u201d", r"line 5.*retype the left double quotation mark"),
        ("steps =", "steps\xa0=", r"line 8.*retype the no-break space"),
        ("steps = 7", "steps = true", r"line 8: tiers.standard.steps: give a number"),
        ("[cloud]", "[cloud", r"not valid TOML: .*line 4"),
        ('"example.org"', '\n"example.org",\n"not a site",\n', r"line 4: base_sites: "),
        ("steps = 7", 'model = "Claude Sonnet"', r"line 8: tiers.standard.model: .*OpenRouter"),
        ("steps = 7", "[tiers.Standard]", r"line 7: tiers: .*are the same name"),
        ("steps = 7", '[roles.a]\ntool_groups = ["termnal"]', r"line 9: .*no tool group termnal"),
        ("steps = 7", '[roles.a]\nsite_lists = ["b"]', r"line 9: .*no site list b"),
        ("[cloud]", 'default_role = "b"\n[cloud]', r"line 4: default_role: there is no role b"),
        ("[cloud]", 'release_keys = ["keys/release.pub"]\n[cloud]', r"line 4: release_keys: "),
        ("[cloud]", 'time_servers = ["a\\nallow all"]\n[cloud]', r"line 4: time_servers: "),
        ("[cloud]", '[cloud]\nendpoint = "http://example.com"', r"line 5: cloud.endpoint: "),
        ("steps = 7", f"steps = {'7' * 5000}", "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_refused_with_its_line(old, new, complaint):
    with pytest.raises(Refusal, match=complaint):
        parse(TEXT.replace(old, new).encode())


@given(st.integers(0, len(TEXT)), st.binary(max_size=8) | st.text(max_size=8).map(str.encode))
def test_any_damage_is_read_or_refused(position, insert):
    try:
        settings = parse(TEXT.encode()[:position] + insert + TEXT.encode()[position:])
    except Refusal as refusal:
        assert str(refusal).startswith("fleet.toml")  # noqa: PT017
    else:
        assert settings.url.startswith("https://")


@given(st.text(max_size=30) | st.from_regex(r" ?[A-Za-z0-9-]{1,26} ?", fullmatch=True))
def test_a_name_is_safe_in_a_host_name_and_a_label_or_refused(typed):
    try:
        name = TypeAdapter(Name).validate_python(typed)
    except ValidationError:
        return
    assert name == typed.strip().lower()
    assert name.isascii()
    assert name.replace("-", "").isalnum()
    assert len(f"{name}-{name}-0123456789ab") <= 63


def test_init_makes_the_folder_whole_or_not_at_all(tmp_path):
    folder, file = tmp_path / "controller", TomlFile.parse("fleet.toml", TEXT.encode())
    with pytest.raises(Refusal, match="holds a space"):
        initialise(folder, file, None, [], {"HCLOUD_TOKEN": "two words"}, "olga")
    assert list(tmp_path.iterdir()) == []

    token = initialise(folder, file, None, [], {"HCLOUD_TOKEN": "a-cloud-token"}, "olga")
    stored = b"".join(path.read_bytes() for path in folder.iterdir())
    assert b"a-cloud-token" not in stored
    assert token.encode() not in stored
    assert folder.stat().st_mode & 0o077 == 0
    with pytest.raises(Refusal, match="not empty"):
        initialise(folder, file, None, [], {}, "olga")


def test_only_its_owner_opens_a_controllers_folder(tmp_path, monkeypatch):
    folder, file = tmp_path / "controller", TomlFile.parse("fleet.toml", TEXT.encode())
    initialise(folder, file, None, [], {}, "olga")
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    with pytest.raises(Refusal, match=f"runuser -u {folder.owner()} -- fleet"):
        Controller(folder)
