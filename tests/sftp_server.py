"""A real SFTP server on loopback, over one folder: sftp_server.py FOLDER PORT."""

import asyncio
import sys
from pathlib import Path

import asyncssh

USER, PASSWORD = "etl", "throwaway-sftp-password"


class _SignIn(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        with (_FOLDER / "attempts").open("a") as attempts:
            print(username, file=attempts)
        return (username, password) == (USER, PASSWORD)


async def _serve(port):
    server = await asyncssh.listen(
        "127.0.0.1",
        port,
        server_factory=_SignIn,
        server_host_keys=[str(_FOLDER / name) for name in ("host_ed25519", "host_rsa")],
        authorized_client_keys=str(_FOLDER / "client.pub"),
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(_FOLDER / "files")),
        kbdint_auth=False,
        gss_host=None,
    )
    await server.wait_closed()


if __name__ == "__main__":
    _FOLDER = Path(sys.argv[1])
    asyncio.run(_serve(int(sys.argv[2])))
