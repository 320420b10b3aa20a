import os
import threading
import time
import urllib.request

from coverslip_site.processes import web


def test_an_answer_far_larger_than_the_buffer_reaches_a_slow_client_whole(home, monkeypatch):
    block = os.urandom(2**20)

    def download(environ, start_response):
        start_response("200 OK", [("Content-Length", str(60 * len(block)))])
        return (block for _ in range(60))

    monkeypatch.setattr(web, "application", lambda: download)
    monkeypatch.setattr("tempfile.tempdir", None)  # the server sets it
    server = web.create_waitress_server(web.listen("127.0.0.1", 0))
    loop = threading.Thread(target=server.run, daemon=True)
    loop.start()
    with urllib.request.urlopen(f"http://127.0.0.1:{server.effective_port}/", timeout=20) as answer:
        time.sleep(0.5)
        assert answer.read() == 60 * block
    server.trigger.pull_trigger(server.close)
    loop.join(20)
