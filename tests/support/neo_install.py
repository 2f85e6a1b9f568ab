"""Install Neo.mjs, a Node that can run it, and the JavaScript tools into `.cache/`."""

import asyncio
import hashlib
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

MANIFEST = Path(__file__).parent / "neo_packages"
CACHE = Path(__file__).parents[2] / ".cache" / "neo"
NEO = CACHE / "node_modules" / "neo.mjs"
STOCK = NEO / "ai" / "mcp" / "server" / "neural-link"
TOOLS_MANIFEST = Path(__file__).parent / "page_tools"
TOOLS = CACHE.parent / "page-tools"
OLDEST_NODE = 24


class Missing(Exception):
    """Something that the browser tests need is not on this machine."""


def chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    raise Missing("Chromium is not on PATH")


def install_packages():
    _npm_install(MANIFEST, CACHE, then=_configure_stock_servers)


def install_tools():
    _npm_install(TOOLS_MANIFEST, TOOLS)


def _npm_install(manifest, folder, then=lambda: None):
    """Do nothing when the folder already holds what the lock file names."""
    wanted = hashlib.sha256((manifest / "package-lock.json").read_bytes()).hexdigest()
    stamp = folder / "installed"
    with one_installer(folder):
        if stamp.exists() and stamp.read_text() == wanted:
            return
        if not shutil.which("npm"):
            raise Missing(f"npm is not on PATH, so {manifest.name} cannot be installed")
        shutil.copytree(manifest, folder, dirs_exist_ok=True)
        command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        npm = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if npm.returncode:
            raise Missing(f"npm could not install {manifest.name}: {npm.stderr.strip()}")
        then()
        stamp.write_text(wanted)


def production_build():
    """A folder with the two-way binding example, minified and bundled as Neo.mjs's builds do."""
    install_packages()
    install_tools()
    script = TOOLS_MANIFEST / "build.mjs"
    wanted = hashlib.sha256(script.read_bytes() + (CACHE / "installed").read_bytes()).hexdigest()
    folder = TOOLS / "built"
    with one_installer(TOOLS):
        if not (folder / wanted).exists():
            shutil.copy(script, TOOLS)
            subprocess.run([node(), TOOLS / script.name, NEO, folder], check=True)
            (folder / wanted).touch()
    return folder


def node():
    """The Node on PATH if it is new enough, else conda-forge's."""
    if path := shutil.which("node"):
        version = subprocess.check_output([path, "--version"], text=True)
        if int(version.lstrip("v").split(".")[0]) >= OLDEST_NODE:
            return path
    prefix = CACHE / "node"
    with one_installer(CACHE):
        if not (prefix / "installed").exists():
            try:
                asyncio.run(_install_node(prefix))
            except Exception as error:
                raise Missing(f"Node {OLDEST_NODE}+ could not be installed: {error}") from error
            (prefix / "installed").touch()
    return str(prefix / "bin" / "node")


async def _install_node(prefix):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"nodejs {OLDEST_NODE}.*"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=False)


def _configure_stock_servers():
    shutil.copy(NEO / "ai" / "config.template.mjs", NEO / "ai" / "config.mjs")
    shutil.copy(STOCK / "config.template.mjs", STOCK / "config.mjs")
    _replace(STOCK / "config.mjs", "../config.template.mjs", "../config.mjs")
    # As shipped, the Bridge listens on port 8081 of every interface.
    _replace(
        STOCK / "Bridge.mjs",
        "{port: this.port}",
        "{host: '127.0.0.1', port: Number(process.env.NEO_NL_PORT)}",
    )


def _replace(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text, f"{path} no longer holds {old}"
    path.write_text(text.replace(old, new), encoding="utf-8")


def one_installer(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / "lock")
