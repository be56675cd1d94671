import asyncio

from hypothesis import given
from hypothesis import strategies as st

from fleet.machines.batches import MAX_BATCH, Batches

FATES = ["fine", "fine", "refused", "poison", "cancelled"]


@given(st.lists(st.sampled_from(FATES), max_size=3 * MAX_BATCH))
def test_each_caller_gets_its_own_outcome_whatever_its_neighbours_do(fates):
    done = []

    def work(items):
        assert len(items) <= MAX_BATCH
        if any(fates[item] == "poison" for item in items):
            raise StopIteration
        done.extend(items)
        return [KeyError(item) if fates[item] == "refused" else item for item in items]

    async def ask_all():
        batches = Batches("test", work)
        callers = [asyncio.create_task(batches.ask(item)) for item in range(len(fates))]
        await asyncio.sleep(0)
        for caller, fate in zip(callers, fates, strict=True):
            if fate == "cancelled":
                caller.cancel()
        return await asyncio.gather(*callers, return_exceptions=True)

    failures = {"refused": KeyError, "poison": RuntimeError, "cancelled": asyncio.CancelledError}
    for item, outcome in enumerate(asyncio.run(ask_all())):
        assert outcome == item if fates[item] == "fine" else type(outcome) is failures[fates[item]]
    assert done == [item for item, fate in enumerate(fates) if fate in ("fine", "refused")]


def test_a_crowd_is_served_in_full_batches_and_a_latecomer_alone():
    sizes = []

    def work(items):
        sizes.append(len(items))
        return items

    async def ask_all():
        batches = Batches("test", work)
        await asyncio.gather(*map(batches.ask, range(MAX_BATCH + 3)))
        await batches.ask(0)

    asyncio.run(ask_all())
    assert sizes == [MAX_BATCH, 3, 1]
