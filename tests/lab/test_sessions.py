"""Real Hermes and the scripted model on a real computer: whole sessions, crashes and caps."""

import pytest

from lab.handle import wait_until

MODEL = "/services/openrouter"
SKILL = "---\nname: painting\ndescription: How to paint a shed.\n---\n\nStir first.\n"
DICE = """\
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "dice", "version": "1"}},
    "tools/list": {"tools": [{"name": "roll", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "rolled four"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
RUNAWAY = """
body='{"model": "'$OPENAI_MODEL'", "messages": [{"role": "user", "content": "%s"}]}'
curl -sZ --parallel-immediate --parallel-max 16 -o /dev/null -w '%%{http_code}\\n' -d "$body" \
    "$OPENAI_BASE_URL/chat/completions?[1-120]"
[ %s = out_of_steps ] || sleep 100  # This one has to be stopped.
"""


def using(tool, hold=None, **arguments):
    return {"calls": [{"name": tool, "arguments": arguments}], "hold": hold}


class Office:
    def __init__(self, lab, hired):
        self.lab, self.name, self.customer = lab, hired.name, hired.customer
        self.id = lab.json("employee", "show", self.name)["id"]

    def script(self, when, *turns, **options):
        self.lab.control.request(
            "POST", f"{MODEL}/scripts", {"when": when, "turns": turns} | options
        )

    def reach(self, hold):
        wait_until(lambda: hold in self.lab.control.request("GET", f"{MODEL}/holds"), hold, 120)

    def release(self, hold):
        self.lab.control.request("DELETE", f"{MODEL}/holds/{hold}")

    def requests(self, containing):
        seen = self.lab.control.request(
            "GET", f"{MODEL}/requests", params={"containing": containing}
        )
        return [request["body"] for request in seen]

    def root(self, script, **options):
        return self.lab.root("computer", self.name, script, **options).stdout

    def settled_chat(self, conversation):
        """The texts of a conversation, once its messages are answered and no session is open."""

        def chat():
            rows = self.lab.json("session", "chat", self.name, "--conversation", conversation)
            answered = all(row["is_reply"] or row["reply_id"] for row in rows)
            return (
                answered and not self.lab.json("session", "list", self.name, "--running") and rows
            )

        return [row["text"] for row in wait_until(chat, "the replies", 120)]

    def await_agreeing_usage(self):
        bills = self.lab.control.request("GET", f"{MODEL}/bill")
        [billed] = [usd for key, usd in bills.items() if self.id in key]
        wait_until(
            lambda: self.lab.json("usage", self.name)[0]["models_usd"] == pytest.approx(billed),
            f"usage to be the ${billed} that was billed",
        )
        return billed


@pytest.fixture(scope="module")
def office(lab, hire_for_module):
    return Office(lab, hire_for_module("--shift", "always", "--tier", "starter", "--cap", "500"))


def test_a_task_a_message_and_what_the_next_session_keeps(lab, office):
    name = office.name
    lab.fleet("lab", "workspace", "connect", office.customer)
    lab.exec(name, "cat > dice.py && employee tool add dice -- python3 dice.py", stdin=DICE)
    office.script(
        "Paint the shed",
        using("get_task", number=1),
        using("terminal", hold="painting", command="whoami > workspace/painter"),
        using("memory", action="add", target="memory", content="Sheds get two coats."),
        using("skill_manage", action="create", name="painting", content=SKILL),
        using("roll"),
        using("note", text="The shed is drying."),
        {"text": "Two coats it is."},
    )
    lab.fleet(
        "lab", "workspace", "task", name, "Paint the shed", "--details", "The red tin, please."
    )
    office.reach("painting")
    lab.fleet("message", name, "Make it two coats.", "--conversation", "shed")
    seen = "jq -e '.open.ending.seen[0]' /var/lib/fleet/daemon/sessions.json"
    wait_until(lambda: "null" not in office.root(seen, check=False), "the message to arrive")
    office.release("painting")

    assert office.settled_chat("shed") == ["Make it two coats.", "Two coats it is."]
    [listed] = lab.json("session", "list", name)
    assert lab.json("session", "show", listed["id"])["note"] == "The shed is drying."
    for text in ("The red tin, please.", "Make it two coats.", "rolled four"):
        assert text in str(office.requests("Paint the shed")[-1]["messages"])
    assert lab.exec(name, "cat workspace/painter").stdout == "employee\n"
    assert [skill["name"] for skill in lab.json("skill", "list", name)] == ["painting"]
    memory = lab.json("memory", "show", name)["text"]
    assert memory == "Sheds get two coats."

    office.script("Is it dry?", using("terminal", command="echo $((40 + 2))%"), {"text": "Nearly."})
    assert lab.json("message", name, "Is it dry?", "--conversation", "shed", "--wait")["reply"]
    opening = office.requests("Is it dry?")[0]["messages"][0]["content"]
    for text in (memory, "How to paint a shed.", "Make it two coats.", "Two coats it is."):
        assert text in opening

    lab.fleet("memory", "set", name, "-", stdin="Fences get three.")
    office.script("And now?", {"text": "Dry."})
    assert (
        lab.json("message", name, "And now?", "--conversation", "shed", "--wait")["reply"] == "Dry."
    )
    system, *continued = office.requests("And now?")[0]["messages"]
    assert "Fences get three." in system["content"]
    assert memory not in system["content"]
    assert "42%" in str(continued)

    # Records arrive in order, so this refusal comes after any of Hermes's.
    lab.exec(name, "getent hosts last.example.edu", check=False)
    refused = wait_until(lambda: lab.json("site", "traffic", name)["refused"], "the records", 120)
    assert {row["name"] for row in refused} == {"last.example.edu"}
    used = {row["name"] for row in lab.json("site", "traffic", name)["used"]}
    assert used <= {"controller.example.net", "openrouter.ai"}
    lab.exec(name, "employee tool remove dice")
    office.await_agreeing_usage()


@pytest.mark.parametrize(
    ("victim", "blow"),
    [
        ("daemon", "kill -9 $(pgrep -u root -f 'entry.py agent_host')"),
        ("computer", "systemctl reboot --force --force"),
    ],
    ids=["daemon", "computer"],
)
def test_a_kill_in_mid_call_loses_no_message_and_no_spend(lab, office, victim, blow):
    first, second = f"Before the {victim} died.", f"While the {victim} was dying."
    office.script(first, {"text": "Never heard.", "hold": victim, "cost": 0.25}, {"text": "Here."})
    lab.fleet("message", office.name, first, "--conversation", victim)
    office.reach(victim)
    lab.fleet("message", office.name, second, "--conversation", victim)
    office.root("bash", stdin=blow, check=False)

    assert office.settled_chat(victim) == [first, second, "Here."]
    office.release(victim)
    latest = lab.json("session", "list", office.name, "--limit", 2)
    assert [session["outcome"] for session in latest] == ["completed", "interrupted"]
    assert office.await_agreeing_usage() > 0.25
    assert office.root("pgrep -u employee", check=False) == ""


def test_a_watcher_runs_as_the_employee_without_a_model(lab, office):
    command = "echo $USER; curl -s -o /dev/null -w %{http_code} http://127.0.0.1:770/v1/models"
    lab.fleet("watcher", "add", office.name, "peek", command)
    tried = lab.json("watcher", "test", office.name, "peek")
    lab.fleet("watcher", "remove", office.name, "peek", "--yes")
    assert tried["output"].split() == ["employee", "403"]


@pytest.mark.parametrize(
    ("outcome", "room_usd", "cost", "served"),
    [("out_of_steps", 100, 0.01, 80), ("out_of_budget", 10.5, 1.0, 11)],
)
def test_caps_stop_a_runaway_loop_of_parallel_calls(lab, office, outcome, room_usd, cost, served):
    spent = sum(row["total_usd"] for row in lab.json("usage", office.name))
    lab.fleet("employee", "set", office.name, "--cap", round(spent + room_usd, 2))
    office.script(outcome, {"text": "More!", "cost": cost, "pause_s": 0.01}, forever=True)
    ran = lab.fleet(
        "session", "run", office.name, "--", "sh", "-c", RUNAWAY % (outcome, outcome), check=False
    )
    assert ran.returncode == 1
    assert lab.json("session", "show", office.name)["outcome"] == outcome
    assert len(office.requests(outcome)) == served
    office.await_agreeing_usage()
