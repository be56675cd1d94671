from lab.demo.tour import Scene, Tour
from lab.handle import wait_until


def play(tour: Tour) -> None:
    lab = tour.lab
    release, key = lab.folder.path / "release", lab.folder.release_key.with_suffix(".key")
    tour.say("A release is signed away from the controller, and each machine checks it itself.")
    tour.run(f"fleet release build {release} --version 0.2.0 --product gateway")
    tour.run(f"fleet release publish {release}", fails=True)
    tour.run(f"fleet release sign {release} --key {key}")
    tour.run(f"fleet release publish {release}")

    tour.say("A download is under way while acme's gateway updates.")
    fetch = "curl -sS https://example.com/bytes/20000000 | (head -c1 >begun; read -r _ <&3; wc -c)"
    with lab.start("exec", "ada", "--", "bash", "-c", f"exec 3<&0; {fetch}; rm begun") as download:
        wait_until(lambda: lab.exec("ada", "cat begun | wc -c").stdout == "1\n", "the download")
        tour.run("fleet rollout start 0.2.0 --customer acme --soak 0 --wait")
        rest, _ = download.communicate("\n")
    tour.check(int(rest) + 1 == 20_000_000, "all 20 MB arrived")


scene = Scene(60, "A signed update cuts no connection", play)
