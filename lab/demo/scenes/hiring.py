from lab.demo.tour import Scene, Tour


def play(tour: Tour) -> None:
    tour.say("Each customer gets a private network, a gateway and a public address.")
    tour.run_together(["fleet customer add acme", "fleet customer add globex"])
    tour.say("Each employee gets a computer, which boots the real image and enrols.")
    tour.run_together(
        [
            "fleet employee hire ada --customer acme --role developer",
            "fleet employee hire grace --customer acme --role research-analyst",
            "fleet employee hire linus --customer globex",
        ]
    )
    tour.run("fleet employee list")
    computers = [tour.lab.server("computer", name) for name in ("ada", "grace", "linus")]
    tour.check(
        all(it["status"] == "running" and not it["primary_ip"] for it in computers),
        "the cloud shows the three computers running, none with a public address",
    )


scene = Scene(10, "Two customers hire three employees", play)
