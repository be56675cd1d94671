import RFB from "./novnc/core/rfb.js";

const [heading, status, button, screen] = ["employee", "status", "switch", "screen"].map((id) =>
  document.getElementById(id),
);
let current = null;

function show(text, action, takeOver) {
  status.textContent = text;
  button.hidden = !action;
  button.textContent = action;
  button.onclick = () => connect(takeOver);
}

// Taking over is a new connection, so that the controller decides what each one may send.
function connect(takeOver) {
  const address = new URL("socket", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  current?.close();
  current = socket;
  show("Connecting…");
  let ending = "The connection was lost.";

  socket.onopen = () => {
    socket.send(JSON.stringify({ link: location.hash.slice(1), take_over: takeOver }));
  };
  socket.addEventListener("message", (event) => {
    if (typeof event.data !== "string") return;
    event.stopImmediatePropagation(); // Text is ours; noVNC gets the rest.
    const answer = JSON.parse(event.data);
    if (answer.error) ending = `Cannot show the screen: ${answer.error}.`;
    else attach(socket, answer, takeOver);
  });
  socket.addEventListener("close", () => {
    if (socket !== current) return;
    document.body.classList.remove("in-control");
    show(ending, "Try again", false);
  });
}

function attach(socket, answer, takeOver) {
  heading.textContent = document.title = answer.employee;
  const viewer = new RFB(screen, socket);
  viewer.scaleViewport = true;
  viewer.viewOnly = !takeOver;
  viewer.addEventListener("connect", () => {
    document.body.classList.toggle("in-control", takeOver);
    if (takeOver) {
      show("You are in control.", "Hand back", false);
      viewer.focus();
    } else {
      show("Watching.", answer.may_take_over ? "Take over" : "", true);
    }
  });
}

addEventListener("hashchange", () => connect(false));
connect(false);
