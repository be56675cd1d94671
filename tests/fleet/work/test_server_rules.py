import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.link import work
from fleet.work.tool_servers import objection


def server(name="notes", tools=1, **settings):
    settings = settings or {"command": [f"{name}-server"]}
    return work.ToolServer(name=name, tools=[f"t{n}" for n in range(tools)], **settings)


@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.integers(0, 8) | st.integers(25, 35))))
def test_no_order_of_additions_passes_the_limits(additions):
    on = {}
    for name, tools in additions:
        if objection(server(name, tools), list(on.values()), []) is None:
            on[name] = server(name, tools)
        counts = [len(each.tools) for each in on.values()]
        assert len(counts) <= 5
        assert sum(counts) <= 40
        assert all(1 <= count <= 30 for count in counts)


@pytest.mark.parametrize(
    "url", ["https://example.com/mcp", "http://127.0.0.1@example.com", "http://[", "file:///x"]
)
def test_a_server_elsewhere_is_refused(url):
    assert "on this computer" in objection(server(url=url), [], [])
    assert objection(server(url="http://127.0.0.1:8000/mcp"), [], []) is None
