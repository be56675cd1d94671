from lab.demo.tour import Scene, Tour


def play(tour: Tour) -> None:
    lab = tour.lab
    lab.exec("linus", "mkdir -p workspace && echo 'half a plan' >workspace/plan.txt")
    old = lab.server("computer", "linus")["id"]
    tour.say("Even from a dead computer, a move carries the work folder to a new one.")
    tour.run("fleet lab kill computer linus")
    tour.run("fleet move linus")
    found = tour.run("fleet exec linus -- cat workspace/plan.txt").stdout
    moved = lab.server("computer", "linus")["id"] != old
    tour.check(moved and found == "half a plan\n", "the work is on a new computer")
    tour.say("The old disk's snapshot stays for a week, as a way back.")
    tour.run("fleet snapshot list linus")


scene = Scene(70, "No work is lost with a computer", play)
