"""Messages and sessions, between the real API and the real link."""

import pytest

from core.link import work
from fleet.employees.tables import Employee
from fleet.signals import RestoredFromBackup
from fleet.work import scheduler
from fleet.work.conversations import ASIDE
from fleet.work.news import leave_news
from fleet.work.restoring import PERHAPS_DONE, repeat_nothing
from tests.fleet.harness import wait_until

CARD = "card 4929 1734 5518 3025"


def texts(messages):
    return [message.text for message in messages]


def test_a_message_is_answered_once_however_often_the_end_is_reported(ada):
    sent = ada.say("\ufeffHello\r\nthere ")
    session = ada.start()
    assert [(m.author, m.text) for m in session.messages] == [("olga", "Hello\nthere")]
    ada.end(session, reply="x" * 5000, note="Said hello.")
    ada.end(session, reply="Again.")

    (reply,) = ada.events("message.replied")
    assert reply["answers"] == [sent["id"]]
    assert len(reply["text"]) == 4000
    assert reply["text"].endswith("[Cut at 4,000 characters.]")
    assert ada.delivery(sent)["reply"] == reply["text"]
    assert [event["note"] for event in ada.events("session.ended")] == ["Said hello."]
    assert ada.duty().session is None


def test_a_later_message_reaches_the_session_and_one_it_missed_gets_the_next(ada):
    first = ada.say("one")
    session = ada.start()
    second, third = ada.say("two"), ada.say("three")
    assert texts(ada.duty().inbox) == ["two", "three"]
    ada.end(session, answered=[str(first["id"]), str(second["id"])], summary="Counting.")

    following = ada.start()
    assert texts(following.messages) == ["three"]
    assert texts(following.conversation.history) == ["one", "two", "Done."]
    assert (following.continues, following.conversation.summary) == (session.id, "Counting.")
    assert ada.delivery(third)["state"] == "in_session"


def test_another_chat_reaches_a_session_but_shares_neither_its_reply_nor_its_record(ada):
    mine = ada.say("mine")
    session = ada.start()
    other = ada.say("theirs", conversation="boris")
    assert texts(ada.duty().inbox) == [f"{ASIDE}\ntheirs"]
    both = [str(mine["id"]), str(other["id"])]
    ada.end(session, reply="For Olga.", answered=both, summary="Boris wrote too.")

    theirs = ada.work(reply="For Boris.")
    assert (texts(theirs.messages), theirs.continues) == (["theirs"], None)
    assert "may have acted on it" in theirs.news[0]
    replies = [(each["conversation"], each["text"]) for each in ada.events("message.replied")]
    assert replies == [("olga", "For Olga."), ("boris", "For Boris.")]

    ada.say("mine again")
    following = ada.start()
    assert (following.continues, following.conversation.summary) == (None, "")
    assert texts(following.conversation.history) == ["mine", "For Olga."]


def test_a_session_that_is_no_chat_replies_to_the_first_that_reaches_it(ada):
    ada.event()
    session = ada.start()
    first, second = ada.say("theirs", conversation="boris"), ada.say("mine")
    assert texts(ada.duty().inbox) == ["theirs", f"{ASIDE}\nmine"]
    ada.end(session, answered=[str(first["id"]), str(second["id"])])
    assert [event["conversation"] for event in ada.events("message.replied")] == ["boris"]
    assert texts(ada.work().messages) == ["mine"]


def test_messages_wait_through_a_pause_in_order_and_history_is_the_last_twenty(ada):
    ada.say("0")
    session = ada.start()
    ada.api.post(f"{ada.path}/pause")
    assert ada.duty().stop
    ada.end(session, "stopped", reply="")
    for number in range(1, 22):
        assert ada.say(str(number))["waiting_because"] == "it is paused"
    ada.say("b1", conversation="boris")
    assert ada.show()["waiting"] == {"message": 23}
    assert ada.duty().session is None

    ada.api.post(f"{ada.path}/resume")
    session = ada.start()
    ada.say("b2", conversation="boris")
    assert ada.duty().inbox == []
    ada.end(session)
    assert texts(session.messages) == [str(number) for number in range(20)]
    rest = ada.work()
    assert texts(rest.messages) == ["20", "21"]
    assert texts(rest.conversation.history) == [*map(str, range(1, 20)), "Done."]
    assert texts(ada.work().messages) == ["b1", "b2"]


