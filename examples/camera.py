"""Sends a camera's frames to a running system, and reports each action that is seen, until Ctrl-C."""

import argparse
import asyncio
from contextlib import suppress

from kinestream import Client, KinestreamError, open_video
from kinestream.files.cameras import Camera, is_camera


async def main(source: str, stream: str, last: str | None, broker: str, prefix: str) -> None:
    footage = Camera(source) if is_camera(source) else open_video(source)
    async with Client(broker, prefix) as client, asyncio.TaskGroup() as tasks:
        if not (await client.library()).clips:
            raise KinestreamError("no action has been taught; use `kinestream teach` with some clips")
        # After an outage, an action that is long over should raise no alarm.
        actions = client.subscribe(stream, kind="action", max_age_s=60)
        publishing = tasks.create_task(client.publish(stream, footage, end=True))
        async for action in actions:
            print(
                f"{stream}: {action.label} for {action.end - action.start:.1f} s, score {action.score:.2f}", flush=True
            )
            if action.label == last:
                break
        publishing.cancel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a video, webcam, or a camera's rtsp:// or http:// URL")
    parser.add_argument("--stream", default="hall")
    parser.add_argument("--until", dest="last", metavar="ACTION", help="stop once this is seen")
    parser.add_argument("--broker", default="127.0.0.1:9092")
    parser.add_argument("--prefix", default="kinestream")
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(main(**vars(parser.parse_args())))
    except* KinestreamError as errors:
        raise SystemExit(errors.exceptions[0]) from None
