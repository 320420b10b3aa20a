"""What only the real server shows: how requests' bodies arrive."""

import http.client
import json
import os
import socket
from base64 import b64encode
from contextlib import closing

import pytest

from tests.support.helpers import picture, save_png
from tests.support.installation import Installation
from tests.support.rig.services import eventually

pytestmark = pytest.mark.slow
MIB = 2**20
PIECE = {"Tus-Resumable": "1.0.0", "Content-Type": "application/offset+octet-stream"}
FORM = "multipart/form-data; boundary=edge"
FILE_START = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("serving"))
    site.add_admin()
    with site.serving():
        site.api("projects/", {"name": "Nails", "template": "nail-histology"})
        yield site


def connect(site):
    return closing(http.client.HTTPConnection("127.0.0.1", site.port, timeout=20))


def signed(site, headers):
    return {"Authorization": f"Token {site.token}"} | headers


def ask(site, method, path, body, headers):
    with connect(site) as connection:
        connection.request(method, f"/api/{path}", body, signed(site, headers))
        answer = connection.getresponse()
        return answer.status, json.loads(answer.read() or "{}")


def begin_upload(site, size):
    metadata = f"filename {b64encode(b'scan.svs').decode()}"
    headers = {"Tus-Resumable": "1.0.0", "Upload-Length": str(size), "Upload-Metadata": metadata}
    return ask(site, "POST", "projects/1/uploads/", None, headers)[1]["id"]


@pytest.mark.parametrize(("path", "status"), [("/sign-in/", 403), ("/api/projects/1/slides/", 401)])
def test_without_a_sign_in_a_large_body_is_refused_before_it_is_stored(site, path, status):
    headers = {"Content-Type": FORM, "Content-Length": str(40 * 10**9), "Cookie": f"csrftoken={'a' * 32}"}
    with connect(site) as connection:
        connection.request("POST", path, FILE_START + bytes(MIB // 4), headers)
        assert connection.getresponse().status == status


def test_one_large_piece_resumes_where_it_was_cut_also_as_a_post(site):
    content = os.urandom(9 * MIB)
    key = begin_upload(site, len(content))
    with connect(site) as connection:
        headers = PIECE | {"Upload-Offset": "0", "Content-Length": str(len(content))}
        connection.request("PATCH", f"/api/uploads/{key}/", content[: 5 * MIB + 7], signed(site, headers))
    offset = eventually(lambda: site.api(f"uploads/{key}/")["received"])
    assert offset == 5 * MIB
    headers = PIECE | {"Upload-Offset": str(offset), "X-HTTP-Method-Override": "PATCH"}
    assert ask(site, "POST", f"uploads/{key}/", iter([content[offset:]]), headers)[0] == 204
    assert (site.home / "uploads" / f"{key}.part").read_bytes() == content


def test_a_form_that_is_cut_off_stores_nothing(site):
    body = b"name=Nails+of+the+second+study"
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Content-Length": str(len(body))}
    with connect(site) as connection:
        connection.request("PATCH", "/api/projects/1/", body[:14], signed(site, headers))
        connection.sock.shutdown(socket.SHUT_WR)
        assert connection.getresponse().status == 400
    assert site.api("projects/1/")["name"] == "Nails"


def test_a_body_in_chunks_arrives_whole(site, tmp_path):
    chunks = iter([b'{"question": "Any ', b'fungi?"}'])
    assert ask(site, "PATCH", "projects/1/", chunks, {"Content-Type": "application/json"})[0] == 200
    assert site.api("projects/1/")["question"] == "Any fungi?"
    chunks = iter([FILE_START, save_png(tmp_path / "a.png", picture(300, 300)).read_bytes(), b"\r\n--edge--\r\n"])
    assert ask(site, "POST", "projects/1/slides/", chunks, {"Content-Type": FORM})[0] == 202
    assert eventually(lambda: site.api("projects/1/slides/"))[0]["width"] == 300
