"""Releases on the link: what a machine is told to run, and how it fared."""

from enum import StrEnum

from pydantic import BaseModel, Field

from core.link.messages import Report, Section

# A machine downloads an archive from here, by the hash that the signed manifest gives it.
ARCHIVES_PATH = "/machine/archives"
# In the note of a failure that the employee may have caused. The launcher keeps only the note.
IN_DOUBT = "perhaps through no fault of the release"


class SignedText(BaseModel):
    text: str
    signature: str


class Order(BaseModel):
    version: str
    manifest: SignedText
    # A machine that fails at an order leaves it be until this changes.
    attempt: str


class Software(Section):
    """Nothing in here is trusted beyond its signature."""

    key_changes: list[SignedText] = []  # All of them, oldest first.
    install: Order | None = None
    undo: str | None = None  # A machine that runs this version goes back to the one it has kept.
    chat_quiet_s: float = 600
    system_updates: bool = True


class Step(StrEnum):
    WAITING = "waiting"  # Checked and unpacked; it waits for a gap.
    ON_TRIAL = "on_trial"
    DOUBTED = "doubted"  # A session on trial crashed, and the employee may be the cause.
    COMMITTED = "committed"
    FAILED = "failed"  # Not installed, or not undone; another attempt may succeed.
    ROLLED_BACK = "rolled_back"  # This machine never tries the version again.
    UNDONE = "undone"


class UpdateProgress(Report):
    version: str = Field(max_length=100)
    step: Step
    note: str = Field(max_length=2000)

    @property
    def in_doubt(self) -> bool:
        return self.step is Step.DOUBTED or (
            self.step is Step.ROLLED_BACK and IN_DOUBT in self.note
        )


class SystemUpdateFailed(Report):
    note: str = Field(max_length=2000)