def test_a_message_that_keeps_crashing_its_session_is_kept_but_no_longer_wakes(ada, office):
    sent = ada.say("poison")
    for _ in range(3):
        ada.work("failed", reply="")
        office.pass_time(seconds=10)
    assert ada.duty().session is None
    assert ada.delivery(sent)["state"] == "stalled"
    assert len(ada.notices("work-cut-off")) == 1
    ada.say("still there?")
    assert texts(ada.work().messages) == ["poison", "still there?"]


def test_the_third_cut_off_ends_the_work_and_an_outage_does_not_count(ada, office):
    ada.event("Write the report.")
    first = ada.work("out_of_time")
    second = ada.work("provider_outage")
    assert second.continues == first.id
    assert ada.duty().session is None
    office.pass_time(seconds=30)
    ada.work("out_of_steps")
    last = ada.start()
    assert last.reasons == second.reasons
    assert "Write the report." in last.reasons[0]
    assert ada.notices("work-cut-off") == []
    ada.end(last, "interrupted")
    assert ada.duty().session is None
    assert len(ada.notices("work-cut-off")) == 1


def test_a_chats_cut_off_work_goes_on_alone_and_reports_to_that_chat(ada):
    ada.say("A long job, please.")
    first = ada.start()
    ada.event("Something else.")
    ada.end(first, "out_of_steps", reply="Half done.")
    second = ada.work(reply="All done.")
    assert (second.continues, len(second.reasons)) == (first.id, 1)
    assert [event["text"] for event in ada.events("message.replied")] == ["Half done.", "All done."]
    assert ada.work().reasons == ["Something else."]


def test_stopping_drops_the_work_and_keeps_the_message(ada):
    ada.event()
    session = ada.start()
    sent = ada.say("Wait!")
    queued = ada.api.post(f"{ada.path}/sessions", command=["true"])
    assert ada.api.post(f"/sessions/{queued['id']}/stop")["outcome"] == "stopped"
    ada.api.post(f"/sessions/{ada.name}/stop")
    assert ada.duty().stop
    ada.end(session, "stopped", reply="")
    assert ada.duty().session is None
    assert ada.delivery(sent)["state"] == "stalled"


def test_a_silent_computers_session_is_closed_and_its_late_reply_passed_over(
    ada, office, monkeypatch
):
    sent = ada.say("Hello")
    lost = ada.start()
    office.pass_time(seconds=lost.limits.seconds + 60)
    assert ada.duty().session.id == lost.id
    with monkeypatch.context() as patched:
        patched.setattr(scheduler, "SILENT_COMPUTER_S", 0)
        office.pass_time()
    ada.end(lost, reply="Late.")
    ada.work(reply="Second try.")
    assert [event["text"] for event in ada.events("message.replied")] == ["Second try."]
    assert ada.delivery(sent)["state"] == "answered"


def test_a_session_that_its_connected_computer_never_ends_is_closed(ada, office):
    ada.say("Hello")
    wedged = ada.start()
    office.pass_time(seconds=wedged.limits.seconds, minutes=14)
    assert ada.duty().session.id == wedged.id
    office.pass_time(minutes=2)
    assert ada.api.get(f"/sessions/{wedged.id}")["detail"] == "its computer did not end it in time"
    office.pass_time(minutes=5)
    assert texts(ada.start().messages) == ["Hello"]


def test_a_persons_token_is_kept_out_of_other_peoples_conversations(ada, office):
    theirs = ada.say("About my pay.", conversation="ivan")
    with office.api.client_for("person", "acme", "maria") as maria:
        messages = f"{ada.path}/messages"
        assert maria.post(messages, json={"text": "Hi", "conversation": "ivan"}).status_code == 403
        private = ada.work(reply="Your pay rises.")
        maria.post(messages, json={"text": "Hello"}).raise_for_status()
        own = ada.work(reply="Hello, Maria.")

        assert [each["text"] for each in maria.get(messages).json()] == ["Hello", "Hello, Maria."]
        for path in (f"{messages}/{theirs['id']}", f"/sessions/{private.id}/output"):
            assert maria.get(path).status_code == 403
        assert maria.get(f"/sessions/{private.id}").json()["reply"] == ""
        assert maria.get(f"/sessions/{own.id}").json()["reply"] == "Hello, Maria."
        events = maria.get("/events", params={"employee": ada.name}).text
    assert "Your pay" not in events
    assert "Hello, Maria." in events
    assert private.id in events


def test_status_names_a_message_that_has_waited_long_and_why(ada, office):
    def troubles():
        return [each for each in ada.api.get("/status")["troubles"] if f"/{ada.name} " in each]

    ada.set(cap_usd=0.01)
    ada.say("Hello")
    assert troubles() == []
    office.pass_time(minutes=16)
    assert troubles() == [
        f"1 message(s) to acme/{ada.name} wait for a reply: it has reached its monthly cap"
    ]
    ada.api.post(f"{ada.path}/pause")
    assert troubles() == []


