import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.browser import get_mode_python
from tests.support.model import FakeModel
from tests.support.server import Server

ACP_AGENT = Path(__file__).parents[3] / "support/acp_agent.py"


@pytest.fixture(scope="module")
def model():
    with FakeModel() as started:
        yield started


@pytest.fixture(scope="module")
def server(tmp_path_factory, model):
    """A server with Notebook Intelligence and `%%ai`, both on the fake model."""
    python, tmp = get_mode_python("notebook-intelligence"), tmp_path_factory.mktemp("prompts")
    properties = {"api_key": "dummy", "model_id": "fake", "base_url": model.url}
    chat_model = {
        "provider": "openai-compatible",
        "model": "openai-compatible-chat-model",
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }
    (config := tmp / "home/.jupyter/nbi").mkdir(parents=True)
    models = {"chat_model": chat_model, "inline_completion_model": {"provider": "none"}}
    (config / "config.json").write_text(json.dumps(models))
    agent = [sys.executable, str(ACP_AGENT), "honest", model.url, str(tmp / "sessions")]
    env = {
        "OPENAI_API_KEY": "dummy",
        "OPENAI_BASE_URL": model.url,
        "HTTPS_PROXY": model.url,
        "NBI_ACP_AGENT_COMMAND": shlex.join(agent),
        "NBI_ACP_MODE_POLICY": "user-choice",
    }
    (root := tmp / "root").mkdir()
    with Server(root.resolve(), tmp, env=env, app="server", python=python) as started:
        yield started
        started.stop(kill=True)  # Notebook Intelligence's threads delay a normal exit.
