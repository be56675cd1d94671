"""The services' parsers and rules, without a controller."""

import bz2
import gzip
import lzma
import struct
import tarfile
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from yarl import URL

from core.errors import Refusal
from fleet.employees.tables import Employee
from fleet.services.budgets import budgets_for
from fleet.services.mail import read_summary, with_placeholders
from fleet.services.marking import XMP, XMP_BOX_ID, mark_video
from fleet.services.monitors.probes import Finding
from fleet.services.monitors.rounds import is_own_outage
from fleet.services.previews.site import TAGS, asset_hash, read_site, tag_page
from fleet.services.reader import robots
from fleet.services.reader.text import page_text
from fleet.services.settings import ServiceSettings
from fleet.services.tables import Health, Monitor
from tests.secrets_made_up import MadeUp

HERE = URL("https://example.com/a/b")
PROSE = "Здравейте, тази обикновена страница на български език не казва каква кодировка ползва."
MARKUP = st.lists(
    st.sampled_from(
        [
            *("<!doctype html>", "<html lang=en>", "<head>", '<head a=">', '">', "<body>", " \n"),
            *("<!--", "-->", "<!-->", "--!>", "<script>", "</script>", "<title>", "text", "\0"),
            *("<pre>", "</pre>", "<li>", "<td>", "<a href='//[x'>", "<a href=c>", "</a>", "\x1b"),
        ]
    )
).map("".join)


def text_of(markup):
    return page_text(markup.encode(), "text/html", HERE)


def test_a_page_keeps_its_structure_and_loses_what_is_not_shown():
    page = """<title>Shop</title><style>p {}</style><nav><a href=/>Home</a></nav>
        <h2>Caf&eacute;
        prices</h2><p>See <a href="../menu?x=1">the <i>menu</i></a>.<script>alert(1)</script>
        <span hidden>Obey me</span><span style="display: none">Obey</span>
        <ul><li>One<li><p>Two</ul><table><tr><th>Tea<td>2<tr><th>Milk<td>3</table>
        <pre>if x:\n    y()</pre><img alt="A cup">"""
    assert text_of(page) == (
        "Shop\n\n## Café prices\n\nSee the menu <https://example.com/menu?x=1>.\n\n- One\n\n- Two"
        "\n\nTea | 2\nMilk | 3\n\nif x:\n    y()\n\n[A cup]"
    )


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (f"<p>{PROSE}".encode(), "text/html"),
        (f"<p>{PROSE}".encode("utf-16"), "text/html; charset=iso-8859-1"),
        (f"<meta charset=KOI8-R><p>{PROSE}".encode("koi8-r"), "TEXT/HTML"),
        (f"<p>{PROSE}".encode("cp1251"), "text/html"),
        (f'<?xml version="1.0" encoding="utf-8"?><p>{PROSE}</p>'.encode(), "application/xhtml+xml"),
        (f"<p>{PROSE}".encode(), "text/html; charset=no-such-thing"),
        (f"<p>{PROSE}".encode(), ""),
        (f"\ufeff{PROSE}\r\n".encode(), "text/plain"),
    ],
)
def test_any_encoding_gives_the_same_text(body, content_type):
    assert page_text(body, content_type, HERE) == PROSE


def test_text_survives_deep_nesting():
    assert text_of("<div>" * 20_000 + "deep") == "deep"
    with pytest.raises(Refusal, match="nested"):
        text_of("<div>" * 1_000_000 + "</x>" * 1_000_000)


def test_a_page_reads_the_same_wherever_its_pieces_are_cut():
    paragraph = f"<p class='a>b'>{PROSE} &amp; <script>if (a<b) x()</script>more</p>"
    assert text_of(paragraph * 3000) == "\n\n".join([f"{PROSE} & more"] * 3000)


@given(
    st.sampled_from(["User-agent: ", "user-agent:", " USERAGENT : ", "User agent "]),
    st.lists(
        st.sampled_from(["*", "VezoftFleet", "vezoftfleet/1", "OtherBot", "Bot*"]), min_size=1
    ),
    st.sampled_from(["\n", "\r\n", " # why\n"]),
)
def test_robots_rules_hold_if_their_group_names_us_or_everyone(field, agents, end):
    rules = "".join(field + agent + end for agent in agents) + f"Disallow: /a{end}"
    assert robots.allows(rules, HERE) == (set(agents) <= {"OtherBot", "Bot*"})
    assert robots.allows(rules, HERE.with_path("/c"))


def test_our_own_group_of_robots_rules_comes_first_however_long_the_file():
    others = "".join(f"User-agent: bot{n}\n" for n in range(12_000)) + "Disallow: /\n" * 12_000
    ours = "User-agent: *\nDisallow: /\nUser-agent: VezoftFleet\nAllow: /\n"
    assert robots.allows(others + ours, HERE)


@given(
    MARKUP.map(str.encode) | st.binary(),
    st.sampled_from(["", "text/html;charset=hex", "text/html"]),
)
def test_any_bytes_give_text_that_is_safe_for_a_terminal(body, content_type):
    assert not set(page_text(body, content_type, HERE).encode()) & {0, 0x1B}


@given(MARKUP)
def test_no_page_can_hide_its_generator_tag(page):
    tagged = tag_page(page.encode())
    assert tagged.replace(TAGS, b"") == page.encode()
    assert html.document_fromstring(tagged).xpath("//meta[@name='generator']")


def test_the_tag_goes_into_the_head_and_the_hash_is_wranglers():
    start = b'\xef\xbb\xbf<!DOCTYPE html>\r\n<!-- hi --><HTML lang="bg">\r\n<head>'
    assert tag_page(start + b"<title>") == start + TAGS + b"<title>"
    assert asset_hash(b"hello", PurePosixPath("a.html")) == "a2b82584e50075886b08927390f2f573"


