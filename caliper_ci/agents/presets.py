"""Declarations written from what is published about each agent. No test has run these CLIs."""

import json

from caliper_ci.agents.base import Package
from caliper_ci.agents.declared import Declared
from caliper_ci.model import Declaration

STREAM_JSON = "--output-format=stream-json"
ANTIGRAVITY = Declaration(
    ("agy", STREAM_JSON, "--dangerously-skip-permissions", "--model={model}", "-p={prompt}"),
    ".gemini/config/skills",
    api="none",
    output="json",
    # GEMINI_API_KEY is ignored without this.
    files=((".gemini/antigravity-cli/settings.json", '{"modelProvider": "gemini"}'),),
)
CURSOR = Declaration(
    ("cursor-agent", "--print", "--force", "--trust", STREAM_JSON, "--model={model}"),
    ".cursor/skills",
    api="none",
    output="json",
)
OPENCLAW_PROVIDER = {
    "baseUrl": "{url}/v1",
    "apiKey": "{token}",
    "api": "openai-completions",
    "models": [{"id": "{model}", "name": "{model}"}],
}
# Left alone, `agent exec` would neither find skills outside the working folder nor let a tool read them.
OPENCLAW_SETTINGS = {
    "models": {"providers": {"proxy": OPENCLAW_PROVIDER}},
    "skills": {"load": {"extraDirs": ["{home}/.agents/skills"]}},
    "tools": {"fs": {"workspaceOnly": False}},
}
OPENCLAW = Declaration(
    ("openclaw", "agent", "exec", "--message-file", "-", "--model=proxy/{model}", "--thinking={effort}"),
    ".agents/skills",
    files=((".openclaw/openclaw.json", json.dumps(OPENCLAW_SETTINGS)),),
)
OPENCLAW_EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh")

PRESETS = (
    Declared("antigravity", ANTIGRAVITY),
    Declared("cursor", CURSOR),
    Declared("openclaw", OPENCLAW, Package("openclaw", "2026.9.6", least_node=(24, 16)), OPENCLAW_EFFORTS),
)
