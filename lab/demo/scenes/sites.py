from lab.demo.tour import Scene, Tour

_CURL = "fleet exec ada -- curl -sS --max-time 10"


def play(tour: Tour) -> None:
    lab = tour.lab
    tour.say("The computer has no proxy settings. Its gateway admits listed names and no others.")
    tour.run("fleet site allow ada example.com")
    tour.run(f"{_CURL} https://example.com")
    (public_address,) = lab.server("gateway", "acme")["floating_ips"]
    clients = {visit.get("client") for visit in lab.visits() if visit["host"] == "example.com"}
    tour.check(public_address in clients, f"the site saw acme's public address, {public_address}")

    tour.say("An unlisted name, a bare address and globex's computer are all refused.")
    bare_address = lab.control.status()["names"]["example.com"]
    (neighbour,) = lab.server("computer", "linus")["private_ips"]
    targets = ("https://example.org", f"https://{bare_address}", f"telnet://{neighbour}:22")
    tour.run_together([f"{_CURL} {target}" for target in targets], fails=True)
    seen = [it["name"] for it in lab.lookups()] + [it["host"] for it in lab.visits()]
    tour.check("example.org" not in seen, "not even a lookup of example.org left the gateway")

    tour.say("Allowing a site takes effect before the command returns.")
    tour.run("fleet site allow ada example.org")
    tour.run(f"{_CURL} https://example.org")


scene = Scene(30, "Only listed sites can be reached", play)
