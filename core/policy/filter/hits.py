"""What the filter reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

DESCRIBED_HITS = 5


class Kind(StrEnum):
    AWS_KEY = "AWS key"
    GOOGLE_KEY = "Google key"
    GITHUB_TOKEN = "GitHub token"
    STRIPE_KEY = "Stripe key"
    SLACK_TOKEN = "Slack token"
    MODEL_KEY = "OpenAI-style key"
    PRIVATE_KEY = "private key"
    SETTING = "secret setting"
    EGN = "EGN"
    IBAN = "IBAN"
    CARD = "card number"
    ENVIRONMENT_FILE = "environment file"
    KEY_FILE = "private key file"
    CERTIFICATE_STORE = "certificate store"


@dataclass(frozen=True)
class Hit:
    kind: Kind
    place: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.kind} in {self.place}" + (f", line {self.line}" if self.line else "")


def describe(hits: Sequence[Hit]) -> str:
    """The refusal that the writer reads."""
    listed = "; ".join(map(str, hits[:DESCRIBED_HITS]))
    more = "; and more" if len(hits) > DESCRIBED_HITS else ""
    return f"the outbound filter found: {listed}{more}. Take it out and try again"
