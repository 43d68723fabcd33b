import pytest
from playwright.sync_api import sync_playwright
from tests.server.world import Site

from .phone import Phone, launch


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with sync_playwright() as playwright:
        yield launch(playwright, tmp_path_factory.mktemp("browser"))


@pytest.fixture
def site(tmp_path):
    with Site(str(tmp_path / "study.db"), tmp_path / "withdrawals") as site:
        yield site


@pytest.fixture
def new_phone(browser):
    phones = []

    def create(**options):
        phones.append(Phone(browser, **options))
        return phones[-1]

    yield create
    for phone in phones:
        phone.context.close()
        assert phone.faults == []
