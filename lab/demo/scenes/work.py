from lab.demo.tour import Scene, Tour


def play(tour: Tour) -> None:
    tour.say("A message wakes the agent on ada's computer. In the lab, its model is scripted.")
    tour.run("fleet message ada 'Please write a greeting to a file.' --wait")
    written = tour.run("fleet exec ada -- cat workspace/hello.txt").stdout
    tour.check(tour.lab.server("computer", "ada")["name"] in written, "her computer wrote the file")
    calls = tour.lab.control.request("GET", "/services/openrouter/requests")
    tour.check(calls, f"the model provider had {len(calls)} calls")


scene = Scene(20, "An employee gets a message, works and replies", play)
