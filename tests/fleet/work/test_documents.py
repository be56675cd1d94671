"""Memory and skills."""

from core.link.work import Skill
from fleet.employees.tables import Employee
from fleet.work import legacy

MEMORY = "likes tea\nuses tabs\nlives in Sofia"


def put(desk, leaf, **body):
    return desk.api.request("PUT", f"{desk.path}/{leaf}", json=body)


def skill(name, text):
    return Skill(name=name, files={"SKILL.md": text})


def next_session(desk):
    desk.event()
    return desk.start()


def test_a_persons_edit_during_a_session_is_merged_or_else_kept_in_the_history(ada):
    ada.api.request("PUT", "/customers/acme/brief", json={"text": "We sell anvils."})
    put(ada, "memory", text=MEMORY.replace("\n", "\r\n"))
    session = next_session(ada)
    assert (session.memory, session.brief) == (MEMORY, "We sell anvils.")
    put(ada, "memory", text=MEMORY.replace("Sofia", "Varna"))
    ada.end(session, memory=MEMORY.replace("tea", "coffee"))

    session = next_session(ada)
    assert session.memory == "likes coffee\nuses tabs\nlives in Varna"
    theirs = put(ada, "memory", text=session.memory.replace("tabs", "spaces"))
    ada.end(session, memory=session.memory.replace("tabs", "both"))
    assert "uses both" in next_session(ada).memory
    assert "uses spaces" in ada.api.get(f"{ada.path}/memory", version=theirs["version"])["text"]
    assert len(ada.notices("edit-not-merged")) == 1


def test_an_edit_of_an_old_version_does_not_undo_a_newer_one(ada):
    old = put(ada, "memory", text=MEMORY)["version"]
    ada.end(next_session(ada), memory=MEMORY.replace("tea", "coffee"))
    merged = put(ada, "memory", text=MEMORY + "\nhas a cat", based_on=old)["text"]
    assert merged == MEMORY.replace("tea", "coffee") + "\nhas a cat"
    clash = {"text": MEMORY.replace("tea", "water"), "based_on": old}
    assert "as version 4" in ada.api.refusal("PUT", f"{ada.path}/memory", **clash)
    assert ada.api.get(f"{ada.path}/memory")["text"] == merged


def test_own_skills_change_and_given_ones_do_not(ada):
    put(ada, "skills/Style", files={"SKILL.md": "Be brief."})
    written = [skill("deploy", "Push."), skill("old", "Wait."), skill("style", "Ramble.")]
    ada.end(next_session(ada), skills=written, memory="x" * 3001)
    session = next_session(ada)
    assert [(s.name, s.files["SKILL.md"], s.read_only) for s in session.skills] == [
        ("deploy", "Push.", False),
        ("old", "Wait.", False),
        ("style", "Be brief.", True),
    ]
    assert session.memory == ""
    assert ["3,000" in session.news[0], "read-only" in session.news[1]] == [True, True]

    ada.end(session, skills=[skill("deploy", "Test, then push.")])
    assert [s["name"] for s in ada.api.get(f"{ada.path}/skills")] == ["deploy", "style"]
    assert len(ada.api.get(f"{ada.path}/skills/deploy/versions")) == 2
    for path in ("../x", "/etc/x", "a//b", "SKILL.md/x", ".", "a\nb"):
        files = {"SKILL.md": "x", path: "x"}
        assert "plain path" in ada.api.refusal("PUT", f"{ada.path}/skills/bad", files=files)


def test_a_successor_inherits_and_a_quarantine_waits_for_a_review(ada, office):
    ada.end(next_session(ada), memory="old fact", skills=[skill("deploy", "Push.")], note="Bye.")
    heir = office.hire()
    with office.api.controller.write() as db:
        left = legacy.gather(db, db.get_one(Employee, ada.id))
        legacy.inherit(db, db.get_one(Employee, heir.id), left, "Good luck.")
        legacy.hold_for_review(db, db.get_one(Employee, ada.id))
    assert left.notes == ["Bye."]
    inherited = next_session(heir)
    assert inherited.memory == "old fact"
    assert [(s.name, s.read_only) for s in inherited.skills] == [
        ("deploy", False),
        ("handover", True),
    ]

    session = next_session(ada)
    assert (session.memory, session.skills) == ("", [])
    ada.end(session, memory="new fact")
    assert ada.api.get(f"{ada.path}/memory")["text"] == "new fact"
    ada.api.post(f"{ada.path}/review", accept=True)
    session = next_session(ada)
    assert (session.memory, [s.name for s in session.skills]) == ("old fact\nnew fact", ["deploy"])
