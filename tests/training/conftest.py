import pytest
from helpers import sentences


@pytest.fixture
def text(tmp_path, private_cache):
    (path := tmp_path / "text.txt").write_bytes("\n".join(sentences(3000)).encode())
    return path
