"""The image's health check: prints what `/health/ready` says, and fails unless that is 200.

It finds the daemon by the same variables that configure it.
"""

import http.client
import os
import ssl
import sys

TIMEOUT = 8  # seconds


def connect() -> http.client.HTTPConnection:
    host, given = os.environ.get("RINGD_HOST", ""), os.environ.get("RINGD_PORT", "")
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    port = int(given) if given.isdecimal() else 8470
    if not os.environ.get("RINGD_TLS_CERT"):
        return http.client.HTTPConnection(host, port, TIMEOUT)
    context = ssl.create_default_context()  # the certificate is for the daemon's public name, and no secret is sent
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection(host, port, timeout=TIMEOUT, context=context)


def main() -> int:
    try:
        connection = connect()
        connection.request("GET", "/health/ready")
        response = connection.getresponse()
        print(response.read().decode())
    except (OSError, http.client.HTTPException) as error:
        print(f"the daemon does not respond: {error}")
        return 1
    return int(response.status != 200)


if __name__ == "__main__":
    sys.exit(main())
