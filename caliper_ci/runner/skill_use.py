"""What an attempt did with its skills and plugins: which it was handed, loaded, or could not load."""

import posixpath
from dataclasses import dataclass, replace

from caliper_ci.agents.registry import agent_for
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.grading.activation import BoxFolders, activation_passed, files_read, is_certain, loaded_skills
from caliper_ci.grading.graders import ToolCall
from caliper_ci.model import Attempt, Role, Skill, Transcript
from caliper_ci.plugin_types import MCP_CALL
from caliper_ci.runner.assignment import Assignment
from caliper_ci.sandbox.base import HOME, WORK, Box


@dataclass(frozen=True)
class SkillUse:
    assignment: Assignment
    box: Box

    def prompt(self) -> tuple[str, Skill | None]:
        """Returns the prompt, and what it loads without a trace in the transcript, if anything."""
        assignment, installation = self.assignment, self.assignment.installation
        prompt, named = assignment.task.prompt, assignment.named_skill
        typed, rest = assignment.typed
        if named is None:
            return prompt, installation.plugin_with_command(typed)
        request = rest if installation.called(typed) else prompt
        as_offered = replace(named, name=installation.of(named).name)
        prompt, unseen = agent_for(assignment.arm.engine).name_skill(as_offered, request)
        return prompt, named if unseen else None

    def seen_enough(self, so_far: Transcript) -> bool:
        """Whether the rest of the run cannot matter: a plugin is missing, or a probe is settled."""
        task = self.assignment.task
        if self._missing_plugins(so_far):
            return True
        return bool(
            task.is_probe and task.trigger and is_certain(task.trigger, *self._used(self._plain(so_far)))
        )

    def recorded_in(self, attempt: Attempt, transcript: Transcript) -> Attempt:
        assignment, transcript = self.assignment, self._plain(transcript)
        skills, found = assignment.installation.skills, transcript.skills_found
        absent = [skill for skill in skills if found is not None and skill.name not in found]
        loaded, failed = self._used(transcript)
        _, preloaded = self.prompt()
        if preloaded and preloaded not in absent:
            loaded = (preloaded.folder, *loaded)
        activation = activation_passed(assignment.task.trigger, loaded, failed)
        if assignment.task.rules and not assignment.task.is_probe:
            # Such a case may be about a hook, or about silence. Its graders say whether a skill has to load.
            loaded += tuple(plugin.folder for plugin in assignment.installation.all_plugins)
        return replace(
            attempt,
            loaded=tuple(dict.fromkeys(loaded)),
            failed_to_load=failed,
            files_read=(*files_read(transcript, skills), *self._plugin_files_used(transcript)),
            not_found=tuple(s.folder for s in absent if s.user_invocable and s.folder not in loaded),
            activation_passed=activation,
            plugin_events=(*transcript.hooks_fired, *self._calls_of_real_servers(transcript)),
        )

    def failure_to_load(self, attempt: Attempt, transcript: Transcript) -> Fault | None:
        """Returns a fault if a plugin did not load, or the right skill was called and failed as it loaded."""
        if missing := self._missing_plugins(transcript):
            said = " ".join(transcript.plugin_errors)
            return Fault(FaultKind.ABORT, f"The plugin {missing[0].name} did not load. {said}".strip())
        task, suite = self.assignment.task, self.assignment.suite
        wanted = task.trigger.required if task.trigger else suite.skills[:1]
        if task.trigger is None and task.is_probe:
            return None
        errors = self._plain(transcript).failed_skill_calls
        for skill in self.assignment.installation.skills:
            if errors.get(skill.name) and skill.folder in wanted and skill.folder in attempt.failed_to_load:
                return Fault(FaultKind.ABORT, errors[skill.name])
        return None

    def as_claude_would_call(self, attempt: Attempt) -> list[ToolCall]:
        """The loads of an agent that has no `Skill` tool, as graders expect to see them."""
        placed = (each for each in self.assignment.installation.placed if each.skill.folder in attempt.loaded)
        return [ToolCall("Skill", {"skill": each.full_name}) for each in placed]

    def _plain(self, transcript: Transcript) -> Transcript:
        return self.assignment.installation.as_if_alone(transcript, self.box.root)

    def _missing_plugins(self, transcript: Transcript) -> list[Skill]:
        found = transcript.plugins_found
        return [
            each
            for each in self.assignment.installation.plugins
            if found is not None and each.name not in found
        ]

    def _used(self, transcript: Transcript) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns the folders of the skills that loaded, and of those that were called but failed to."""
        assignment, box = self.assignment, self.box
        skills, places = assignment.installation.skills, None
        if not assignment.counts_reads_as_caliper:
            places = BoxFolders(box.path(HOME), box.path(WORK), box.path(assignment.skills_folder))
        loaded = loaded_skills(transcript, skills, places)
        called = (skill.folder for skill in skills if skill.name in transcript.failed_skill_calls)
        return loaded, tuple(folder for folder in called if folder not in loaded)

    def _calls_of_real_servers(self, transcript: Transcript) -> list[str]:
        servers = self.assignment.installation.real_servers(self.assignment.mocked_servers)
        tools = "\n".join(turn.tool_name for turn in transcript.turns if turn.tool_name)
        return [f"{MCP_CALL}:{server}" for server in servers if f"mcp__{server}__" in tools]

    def _plugin_files_used(self, transcript: Transcript) -> list[str]:
        """The plugins' files that a tool call names, with the pages of the commands and agents that ran."""
        inputs = (turn.tool_input or {} for turn in transcript.turns if turn.role is Role.TOOL_USE)
        called = {self.assignment.typed[0], *transcript.skill_calls}
        called.update(str(arguments.get("subagent_type")) for arguments in inputs)
        plugins = self.assignment.installation.plugins
        used = list(files_read(transcript, plugins))
        for plugin in plugins:
            assert plugin.plugin
            pages = (*plugin.plugin.commands, *plugin.plugin.agents)
            paths = [path for name, path in pages if f"{plugin.name}:{name}" in called]
            used += [posixpath.join(plugin.folder, path) for path in paths]
        return used
