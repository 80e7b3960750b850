"""Adding the host's GitHub token to calls that are about the project's remotes."""

import re

from autoiso.plan import gh_logins
from autoiso.project import host_tools, remotes
from autoiso.project.remotes import Remote
from autoiso.rules.keys import Key
from autoiso.services.broker import masking
from autoiso.services.broker.api_keys import is_plain_path
from autoiso.services.broker.conversation import Conversation
from autoiso.services.broker.git_logins import may_use
from autoiso.services.context import Context
from autoiso.services.questions import allowing
from autoiso.services.transport.dialer import Refused
from autoiso.state.log import ALLOWED, REFUSED

_ACCOUNT_READS = r"/(?:user|meta|rate_limit|search/\w+)?"


class GhLogins:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.by_number: dict[tuple[str, str], list[Remote]] = {}  # A later page names its repository by a number.

    def forward(self, request: Conversation) -> bool:
        """Returns False if the request has no placeholder of gh's."""
        placeholder = gh_logins.PLACEHOLDER.encode()
        if placeholder not in request.header(b"authorization"):
            return False
        site = gh_logins.site_of(request.host)
        path = re.sub(r"\A/api(?:/v3|/uploads)?(?=/)", "", request.path).lower()
        subject = f"{request.method} {request.host}{'/'.join(request.path.split('/')[:5])}"
        scope = self._scope(request, site, path)
        token = self._token(site, scope, subject) if scope else b""
        head = request.send(
            {b"authorization": b"token " + token if token else None}, masking.of_same_length(token, placeholder)
        )
        if scope and path.startswith("/repos/"):
            for number in re.findall(rb"<[^?>]*?/repositories/(\d+)/", dict(head.headers).get(b"link", b"")):
                self.by_number[site, number.decode()] = scope
        self.context.log.add("gh", ALLOWED, subject, f"{head.status_code}, with{'' if token else 'out'} the token")
        request.answer_with(head)
        return True

    def _scope(self, request: Conversation, site: str, path: str) -> list[Remote]:
        """The remotes on whose strength this request gets the token."""
        own = [remote for remote in remotes.of_project(self.context.project) if remote.host.lower() == site]
        if request.host == "github.com" or not is_plain_path(path):
            return []
        if path == "/graphql" or (request.method == "GET" and re.fullmatch(_ACCOUNT_READS, path)):
            return own
        if request.method == "GET" and (numbered := re.match(r"/repositories/(\d+)/", path)):
            return self.by_number.get((site, numbered[1]), [])
        return [remote for remote in own if f"{path}/".startswith(f"/repos/{remote.path.lower()}/")]

    def _token(self, site: str, scope: list[Remote], subject: str) -> bytes:
        approved = [remote for remote in scope if self.context.questions.answers.is_own_remote(remote.url)]
        question = [
            f"Let this sandbox use your gh login for {site}?",
            f"REST calls are limited to {', '.join(remote.path for remote in approved or scope)}.",
            "GraphQL, which most gh commands use, cannot be limited: there it can do whatever your token can, in "
            "any repository. It never sees the token.",
        ]
        asked_for = site if approved else scope[0].url
        if not may_use(self.context, Key.GH, asked_for, [remote.url for remote in scope], question):
            self.context.log.add("gh", REFUSED, subject, "not approved")
            raise Refused(f"your gh login was not approved; on the host: {allowing('gh', asked_for)}")
        env = self.context.panes.environment()
        source = gh_logins.token_source(env, site) or ""  # Without one, gh would hand an enterprise token to any host.
        token = (
            env[source[1:]]
            if source.startswith("$")
            else source and host_tools.run(env, "gh", "auth", "token", "--hostname", site)
        )
        if not token.strip():
            raise Refused(f"the host's gh has no login for {site}; run `gh auth login` there")
        self.context.log.note("credentials", "gh")
        return token.strip().encode()
