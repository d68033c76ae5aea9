"""A stock Firefox, over WebDriver BiDi. Playwright drives only its own build."""

import json
import re
import subprocess
from contextlib import contextmanager
from threading import Thread

from websockets.sync.client import connect


@contextmanager
def firefox_at(executable, address, profile):
    """Gives a function that evaluates an expression in the page, and waits for its promise."""
    command = [executable, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            Thread(target=process.stderr.read, daemon=True).start()  # A full pipe would stop it.
            with connect(f"{url}/session", open_timeout=120, ping_interval=None, proxy=None) as socket:

                def ask(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    reply = json.loads(socket.recv(300))
                    assert reply["type"] == "success", reply
                    return reply["result"]

                def evaluate(expression):
                    found = ask("script.evaluate", expression=expression, target={"context": tab}, awaitPromise=True)
                    assert found["type"] == "success", found
                    return found["result"]["value"]

                ask("session.new", capabilities={})
                tab = ask("browsingContext.create", type="tab")["context"]
                ask("browsingContext.navigate", context=tab, url=address, wait="complete")
                yield evaluate
        finally:
            process.terminate()
