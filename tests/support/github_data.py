"""GitHub's replies, in the shapes that GitHub publishes (see data/README.md)."""

import json
from functools import cache
from pathlib import Path

import jsonschema

DATA = Path(__file__).parent / "data"
REPOSITORY = "Codertocat/Hello-World"
NUMBER = 2
BRANCH = "changes"
TIMESTAMP = "2026-01-01T00:00:00Z"
_BLANKS = {"string": "", "integer": 0, "boolean": False}


def user(api_url, login):
    url = f"{api_url}/users/{login}"
    links = (
        "avatar events followers following gists organizations received_events repos starred subscriptions"
    )
    return {
        "login": login,
        "id": 1,
        "node_id": "U_1",
        "type": "Bot" if login.endswith("[bot]") else "User",
        "site_admin": False,
        "gravatar_id": "",
        "url": url,
        "html_url": f"https://github.com/{login}",
        **{f"{link}_url": f"{url}/{link}" for link in links.split()},
    }


def profile(api_url, login):
    return {
        **user(api_url, login),
        **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
        **dict.fromkeys(["created_at", "updated_at"], TIMESTAMP),
    }


def comment(api_url, *, repository, number, comment_id, login, body):
    return {
        "id": comment_id,
        "node_id": f"IC_{comment_id}",
        "url": f"{api_url}/repos/{repository}/issues/comments/{comment_id}",
        "html_url": f"https://github.com/{repository}/pull/{number}#issuecomment-{comment_id}",
        "issue_url": f"{api_url}/repos/{repository}/issues/{number}",
        "body": body,
        "user": user(api_url, login) if login else None,
        "created_at": TIMESTAMP,
        "updated_at": TIMESTAMP,
    }


def pull(api_url, *, number, head_sha, base_sha, head_repository, author, draft, labels, state, base_branch):
    def side(repository, branch, sha):
        owner, name = repository.split("/")
        account = user(api_url, owner)
        repo = {
            "name": name,
            "full_name": repository,
            "owner": account,
            "fork": repository != REPOSITORY,
            "url": f"{api_url}/repos/{repository}",
            "default_branch": "main",
        }
        return {"label": f"{owner}:{branch}", "ref": branch, "sha": sha, "repo": repo, "user": account}

    return filled(
        "pull-request",
        number=number,
        url=f"{api_url}/repos/{REPOSITORY}/pulls/{number}",
        issue_url=f"{api_url}/repos/{REPOSITORY}/issues/{number}",
        html_url=f"https://github.com/{REPOSITORY}/pull/{number}",
        state=state,
        draft=draft,
        user=user(api_url, author),
        labels=[{"name": name, "description": "", "archived_at": None} for name in labels],
        head=side(head_repository, BRANCH, head_sha),
        base=side(REPOSITORY, base_branch, base_sha),
    )


def comparison(api_url, *, base, head, merge_base):
    def commit(sha):
        return {"sha": sha, "url": f"{api_url}/repos/{REPOSITORY}/commits/{sha}"}

    return filled(
        "commit-comparison",
        url=f"{api_url}/repos/{REPOSITORY}/compare/{base}...{head}",
        base_commit=commit(base),
        merge_base_commit=commit(merge_base),
    )


def filled(schema, **fields):
    """`fields`, and a blank for each other field that GitHub's schema of that name requires."""
    return _fill(_schemas()[schema], fields)


def _fill(schema, given):
    if "$ref" in schema:
        schema = _schemas()[schema["$ref"].rpartition("/")[2]]
    if given is None and (schema.get("nullable") or "type" not in schema):
        return None
    if schema.get("type") == "object":
        given, properties = given or {}, schema.get("properties", {})
        names = [*given, *schema.get("required", [])]
        return {name: _fill(properties.get(name, {}), given.get(name)) for name in names}
    if schema.get("type") == "array":
        return [_fill(schema["items"], item) for item in given or []]
    if given is not None:
        return given
    if "enum" in schema:
        return schema["enum"][0]
    return TIMESTAMP if schema.get("format") == "date-time" else _BLANKS[schema["type"]]


@cache
def _schemas():
    return json.loads((DATA / "github-schemas.json").read_text())


def check(schema, reply):
    """Raise unless `reply`, or each item of it if it is a list, fits GitHub's schema of that name."""
    for item in reply if isinstance(reply, list) else [reply]:
        _validator(schema).validate(item)


@cache
def _validator(schema):
    schemas = json.loads((DATA / "github-schemas.json").read_text(), object_hook=_translate_nullable)
    return jsonschema.Draft4Validator(
        {"$ref": f"#/components/schemas/{schema}", "components": {"schemas": schemas}}
    )


def _translate_nullable(node):
    # `nullable` is OpenAPI 3.0's own word; JSON Schema ignores it.
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node
