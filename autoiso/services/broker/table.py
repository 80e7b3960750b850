"""What the broker holds for one sandbox."""

import os
from collections.abc import Mapping

from autoiso.plan import gh_logins
from autoiso.policy.model import Consent
from autoiso.rules.keys import Key
from autoiso.services.broker import placeholders, sources
from autoiso.services.broker.authority import Authority
from autoiso.services.broker.sources import HostKey, Site
from autoiso.services.context import Context

_GITHUB = (Site("api.github.com", 443), Site("uploads.github.com", 443))


class Table:
    def __init__(self, context: Context) -> None:
        self.policy = context.policy
        self.password = os.urandom(16).hex()
        self.authority = Authority(context.instance)
        self.settings = sources.Settings(context.plan)
        self.logins = self.settings.logins
        # pip's and npm's settings may name a company's authority.
        self.bundles = [path for path in context.plan.home.entered if path.endswith((".pem", ".crt"))]
        self.keys: dict[str, HostKey] = {}  # These are by placeholder.
        self.sites = {login.site for login in self.logins}

    def variables_for(self, host_environment: Mapping[str, str]) -> dict[str, str]:
        """Takes in the keys that a pane has on the host, and returns their placeholders."""
        env = {**host_environment, **self.settings.variables}
        variables = {login.variable: placeholders.like("") for login in self.logins if login.variable}
        for key in sources.keys(self.policy, env):
            known = next((placeholder for placeholder, each in self.keys.items() if each == key), None)
            variables[key.name] = known or placeholders.like(key.value)
            self.keys[variables[key.name]] = key
            self.sites.update(key.sites)
        for name in gh_logins.TOKEN_VARIABLES if self.policy.credential(Key.GH) is not Consent.NEVER else ():
            if env.get(name) and not self.policy.passes(name):
                variables[name] = gh_logins.PLACEHOLDER
                self.sites.update(_GITHUB)
        return variables

    def is_plain(self, name: str, port: int) -> bool:
        return Site(name, port, is_plain=True) in self.sites
