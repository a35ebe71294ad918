import pytest

from tests.actions.steps import deploy_table


@pytest.fixture
def operator_settings(outside):
    return {"connectors": {"deploy": deploy_table(outside)}}
