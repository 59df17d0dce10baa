"""A small open model behind Ollama, on loopback. scripts/real-model installs both and runs this folder."""

import os
import subprocess
import time

import pytest

from caliper_ci.agents import pi
from tests.support.agents import TOOLS, search_path

OLLAMA = str(TOOLS / "ollama/bin/ollama")
ADDRESS = "127.0.0.1:11434"
# Ollama refuses a call that offers tools unless the template names them. `top_k 1` makes runs repeatable.
MODELFILE = '''\
FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
{{{{ if .Tools }}}}{{{{ end }}}}"""
PARAMETER stop <|im_end|>
PARAMETER top_k 1
PARAMETER num_predict {longest_reply}
'''
LONGEST_REPLIES = {"agent": 24, "judge": 160, "drafter": 1200}


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """Serves the model under each name of LONGEST_REPLIES."""
    search_path(pi)  # fails where there is a network
    home = tmp_path_factory.mktemp("ollama")
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "OLLAMA_HOST": ADDRESS}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen([OLLAMA, "serve"], env=env, stdout=log, stderr=log) as server,
    ):
        try:
            while subprocess.run([OLLAMA, "list"], env=env, capture_output=True).returncode:
                assert server.poll() is None, (home / "log").read_text()
                time.sleep(0.5)
            for name, tokens in LONGEST_REPLIES.items():
                text = MODELFILE.format(weights=os.environ["REAL_MODEL_WEIGHTS"], longest_reply=tokens)
                (home / "Modelfile").write_text(text)
                subprocess.run(
                    [OLLAMA, "create", name, "-f", home / "Modelfile"],
                    env=env,
                    check=True,
                    capture_output=True,
                )
            yield f"http://{ADDRESS}"
        finally:
            server.terminate()


@pytest.fixture
def env(env, ollama):
    return env | {"PATH": search_path(pi), "OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{ollama}/v1"}
