import pytest

from cdc_assets_tests.impact.shop import Shop


@pytest.fixture
def shop(tmp_path):
    """Four customers, with one order of 10 each, and a baseline."""
    shop = Shop(tmp_path)
    assert shop.mart.baseline().outcome == "BUILT"
    return shop
