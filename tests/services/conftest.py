import pytest

from tests.support.books import open_books


@pytest.fixture
async def books(postgres_url, tmp_path):
    async with open_books(postgres_url, tmp_path) as opened:
        yield opened
