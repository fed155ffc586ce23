import pytest

from cdc_assets_tests.orchestration.deployment import Deployment, Webhook


@pytest.fixture
def deploy():
    """Makes a `Deployment` of a workspace."""
    made = []

    def make(workspace, **options):
        made.append(Deployment(workspace, **options))
        return made[-1]

    yield make
    for deployment in made:
        deployment.instance.dispose()


@pytest.fixture
def webhook(monkeypatch, no_outside_webhook):
    with Webhook() as server:
        monkeypatch.setenv("CDC_WEBHOOK_URL", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server


@pytest.fixture(autouse=True)
def no_outside_webhook(monkeypatch):
    monkeypatch.delenv("CDC_WEBHOOK_URL", raising=False)
