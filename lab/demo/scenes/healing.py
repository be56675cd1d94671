from lab.demo.tour import Scene, Tour


def play(tour: Tour) -> None:
    lab = tour.lab
    old = lab.server("gateway", "acme")
    tour.say("A new gateway is built and takes over before the old one is deleted.")
    tour.run("fleet gateway replace acme")
    tour.run("fleet exec ada -- curl -sS --max-time 10 https://example.com")
    client = [visit["client"] for visit in lab.visits() if "client" in visit][-1]
    replaced = lab.server("gateway", "acme")["id"] != old["id"]
    tour.check(
        replaced and [client] == old["floating_ips"],
        f"another server relays now, and the site still sees {client}",
    )


scene = Scene(40, "A gateway is replaced at the same address", play)
