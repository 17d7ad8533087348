import os
from pathlib import Path

import pytest


@pytest.fixture(scope='session')
def real_data():
    folder = os.environ.get('SAR_MM_TEST_DATA')
    if not folder:
        pytest.skip('SAR_MM_TEST_DATA does not name a folder of real SAR data')
    return Path(folder).resolve()
