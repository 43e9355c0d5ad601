"""Writes a random secret to each named file that has none yet."""

import secrets
import sys
from pathlib import Path

for file in map(Path, sys.argv[1:]):
    if not (file.exists() and file.read_text().strip()):
        draft = file.with_suffix(".draft")
        draft.write_text(secrets.token_hex(24) + "\n")
        draft.chmod(0o644)  # Grafana runs as another user. Only its own container mounts its volume.
        draft.replace(file)
        print(f"Generated {file}")
