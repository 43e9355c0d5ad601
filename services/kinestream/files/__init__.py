"""Readers of users' files and cameras.

`reader.py` is where the commands come in: it opens a file as streams, or as labelled recordings. `summary.py` describes
how one was read.

A table is read in three steps.

1. Bytes become cells in `tables.py`, with `table_formats.py`, `headers.py`, `json_rows.py` and `dotted_names.py`.
2. Cells become named columns. `column_mapping.py` chooses them by the names in `column_names.py`, and `columns.py`,
   `time_column.py` and `dates.py` parse them.
3. Columns become recordings in `trajectories.py`, which keeps the points in the temporary files of `spool.py`.
   `time_order.py` sorts them, and `repairs.py` mends what only a whole trajectory shows.

Facts, movement tables and annotations each have a small reader of their own, on top of the first step.

Pictures: `media.py` opens images and videos, `decoding.py` decodes their frames, and `display.py` shows those as a
player would. `cameras.py` reads live cameras, whose certificates are verified by `camera_tls.py` and `playlists.py`.
"""
