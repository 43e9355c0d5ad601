import os
import shutil

import pytest

from tests.faults.brokers import Brokers


@pytest.fixture(scope="package")
def brokers(kafka_jars, tmp_path_factory):
    """One that these tests may kill."""
    if not shutil.which("openssl"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("openssl is not installed")
    with Brokers(tmp_path_factory.mktemp("brokers")) as started:
        yield started
