"""The API keys that are brokered with no setting."""

from typing import NamedTuple


class Provider(NamedTuple):
    hosts: tuple[str, ...]
    # If one of these variables is set, the key is for the host that it names, and no other.
    base_variables: tuple[str, ...] = ()


_ANTHROPIC = Provider(("api.anthropic.com",), ("ANTHROPIC_BASE_URL",))
_OPENAI = Provider(("api.openai.com",), ("OPENAI_BASE_URL", "OPENAI_API_BASE"))
_GEMINI = Provider(("generativelanguage.googleapis.com",), ("GOOGLE_GEMINI_BASE_URL",))
_COPILOT = (
    "api.github.com",
    *(f"api.{plan}githubcopilot.com" for plan in ("", "individual.", "business.", "enterprise.")),
)
BUILT_IN = {
    **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"), _ANTHROPIC),
    **dict.fromkeys(("OPENAI_API_KEY", "CODEX_API_KEY"), _OPENAI),
    **dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_API_KEY"), _GEMINI),
    "OPENROUTER_API_KEY": Provider(("openrouter.ai",)),
    "COPILOT_GITHUB_TOKEN": Provider(_COPILOT),
    "GITLAB_TOKEN": Provider(("gitlab.com",), ("GITLAB_HOST",)),
}
