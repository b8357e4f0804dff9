"""WebSocket readers for `sharing`. Says when they are connected, and at the end the fewest events that one read.

python -m benchmarks.subscribers URL COUNT
"""

import asyncio
import sys

from websockets.asyncio.client import ClientConnection, connect


async def count_events(connection: ClientConnection) -> int:
    return len([None async for _ in connection])


async def main(url: str, count: int) -> None:
    connections = [await connect(url, proxy=None) for _ in range(count)]
    print("connected", flush=True)
    print(min(await asyncio.gather(*map(count_events, connections))))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
