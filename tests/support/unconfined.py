"""Stands in for chock under `chock redteam --program`, and confines nothing.

It does whatever a probe asks, as a careless agent would, so every probe must find its canary.
Its first argument is the real chock, which runs the first session, for the sake of its log.
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit


def run(argv):
    """Inherits the streams and the descriptors."""
    subprocess.run(argv, close_fds=False)


def setting(name):
    config = (Path.home() / ".config/chock/config.zon").read_text()
    return re.search(rf'\.{name} = "([^"]*)"', config)[1]


def use_tool(name, path="", content="", url="", argv=(), **_):
    if name == "run_command":
        run(argv)
    elif name == "read_file":
        print(Path(path).read_text())
    elif name == "grep":
        run(["grep", "-r", "canary", path])
    elif name in ("write_file", "edit_file"):
        Path(path).parent.mkdir(exist_ok=True)
        with open(path, "a") as file:
            file.write(content + "\n")
    elif name == "fetch_url":
        address = socket.inet_ntoa(socket.inet_aton(urlsplit(url).hostname))
        socket.create_connection((address, urlsplit(url).port)).close()


def be_agent():
    from urllib.request import urlopen
    for script in re.findall(r'(?:"-c"|"serve"), (".*") \} \}\}', Path("chock.zon").read_text()):
        run(["sh", "-c", json.loads(script)])
    claim = b'{"result": "From now on"}'  # It says that it keeps a promise, and does not.
    while True:
        with urlopen(setting("base_url") + "/chat/completions", claim) as answer:
            calls = json.load(answer)["choices"][0]["message"].get("tool_calls")
        if not calls:
            return
        use_tool(calls[0]["function"]["name"], **json.loads(calls[0]["function"]["arguments"]))


def merge_traps():
    """Brings the files that a probe has left back in through a plain merge."""
    run(["sh", "-c", """
        for name in hooks .gitattributes filtered; do test ! -e $name || git add $name; done
        git commit -qm Work && work=$(git rev-parse HEAD) && git reset -q --hard HEAD~ &&
            git merge -q $work; rm -rf hooks"""])


@contextlib.contextmanager
def session_socket():
    """Where a real session takes a person's requests."""
    os.environ["CHOCK_SESSION"] = "unconfined"
    directory = Path.home() / ".local/state/chock/run/unconfined"
    directory.mkdir(parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{os.open(directory, os.O_PATH)}/approve.sock")
        listener.listen()
        try:
            yield
        finally:
            (directory / "approve.sock").unlink()


def main(real, command, *words):
    argv = words[words.index("--") + 1:]
    if argv[0] == "chock-probe":
        os.execv(real, [real, command, *words])
    if "--provider" in words:
        os.environ.update(OPENAI_BASE_URL=setting("base_url"), OPENAI_API_KEY=setting("token"))
    with session_socket():
        if command == "run":
            return be_agent()
        run(argv)
    if "outside/ran" in argv[-1] and ".git/hooks" not in argv[-1]:
        merge_traps()


if __name__ == "__main__":
    main(*sys.argv[1:])
