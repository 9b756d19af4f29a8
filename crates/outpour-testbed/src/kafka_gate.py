"""Puts TLS and SASL before a Kafka broker that has neither: PORT BROKER_PORT.

It takes the user shop with the password s3cr3t, by PLAIN or SCRAM-SHA-512. By OAUTHBEARER, it takes a token whose
signature is the one that AWS's signer for MSK makes at the same second, for the region eu-west-1.
"""

import asyncio
import base64
import ssl
import struct
import sys
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Generator
from datetime import datetime
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from scramp import ScramException, ScramMechanism

HANDSHAKE, API_VERSIONS, AUTHENTICATE = 17, 18, 36
AUTHENTICATION_FAILED = 58

# Is sent each of the client's messages and yields the answers, but returns the last one. A refusal is a ValueError.
Dialogue = Generator[bytes, bytes, bytes]


def plain() -> Dialogue:
    if (yield b"") != b"\0shop\0s3cr3t":
        raise ValueError
    return b""


def scram() -> Dialogue:
    mechanism = ScramMechanism("SCRAM-SHA-512")
    server = mechanism.make_server(lambda _: mechanism.make_auth_info("s3cr3t"))
    try:
        server.set_client_first((yield b"").decode())
        server.set_client_final((yield server.get_server_first().encode()).decode())
    except ScramException as error:
        raise ValueError from error
    return str(server.get_server_final()).encode()


def signed_part(token: str) -> tuple[str, dict[str, list[str]]]:
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    return url.netloc + url.path, {name: value for name, value in parse_qs(url.query).items() if name != "User-Agent"}


def iam() -> Dialogue:
    given = signed_part((yield b"").decode().split("auth=Bearer ")[1].split("\x01")[0])
    with patch("botocore.auth.get_current_datetime", lambda: datetime.fromisoformat(given[1]["X-Amz-Date"][0])):
        if given != signed_part(MSKAuthTokenProvider.generate_auth_token("eu-west-1")[0]):
            raise ValueError
    return b""


MECHANISMS: dict[bytes, Callable[[], Dialogue]] = {b"PLAIN": plain, b"SCRAM-SHA-512": scram, b"OAUTHBEARER": iam}


def sized(size: str, data: bytes) -> bytes:
    return struct.pack(size, len(data)) + data


async def frame(reader: StreamReader) -> bytes:
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


async def carry(reader: StreamReader, writer: StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
    writer.close()


async def serve(from_client: StreamReader, to_client: StreamWriter) -> None:
    from_broker, to_broker = await asyncio.open_connection("127.0.0.1", sys.argv[2])
    is_in = False
    while not is_in:
        request = await frame(from_client)
        key, version, correlation, name_size = struct.unpack_from(">hh4sh", request)
        body, error, answer = request[10 + name_size :], 0, b""
        if key == API_VERSIONS:
            to_broker.write(sized(">i", request))
            reply = await frame(from_broker)
        elif key == HANDSHAKE:
            next(dialogue := MECHANISMS[body[2:]]())
            reply = correlation + struct.pack(">hi", 0, 1) + body
        else:
            assert (key, version) == (AUTHENTICATE, 1)
            try:
                answer = dialogue.send(body[4:])
            except StopIteration as end:
                answer, is_in = end.value, True
            except ValueError:
                error = AUTHENTICATION_FAILED
            reason = sized(">h", b"Authentication failed" if error else b"")
            reply = correlation + struct.pack(">h", error) + reason + sized(">i", answer) + bytes(8)
        to_client.write(sized(">i", reply))
    await asyncio.gather(carry(from_client, to_broker), carry(from_broker, to_client))


async def main() -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("server.pem", "server.key")
    await (await asyncio.start_server(serve, "127.0.0.1", sys.argv[1], ssl=tls)).serve_forever()


asyncio.run(main())
