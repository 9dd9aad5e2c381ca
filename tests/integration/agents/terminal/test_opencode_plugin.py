"""The installed plugin under Node.js, for events that a headless OpenCode does not produce."""

import json
import subprocess

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.settings import install_hooks
from tests.support.clients import NODE
from tests.support.systems import skip_on_windows

pytestmark = skip_on_windows("it needs Node.js")

_PRELUDE = """
import { writeFileSync } from 'node:fs';
import plugin from './plugin.mjs';
const client = {
  session: { get: async ({ path }) => ({ data: { parentID: { child: 's' }[path.id] } }) },
  tui: { showToast: ({ body }) => console.log(JSON.stringify(body.variant)) }
};
const directory = process.argv[2];
const hooks = await plugin.server({ client, directory });
const submit = (sessionID, id) =>
  hooks['chat.message']({ sessionID }, { message: { id }, parts: [{ type: 'text', text: id }] });
const emit = (type, error) =>
  hooks.event({ event: { type, properties: { sessionID: 's', error } } });
"""


@pytest.fixture
def plugin_path(tmp_path):
    install_hooks(get_agent("opencode"), path := tmp_path / "plugin.mjs")
    return path


def run_script(plugin_path, root, script):
    """Run `script` against the plugin, and return the variants of the toasts that it showed."""
    path = plugin_path.with_name("script.mjs")
    path.write_text(f"{_PRELUDE}{script}\nawait hooks.dispose();")
    return list(map(json.loads, subprocess.check_output([NODE, path, root]).splitlines()))


def test_queued_prompt_gets_its_checkpoint_when_it_is_delivered(plugin_path, root):
    script = """
    await submit('s', 'first');
    await submit('s', 'second');
    await submit('child', 'for a subagent');
    writeFileSync(`${directory}/a`, '');
    await hooks['tool.execute.after']({ sessionID: 'child', tool: 'write', args: {} });
    await hooks['chat.params']({ sessionID: 's', message: { id: 'second' } });
    await emit('session.error', { name: 'MessageAbortedError' });
    await emit('session.idle');
    """
    assert run_script(plugin_path, root, script) == []
    with Rewind(root) as rewind:
        assert [(item.prompt, item.changed, item.outcome) for item in rewind.checkpoints()] == [
            ("first", "1 file", "finished"),
            ("write", "1 file", None),
            ("second", "", "stopped"),
        ]


def test_missing_interpreter_shows_one_warning_and_blocks_no_prompt(plugin_path, root):
    plugin_path.write_text(plugin_path.read_text().replace('PYTHON = "', 'PYTHON = "/missing'))
    script = "await submit('s', 'first'); await emit('session.idle'); await submit('s', 'second');"
    assert run_script(plugin_path, root, script) == ["warning"]
