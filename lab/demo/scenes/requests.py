import re
from pathlib import Path

from lab.demo.tour import Scene, Tour
from lab.services.github.bare import Bare

_WORK = """git clone -q https://github.com/acme/shop && cd shop && git switch -qc ai/greeting &&
    echo 'print("Hello")' > greet.py && git add . && git commit -qm 'Greet the visitor'"""
_PUSH = "fleet exec ada -- git -C shop push"


def play(tour: Tour) -> None:
    lab = tour.lab
    github = Bare(
        Path(lab.control.request("PUT", "/services/github/repos/acme/shop", {})["folder"])
    )
    tour.run("fleet repo link ada acme/shop")
    lab.exec("ada", _WORK)
    tour.say("Ada has cloned and committed with plain git. Her push becomes a request.")
    (request, *_) = re.findall(r"req_\w+", tour.run(_PUSH, fails=True).stderr)
    tour.check(github.tip("ai/greeting") is None, "nothing has reached GitHub")
    tour.run(f"fleet request show {request}")
    tour.run(f"fleet request approve {request}")
    tour.run(_PUSH)
    (pull,) = lab.control.request("GET", "/services/github/repos/acme/shop/pulls")
    tour.check("approved by" in pull["body"], f"{pull['html_url']} is open and names its approver")
    live = lab.control.request("GET", "/services/github/tokens")
    writes = any("write" in token["permissions"].values() for token in live)
    tour.check(not writes, "the write token made for that push is already revoked")


scene = Scene(50, "Code leaves only as approved", play)