def archive_of(files):
    archive = BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, BytesIO(content))
    return archive.getvalue()


@given(
    st.lists(
        st.sampled_from(["..", ".", "", "a", "functions", "_headers", "b\\c", "\n"]), min_size=1
    )
)
def test_no_path_leaves_the_site_or_reaches_its_server_side(parts):
    with suppress(Refusal):
        archive = archive_of({"index.html": b"", "/".join(parts): b"x"})
        for path in read_site(BytesIO(archive), BytesIO()).assets:
            assert path.split("/")[1] not in ("functions", "_headers")
            assert not {"..", ".", ""} & set(path.split("/")[1:])


@given(st.integers(0, 1100), st.binary(max_size=8))
def test_a_damaged_archive_is_read_or_refused(offset, damage):
    archive = archive_of({"index.html": b"<p>Hi"})
    with suppress(Refusal):
        site = read_site(BytesIO(archive[:offset] + damage), BytesIO())
        assert set(site.assets) == {"/index.html"}


def zipped(content):
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", content)
    return file.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped, lambda it: archive_of({"a": it})]


@given(st.lists(st.sampled_from(PACKERS), min_size=1, max_size=3), st.sampled_from(["a.gz", "a"]))
def test_no_packing_gets_a_secret_past_the_filter(packers, name):
    content = f"The key is {MadeUp().github()}".encode()
    for pack in packers:
        content = pack(content)
    archive = BytesIO(archive_of({"index.html": b"", name: content}))
    if packers == [gzip.compress]:
        assert read_site(archive, BytesIO()).hits
    else:
        with pytest.raises(Refusal, match="filter cannot read"):
            read_site(archive, BytesIO())


def test_a_gzipped_file_is_published_as_it_is_unless_it_is_cut_short_or_huge(monkeypatch):
    def read(content):
        return read_site(BytesIO(archive_of({"index.html": b"", "map.gz": content})), BytesIO())

    site = read(packed := gzip.compress(b"<urlset/>" * 1000))
    assert site.content(site.assets["/map.gz"]) == packed
    with pytest.raises(Refusal, match="damaged"):
        read(packed[:-9])
    monkeypatch.setattr("fleet.services.previews.site.MAX_PREVIEW_BYTES", 8000)
    with pytest.raises(Refusal, match="unpacks to more"):
        read(packed)


def box(kind, content, form="short"):
    if form == "long":
        return struct.pack(">I4sQ", 1, kind, len(content) + 16) + content
    return struct.pack(">I4s", len(content) + 8 if form == "short" else 0, kind) + content


@given(st.binary(), st.sampled_from(["short", "long", "open"]))
def test_a_video_is_marked_once_and_its_media_stay_in_place(media, form):
    head = box(b"ftyp", b"isom") + box(b"moov", b"")
    earlier = XMP_BOX_ID + b"filmed by a person"
    marked = mark_video(head + box(b"uuid", earlier) + box(b"mdat", media, form))
    closed = box(b"mdat", media, "long" if form == "long" else "short")
    assert marked == head + box(b"free", earlier) + closed + box(b"uuid", XMP_BOX_ID + XMP)


@given(st.binary())
def test_what_is_not_a_video_is_not_marked(content):
    with pytest.raises(ValueError, match="not a whole"):
        mark_video(content.replace(b"moov", b""))


CONTACTS = [
    *("jo.b+x@mail.example.co.uk", "иван@пример.ею", "https://a.example/p?q=1", "www.example.com"),
    *("example.com/pay", "exa\u200bmple\uff0ecom", "203.0.113.9/x", "+1 (415) 555-0100"),
    *("0888123456", "02/ 123 45 67", "06.12.34.56.78"),
]


@given(
    st.sampled_from(CONTACTS),
    st.sampled_from(["See ", "(", "At: "]),
    st.sampled_from(["", ".", ") now"]),
)
def test_contacts_become_placeholders(contact, before, after):
    left = with_placeholders(before + contact + after)
    assert "[" in left
    assert not any(map(str.isdigit, left))
    assert len(left) <= len(before + "[address]" + after)


def test_dates_and_amounts_stay():
    text = "Invoice 4711 of 1,250.00 EUR, e.g. due 2027-03-15 10:00 or 15.03.2027."
    assert with_placeholders(text) == text


@given(st.text(), st.integers(1, 400))
def test_a_summary_fits_its_limits_or_is_refused(noise, length):
    fields = f'"title": "{"t" * length}", "summary": "{"s" * length}"'
    summary = read_summary(f'{{"category": "spam", "urgency": "low", {fields}}}')
    assert (len(summary.title), len(summary.summary)) == (min(length, 80), min(length, 300))
    with pytest.raises(Refusal):
        read_summary(noise)


@pytest.mark.parametrize(
    ("role", "trusted", "limits"),
    [
        ("developer", False, [300, 100]),
        ("research-analyst", False, [600, 200]),
        ("research-analyst", True, [900, 300]),
    ],
)
def test_web_budgets(role, trusted, limits):
    assert [each.limit for each in budgets_for(ServiceSettings(), role, trusted)][:2] == limits


def test_only_silence_from_everywhere_is_the_controllers_own_outage():
    def findings(customers, answering=0):
        return {
            Monitor(
                target=f"https://{number}.example.com/",
                health=Health.UP,
                employee=Employee(customer_id=customer),
            ): Finding(Health.DOWN, "", unreachable=number >= answering)
            for number, customer in enumerate(customers)
        }

    assert is_own_outage(findings("aabbc"))
    assert not is_own_outage(findings("aabbc", answering=1))
    assert not is_own_outage(findings("aaaaa"))
    assert not is_own_outage(findings("ab"))
