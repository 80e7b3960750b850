"""Adding the host's git login to fetches, pushes and LFS transfers of the project's remotes."""

import re
from contextlib import ExitStack
from urllib.parse import unquote

import h11

from autoiso.policy.model import Consent
from autoiso.project import host_tools, remotes, repository
from autoiso.project.remotes import Remote
from autoiso.rules.keys import Key
from autoiso.services.broker import pushes
from autoiso.services.broker.api_keys import is_plain_path, masks_for
from autoiso.services.broker.conversation import Conversation
from autoiso.services.context import Context
from autoiso.services.questions import ONCE, OpenQuestion, allowing
from autoiso.services.transport import exchange
from autoiso.services.transport.dialer import Refused
from autoiso.services.transport.exchange import next_event
from autoiso.state.log import ALLOWED, REFUSED

_SERVICE = re.compile(
    r"/(.+?)(?:\.git)?/(?:(?:info/refs\?service=)?git-(upload|receive)-pack|(?:info/lfs|gitlab-lfs)/.*)"
)
_ACTIONS = {"upload": "fetch", "receive": "push", None: "lfs"}
_READ_AHEAD = 1 << 20


def may_use(context: Context, key: Key, subject: str, remote_urls: list[str], question: list[str]) -> bool:
    is_own = any(map(context.questions.answers.is_own_remote, remote_urls))
    if context.policy.credential(key) is Consent.NEVER:
        return False
    if context.policy.credential(key) is Consent.ALWAYS and is_own:
        return True
    warning = [] if is_own else ["This remote appeared while a sandbox could write the repository."]
    return context.questions.ask(key.word, subject, question + warning)


class GitLogins:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.needs_login: set[tuple[str, str]] = set()

    def forward(self, request: Conversation) -> bool:
        """Returns False if the request is none of git's for one of the remotes."""
        service = _SERVICE.fullmatch(request.target)
        # GitLab hands the login back for LFS transfers, and the sandbox has then got its mask.
        has_own_login = request.header(b"authorization").rpartition(b" ")[2].strip(b"A")
        if not service or has_own_login or self.context.policy.credential(Key.GIT) is Consent.NEVER:
            return False
        known = [each for each in remotes.of_project(self.context.project) if each.is_https]
        remote = next((each for each in known if (each.host.lower(), each.path) == (request.host, service[1])), None)
        if remote is None or not is_plain_path(request.path):
            return False
        need = remote.url, _ACTIONS[service[2]]
        start = request.read_ahead(_READ_AHEAD)
        if need not in self.needs_login and request.can_repeat:  # A public repository needs no login, and no question.
            if (head := request.send({b"authorization": None}, {})).status_code != 401:
                request.answer_with(head)
                return True
            request.hang_up()
            self.needs_login.add(need)
        login = self._login(remote, need[1])
        if request.method != "GET" and need[1] == "push":
            self._guard_default_branch(request, remote, login, start)
        head = request.send({b"authorization": login}, masks_for(login))
        self.context.log.note("credentials", "git")
        self.context.log.add("git", ALLOWED, remote.url, f"{need[1]}: {head.status_code}")
        request.answer_with(head)
        return True

    def _login(self, remote: Remote, action: str) -> bytes:
        question = [
            f"Let this sandbox use your git login for {remote.url}?",
            "It can then fetch from and push to every branch of that one repository. It never sees the token.",
        ]
        if not may_use(self.context, Key.GIT, remote.url, [remote.url], question):
            self.context.log.add("git", REFUSED, remote.url, f"{action}: not approved")
            raise Refused(f"your git login was not approved; on the host: {allowing('git', remote.url)}")
        user, _, password = map(unquote, remote.login.partition(":"))
        if not password:
            query = f"protocol=https\nhost={remote.host}\npath={remote.path}{remote.suffix}\n"
            query += f"username={user}\n" if user and user.isprintable() else ""
            answer = host_tools.run(self.context.panes.environment(), "git", "credential", "fill", stdin=query)
            fields = dict(line.partition("=")[::2] for line in answer.splitlines())
            user, password = fields.get("username", user), fields.get("password", "")
        if not password:
            self.context.log.add("git", REFUSED, remote.url, f"{action}: the host has no login")
            raise Refused(f"the host's git has no login for {remote.url}; run `git fetch` there once")
        return exchange.basic(user, password)

    def _guard_default_branch(self, request: Conversation, remote: Remote, login: bytes, start: bytes) -> None:
        updates = None if request.header(b"content-encoding") else pushes.updates(start)
        changing = [each for each in updates or () if each.old.strip("0") or each.deletes]
        if updates is not None and not changing:
            return
        default = _default_branch(request, login)
        project = self.context.project
        git_dirs = [repository.git_dir(project) or project, *remotes.submodule_git_dirs(project)]
        for update in changing:
            if default in (None, update.ref) and not any(pushes.is_fast_forward(update, each) for each in git_dirs):
                branch = update.ref.removeprefix(b"refs/heads/").decode(errors="replace")
                self._ask(remote, f"{'delete' if update.deletes else 'force-push'} {branch}, the default branch of")
        if updates is None:
            self._ask(remote, "make a push that autoiso cannot read to")

    def _ask(self, remote: Remote, action: str) -> None:
        """No answer to this lasts."""
        questions, subject = self.context.questions, f"{action} {remote.url}"
        question = OpenQuestion("push", subject, [f"Let this sandbox {subject}?"], {ONCE: "this one push"})
        if not questions.has_somebody() or questions.wait(questions.file(question)) != ONCE:
            self.context.log.add("git", REFUSED, remote.url, f"{action} it: not approved")
            lack = "and did not get it" if questions.has_somebody() else "in a pane with a terminal"
            reason = f"to {subject} needs your yes, {lack}"
            questions.say(reason)  # git shows nothing of a refusal but its number.
            raise Refused(reason)


def _default_branch(request: Conversation, login: bytes) -> bytes | None:
    """The server names it in the first line of what it tells a fetch. None if it does not."""
    target = request.path.removesuffix("git-receive-pack") + "info/refs?service=git-upload-pack"
    headers = [(b"Host", request.host.encode()), (b"Authorization", login), (b"User-Agent", b"git/2")]
    parser, start = h11.Connection(h11.CLIENT), b""
    with ExitStack() as closing:
        server = request.connect(request.name, request.port, closing)
        server.sendall(parser.send(h11.Request(method="GET", target=target, headers=headers)))
        while len(start) < 4096 and isinstance(event := next_event(parser, server), h11.Response | h11.Data):
            start += event.data if isinstance(event, h11.Data) else b""
    found = re.search(rb"\0[^\n]*?\bsymref=HEAD:(\S+)", start)
    return found[1] if found else None