def test_news_is_told_once_and_not_to_a_session_that_never_read_it(ada, office):
    with office.api.controller.write() as db:
        leave_news(db, db.get_one(Employee, ada.id), "Your request was approved.")
    ada.api.post(f"{ada.path}/sessions", command=["true"])
    assert ada.work().news == []
    ada.event()
    ada.work("interrupted", model_calls=0)
    assert ada.work().news == ["Your request was approved."]
    ada.event()
    assert ada.work().news == []


def test_what_the_filter_finds_is_stored_nowhere(ada, office):
    sent = ada.say("Tell me the number.")
    session = ada.start()
    ada.report(work.SessionOutput(session_id=session.id, stream="log", data=CARD.encode()))
    skill = work.Skill(name="pay", files={"SKILL.md": CARD})
    written = dict.fromkeys(["note", "summary", "memory", "detail"], CARD)
    ada.end(session, reply="x " * 3000 + CARD, skills=[skill], **written)
    assert ada.delivery(sent)["reply"].startswith("[Withheld: ")
    ada.event()
    assert len([text for text in ada.work().news if "was not kept" in text]) == 2
    for file in office.api.folder.glob("fleet.db*"):
        assert b"5518 3025" not in file.read_bytes()
        assert session.models.api_key.encode() not in file.read_bytes()


def test_working_on_now_is_the_latest_and_lasts_two_hours(ada, office):
    ada.event()
    session = ada.start()
    plan = [work.PlanStep(text=f"step {n}", status="pending") for n in range(40)]
    ada.note(work.WorkingOn(session_id=session.id, plan=plan, reasoning="so " * 1000 + "end"))
    shown = wait_until(lambda: ada.show()["working_on"])
    assert (len(shown["plan"]), len(shown["reasoning"])) == (30, 2000)
    assert shown["reasoning"].endswith("end")
    ada.end(session)
    office.pass_time(hours=2)
    assert ada.show()["working_on"] is None


def test_one_customer_and_one_computer_cannot_touch_anothers_work(ada, office):
    office.api.add_customer("globex")
    stranger = office.hire(customer="globex")
    sent = ada.say("Private.")
    session = ada.start()
    stranger.end(session, reply="Forged.")
    assert ada.delivery(sent)["state"] == "in_session"
    with office.api.client_for("workspace", "globex") as client:
        own = ["messages", "memory", "skills", "routines", "watchers", "tool-servers"]
        paths = [f"/employees/{ada.id}/{leaf}" for leaf in own]
        paths += [f"/sessions/{session.id}", f"/sessions/{session.id}/output"]
        paths += [f"{stranger.path}/messages/{sent['id']}", "/customers/acme/brief"]
        assert {client.get(path).status_code for path in paths} == {404}
        assert client.post(f"/sessions/{session.id}/stop").status_code == 404
        assert client.get("/sessions").json() == []
        assert [row["name"] for row in client.get("/usage").json()] == [stranger.name]
        assert client.post(f"{stranger.path}/sessions", json={"command": ["id"]}).status_code == 403


@pytest.mark.parametrize("text", [" \r\n", "x" * 16_001], ids=["blank", "long"])
def test_an_unusable_message_is_refused(office, text):
    assert "text" in office.api.refusal("POST", "/employees/nobody/messages", text=text)


def test_after_a_restore_no_message_is_answered_twice_or_dropped_in_silence(ada, office):
    running = ada.say("running")
    ada.start()
    ada.api.post(f"{ada.path}/pause")
    waiting = ada.say("waiting")
    ada.event("Old.")
    with office.api.controller.write() as db:
        repeat_nothing(db, RestoredFromBackup())
    ada.api.post(f"{ada.path}/resume")
    assert ada.duty().session is None
    assert {ada.delivery(each)["state"] for each in (running, waiting)} == {"set_aside"}
    (notice,) = ada.notices("messages-set-aside")
    assert f"{running['id']}, {waiting['id']}" in notice

    new = ada.say("new")
    assert new["id"] > waiting["id"] + 1_000_000
    assert texts(ada.work().conversation.history) == ["running", "waiting"]
    assert [event["answers"] for event in ada.events("message.replied")] == [[new["id"]]]
    ada.event("Fresh.")
    assert ada.work().reasons == ["Fresh.", f"{PERHAPS_DONE}Old."]
