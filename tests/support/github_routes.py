"""What the GitHub fake answers at each address."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from tests.support import github_data

FORBIDDEN = "Resource not accessible by integration"
MAX_BODY_CHARACTERS = 65536
MAX_STATUS_CHARACTERS = {"description": 140, "context": 255}
STATES = ("error", "failure", "pending", "success")


@dataclass
class Reply:
    status: int
    content: object
    schema: str | None
    headers: dict = field(default_factory=dict)


def route(github, request):
    if not request.token:
        return error_reply(401, "Requires authentication")
    address = f"{request.method} {unquote(request.path.removeprefix(github.prefix))}"
    for pattern, answer in _ROUTES.items():
        if match := re.fullmatch(pattern, address):
            if github.read_only and request.method != "GET" and answer is not _viewer:
                return error_reply(403, FORBIDDEN)
            return answer(github, request, *match.groups()) or error_reply(404, "Not Found")
    return error_reply(404, "Not Found")


def error_reply(status, message, headers=None):
    content = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return Reply(status, content, "basic-error", headers or {})


def _invalid(message):
    errors = [{"code": "unprocessable", "message": message}]
    return Reply(422, {**error_reply(422, "Validation Failed").content, "errors": errors}, "validation-error")


def _page(github, request, items, schema):
    size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    reply = Reply(200, items[(page - 1) * size : page * size], schema)
    if page * size < len(items):
        query = urlencode({**request.query, "per_page": size, "page": page + 1})
        reply.headers["Link"] = (
            f'<{github.url.removesuffix(github.prefix)}{request.path}?{query}>; rel="next"'
        )
    return reply


def _user(github, _request):
    if github.login.endswith("[bot]"):
        return error_reply(403, FORBIDDEN)
    return Reply(200, github_data.profile(github.url, github.login), "public-user")


def _viewer(github, _request):
    return Reply(200, {"data": {"viewer": {"login": github.login}}}, None)


def _list_comments(github, request, issue):
    comments = [comment for comment in github.comments if comment["issue_url"] == github.url + issue]
    return _page(github, request, comments, "issue-comment")


def _comment(github, _request, comment_id):
    found = (comment for comment in github.comments if comment["id"] == int(comment_id))
    return next((Reply(200, comment, "issue-comment") for comment in found), None)


def _create_comment(github, request, repository, number):
    body = request.json["body"]
    if refusal := _too_long(body):
        return refusal
    comment = github.add_comment(body, login=github.login, repository=repository, number=number)
    return Reply(201, comment, "issue-comment")


def _edit_comment(github, request, comment_id):
    if refusal := _too_long(request.json["body"]):
        return refusal
    if reply := _comment(github, request, comment_id):
        reply.content["body"] = request.json["body"]
    return reply


def _too_long(body):
    if len(body) > MAX_BODY_CHARACTERS:
        return _invalid("Body is too long (maximum is 65536 characters)")
    return None


def _react(github, request, comment_id):
    if not _comment(github, request, comment_id):
        return None
    reaction = (int(comment_id), request.json["content"])
    is_new = reaction not in github.reactions
    if is_new:
        github.reactions.append(reaction)
    return Reply(201 if is_new else 200, github_data.filled("reaction", **request.json), "reaction")


def _permission(github, _request, login):
    if login not in github.permissions:
        return None
    schema, permission = "repository-collaborator-permission", github.permissions[login]
    return Reply(200, github_data.filled(schema, permission=permission, role_name=permission), schema)


def _list_pulls(github, request):
    state, head = request.query.get("state", "open"), request.query.get("head")
    pulls = [
        pull
        for _, pull in sorted(github.pulls.items(), reverse=True)
        if state in ("all", pull["state"]) and head in (None, pull["head"]["label"])
    ]
    return _page(github, request, pulls, "pull-request-simple")


def _pull(github, _request, number):
    pull = github.pulls.get(int(number))
    return pull and Reply(200, pull, "pull-request")


def _create_status(github, request, sha):
    status = {"context": "default", "description": None, "target_url": None, **request.json}
    if status["state"] not in STATES:
        return _invalid("state is not included in the list")
    for name, most in MAX_STATUS_CHARACTERS.items():
        text = status[name] or ""
        if len(text) > most:
            return _invalid(f"{name} is too long (maximum is {most} characters)")
        if any(len(character.encode()) == 4 for character in text):
            return _invalid(f"{name} doesn't accept 4-byte Unicode")
    if status["target_url"] and not status["target_url"].startswith(("http://", "https://")):
        return _invalid("target_url must use http(s) scheme")
    github.statuses.append({"sha": sha, **status})
    return Reply(201, github_data.filled("status", **status), "status")


def _compare(github, _request, base, head):
    if (base, head) not in github.merge_bases:
        return None
    comparison = github_data.comparison(
        github.url, base=base, head=head, merge_base=github.merge_bases[base, head]
    )
    return Reply(200, comparison, "commit-comparison")


def _run(github, _request, run_id):
    run = github.runs.get(int(run_id))
    return run and Reply(200, run, None)


def _list_runs(github, request, workflow_id):
    wanted = {"workflow_id": int(workflow_id)}
    for parameter, name in {"event": "event", "branch": "head_branch", "head_sha": "head_sha"}.items():
        if parameter in request.query:
            wanted[name] = request.query[parameter]
    runs = [run for run in reversed(github.runs.values()) if wanted.items() <= run.items()]
    return Reply(200, {"total_count": len(runs), "workflow_runs": runs}, None)


def _list_jobs(github, _request, run_id):
    jobs = github.jobs[int(run_id)]
    return Reply(200, {"total_count": len(jobs), "jobs": jobs}, None)


# An answer of None is a 404.
_ROUTES = {
    r"GET /user": _user,
    r"POST /graphql": _viewer,
    r"GET (/repos/.+/issues/\d+)/comments": _list_comments,
    r"POST /repos/(.+)/issues/(\d+)/comments": _create_comment,
    r"GET /repos/.+/issues/comments/(\d+)": _comment,
    r"PATCH /repos/.+/issues/comments/(\d+)": _edit_comment,
    r"POST /repos/.+/issues/comments/(\d+)/reactions": _react,
    r"GET /repos/.+/collaborators/(.+)/permission": _permission,
    r"GET /repos/.+/pulls": _list_pulls,
    r"GET /repos/.+/pulls/(\d+)": _pull,
    r"POST /repos/.+/statuses/(\w+)": _create_status,
    r"GET /repos/.+/actions/runs/(\d+)": _run,
    r"GET /repos/.+/actions/runs/(\d+)/jobs": _list_jobs,
    r"GET /repos/.+/actions/workflows/(\d+)/runs": _list_runs,
    r"GET /repos/.+/compare/(.+)\.\.\.(.+)": _compare,
}
