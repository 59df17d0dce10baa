"""The keys under which people write the parts of a case, in snake case. Assertions have their own."""

import re


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


CASE_LISTS = _words("evals cases test_cases tests queries")
"""Every item of such a list is a case. A list of any other name is told by its items."""
RESTING_LIST = re.compile(
    r"(^|_)(skip(ped)?|disabled|deferred|archived?|retired|deprecated|removed|todo|drafts?|manual|results?)(_|$)"
)
NOT_CASES = re.compile(
    r"(.*_)?(judge|grader|grading|scorer|scoring|evaluator|config|configuration|setting|option|default"
    r"|metadata|meta|info|schema|note|comment|description|changelog|history|doc)s?(_prompts?)?"
)
"""Beside a list of cases, these hold settings and remarks, even if they have a `prompt`."""

USUAL_PROMPT_KEYS = _words("prompt question query input task user_prompt user_message")
PROMPT_KEYS = (
    *USUAL_PROMPT_KEYS,
    *_words("user_input user_query user_request test_prompt initial_prompt request utterance"),
)
PROMPT_FILE_KEYS = _words("prompt_file prompt_path task_file")
PROBE_TEXT_KEYS = _words("text q message phrase")
"""These hold a prompt only in a case that says whether the skill should load."""
PROMPT_HOLDERS = _words("input inputs vars")
FOLLOW_UP_KEYS = _words(
    "follow_ups followups follow_up followup follow_up_prompts followup_prompts follow_up_prompt"
    " followup_prompt follow_up_messages follow_up_turns follow_up_questions next_turns later_turns"
    " user_replies replies second_prompt second_turn"
)
CONVERSATION_KEYS = _words("turns messages conversation dialogue dialog user_turns user_messages")
CHAT_KEY = "input"
"""It holds a conversation only if its items have a `role`."""
HISTORY_KEYS = _words("history conversation_history chat_history prior_turns previous_turns prior_messages")

ID_KEYS = _words("id case_id eval_id")
NAME_KEYS = (*_words("name eval_name slug title"), *ID_KEYS, *_words("test_id test_name case_name"))
SKILL_KEYS = _words("skill_name skill target_skill skills")

FIXTURE_KEYS = _words("files input_files")
MORE_FIXTURE_KEYS = _words(
    "fixture fixtures fixture_file fixture_files fixture_path fixture_dir fixtures_dir input_file inputs"
    " attachments attachment setup_files context_files seed_files workspace_files workspace"
)

STATEMENT_KEYS = _words(
    "expectations assertions expected_behavior expected_behaviors expected_chat_output expected_repo_state"
)
LITERAL_KEYS = _words("must_contain must_not_contain")
NOT_DONE = "The agent does not do this"
INCLUDED = "The answer includes this"
NOT_INCLUDED = "The answer does not include this"
LEAD_INS = {"forbidden_behaviors": NOT_DONE, "must_include": INCLUDED, "must_not_include": NOT_INCLUDED}
REFERENCE_KEYS = _words("expected_output ground_truth")
TELLING_KEYS = frozenset({*STATEMENT_KEYS, *LITERAL_KEYS, *LEAD_INS, *REFERENCE_KEYS})
"""A prompt with one of these keys is an eval. The ones below are common in other data too."""
VAGUE_STATEMENT_KEYS = _words(
    "checks criteria success_criteria rubric expectation expected_outputs expected_actions"
)
VAGUE_REFERENCE_KEYS = _words(
    "expected expected_outcome expected_result expected_answer expected_response expect reference_answer"
    " ideal ideal_answer ideal_response ideal_output"
)
SHARED_CHECK_KEYS = _words(
    "common_assertions shared_assertions global_assertions common_expectations shared_expectations"
    " global_expectations"
)

