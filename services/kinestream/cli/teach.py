"""`teach`: stores examples from files, or from the last seconds of a live stream."""

from typing import Annotated, Literal, cast

from kinestream import teaching
from kinestream.cli.file_flags import FileFlags, Files
from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import change_library
from kinestream.cli.loop import run_async
from kinestream.cli.review import print_findings
from kinestream.cli.terminal import progress, result
from kinestream.errors import InputError, error_context
from kinestream.files.media import is_video
from kinestream.files.movements import read_movement_table
from kinestream.files.reader import LabelledRecording
from kinestream.library.library import Change, Library
from kinestream.transport.bus import Broker
from kinestream.transport.recent import last_seconds
from kinestream_schemas.gateway import Taught, TeachRequest
from kinestream_schemas.names import as_label


def teach(
    reading: FileFlags,
    connection: TargetFlags,
    files: Files = [],  # noqa: B006
    stream: Annotated[str | None, flag("--stream", "Teach from this live stream, with --last.", metavar="ID")] = None,
    last: Annotated[float | None, flag("--last", "So many of its last seconds.", metavar="SECONDS")] = None,
    label: Annotated[
        str | None, flag("--label", "What they show; `none` is background. [default: their label column]")
    ] = None,
    kind: Annotated[
        Literal["gesture", "action", "movements"] | None,
        flag(
            "--kind",
            "gesture: of a clip, the path of the object waved in it. "
            "movements: a table of X, Y and one-hot labels, for the labeler. [default: by the file]",
        ),
    ] = None,
) -> None:
    if not files or last is not None:
        if files or not (label and stream) or last is None or kind == "movements":
            raise InputError("give files; or --label, --stream and --last, to teach what a live stream just did")
        if reading != FileFlags():
            raise InputError("a live stream is read by its own settings; change those with `kinestream stream set`")
        _teach_live(connection, {"label": label, "stream": stream, "last": last, "kind": kind})
        return
    if kind == "movements":
        if len(files) > 1:
            raise InputError("a library has one movement table; give one file")
        table = read_movement_table(files[0])
        change_library(connection, lambda library: library.plan_add([table]))
        return

    recordings: list[LabelledRecording] = []
    with progress("Reading", len(files)) as advance:
        for file in files:
            recordings += reading.reader().read_labelled(file, label, kind == "action" or is_video(file))
            advance(1)

    def plan(library: Library) -> Change:
        flagged, examples = library.with_overrides(reading.settings()), []
        with progress("Teaching", len(recordings)) as advance:
            for name, recording in recordings:
                examples.append(
                    teaching.example_from(flagged, name, recording, "gesture" if kind == "gesture" else None)[1]
                )
                advance(1)
        return library.plan_add(examples)

    print_findings(change_library(connection, plan), {as_label(name) for name, _ in recordings})


def _teach_live(connection: TargetFlags, fields: dict[str, object]) -> None:
    from kinestream.transport.remote import GatewayBus  # aiohttp is slow to import, and teaching from files needs none.

    with error_context("the example"):
        request = TeachRequest.model_validate(fields)

    async def teach_directly(broker: Broker) -> Taught:
        recording = await last_seconds(broker, await broker.library(), request.stream or "", request.last or 0)
        return await teaching.teach(broker, request.label, recording, request.kind)

    async def write() -> None:
        async with connection.target().bus(live=True) as bus:
            taught = await (bus.teach(request) if isinstance(bus, GatewayBus) else teach_directly(cast(Broker, bus)))
            done = f"Added {taught.example.seconds:g} s of {request.stream}" if taught.added else "Nothing new"
            text = f"{done} in {bus.where} (version {taught.library})"
            result(taught.model_dump(exclude_none=True) | {"where": bus.where}, text)

    run_async(write())
