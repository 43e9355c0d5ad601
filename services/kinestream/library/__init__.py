"""The library holds all that users have taught: examples, facts and settings. Each of these is an entry.

- `library.py` is an immutable library, and plans changes to it within the limits of `quotas.py`.
- `entries.py` gives an entry its key, digest and stored form. `summaries.py` describes examples for listings.
- A library is stored in SQLite (`sqlite.py`), on a compacted Kafka topic (`changelog.py`), or as a JSON file
  (`exports.py`).
- `data_folder.py` lays out a data folder. `folder_library.py` keeps the folder's SQLite file and its own Kafka's topic
  in step, by reading that topic's files (`segments.py`) and merging them (`merging.py`).
- `private_files.py` keeps video from other users, and `model_files.py` erases models of forgotten clips.
"""