# A key that matches one of these adds its checks to the case's description of success.
_WANTED = r"((must|should|expect|expected|required|output|response|answer)_)"
_UNWANTED = r"(forbidden|prohibited|banned|disallowed|unexpected)"
_TEXTS = r"(keywords|terms|words|phrases|strings|substrings|text|content|elements|sections|topics)"
_MENTIONS = rf"(have|mentions?|includes?|say|cover|{_TEXTS})"
ADDED_STATEMENTS = re.compile(
    r"asserts?|checklist|rubrics|judge|graders|must|should|must_do|should_do|pass_if|pass_conditions"
    r"|(acceptance|pass|eval|evaluation|grading|quality|judge|scoring)_(criteria|checks|rubric)"
    r"|(expected|required)_(behaviou?rs?|outcomes|results)"
)
ADDED_LITERALS = re.compile(
    rf"{_WANTED}*(not_)?contains?(_any|_all)?|{_WANTED}+(not_)?(match(es)?|regex)|(not_)?regex"
)
ADDED_LEAD_INS = {
    re.compile(
        rf"(must|should)_(not|never|avoid)(_do)?|{_UNWANTED}(_behaviou?rs?|_actions)?|anti_?patterns"
        r"|fail_if|fail(ure)?_(signals|conditions)|red_flags"
    ): NOT_DONE,
    re.compile(rf"{_WANTED}+{_MENTIONS}"): INCLUDED,
    re.compile(rf"{_WANTED}+not_{_MENTIONS}|{_UNWANTED}_{_TEXTS}|(must|should)_exclude"): NOT_INCLUDED,
}

TRIGGER_KEYS = _words("should_trigger skill_should_trigger should_activate")
MORE_TRIGGER_KEYS = {
    **dict.fromkeys(_words("expect_trigger expected_trigger trigger_expected trigger triggers"), True),
    **dict.fromkeys(_words("should_load should_invoke should_fire should_use_skill"), True),
    **dict.fromkeys(_words("expect_activation expected_activation activate"), True),
    **dict.fromkeys(_words("should_use should_be_triggered must_trigger skill_should_activate"), True),
    **dict.fromkeys(
        _words("expect_skill skill_expected use_skill should_invoke_skill should_load_skill"), True
    ),
    **dict.fromkeys(_words("should_not_trigger should_not_activate must_not_trigger no_trigger"), False),
    **dict.fromkeys(_words("should_not_load should_not_invoke should_not_fire should_not_use"), False),
    **dict.fromkeys(_words("should_not_use_skill skill_should_not_trigger skill_not_triggered"), False),
}
"""With each key, whether a yes there asks for the skill."""
EXPECTED_SKILL_KEY = "expected_skill"
UNWANTED_SKILL_KEYS = _words(
    "forbidden_skills forbidden_skill unexpected_skills excluded_skills disallowed_skills not_expected_skills"
    " should_not_trigger should_not_activate should_not_load should_not_invoke should_not_use"
    " must_not_trigger must_not_activate skills_expected_not_to_activate"
)
"""These name skills that must not load."""
TRIGGER_LISTS = {
    **dict.fromkeys(_words("should_trigger should_trigger_prompts"), True),
    **dict.fromkeys(_words("should_not_trigger should_not_trigger_prompts near_neighbor"), False),
    **dict.fromkeys(_words("should_trigger_queries should_activate should_fire should_load"), True),
    **dict.fromkeys(
        _words("should_not_trigger_queries should_not_activate should_not_fire should_not_load"), False
    ),
}
VAGUE_TRIGGER_LISTS = {
    **dict.fromkeys(_words("positive positives positive_triggers should"), True),
    **dict.fromkeys(_words("negative negatives negative_triggers should_not"), False),
    **dict.fromkeys(_words("positive_cases positive_prompts positive_queries"), True),
    **dict.fromkeys(_words("negative_cases negative_prompts negative_queries"), False),
}
"""Any test data could have these keys, so they count only in a file that is named as a trigger set."""
LOAD_WORD = re.compile(
    r"((should|must|does)_)?(?P<no>(not?|non|never|dont)_?)?(trigger|activate|invoke|load)"
)
"""A label that says whether the skill should load, as in `type: should_not_trigger`."""


def is_check_key(key: str) -> bool:
    """Whether a case's key is one that we read checks or a description of success from."""
    if key in TELLING_KEYS or key in VAGUE_STATEMENT_KEYS or key in VAGUE_REFERENCE_KEYS:
        return True
    return any(keys.fullmatch(key) for keys in (ADDED_STATEMENTS, ADDED_LITERALS, *ADDED_LEAD_INS))
