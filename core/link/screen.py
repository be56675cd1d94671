"""What the controller and a computer agree on about its desktop."""

VNC_PORT = 5900
# A computer PUTs each session's recording here, as MP4. Sending one again changes nothing.
RECORDING_PATH = "/recordings/{session_id}"
MAX_RECORDING_BYTES = 1 << 30
