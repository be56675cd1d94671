from lab.demo.tour import Scene, Tour


def play(tour: Tour) -> None:
    tour.say("The daemon dials the controller again by itself. A session waits until it has.")
    shown = tour.run("fleet session run ada -- hostname").stdout.strip()
    tour.check(shown == tour.lab.server("computer", "ada")["name"], "it ran on the same computer")


# The scenes after a gateway's replacement need ada's link, which comes back after a random pause.
scene = Scene(45, "Work goes on through the new gateway", play)
