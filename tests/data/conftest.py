import pytest

from xfkit.data import load_corpus


@pytest.fixture
def load(tmp_path, private_cache):
    def write_and_load(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_corpus(tmp_path / name, **options)

    return write_and_load
