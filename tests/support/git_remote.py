"""A private repository served over HTTP on loopback, and the checkout that a workflow makes of it."""

import base64
import gzip
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "Test"),
    **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "test@example.com"),
}
_LIKE_GITHUB = ["-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true"]


def git(repo, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=repo, env=_GIT_ENV, text=True).strip()


@contextmanager
def serve_repository(repo, token, sent=None):
    """Yield the address of a server that offers `repo` under every name, to those who send `token`.

    With no token it serves everyone. `sent` is a list that gets the size of each pack that is fetched.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repo, server.credentials = repo, token and _credentials(token)
        server.sent = [] if sent is None else sent
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def make_merge_commit(repo, *, number, base, head):
    """Do as GitHub does for an open pull request: merge it at `refs/pull/N/merge`, on no branch."""
    tree = git(repo, "merge-tree", "--write-tree", base, head)
    merge = git(repo, "commit-tree", tree, "-p", base, "-p", head, "-m", f"Merge {head} into {base}")
    git(repo, "update-ref", f"refs/pull/{number}/head", head)
    git(repo, "update-ref", f"refs/pull/{number}/merge", merge)


def check_out(
    workspace, *, server_url, repository, ref, token, depth=1, filter="", sparse=(), cone=True, persist=True
):
    """Run the commands that actions/checkout runs for these inputs.

    By default that leaves one commit, detached, and the token in git's config.
    """
    git(workspace, "init", "--quiet", "--initial-branch=main")
    git(workspace, "remote", "add", "origin", f"{server_url}/{repository}")
    git(workspace, "config", f"http.{server_url}/.extraheader", f"AUTHORIZATION: basic {_credentials(token)}")
    wanted = ["origin", f"+{ref}:refs/remotes/checked-out"]
    wanted += [f"--depth={depth}"] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
    if filter or sparse:
        wanted.append(f"--filter={filter or 'blob:none'}")
    git(workspace, "fetch", "--quiet", "--no-tags", *wanted)
    if sparse and cone:
        git(workspace, "sparse-checkout", "set", *sparse)
    elif sparse:
        git(workspace, "config", "core.sparseCheckout", "true")
        (workspace / ".git/info/sparse-checkout").write_text("\n".join(sparse) + "\n")
    git(workspace, "checkout", "--quiet", "--force", "--detach", "refs/remotes/checked-out")
    if not persist:
        git(workspace, "config", "--unset", f"http.{server_url}/.extraheader")


def _credentials(token):
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # Like GitHub, refuse a token that is sent twice as well as one that is missing.
        sent = [header.split()[-1] for header in self.headers.get_all("Authorization", [])]
        if self.server.credentials and sent != [self.server.credentials]:
            self.send_error(400 if len(sent) > 1 else 401)
            return
        if self.headers.get("Content-Encoding") == "gzip":
            request = gzip.decompress(request)
        advertise = ["--advertise-refs"] if self.command == "GET" else []
        reply = subprocess.run(
            ["git", *_LIKE_GITHUB, "upload-pack", "--stateless-rpc", *advertise, self.server.repo],
            env={**_GIT_ENV, "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")},
            input=request,
            capture_output=True,
        ).stdout
        if b"packfile\n" in reply:
            self.server.sent.append(len(reply))
        kind = "advertisement" if advertise else "result"
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.end_headers()
        self.wfile.write((b"001e# service=git-upload-pack\n0000" if advertise else b"") + reply)

    do_GET = do_POST = _serve

    def log_message(self, *arguments):
        pass
