"""Prints its ports, stores what it takes in the current folder, and ends when its input does."""

import asyncio
import email
import email.policy
import logging
import ssl
import sys
import warnings
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult

logging.disable()
warnings.simplefilter("ignore")


class Handler:
    taken = 0
    greylisted = 0

    async def handle_MAIL(self, server, session, envelope, address, options):
        if address.startswith("banned@"):
            return "553 5.7.1 Not your address"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown@"):
            return "550 5.1.1 No such user"
        if address.startswith("hangup@"):
            server.transport.abort()
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        user = envelope.rcpt_tos[0].split("@")[0]
        if user == "spam":
            return "554 5.7.1 Looks like spam"
        Handler.greylisted += user == "greylisted"
        if user == "later" or (user == "greylisted" and Handler.greylisted == 1):
            return "451 4.3.0 Try again"
        mail = email.message_from_bytes(envelope.original_content, policy=email.policy.default)
        headers = "\n".join(f"{name}: {value}" for name, value in mail.items())
        parts = ["\n".join(envelope.rcpt_tos), headers, mail.get_content().replace("\r\n", "\n")]
        Path(f"mail-{Handler.taken}").write_bytes("\n\n".join(parts).encode(errors="surrogateescape"))
        Handler.taken += 1
        if user == "drop":
            server.transport.abort()
        if user == "stall":
            await asyncio.Event().wait()
        return "250 Taken"


def log_in(server, session, envelope, mechanism, login):
    Path("login").touch()
    return AuthResult(success=login.password == sys.argv[1].encode(), handled=False)


async def listen(wrapped=None, upgrade=None):
    def session():
        return SMTP(
            Handler(),
            hostname="test",
            enable_SMTPUTF8=True,
            tls_context=upgrade,
            authenticator=log_in,
            auth_required=True,
            auth_require_tls=upgrade is not None,
        )

    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0, ssl=wrapped)
    print(server.sockets[0].getsockname()[1], flush=True)
    return server


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    servers = [await listen(wrapped=context), await listen(upgrade=context), await listen()]
    await asyncio.to_thread(sys.stdin.read)
    for server in servers:
        server.close()


asyncio.run(main())
