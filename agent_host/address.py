"""Where the daemon listens on the computer."""

HOST = "127.0.0.1"
# Below 1024, so that the employee cannot take the port while the daemon restarts.
PORT = 770
URL = f"http://{HOST}:{PORT}"
