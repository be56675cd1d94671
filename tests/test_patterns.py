import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as in Debian 12 and so on every machine, `re` gets these wrong.

    An atomic group, `(?>(?:…)*)`, means the same and works.
    """
    listing = ["git", "ls-files", "*.py", ":!tests"]
    sources = subprocess.check_output(listing, cwd=ROOT, text=True).split()
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert sources
    assert [name for name in sources if possessive.search((ROOT / name).read_text())] == []
