from lab.demo.tour import Scene, Tour


def play(tour: Tour) -> None:
    lab = tour.lab
    before = lab.control.status()
    servers = [it for it in before["servers"] if it["labels"]["fleet/customer"] == "globex"]
    (public_address,) = lab.server("gateway", "globex")["floating_ips"]
    tour.run("fleet customer delete globex --yes")
    after = lab.control.status()
    tour.check(
        {it["id"] for it in servers}.isdisjoint(it["id"] for it in after["servers"])
        and len(after["networks"]) == len(before["networks"]) - 1
        and public_address not in after["floating_ips"],
        f"its {len(servers)} servers, its network and {public_address} are gone from the cloud",
    )
    listed = tour.run("fleet employee list").stdout
    tour.check("linus" not in listed and "ada" in listed, "only acme's employees remain")


scene = Scene(90, "A customer is deleted, and nothing of it is left", play)
