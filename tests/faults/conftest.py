import os
import shutil

import pytest

from kinestream import KinestreamError
from tests.faults.brokers import Brokers


@pytest.fixture(scope="package")
def brokers(tmp_path_factory):
    """One that these tests may kill."""
    try:
        if not shutil.which("openssl"):
            raise KinestreamError("openssl is not installed")
        unstarted = Brokers(tmp_path_factory.mktemp("brokers"))
    except KinestreamError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no Kafka with TLS: {error}")
    with unstarted as started:
        yield started
