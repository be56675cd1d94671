"""What the full image adds: a desktop, a browser, Node.js, and the tools that need it."""

from collections.abc import Sequence
from pathlib import Path

from images.cache import cached
from images.debian import package_layer
from images.overlay import mounted, run_online
from images.payload import copy_files, fingerprint

_PACKAGES = (
    *("tigervnc-standalone-server", "openbox", "xterm", "ffmpeg", "fonts-dejavu-core"),
    *("chromium", "chromium-sandbox", "nodejs", "npm"),
)
_NODE_TOOLS = Path(__file__).parent / "requirements" / "node"
_INSTALL = """
cd /usr/lib/fleet/node
npm ci --ignore-scripts --no-audit --no-fund --omit=optional --cache /run/npm
for tool in playwright-mcp pyright pyright-langserver tsc typescript-language-server; do
    ln -s "$PWD/node_modules/.bin/$tool" /usr/local/bin/
done
# Where Playwright looks for its channel "chrome".
mkdir -p /opt/google/chrome
ln -s /usr/bin/chromium /opt/google/chrome/chrome
"""


def desktop_layers(lower: Sequence[Path]) -> list[Path]:
    packages = package_layer(lower, _PACKAGES)

    def build(draft: Path) -> None:
        with mounted([*lower, packages], draft) as root:
            copy_files(_NODE_TOOLS, root / "usr/lib/fleet/node")
            run_online(root, _INSTALL)

    recipe = [packages.name, _INSTALL, *fingerprint([_NODE_TOOLS])]
    progress = "Adding language servers and the browser's tool server (cached afterwards)"
    return [packages, cached("node-tools", recipe, build, progress)]
