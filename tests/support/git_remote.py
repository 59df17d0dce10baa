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


def git(repo, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=repo, env=_GIT_ENV, text=True).strip()


@contextmanager
def serve_repository(repo, token):
    """Yield the address of a server that offers `repo` under every name, to those who send `token`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repo, server.credentials = repo, _credentials(token)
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


def check_out(workspace, *, server_url, repository, ref, token):
    """Leave what actions/checkout leaves by default: one commit, detached, and the token in git's config."""
    git(workspace, "init", "--quiet", "--initial-branch=main")
    git(workspace, "remote", "add", "origin", f"{server_url}/{repository}")
    git(workspace, "config", f"http.{server_url}/.extraheader", f"AUTHORIZATION: basic {_credentials(token)}")
    git(workspace, "fetch", "--quiet", "--no-tags", "--depth=1", "origin", f"+{ref}:refs/remotes/checked-out")
    git(workspace, "checkout", "--quiet", "--detach", "FETCH_HEAD")


def _credentials(token):
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # Like GitHub, refuse a token that is sent twice as well as one that is missing.
        sent = [header.split()[-1] for header in self.headers.get_all("Authorization", [])]
        if sent != [self.server.credentials]:
            self.send_error(400 if len(sent) > 1 else 401)
            return
        if self.headers.get("Content-Encoding") == "gzip":
            request = gzip.decompress(request)
        advertise = ["--advertise-refs"] if self.command == "GET" else []
        reply = subprocess.run(
            ["git", "upload-pack", "--stateless-rpc", *advertise, self.server.repo],
            env={**_GIT_ENV, "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")},
            input=request,
            capture_output=True,
        ).stdout
        kind = "advertisement" if advertise else "result"
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.end_headers()
        self.wfile.write((b"001e# service=git-upload-pack\n0000" if advertise else b"") + reply)

    do_GET = do_POST = _serve

    def log_message(self, *arguments):
        pass
