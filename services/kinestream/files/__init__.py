"""Readers of users' files and cameras.

`reader.py` is where the commands come in: it opens a file as streams, or as labelled recordings.

Tables: `tables.py` finds the cells in a text file, and `columns.py` parses a column of numbers or names.
`trajectories.py` reads points with the help of `column_mapping.py` and `time_column.py`, and keeps them in the
temporary files of `spool.py`. Facts, movement tables and annotations each have a small reader of their own.

Pictures: `media.py` decodes images and videos. `cameras.py` reads live cameras, whose certificates are verified by
`camera_tls.py` and `playlists.py`.
"""
