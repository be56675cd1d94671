import re
import shlex

from lab.demo.tour import Scene, Tour

_WORK = (
    "mkdir site && employee read example.edu > site/index.html"
    " && employee image rocket --output site/rocket.jpg && employee preview site"
)


def play(tour: Tour) -> None:
    tour.say("The controller reads pages, makes pictures and publishes previews for an employee.")
    done = tour.run(f"fleet session run grace -- sh -c {shlex.quote(_WORK)}")
    (url,) = re.findall(r"https://\S+", done.stdout)
    fetch = ("lab", "run", "--", "curl", "-fsS", url, f"{url}/rocket.jpg")
    served = tour.lab.fleet(*fetch).stdout
    tour.check(
        "Made by an AI employee" in served and "trainedAlgorithmicMedia" in served,
        "the page and the picture are online, both marked as made by AI",
    )


scene = Scene(35, "An employee uses the services, and holds no key", play)
