import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from core.policy import push
from core.policy.push import FLUSH, NO_COMMIT, Update, packet

A, B = "a" * 40, "b" * 40


def body(*lines, capabilities="report-status"):
    first = f"{lines[0]}\0 {capabilities}"
    return b"".join(packet(line.encode()) for line in (first, *lines[1:])) + FLUSH


def read(data, size=7):
    async def pieces():
        for at in range(0, len(data), size):
            yield data[at : at + size]

    async def whole():
        commands, pack = await push.read_commands(pieces())
        return commands, b"".join([chunk async for chunk in pack])

    return asyncio.run(whole())


@given(st.binary(max_size=200), st.integers(1, 150), st.sampled_from(["ai/x", "ai/a/v1.2", "ai/я"]))
def test_an_update_and_its_pack_survive_any_cutting(pack, size, branch):
    update = Update(A, B, f"refs/heads/{branch}")
    commands, rest = read(
        packet(f"shallow {A}\n".encode()) + push.encode_update(update) + pack, size
    )
    assert (push.single_update(commands), rest) == (update, pack)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (body(f"{A} {B} refs/heads/ai/x", f"{A} {B} refs/heads/main"), "exactly one"),
        (body(f"{A} {B} refs/heads/ai/x", f"{A} {B} refs/heads/ai/x"), "exactly one"),
        (FLUSH, "exactly one"),
        (body(f"{A} {B} refs/heads/main"), "only branches named ai/"),
        (body(f"{A} {B} refs/heads/AI/x"), "only branches named ai/"),
        (body(f"{A} {B} refs/tags/ai/x"), "not tags"),
        (body(f"{A} {B} ai/x"), "not tags"),
        (body(f"{A} {NO_COMMIT} refs/heads/ai/x"), "deleted"),
        (body(f"{A} {B} refs/heads/ai/../main"), "name the branch"),
        (body(f"{A} {B} refs/heads/ai/x.lock"), "name the branch"),
        (body(f"{A} {B} refs/heads/ai/x\u202e"), "name the branch"),
        (body(f"{A} {B} refs/heads/ai/x", capabilities="push-options"), "options"),
        (body("push-cert", f"{A} {B} refs/heads/ai/x"), "signed"),
        (body(f"{'a' * 64} {'b' * 64} refs/heads/ai/x"), "SHA-1"),
        (body(f"{A} {B} refs/heads/ai/x\n{A} {B} refs/heads/main"), "plain push"),
        (body(f"{A} {B} refs/heads/ai/x")[:-4], "cut short"),
        (b"0001", "not git's"),
        (b"+0ff", "not git's"),
        (body(*[f"{A} {B} refs/heads/ai/x"] * 5000), "too many"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_push_rule_refuses(data, reason):
    with pytest.raises(Refusal, match=reason):
        push.single_update(read(data, 50_000)[0])


@given(st.data())
def test_a_damaged_push_is_refused_or_still_moves_one_ai_branch(data):
    damaged = bytearray(body(f"{A} {B} refs/heads/ai/x"))
    for _ in range(data.draw(st.integers(1, 3))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        update = push.single_update(read(bytes(damaged))[0])
    except Refusal:
        return
    assert update.ref.startswith("refs/heads/ai/")
    assert read(push.encode_update(update))[0].updates == (update,)


@given(st.text(min_size=1), st.booleans())
def test_a_report_reads_back_as_it_was_meant(message, accepted):
    update = Update(A, B, "refs/heads/ai/x")
    reply = push.report(push.Commands((update,), frozenset()), message, accepted=accepted)
    assert (push.refusal_in_report(reply, update) is None) == accepted


@pytest.mark.parametrize(
    "typed",
    [
        "acme/my.shop",
        " Acme/My.Shop\r\n",
        "acme/my.shop.git",
        "https://github.com/acme/my.shop.git",
        "https://www.github.com/Acme/my.shop/pull/7?w=1",
        "github.com/acme/my.shop/",
        "git@github.com:acme/my.shop.git",
    ],
)
def test_a_repository_has_one_spelling(typed):
    assert push.normalise_repository(typed) == "acme/my.shop"


@pytest.mark.parametrize(
    "typed", ["shop", "acme/..", "a/b/c", "https://gitlab.com/a/b", "github.com/acme", "a/b c", ""]
)
def test_what_is_not_a_repository(typed):
    with pytest.raises(Refusal, match="OWNER/NAME"):
        push.normalise_repository(typed)
