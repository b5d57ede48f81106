import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from hvsarn.pipeline.app import peers
from hvsarn.pipeline.app.server import listen

CLIENT, SERVER = ("127.0.0.1", 50000), ("127.0.0.1", 8470)
V4 = "0100007F:C350 0100007F:2116"
V6 = V4.replace("0100007F", "0000000000000000FFFF00000100007F")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_connection_of_ones_own_is_known_until_it_is_closed(platform, monkeypatch):
    if platform == "linux" and not Path("/proc/net/tcp").exists():
        pytest.skip("needs Linux")
    monkeypatch.setattr(peers, "sys", SimpleNamespace(platform=platform))
    with listen(0) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            ends = client.getsockname(), client.getpeername()
            assert peers.is_own(*ends)
        assert not peers.is_own(*ends)


@pytest.mark.parametrize(
    ("ends", "user", "inode", "own"),
    [(V4, 1000, 7, True), (V6, 1000, 7, True), (V4, 0, 7, True), (V4, 1001, 7, False), (V4, 0, 0, False)],
)
def test_the_owner_is_that_of_the_clients_end(tmp_path, monkeypatch, ends, user, inode, own):
    row = "   1: {} 01 00000000:00000000 00:00000000 00000000  {}        0 {} 1\n"
    servers_end = " ".join(reversed(V4.split()))
    (tmp_path / "tcp").write_text(row.format(servers_end, 1000, 6) + row.format(ends, user, inode))
    monkeypatch.setattr(peers, "TABLES", {f"{tmp_path}/tcp": "", f"{tmp_path}/./tcp": "::ffff:"})
    monkeypatch.setattr(peers, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(peers.os, "geteuid", lambda: 1000)
    assert peers.is_own(CLIENT, SERVER) == own
